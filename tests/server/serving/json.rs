//! The Connect protocol's unary calls, and the pages beside them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::Method;
use prost::Message;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::graphs::ANALYZE;
use super::http1::*;
use super::raw::{Connection, HEALTH_CHECK, QUERY, STREAM_QUERY, framed, gzipped, nested};
use super::watching::{WITH_METRICS, eventually, in_use, metric};
use super::{expands, query_with_large_answers};
use crate::support::{Server, pb};

const MATRIX: &str = r#"{"tensor": {"text": "f32[2, 3]"}}"#;
const LIMIT: usize = 2 << 20;
const GZIPPED_JSON: [(&str, &str); 2] = [JSON, ("content-encoding", "gzip")];

#[tokio::test]
async fn json_is_answered_over_both_versions_of_http_however_it_was_saved() {
    let server = Server::start();
    let shape = json!({"shape": ["2", "3"]});
    let over_http2 = Connection::to(&server).await.send(GET_SHAPE, &[JSON], MATRIX.into()).await;
    assert_eq!(Reply::read(over_http2).await.json(), shape);
    for body in [
        MATRIX.into(),
        format!("\u{feff}{MATRIX}\r\n"),
        r#"{"tensor": {"spec": {"dtype": "DTYPE_INT8", "sym_shape": ["2", "3"]}}, "dim": null}"#.into(),
        r#"{"tensor": {"spec": {"dtype": 1, "shape": [2, "3"]}}, "legacyNoScalars": true}"#.into(),
    ] {
        let reply = post(&server, GET_SHAPE, &[("content-type", "Application/JSON; charset=utf-8")], body).await;
        assert_eq!((reply.status, reply.json()), (200, shape.clone()));
    }
    assert_eq!(post(&server, GET_SHAPE, &GZIPPED_JSON, gzipped(MATRIX.as_bytes()).slice(5..)).await.json(), shape);
    assert_eq!(post(&server, HEALTH_CHECK, &[JSON], "").await.json(), json!({"status": "SERVING"}));
}

#[tokio::test]
async fn an_empty_body_is_the_empty_message_even_if_it_is_called_compressed() {
    let server = Server::start();
    assert_eq!(post(&server, HEALTH_CHECK, &GZIPPED_JSON, "").await.json(), json!({"status": "SERVING"}));
    let reply = post(&server, HEALTH_CHECK, &[PROTO, GZIPPED_JSON[1]], "").await;
    assert_eq!((reply.status, &*reply.body), (200, &b"\x08\x01"[..]));
    let over_http2 = Connection::to(&server).await.send(HEALTH_CHECK, &GZIPPED_JSON, "".into()).await;
    assert_eq!(Reply::read(over_http2).await.status, 200);
}

#[tokio::test]
async fn a_graph_that_is_too_large_is_given_advice_that_works() {
    let server = Server::start();
    let with_doc_string = |bytes| {
        let model = std::fs::read("conformance/graphs/models/ceil_pool.small.onnx").unwrap();
        pb::AnalyzeGraphRequest { onnx: [model, nested(&[6], &vec![b' '; bytes])].concat(), ..Default::default() }
    };
    let large = with_doc_string(LIMIT);
    let huge = with_doc_string(8 * LIMIT);
    let text = json!({"onnx": STANDARD_NO_PAD.encode(&large.onnx)}).to_string();
    for (headers, body, advice) in [
        (&GZIPPED_JSON[..], gzipped(text.as_bytes()).slice(5..), "application/proto"),
        (&[JSON], text.into(), "application/proto"),
        (&[PROTO], huge.encode_to_vec().into(), "leave out the model's weights"),
    ] {
        let reply = Reply::read(Connection::to(&server).await.send(ANALYZE, headers, body).await).await;
        let message = reply.refused(429, "resource_exhausted", "MESSAGE_TOO_LARGE");
        assert!(message.contains(advice) && !message.contains("split"), "{message}");
    }
    assert_eq!(post(&server, ANALYZE, &[PROTO], large.encode_to_vec()).await.status, 200);
}

#[tokio::test]
async fn a_large_query_has_the_same_answers_in_every_encoding() {
    let server = Server::start();
    let request = pb::QueryRequest { questions: expands(5000) };
    let expected = Connection::to(&server).await.call(QUERY, &[], framed(&request)).await.unwrap().slice(5..);
    let proto = PROTO;
    let encoded = request.encode_to_vec();
    assert!(post(&server, QUERY, &[proto], encoded.clone()).await.body == expected);
    assert!(post(&server, QUERY, &[proto, GZIPPED_JSON[1]], gzipped(&encoded).slice(5..)).await.body == expected);

    let question = json!({"validateExpand": {"tensor": {"text": "f32[3, 1]"}, "shape": [3, 4]}});
    let spec = json!({"dtype": "DTYPE_FLOAT32", "shape": ["3", "4"], "strides": ["1", "0"], "bufferNbytes": "12"});
    let answer = json!({"validateExpand": {"spec": spec}});
    let text = json!({"questions": vec![question; 5000]}).to_string();
    let compressed = post(&server, QUERY, &GZIPPED_JSON, gzipped(text.as_bytes()).slice(5..)).await;
    for reply in [post(&server, QUERY, &[JSON], text).await, compressed] {
        assert!(reply.json() == json!({"answers": vec![&answer; 5000]}));
    }
}

#[tokio::test]
async fn an_error_has_connects_status_and_each_detail_in_both_forms() {
    let server = Server::start();
    let reply = post(&server, GET_SHAPE, &[JSON], r#"{"tensor": {"text": "f32[n<=9]"}}"#).await;
    let message = reply.refused(400, "failed_precondition", "DYNAMIC_SIZE_ACCESS");
    let detail = &reply.json()["details"][1];
    assert_eq!([&detail["type"], &detail["debug"]["dynamicDims"][0]["upperBound"]], ["tensormeta.v1.ErrorDetail", "9"]);
    let encoded = STANDARD_NO_PAD.decode(detail["value"].as_str().unwrap()).unwrap();
    assert_eq!(pb::ErrorDetail::decode(&*encoded).unwrap().message, message);

    post(&server, GET_SHAPE, &[JSON], r#"{"tensor": {"name": "x"}}"#).await.refused(404, "not_found", "NOT_FOUND");
    post(&server, "/no.Such/Method", &[JSON], "{}").await.refused(501, "unimplemented", "UNKNOWN_NAME");
    let expired = post(&server, GET_SHAPE, &[JSON, ("connect-timeout-ms", "0")], MATRIX).await;
    expired.refused(504, "deadline_exceeded", "DEADLINE_EXCEEDED");
    assert_eq!(post(&server, GET_SHAPE, &[JSON, ("connect-timeout-ms", "9999999999")], MATRIX).await.status, 200);
}

#[tokio::test]
async fn a_mistaken_request_is_told_what_is_wrong() {
    let server = Server::start();
    let deep = "[".repeat(100_000);
    for (headers, body, status, words) in [
        (&[JSON][..], r#"{"tensor": {"txt": "f32[]"}}"#, 400, r#"TensorRef has no field "txt"; did you mean "text"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"symbls": []}}}"#, 400, r#"mean "symbols"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"symShap": []}}}"#, 400, r#"mean "symShape"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"Sym_Shape": []}}}"#, 400, r#"mean "sym_shape"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"offset": 1}}}"#, 400, r#"mean "storageOffset"?"#),
        (&[JSON], r#"{"tensor": {"bindings": {"n": 1}, "spec": {"symbols": [{"mx": 1}]}}}"#, 400, r#"mean "max"?"#),
        (&[JSON], r#"{"text": "f32[]", "#, 400, "Its fields are tensor"),
        (&[JSON], r#"{"tensor": {"spec": {"dtype": "bf16"}}}"#, 400, r#"mean "DTYPE_BFLOAT16"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"dtype": "flaot32"}}}"#, 400, r#"mean "DTYPE_FLOAT32"?"#),
        (&[JSON], r#"{"tensor": {"spec": {"dtype": "FLOAT"}}}"#, 400, "FLOAT"),
        (&[JSON], r#"{"tensor": {"text": "f32[]", "name": "x"}}"#, 400, "source"),
        (&[JSON], "{tensor: 1}", 400, "line 1 column 2"),
        (&[JSON], "{\r\n\"tensor\": {\"spec\": {\"shape\": [\"größe\"]}}}", 400, r#""shape": ["größe"`"#),
        (&[JSON], "{} {}", 400, "trailing"),
        (&[JSON], &deep, 400, "not a valid message"),
        (&GZIPPED_JSON, MATRIX, 400, "gzip"),
        (&[JSON, ("connect-timeout-ms", "1s")], MATRIX, 400, "milliseconds"),
        (&[("content-type", "application/x-www-form-urlencoded")], MATRIX, 415, "application/json"),
        (&[], MATRIX, 415, "application/json"),
        (&[("content-type", "application/grpc")], MATRIX, 415, "HTTP/2"),
    ] {
        let reply = post(&server, GET_SHAPE, headers, body.to_owned()).await;
        assert!(reply.refused(status, "invalid_argument", "INVALID_FIELD").contains(words), "{reply:?}");
    }
    let utf16 = post(&server, GET_SHAPE, &[JSON], &b"\xff\xfe{\0}\0"[..]).await;
    assert!(utf16.refused(400, "invalid_argument", "INVALID_FIELD").contains("UTF-8"));
    for path in ["/GetShape", "/tensormeta.v1.TensorService/getShape/", "/tensormeta.v1.TensorService.GetShape"] {
        let message = post(&server, path, &[JSON], MATRIX).await.refused(501, "unimplemented", "UNKNOWN_NAME");
        assert!(message.ends_with(&format!("write {GET_SHAPE}")), "{message}");
    }
    let brotli = post(&server, GET_SHAPE, &[JSON, ("content-encoding", "br")], MATRIX).await;
    assert!(brotli.refused(501, "unimplemented", "INVALID_FIELD").contains("use gzip"));
    assert!(
        post(&server, STREAM_QUERY, &[JSON], "{}")
            .await
            .refused(415, "invalid_argument", "INVALID_FIELD")
            .contains("stream")
    );
    let get = bodiless(&server, Method::GET, GET_SHAPE, &[]).await;
    assert_eq!((get.status, &get.headers["allow"]), (405, &"POST".parse().unwrap()));
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test]
async fn the_size_limit_is_exact_and_its_refusal_reaches_a_client_that_sends_on() {
    let server = Server::start();
    let padded = |length: usize| format!("{MATRIX}{}", " ".repeat(length - MATRIX.len()));
    assert_eq!(post(&server, GET_SHAPE, &[JSON], padded(LIMIT)).await.status, 200);
    assert_eq!(post(&server, GET_SHAPE, &GZIPPED_JSON, gzipped(padded(LIMIT).as_bytes()).slice(5..)).await.status, 200);
    let of_unstated_length = Connection::to(&server).await.send(GET_SHAPE, &[JSON], padded(LIMIT + 1).into()).await;
    for reply in [
        Reply::read(of_unstated_length).await,
        post(&server, GET_SHAPE, &GZIPPED_JSON, gzipped(padded(LIMIT + 1).as_bytes()).slice(5..)).await,
        post(&server, HEALTH_CHECK, &[JSON], " ".repeat(9000)).await,
    ] {
        reply.refused(429, "resource_exhausted", "MESSAGE_TOO_LARGE");
    }

    // Like most scripts, this one reads only when it has sent everything.
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    let body = padded(6 * LIMIT);
    let mut response = String::new();
    let head = format!("POST {GET_SHAPE} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 429") && response.contains("application/proto"), "{response}");
}

#[tokio::test]
async fn json_and_grpc_web_pass_the_same_tokens_and_metrics() {
    let tokens = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokens, "read secret").unwrap();
    let server = Server::with(&[WITH_METRICS, ["--token-file", tokens.path().to_str().unwrap()]].concat());
    let reader = [JSON, ("authorization", "Bearer secret")];
    post(&server, GET_SHAPE, &[JSON], "not even JSON").await.refused(401, "unauthenticated", "UNAUTHENTICATED");
    assert_eq!(post(&server, GET_SHAPE, &[GRPC_WEB], framed(&())).await.headers["grpc-status"], "16");
    let create = post(&server, "/tensormeta.v1.TensorService/CreateTensor", &reader, MATRIX).await;
    create.refused(403, "permission_denied", "PERMISSION_DENIED");
    assert_eq!(post(&server, GET_SHAPE, &reader, MATRIX).await.status, 200);
    assert_eq!(post(&server, GET_SHAPE, &reader, "not JSON").await.status, 400);
    for (code, count) in [("UNAUTHENTICATED", 2.0), ("OK", 1.0), ("INVALID_ARGUMENT", 1.0)] {
        let series = format!(r#"calls_total{{service="tensormeta.v1.TensorService",method="GetShape",code="{code}"}}"#);
        assert_eq!(metric(&server, &series), count, "{code}");
    }

    let usage = bodiless(&server, Method::GET, "/", &[]).await;
    assert!(usage.status == 200 && String::from_utf8_lossy(&usage.body).contains("curl"), "{usage:?}");
    assert_eq!(bodiless(&server, Method::GET, "/healthz", &[]).await.body, "SERVING\n");
    bodiless(&server, Method::GET, "/metrics", &[]).await.refused(404, "not_found", "NOT_FOUND");
    bodiless(&server, Method::DELETE, "/healthz", &[]).await.refused(404, "not_found", "NOT_FOUND");
    let head = bodiless(&server, Method::HEAD, "/healthz", &[]).await;
    assert!(head.status == 200 && head.body.is_empty(), "{head:?}");
    // A POST is a call on any path, so it needs a token even where a page does not.
    post(&server, "/healthz", &[JSON], "{}").await.refused(401, "unauthenticated", "UNAUTHENTICATED");
}

#[tokio::test]
async fn half_sent_json_and_unread_responses_of_any_protocol_are_counted() {
    let server = Server::with(&WITH_METRICS);
    let held = || in_use(&server, "buffered_bytes");
    let connection = Connection::to(&server).await;
    tokio::select! {
        _ = connection.open(QUERY, &[JSON], super::raw::then_stall(vec![b' '; LIMIT / 2].into())) => panic!("it was answered"),
        () = eventually("the upload is held", || held() >= (LIMIT / 2) as f64) => {}
    }

    let large = query_with_large_answers();
    let text = json!({"questions": vec![json!({"evaluate": {"program": "f32[4096, 9, 9].unbind()"}}); 4]});
    let base64 = base64::engine::general_purpose::STANDARD.encode(framed(&large));
    connection.task.abort();
    for (headers, body) in
        [(&[JSON][..], text.to_string().into()), (&[GRPC_WEB], framed(&large)), (&GRPC_WEB_TEXT, base64.into())]
    {
        eventually("nothing is held", || held() == 0.0).await;
        let connection = Connection::to(&server).await;
        let unread = connection.send(QUERY, headers, body).await;
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        assert!(held() > 1e6, "{headers:?}");
        assert!(Reply::read(unread).await.body.len() > 1 << 20);
    }
}
