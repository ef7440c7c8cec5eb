//! SIGTERM and Ctrl-C.

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::connections::PREFACE;
use super::expands;
use super::raw::*;
use super::watching::{WITH_METRICS, eventually, get, in_use};
use crate::support::{Server, pb};

const SHUTTING_DOWN: (Code, pb::Reason) = (Code::Unavailable, pb::Reason::Overloaded);
/// Longer than a test waits for an exit, so an exit shows that the drain ended by itself.
const LONG_DRAIN: [&str; 2] = ["--drain-seconds", "600"];

#[tokio::test]
async fn silent_sockets_do_not_delay_a_clean_exit() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Server::with(&[LONG_DRAIN, WITH_METRICS].concat());
        let _silent = TcpStream::connect(server.address).await.unwrap();
        let mut greeted = TcpStream::connect(server.address).await.unwrap();
        greeted.write_all(PREFACE).await.unwrap();
        eventually("both are accepted", || in_use(&server, "connections") == 2.0).await;
        server.signal(signal);
        assert_eq!(server.exit().await.code(), Some(0));
    }
}

#[tokio::test]
async fn health_turns_and_open_calls_finish() {
    let mut server = Server::with(&[LONG_DRAIN, WITH_METRICS].concat());
    let mut watch =
        HealthClient::new(server.channel()).watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    assert!(get(&server, "/healthz").starts_with("HTTP/1.1 200"));
    let mut recording = server.profiler().record(pb::RecordRequest::default()).await.unwrap().into_inner();
    recording.message().await.unwrap();

    let connection = Connection::to(&server).await;
    let query = framed(&pb::QueryRequest { questions: expands(2) });
    let (rest, receiver) = tokio::sync::mpsc::channel(2);
    rest.send(query.slice(..9)).await.unwrap();
    let interrupt = async {
        eventually("the call is open", || in_use(&server, "calls") == 1.0).await;
        server.signal(Signal::TERM);
        assert_eq!(watch.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
        assert_eq!(refusal(watch.message().await), SHUTTING_DOWN);
        assert_eq!(refusal(recording.message().await), SHUTTING_DOWN);
        assert!(get(&server, "/healthz").starts_with("HTTP/1.1 503"));
        assert!(TcpStream::connect(server.address).await.is_err());
        rest.send(query.slice(9..)).await.unwrap();
        drop(rest);
    };
    let (response, ()) = tokio::join!(connection.open(QUERY, &[], ReceiverStream::new(receiver)), interrupt);
    let answers: pb::QueryResponse = prost::Message::decode(&finish(response.unwrap()).await.unwrap()[5..]).unwrap();
    assert_eq!(answers.answers.len(), 2);
    assert_eq!(server.exit().await.code(), Some(0));
}

#[tokio::test]
async fn a_stream_that_stays_open_ends_at_the_deadline_or_a_second_signal() {
    for (flags, is_impatient) in [(["--drain-seconds", "1"], false), (LONG_DRAIN, true)] {
        let mut server = Server::with(&flags);
        let connection = Connection::to(&server).await;
        let stream = connection.open(STREAM_QUERY, &[], then_stall(frame(0, b""))).await.unwrap();
        server.signal(Signal::TERM);
        if is_impatient {
            eventually("it drains", || server.log().contains("draining")).await;
            server.signal(Signal::INT);
        }
        assert_eq!(refusal(finish(stream).await), SHUTTING_DOWN);
        assert_eq!(server.exit().await.code(), Some(0));
    }
}
