//! Eight callers who send what takes the most memory, by every protocol.
#![cfg(target_os = "linux")]

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::future::join_all;
use prost::Message;
use tonic::{Code, Status};

use super::graphs::{ANALYZE, graph_with_many_sizes, worst_graphs};
use super::http1::{GRPC_WEB_TEXT, JSON, post};
use super::raw::*;
use super::watching::peak_mebibytes;
use super::{expand, query_with_large_answers};
use crate::support::pb::Reason;
use crate::support::{Server, detail, pb};

enum Request {
    Grpc(&'static str, Bytes),
    GrpcWebText(&'static str, Bytes),
    Json(&'static str, String),
}

impl Request {
    /// False if the server was too busy.
    async fn is_answered(&self, server: &Server, connection: &Connection) -> bool {
        let (path, status) = match self {
            Self::Grpc(path, frame) => (path, connection.call(path, &[], frame.clone()).await.err()),
            Self::GrpcWebText(path, frame) => (
                path,
                Status::from_header_map(&post(server, path, &GRPC_WEB_TEXT, STANDARD.encode(frame)).await.headers),
            ),
            Self::Json(path, text) => {
                let reply = post(server, path, &[JSON], text.clone()).await;
                assert!(matches!(reply.status, 200 | 400 | 503), "{reply:?}");
                return reply.status != 503;
            }
        };
        match status {
            None => true,
            // The batch with no names is refused once it has been decoded.
            Some(status) if detail(&status).reason() == Reason::InvalidField && *path == BATCH => true,
            Some(status) if detail(&status).reason() == Reason::LimitExceeded && *path == ANALYZE => true,
            Some(status) => {
                assert_eq!(refusal::<()>(Err(status)), (Code::Unavailable, Reason::Overloaded));
                false
            }
        }
    }
}

/// The requests that take the most memory for their size, each just inside the limits.
fn worst_requests() -> Vec<(&'static str, Bytes)> {
    let padded = |mut message: Vec<u8>| {
        message.extend(nested(&[15], &vec![0; (16 << 20) - 8 - message.len()]));
        frame(0, &message)
    };
    let tensor = |n| pb::CreateTensorRequest { name: format!("{n:0>120}"), tensor: crate::support::text("f32[2, 3]") };
    let batch = pb::BatchCreateTensorsRequest { requests: (0..100_000).map(tensor).collect(), ..Default::default() };
    vec![
        (QUERY, padded(nested(&[1, 8, 2], &empties(1, 65_537)).repeat(3))),
        (QUERY, padded(nested(&[1, 8, 2], &empties(1, 17)).repeat(10_000))),
        (STREAM_QUERY, padded(nested(&[1, 6], &empties(3, 257)).repeat(10_000))),
        (QUERY, padded(nested(&[1, 6, 2], &[1; 1025]).repeat(10_000))),
        (QUERY, padded(nested(&[1, 6, 2], &[1; 129]).repeat(10_000))),
        (QUERY, padded(query_with_large_answers().encode_to_vec().repeat(600))),
        (BATCH, framed(&batch)),
        (BATCH, padded(nested(&[1, 2, 2], &empties(3, 17)).repeat(100_000))),
    ]
}

/// The same for JSON, where each small message takes hundreds of bytes to convert.
fn worst_json() -> Vec<Request> {
    let list = |item: &str, count: usize| vec![item; count].join(",");
    let questions = |question: String| {
        let count = ((2 << 20) - 20) / (question.len() + 1);
        Request::Json(QUERY, format!(r#"{{"questions":[{}]}}"#, list(&question, count.min(10_000))))
    };
    vec![
        questions(format!(r#"{{"evaluate":{{"symbols":[{}]}}}}"#, list(r#"{"min":1}"#, 100))),
        questions(format!(r#"{{"checkInputs":{{"inputs":[{}]}}}}"#, list("{}", 100))),
        questions(r#"{"evaluate":{"program":"f32[4096, 1].unbind()"}}"#.into()),
        Request::Json(BATCH, format!(r#"{{"requests":[{}]}}"#, list(r#"{"tensor":{"spec":{}}}"#, 90_000))),
    ]
}

#[tokio::test]
#[ignore = "keeps every core busy for minutes in a debug build"]
async fn eight_worst_callers_leave_memory_and_room_for_small_calls() {
    let over_grpc = || worst_requests().into_iter().map(|(path, frame)| Request::Grpc(path, frame));
    withstand("gRPC", over_grpc().collect()).await;
    let as_text = worst_requests().into_iter().skip(5).map(|(path, frame)| Request::GrpcWebText(path, frame));
    let over_http = worst_json().into_iter().chain(over_grpc().take(1)).chain(as_text);
    withstand("JSON and gRPC-Web", over_http.collect()).await;
    let graphs = worst_graphs().into_iter().map(|frame| Request::Grpc(ANALYZE, frame));
    let as_json = format!(r#"{{"onnx":"{}","includeValues":true}}"#, STANDARD.encode(graph_with_many_sizes()));
    withstand("graphs", graphs.chain([Request::Json(ANALYZE, as_json)]).collect()).await;
}

async fn withstand(what: &str, requests: Vec<Request>) {
    let server = Server::of_named_build();
    let caller = async |first: usize| {
        let connection = Connection::to(&server).await;
        let mut answered = 0;
        for request in requests.iter().cycle().skip(first).take(requests.len()) {
            answered += usize::from(request.is_answered(&server, &connection).await);
        }
        answered
    };
    let mut waits = Vec::new();
    let small_calls = async {
        let mut client = server.tensors();
        loop {
            let start = std::time::Instant::now();
            client.validate_expand(expand("f32[1]", &[2])).await.unwrap();
            waits.push(start.elapsed());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let answered: usize = tokio::select! {
        answered = join_all((0..8).map(caller)) => answered.iter().sum(),
        never = small_calls => never,
    };
    waits.sort();
    let peak = peak_mebibytes(&server);
    println!(
        "{what}: peak {peak} MiB; {answered} answered; small calls: median {:?}, worst {:?}",
        waits[waits.len() / 2],
        waits.last()
    );
    assert!(peak < 512, "{peak} MiB");
    // Had small calls queued behind large ones, there would be about as many of each.
    assert!(answered >= 8 && waits.len() > 4 * answered, "{} small calls and {answered} large", waits.len());
}
