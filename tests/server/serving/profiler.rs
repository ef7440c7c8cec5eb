//! ProfilerService.

use std::time::Duration;

use prost::Message;
use tonic::{Code, Streaming};

use super::raw::{Connection, framed, refusal};
use super::watching::{WITH_METRICS, eventually, in_use};
use super::{expand, expands, program};
use crate::support::pb::op_input::Kind;
use crate::support::pb::{Reason, RecordRequest, RecordResponse};
use crate::support::{Server, pb, text};

async fn record(server: &Server, request: RecordRequest) -> Streaming<RecordResponse> {
    let mut recording = server.profiler().record(request).await.unwrap().into_inner();
    assert_eq!(recording.message().await.unwrap(), Some(RecordResponse::default()));
    recording
}

fn at_most(max_events: i64) -> RecordRequest {
    RecordRequest { duration: None, max_events }
}

async fn events(mut recording: Streaming<RecordResponse>) -> Vec<pb::OpEvent> {
    let mut events = Vec::new();
    while let Some(response) = recording.message().await.unwrap() {
        assert_eq!(response.dropped, 0);
        events.extend(response.events);
    }
    events
}

#[tokio::test]
async fn every_recording_sees_the_ops_of_every_kind_of_call() {
    let server = Server::start();
    let mut client = server.tensors();
    client.validate_expand(expand("f32[1]", &[9])).await.unwrap();
    let long = record(&server, at_most(4)).await;
    let short = record(&server, at_most(1)).await;

    client.validate_expand(expand("f16[3, 1]", &[4, 4])).await.unwrap_err();
    client.get_shape(pb::GetShapeRequest { tensor: text("f32[2]"), ..Default::default() }).await.unwrap();
    client.create_tensor(pb::CreateTensorRequest { name: "x".into(), tensor: text("f32[2, 3].t()") }).await.unwrap();
    client.query(pb::QueryRequest { questions: vec![program("f32[6].narrow(0, 1, 2)"); 2] }).await.unwrap();

    let long = events(long).await;
    assert_eq!(long.iter().map(|event| &event.op).collect::<Vec<_>>(), ["expand", "sizes", "t", "narrow"]);
    assert_eq!(events(short).await, long[..1]);
    assert_eq!(long[0].reason(), Reason::ExpandSizeMismatch);
    let Some(Kind::Tensor(input)) = &long[0].inputs[0].kind else { panic!("{:?}", long[0]) };
    assert_eq!((input.dtype(), &input.shape[..]), (pb::Dtype::Float16, &[3, 1][..]));
    assert_eq!(long[0].inputs[1].kind, Some(Kind::ScalarList("[4, 4]".into())));
}

#[tokio::test]
async fn work_that_moves_to_a_worker_is_recorded_once() {
    let server = Server::start();
    let recording = record(&server, at_most(3001)).await;
    let chain = program(&format!("f32[2, 3]{}", ".t()".repeat(3000)));
    for questions in [vec![chain], expands(1)] {
        server.tensors().query(pb::QueryRequest { questions }).await.unwrap();
    }
    assert_eq!(events(recording).await[3000].op, "expand");
}

#[tokio::test]
async fn a_recording_ends_with_its_duration_and_refuses_negative_bounds() {
    let server = Server::start();
    let lasting =
        |seconds, nanos| RecordRequest { duration: Some(prost_types::Duration { seconds, nanos }), max_events: 0 };
    assert_eq!(events(record(&server, lasting(0, 50_000_000)).await).await, []);
    for request in [at_most(-1), lasting(-1, 0), lasting(0, -1), lasting(i64::MIN, i32::MIN)] {
        assert_eq!(refusal(server.profiler().record(request).await), (Code::InvalidArgument, Reason::InvalidField));
    }
    let mut endless = record(&server, lasting(i64::MAX, i32::MAX)).await;
    assert!(tokio::time::timeout(Duration::from_millis(50), endless.message()).await.is_err());
}

#[tokio::test]
async fn recordings_are_capped_and_a_cancelled_one_makes_room() {
    let server = Server::with(&WITH_METRICS);
    let recordings = futures_util::future::join_all((0..8).map(|_| record(&server, at_most(0)))).await;
    assert_eq!(refusal(server.profiler().record(at_most(0)).await), (Code::Unavailable, Reason::Overloaded));
    drop(recordings);
    eventually("none is left", || in_use(&server, "recordings") == 0.0).await;
}

#[tokio::test]
async fn a_reader_that_stalls_loses_events_and_is_told_how_many() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let unread = connection.send("/tensormeta.v1.ProfilerService/Record", &[], framed(&at_most(0))).await;
    // Each event holds this name several times, so that a few thousand fill the backlog.
    let tensor = format!("f32[{0}, {0}, {0}, {0}]", "n".repeat(120));
    let questions = vec![program(&format!("{tensor}{}", ".mT".repeat(100))); 5];
    for _ in 0..10 {
        server.tensors().query(pb::QueryRequest { questions: questions.clone() }).await.unwrap();
    }

    let mut body = unread.into_body();
    let mut bytes = Vec::new();
    let mut seen = 0;
    let mut dropped = 0;
    while seen + dropped < 5000 {
        bytes.extend(http_body_util::BodyExt::frame(&mut body).await.unwrap().unwrap().into_data().unwrap());
        while let Some(length) =
            bytes.get(1..5).map(|length| 5 + u32::from_be_bytes(length.try_into().unwrap()) as usize)
            && bytes.len() >= length
        {
            let response = RecordResponse::decode(&bytes.drain(..length).as_slice()[5..]).unwrap();
            (seen, dropped) = (seen + response.events.len() as i64, dropped + response.dropped);
        }
    }
    assert!(seen > 0 && dropped > 0 && seen + dropped == 5000, "{seen} seen and {dropped} dropped");
}
