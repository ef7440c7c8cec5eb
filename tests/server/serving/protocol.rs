//! What gRPC lets a caller send, well formed or not.

use std::time::Instant;

use bytes::Bytes;
use futures_util::stream;
use tonic::Code;

use super::raw::*;
use super::watching::{WITH_METRICS, eventually, in_use};
use super::{expand, expands, program};
use crate::support::pb::Reason;
use crate::support::{Server, detail, pb};

const LIMIT: usize = 16 << 20;
const TOO_LARGE: (Code, Reason) = (Code::ResourceExhausted, Reason::MessageTooLarge);
const MALFORMED: (Code, Reason) = (Code::InvalidArgument, Reason::InvalidField);
const EXPIRED: (Code, Reason) = (Code::DeadlineExceeded, Reason::DeadlineExceeded);

/// An empty query of exactly `length` bytes, padded with a field that the server does not know.
fn padded(length: usize) -> Vec<u8> {
    nested(&[15], &vec![0; length - 5])
}

#[tokio::test]
async fn the_size_limit_is_exact_with_and_without_gzip() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    assert_eq!(padded(LIMIT).len(), LIMIT);
    for path in [QUERY, STREAM_QUERY] {
        assert_eq!(connection.call(path, &[], frame(0, &padded(LIMIT))).await.unwrap(), frame(0, &[]));
        assert_eq!(refusal(connection.call(path, &[], frame(0, &padded(LIMIT + 1))).await), TOO_LARGE);
    }
    assert_eq!(connection.call(QUERY, GZIP, gzipped(&padded(LIMIT))).await.unwrap(), frame(0, &[]));
    assert_eq!(refusal(connection.call(QUERY, GZIP, gzipped(&padded(LIMIT + 1))).await), TOO_LARGE);

    let claim = connection.open(QUERY, &[], then_stall(Bytes::from_static(b"\0\xff\xff\xff\xff"))).await;
    assert_eq!(refusal(finish(claim.unwrap()).await), TOO_LARGE);
    // Health needs no token, so it takes very little.
    assert_eq!(refusal(connection.call(HEALTH_CHECK, &[], frame(0, &padded(9000))).await), TOO_LARGE);
}

#[tokio::test]
async fn gzip_gives_the_same_answers() {
    let server = Server::start();
    let request = pb::QueryRequest { questions: expands(3) };
    let mut compressing = server.tensors().send_compressed(tonic::codec::CompressionEncoding::Gzip);
    let plain = server.tensors().query(request.clone()).await.unwrap().into_inner();
    assert_eq!(plain.answers.len(), 3);
    assert_eq!(compressing.query(request).await.unwrap().into_inner(), plain);
}

#[tokio::test]
async fn a_malformed_message_is_the_callers_fault() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    for path in [QUERY, STREAM_QUERY, HEALTH_CHECK, reflection, "/tensormeta.v1.TensorService/CreateTensor"] {
        for (case, headers, body) in [
            ("not protobuf", &[][..], frame(0, b"\xff\xff\xff")),
            ("a field cut short", &[], frame(0, b"\x0a\x05a")),
            ("the wrong wire type", &[], frame(0, b"\x08\x01")),
            ("not UTF-8", &[], frame(0, b"\x0a\x01\xff")),
            ("a frame cut short", &[], frame(0, b"abc").slice(..6)),
            ("a header cut short", &[], Bytes::from_static(b"\0\0")),
            ("a bad flag", &[], frame(2, b"")),
            ("compression with no encoding", &[], gzipped(b"")),
            ("not gzip", GZIP, frame(1, b"plain")),
            ("a bad deadline", &[("grpc-timeout", "soon")], frame(0, b"")),
        ] {
            assert_eq!(refusal(connection.call(path, headers, body).await), MALFORMED, "{case} to {path}");
        }
    }
    assert_eq!(refusal(connection.call(QUERY, &[], Bytes::new()).await), MALFORMED);
    assert_eq!(refusal(connection.call(QUERY, &[], frame(0, b"").repeat(2).into()).await), MALFORMED);
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test]
async fn what_the_server_lacks_is_named() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let unknown = connection.call("/tensormeta.v1.TensorService/Multiply", &[], frame(0, b"")).await.unwrap_err();
    assert_eq!((unknown.code(), detail(&unknown).reason()), (Code::Unimplemented, Reason::UnknownName));
    assert!(unknown.message().contains("Multiply"));

    let zstd = connection.send(QUERY, &[("grpc-encoding", "zstd")], frame(1, b"")).await;
    assert_eq!(zstd.headers()["grpc-accept-encoding"], "gzip");
    assert_eq!(refusal(finish(zstd).await), (Code::Unimplemented, Reason::InvalidField));

    let xml = connection.send(QUERY, &[("content-type", "application/xml")], "<a/>".into()).await;
    assert_eq!(xml.status(), 415);
}

#[tokio::test]
async fn a_stream_answers_in_order_however_its_bytes_are_cut() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    // The third is heavy enough for a worker, and must not be overtaken.
    let requests = [1, 0, 9000, 2].map(|count| framed(&pb::StreamQueryRequest { questions: expands(count) }));
    let mut expected = Vec::new();
    for request in &requests {
        expected.extend(connection.call(QUERY, &[], request.clone()).await.unwrap());
    }
    for sizes in [&[1, 2, 3, 4, 5, 6, 7, 9000][..], &[16_384], &[3, 70_000]] {
        let mut rest = Bytes::from(requests.concat());
        let mut sizes = sizes.iter().cycle();
        let cut = || (!rest.is_empty()).then(|| rest.split_to(rest.len().min(*sizes.next().unwrap())));
        let chunks: Vec<_> = std::iter::from_fn(cut).collect();
        let response = connection.open(STREAM_QUERY, &[], stream::iter(chunks)).await.unwrap();
        assert!(finish(response).await.unwrap() == expected);
    }
}

#[tokio::test]
async fn a_large_error_fits_in_the_trailers_and_query_has_all_of_it() {
    let server = Server::start();
    let names: Vec<_> = (0..60).map(|n| format!("{}{n}", "size".repeat(15))).collect();
    let request = expand(&format!("f32[{}]", names.join(", ")), &[1]);
    let path = "/tensormeta.v1.TensorService/ValidateExpand";
    let response = Connection::to(&server).await.send(path, &[], framed(&request)).await;
    let bytes: usize = response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum();
    assert!(bytes < 8100, "{bytes}");
    let short = detail(&finish(response).await.unwrap_err());
    assert_eq!((short.reason(), short.truncated, &short.shape), (Reason::ExpandRank, true, &names));

    let questions = vec![pb::Question { kind: Some(pb::question::Kind::ValidateExpand(request)) }];
    let mut answers = server.tensors().query(pb::QueryRequest { questions }).await.unwrap().into_inner().answers;
    let Some(pb::answer::Kind::Error(whole)) = answers.remove(0).kind else { panic!("it succeeded") };
    assert!(!whole.truncated && whole.message.contains(&names.join(", ")));
}

#[tokio::test]
async fn an_expired_deadline_is_reported_wherever_the_call_is() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let query = framed(&pb::QueryRequest { questions: expands(1) });
    for timeout in ["5S", "99999999H", "4000000u"] {
        connection.call(QUERY, &[("grpc-timeout", timeout)], query.clone()).await.unwrap();
    }
    assert_eq!(refusal(connection.call(QUERY, &[("grpc-timeout", "1n")], query.clone()).await), EXPIRED);
    for (path, start) in [(QUERY, query.slice(..7)), (STREAM_QUERY, query)] {
        let response = connection.open(path, &[("grpc-timeout", "50m")], then_stall(start)).await.unwrap();
        assert_eq!(refusal(finish(response).await), EXPIRED);
    }
    eventually("nothing is held", || in_use(&server, "calls") + in_use(&server, "streams") == 0.0).await;
}

#[tokio::test]
async fn a_batch_stops_at_its_deadline() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let questions = 200;
    let ops = 250;
    let chain = program(&format!("f32[2, 3]{}", ".t()".repeat(ops)));
    let request = framed(&pb::QueryRequest { questions: vec![chain; questions] });
    let start = Instant::now();
    connection.call(QUERY, &[], request.clone()).await.unwrap();
    let whole = start.elapsed();

    // The profiler shows how many of the ops ran, and watches for long enough to see them all.
    let duration = (whole * 4).try_into().ok();
    let mut recording = server.profiler().record(pb::RecordRequest { duration, max_events: 0 }).await.unwrap();
    let timeout = format!("{}u", whole.as_micros() / 10);
    assert_eq!(refusal(connection.call(QUERY, &[("grpc-timeout", &timeout)], request).await), EXPIRED);
    let mut ran = 0;
    while let Some(response) = recording.get_mut().message().await.unwrap() {
        ran += response.events.len() + response.dropped as usize;
    }
    assert!(ran < questions * ops, "all {ran} ops ran");
}
