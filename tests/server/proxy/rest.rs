//! Requests over HTTP.

use std::collections::HashSet;

use axum::body::Body;
use http::{Method, Response};
use serde_json::{Value, json};

use super::peers::{Writer, soon};
use super::protocol::{INFER, binary_body, deflate, gzip, json_body, raw};
use super::rig::{Rig, call};

const JSON_LENGTH: &str = "inference-header-content-length";

fn with_input(fields: Value) -> String {
    let mut input = json!({ "name": "ids", "datatype": "INT64", "shape": [1, 2], "data": [1, 2] });
    input.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "inputs": [input] }).to_string()
}

#[tokio::test]
async fn each_encoding_is_checked_and_keeps_its_bytes() {
    let mut rig = Rig::start(&[]).await;
    for (encoding, encode) in
        [("identity", <[u8]>::to_vec as fn(&[u8]) -> Vec<u8>), ("gzip", gzip), ("deflate", deflate)]
    {
        for (shape, value, cause) in
            [([2, 8], 99, None), ([2, 9], 1, Some("seq <= 8")), ([2, 8], 100, Some("value 100"))]
        {
            let (binary, length) = binary_body("ids", "INT64", &shape, &raw(shape, value));
            let headers = [("content-encoding", encoding), (JSON_LENGTH, &length)];
            for (body, headers) in [(json_body(shape, value).into_bytes(), &headers[..1]), (binary, &headers[..])] {
                let body = encode(&body);
                let call = rig.post(INFER, headers, body.clone());
                match cause {
                    None => rig.passes(call, body).await,
                    Some(cause) => assert!(call.answer().await.error(400).await.contains(cause)),
                }
            }
        }
    }
    rig.server.gets_nothing().await;
    assert_eq!([rig.verdicts("m", "proved", ""), rig.verdicts("m", "refused", "CONSTRAINT_VIOLATED")], [6.0, 12.0]);
}

#[tokio::test]
async fn a_refusal_names_its_cause() {
    let rig = Rig::start(&[]).await;
    let (binary, length) = binary_body("ids", "INT64", &[1, 2], &raw([1, 2], 1));
    let (short, short_length) = binary_body("ids", "INT64", &[1, 2], &[0; 15]);
    let wrong_output = json_body([1, 1], 1).replacen('{', r#"{"outputs": [{"name": "z"}], "#, 1);
    for (body, headers, cause) in [
        (with_input(json!({ "name": "id" })).into_bytes(), vec![], "no input \"id\""),
        (with_input(json!({ "datatype": "INT32" })).into(), vec![], "ids is int32"),
        (with_input(json!({ "shape": [2] })).into(), vec![], "1 dimension"),
        (with_input(json!({ "shape": [1, 3] })).into(), vec![], "of 3 elements"),
        (with_input(json!({ "data": [1, 1.5] })).into(), vec![], "not written as a 64-bit integer"),
        (with_input(json!({ "data": [1, 100.0] })).into(), vec![], "value 100"),
        (wrong_output.into(), vec![], "no output \"z\""),
        (b"{\"inputs\": [".into(), vec![], "cut short"),
        (Vec::new(), vec![], "cut short"),
        (short, vec![(JSON_LENGTH, &*short_length)], "of 16 bytes"),
        (binary.clone(), vec![], &format!("must be {length}")),
        (binary.clone(), vec![(JSON_LENGTH, "9999")], &format!("must be {length}")),
        (binary.clone(), vec![(JSON_LENGTH, "-1")], "give the JSON's bytes"),
        (binary, vec![("content-encoding", "gzip")], "cannot be decompressed"),
    ] {
        let message = rig.post(INFER, &headers, body).answer().await.error(400).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn what_only_some_servers_take_is_left_to_the_server() {
    let mut rig = Rig::start(&["--unchecked", "refuse"]).await;
    let fields = r#"{"id": null, "outputs": null, "parameters": {"content_type": "np", "headers": {"a": null}}, "#;
    rig.passes_post(INFER, &[], json_body([1, 1], 1).replacen('{', fields, 1)).await;
    rig.passes_post(INFER, &[], with_input(json!({ "data": [1.0, 2], "parameters": null }))).await;
}

#[tokio::test]
async fn strings_are_counted() {
    let mut rig = Rig::of_signature(&json!({ "inputs": [{ "name": "text", "text": "string[n]" }] }), &[]).await;
    let strings = b"\x02\0\0\0ab\0\0\0\0";
    let (body, length) = binary_body("text", "BYTES", &[2], strings);
    rig.passes_post(INFER, &[(JSON_LENGTH, &length)], body).await;
    let (body, length) = binary_body("text", "BYTES", &[3], strings);
    assert!(rig.post(INFER, &[(JSON_LENGTH, &length)], body).answer().await.error(400).await.contains("data has 2"));
}

#[tokio::test]
async fn an_unchecked_request_is_passed_on_unless_the_flag_refuses_it() {
    let in_shared_memory = |seq: usize| {
        let parameters = json!({ "shared_memory_region": "r", "shared_memory_byte_size": 8 * seq });
        json!({ "inputs": [{ "name": "ids", "datatype": "INT64", "shape": [1, seq], "parameters": parameters }] })
            .to_string()
    };
    let cases = [
        (in_shared_memory(8), vec![], "the values of ids matter"),
        ("raw tensor".into(), vec![(JSON_LENGTH, "0")], "one raw tensor"),
        ("squeezed".into(), vec![("content-encoding", "zstd")], "Content-Encoding"),
    ];
    let (mut lenient, mut strict) = (Rig::start(&[]).await, Rig::start(&["--unchecked", "refuse"]).await);
    for (body, headers, cause) in cases {
        lenient.passes_post(INFER, &headers, body.clone()).await;
        assert!(strict.post(INFER, &headers, body).answer().await.error(400).await.contains(cause));
    }
    assert_eq!(
        [lenient.verdicts("m", "unchecked", "VALUES"), lenient.verdicts("m", "unchecked", "UNREAD")],
        [1.0, 2.0]
    );
    assert!(lenient.post(INFER, &[], in_shared_memory(9)).answer().await.error(400).await.contains("seq <= 8"));

    strict.passes_post("/v2/models/stranger/infer", &[], "anything").await;
    assert_eq!(strict.verdicts("", "unknown_model", ""), 1.0);
}

#[tokio::test]
async fn paths_that_a_server_may_treat_as_one_are_one() {
    let mut rig = Rig::start(&[]).await;
    for path in [
        "/v2/models/%6D/infer",
        "/v2/models/m/%69nfer",
        "/%76%32/models%2fm%2Finfer",
        "//v2/models//m/infer/",
        "/v2/models/x/../m/./infer",
        "/v2/models/m/infer?x=1",
        "/v2/models/m/infer;x",
        "/v2/models/m/infer%0A",
        "/v2/models/m/versions/007/infer",
        "/v2/models/m/generate",
        "/v2/models/m/infer_stream",
    ] {
        assert!(!rig.lets_through(path, json_body([1, 9], 1)).await, "{path}");
        let call = rig.post(path, &[], json_body([1, 8], 1));
        let arrival = rig.server.next().await;
        assert_eq!(arrival.head.uri.to_string(), path);
        arrival.echo().await;
        assert_eq!(call.answer().await.status, 200);
    }
    // Triton's own kind of body for that endpoint, another model, and an escape that is undone only once.
    rig.passes_post("/v2/models/m/generate", &[], r#"{"text_input": "hello"}"#).await;
    for path in ["/v2/models/M/infer", "/v2/models/%256D/infer", "/v2/repository/models/m/load"] {
        assert!(rig.lets_through(path, json_body([1, 9], 1)).await, "{path}");
    }
}

#[tokio::test]
async fn only_end_to_end_headers_and_trailers_go_on() {
    let mut rig = Rig::start(&[]).await;
    let kept = [("authorization", "Bearer x"), ("host", "models.example"), ("trailer", "x-sum"), ("te", "trailers")];
    let dropped = [("connection", "x-hop"), ("x-hop", "1"), ("keep-alive", "timeout=5"), ("proxy-authorization", "y")];
    let (writer, body) = Writer::new();
    let call = rig.post(INFER, &[&kept[..], &dropped, &[("x-twice", "a"), ("x-twice", "b")]].concat(), body);
    writer.send(json_body([1, 1], 1));
    writer.finish(&[("x-sum", "1")]);

    let mut arrival = rig.server.next().await;
    assert!(kept.iter().all(|(name, value)| arrival.head.headers[*name] == *value));
    assert!(dropped.iter().all(|(name, _)| !arrival.head.headers.contains_key(*name)));
    assert_eq!(Vec::from_iter(arrival.head.headers.get_all("x-twice")), ["a", "b"]);
    assert_eq!(arrival.body.rest().await, json_body([1, 1], 1));
    assert_eq!(arrival.body.trailers["x-sum"], "1");

    let writer = arrival.begin(&[("x-mine", "1"), ("connection", "x-hop"), ("x-hop", "1"), ("trailer", "x-sum")]);
    writer.send("first");
    let mut answer = call.answer().await;
    assert!(answer.headers["x-mine"] == "1" && !answer.headers.contains_key("x-hop"));
    // The response is streamed: its start arrives before its end is written.
    assert_eq!(answer.body.bytes(5).await, "first");
    writer.send("second");
    writer.finish(&[("x-sum", "2")]);
    assert_eq!(answer.body.rest().await, "second");
    assert_eq!(answer.body.trailers["x-sum"], "2");
}

#[tokio::test]
async fn anything_else_is_passed_on_over_either_version_of_http() {
    let mut rig = Rig::start(&[]).await;
    for (is_http2, path) in [(false, "/v2/health/ready"), (true, "/v2/models/m/stats?x=1"), (false, INFER)] {
        let call = call(&rig.proxy, Method::GET, is_http2, path, &[], Body::empty());
        let mut arrival = rig.server.next().await;
        assert_eq!((&arrival.head.method, arrival.head.uri.to_string()), (&Method::GET, path.into()));
        assert_eq!(arrival.head.headers["host"], rig.proxy.address.to_string());
        arrival.respond(Response::builder().status(418).body("tea".into()).unwrap());
        let mut answer = call.answer().await;
        assert_eq!((answer.status.as_u16(), answer.body.rest().await), (418, "tea".into()));
    }
    call(&rig.proxy, Method::POST, true, INFER, &[], json_body([1, 9], 1).into()).answer().await.error(400).await;
}

#[tokio::test]
async fn a_request_that_the_server_drops_is_not_sent_again() {
    let mut rig = Rig::start(&[]).await;
    for _ in 0..3 {
        // On a connection that has been used, where a client is most tempted to try again.
        let call = rig.post("/v2/models/stranger/infer", &[], "x");
        rig.passes(call, "x").await;
        let call = rig.post(INFER, &[], json_body([1, 1], 1));
        rig.server.next().await.body.rest().await;
        assert!(call.answer().await.error(502).await.contains("did not answer"));
    }
    rig.server.gets_nothing().await;
}

#[tokio::test]
async fn with_no_memory_to_count_a_caller_that_leaves_cancels_its_request() {
    let mut rig = Rig::start(&[]).await;
    let call = rig.post(INFER, &[], json_body([1, 1], 1));
    let mut arrival = rig.server.next().await;
    arrival.body.rest().await;
    call.0.abort();
    soon(arrival.cancelled()).await;
}

#[tokio::test]
async fn a_connection_is_not_used_again_after_a_500() {
    let mut rig = Rig::start(&[]).await;
    let mut peers = HashSet::new();
    // Enough to come back to one of the proxy's threads, each of which has its own connections.
    let count = 2 * std::thread::available_parallelism().unwrap().get();
    for _ in 0..count {
        let call = rig.post(INFER, &[], json_body([1, 1], 1));
        let mut arrival = rig.server.next().await;
        arrival.body.rest().await;
        arrival.respond(Response::builder().status(500).body("fault".into()).unwrap());
        assert_eq!(call.answer().await.body.rest().await, "fault");
        peers.insert(arrival.peer);
    }
    assert_eq!(peers.len(), count);
}
