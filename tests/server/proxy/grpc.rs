//! Unary calls over gRPC.

use axum::body::Body;
use http::Response;
use prost::Message;
use serde_json::json;
use tonic::Code;

use super::protocol::{Contents, InferRequest, Parameter, UNARY, deflate, frame, framed, gzip, request};
use super::rig::Rig;
use crate::support::{detail, pb};

fn with_contents(request: InferRequest, contents: Contents) -> InferRequest {
    let mut request = InferRequest { raw_input_contents: Vec::new(), ..request };
    request.inputs[0].contents = Some(contents);
    request
}

fn typed(shape: [usize; 2], value: i64) -> InferRequest {
    let contents = Contents { int64_contents: vec![value; shape[0] * shape[1]], ..Contents::default() };
    with_contents(request("", shape, value), contents)
}

#[tokio::test]
async fn raw_and_typed_contents_are_checked_and_keep_their_bytes() {
    let mut rig = Rig::start(&[]).await;
    for (encoding, encode) in
        [("identity", <[u8]>::to_vec as fn(&[u8]) -> Vec<u8>), ("gzip", gzip), ("deflate", deflate)]
    {
        for (shape, value, fault) in
            [([2, 8], 99, None), ([2, 9], 1, Some(("seq <= 8", "seq=9"))), ([2, 8], -1, Some(("ids", "-1")))]
        {
            for request in [request("", shape, value), typed(shape, value)] {
                // With a field that the protocol does not have.
                let message = [request.encode_to_vec(), vec![0xf8, 0x01, 0x01]].concat();
                let frame = frame((encoding != "identity").into(), &encode(&message));
                let call = rig.grpc(UNARY, &[("grpc-encoding", encoding)], frame.clone());
                let Some(fault) = fault else {
                    rig.passes(call, frame).await;
                    continue;
                };
                let status = call.answer().await.grpc_status().await;
                let detail = detail(&status);
                assert_eq!((status.code(), detail.reason()), (Code::InvalidArgument, pb::Reason::SignatureMismatch));
                assert_eq!((&*detail.violations[0].subject, &*detail.violations[0].actual), fault);
            }
        }
    }
    rig.server.gets_nothing().await;
}

#[tokio::test]
async fn a_malformed_call_is_refused_with_its_cause() {
    let rig = Rig::start(&[]).await;
    let valid = framed(&request("", [1, 2], 1));
    let floats = Contents { fp32_contents: vec![0.5, 1.0], ..Contents::default() };
    let both = InferRequest { raw_input_contents: vec![vec![0; 16]], ..typed([1, 2], 1) };
    for (body, cause) in [
        (framed(&InferRequest { raw_input_contents: vec![vec![0; 8]], ..request("", [1, 2], 1) }), "of 16 bytes"),
        (framed(&InferRequest { raw_input_contents: Vec::new(), ..request("", [1, 2], 1) }), "has no data"),
        (framed(&both), "more than one of"),
        (framed(&with_contents(request("", [1, 2], 1), floats)), "is INT64, but"),
        (frame(0, b"\x2a\x7f"), "not a ModelInferRequest"),
        (frame(1, b""), "marked as compressed"),
        (frame(7, b""), "flag is 7"),
        (valid.slice(..valid.len() - 3), "3 bytes short"),
        ([valid.clone(), valid].concat().into(), "one message"),
    ] {
        let status = rig.grpc(UNARY, &[], body).answer().await.grpc_status().await;
        assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status:?}");
    }
}

#[tokio::test]
async fn strings_and_shared_memory_are_checked_by_their_shapes() {
    let inputs = json!([{ "name": "ids", "text": "string[1, 2]" }]);
    let mut strings = Rig::of_signature(&json!({ "inputs": inputs }), &[]).await;
    let of_strings = |count| {
        let contents = Contents { bytes_contents: vec![b"ab".into(); count], ..Contents::default() };
        let mut request = with_contents(request("", [1, 2], 0), contents);
        request.inputs[0].datatype = "BYTES".into();
        request
    };
    strings.passes(strings.infer(&of_strings(2)), framed(&of_strings(2))).await;
    assert!(strings.infer(&of_strings(3)).answer().await.grpc_status().await.message().contains("data has 3"));

    let mut rig = Rig::start(&[]).await;
    let shared = |seq| {
        let mut request = InferRequest { raw_input_contents: Vec::new(), ..request("", [1, seq], 0) };
        request.inputs[0].parameters.extend([
            ("shared_memory_region".into(), Parameter { text: Some("r".into()), ..Parameter::default() }),
            ("shared_memory_byte_size".into(), Parameter { number: Some(8 * seq as i64), ..Parameter::default() }),
        ]);
        request
    };
    rig.passes(rig.infer(&shared(8)), framed(&shared(8))).await;
    assert_eq!(rig.verdicts("m", "unchecked", "VALUES"), 1.0);
    assert!(rig.infer(&shared(9)).answer().await.grpc_status().await.message().contains("seq <= 8"));
}

#[tokio::test]
async fn metadata_trailers_and_the_deadline_go_on() {
    let mut rig = Rig::start(&[]).await;
    let stranger = InferRequest { model_name: "stranger".into(), ..request("", [1, 9], 1) };
    let other = "/inference.GRPCInferenceService/ModelStatistics";
    for (path, request) in [(UNARY, request("", [1, 1], 1)), (UNARY, stranger), (other, request("", [1, 9], 1))] {
        let call = rig.grpc(path, &[("authorization", "Bearer x"), ("grpc-timeout", "90S")], framed(&request));
        let mut arrival = rig.server.next().await;
        assert_eq!(arrival.body.rest().await, framed(&request));
        let headers = &arrival.head.headers;
        assert!(headers["authorization"] == "Bearer x" && headers["te"] == "trailers");
        let timeout = headers["grpc-timeout"].to_str().unwrap();
        let microseconds = timeout.strip_suffix('u').map(|count| count.parse::<u64>().unwrap());
        assert!(timeout == "90S" || microseconds.is_some_and(|left| (50_000_000..90_000_000).contains(&left)));

        let writer = arrival.begin(&[("content-type", "application/grpc"), ("x-first", "1")]);
        writer.send(frame(0, b"answer"));
        writer.finish(&[("grpc-status", "0"), ("x-last", "2")]);
        let mut answer = call.answer().await;
        assert_eq!(answer.body.rest().await, frame(0, b"answer"));
        assert!(answer.headers["x-first"] == "1" && answer.body.trailers["x-last"] == "2");
    }
}

#[tokio::test]
async fn the_servers_own_failures_reach_the_caller() {
    for flags in [&[][..], &["--memory", "10000"]] {
        let mut rig = Rig::start(flags).await;
        let call = rig.infer(&request("", [1, 1], 1));
        let mut arrival = rig.server.next().await;
        arrival.body.rest().await;
        let response = Response::builder().header("content-type", "application/grpc").header("grpc-status", "5");
        arrival.respond(response.body(Body::empty()).unwrap());
        assert_eq!(call.answer().await.grpc_status().await.code(), Code::NotFound);

        let call = rig.infer(&request("", [1, 1], 1));
        rig.server.next().await.body.rest().await;
        assert_eq!(call.answer().await.grpc_status().await.code(), Code::Unavailable);
        rig.server.gets_nothing().await;
    }
}
