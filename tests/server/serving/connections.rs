//! Sockets that are silent, too many or old.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::Code;

use super::http1;
use super::raw::*;
use super::watching::{WITH_METRICS, eventually, in_use, metric};
use super::{expand, query_with_large_answers, tls};
use crate::support::pb::Reason;
use crate::support::{Certificates, Server};

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// Says `words` and then nothing, and expects the server to hang up.
async fn assert_closed(server: &Server, words: &[u8], seconds: u64) {
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    socket.write_all(words).await.unwrap();
    let closed = timeout(Duration::from_secs(seconds), socket.read_to_end(&mut Vec::new())).await.is_ok();
    assert!(closed, "still open after {words:?}");
}

/// Calls until the connection takes no more.
async fn assert_retired(connection: &Connection) {
    let retire = async {
        while connection.open(HEALTH_CHECK, &[], futures_util::stream::iter([frame(0, b"")])).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(30), retire).await.unwrap();
}

#[tokio::test]
async fn silent_sockets_are_closed_and_idle_clients_are_not() {
    let plain = Server::start();
    let secure = tls::start(&Certificates::generate(), &["server.pem", "server.key"]).unwrap();
    let idle = Connection::to(&plain).await;
    let unfinished = b"POST /tensormeta.v1.TensorService/Query HTTP/1.1\r\nhost: localhost\r\n";
    let cases =
        [(&plain, &b""[..]), (&plain, &PREFACE[..10]), (&plain, unfinished), (&secure, b""), (&secure, b"\x16\x03")];
    join_all(cases.map(|(server, words)| assert_closed(server, words, 30))).await;
    idle.call(HEALTH_CHECK, &[], frame(0, b"")).await.unwrap();
}

#[tokio::test]
#[ignore = "waits out time limits of a minute"]
async fn callers_that_fall_silent_later_are_cut_off_too() {
    let server = Server::with(&WITH_METRICS);
    let sender = Connection::to(&server).await;
    let reader = Connection::to(&server).await;
    let _unread = reader.send(QUERY, &[], framed(&query_with_large_answers())).await;
    assert!(in_use(&server, "buffered_bytes") > 0.0);
    let resting = sender.open(STREAM_QUERY, &[], then_stall(frame(0, b""))).await.unwrap();

    let half_sent = sender.open(QUERY, &[], then_stall(Bytes::from_static(b"\0\0\0\0\x09abc")));
    let post = format!("POST {QUERY} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{{");
    let never_reads = async {
        let mut socket = TcpStream::connect(server.address).await.unwrap();
        let requests = "GET / HTTP/1.1\r\n\r\n".repeat(1000);
        let flood = async { while socket.write_all(requests.as_bytes()).await.is_ok() {} };
        timeout(Duration::from_secs(100), flood).await.expect("a client that never reads is still connected");
    };
    let (half_sent, ..) = tokio::join!(
        half_sent,
        assert_closed(&server, PREFACE, 60),
        assert_closed(&server, b"GET / HTTP/1.1\r\n\r\n", 60),
        assert_closed(&server, post.as_bytes(), 80),
        never_reads,
    );
    assert_eq!(refusal(finish(half_sent.unwrap()).await), (Code::DeadlineExceeded, Reason::DeadlineExceeded));
    eventually("the unread response is let go", || in_use(&server, "buffered_bytes") == 0.0).await;
    assert!(timeout(Duration::from_millis(100), finish(resting)).await.is_err(), "a stream may rest between messages");
}

#[tokio::test]
async fn connections_past_the_cap_are_closed_until_there_is_room() {
    let server = Server::with(&[&WITH_METRICS[..], &["--max-connections", "2"]].concat());
    let first = Connection::to(&server).await;
    let second =
        http1::send(&server, http::Method::POST, "/grpc.health.v1.Health/Watch", &[http1::GRPC_WEB], frame(0, b""))
            .await;
    assert_closed(&server, PREFACE, 4).await;
    assert_eq!(metric(&server, "shed_total{resource=\"connections\"}"), 1.0);
    first.call(HEALTH_CHECK, &[], frame(0, b"")).await.unwrap();

    drop(second);
    eventually("there is room", || in_use(&server, "connections") == 1.0).await;
    Connection::to(&server).await.call(HEALTH_CHECK, &[], frame(0, b"")).await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn with_no_file_descriptors_left_the_server_pauses_and_recovers() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let server = Server::start();
    let files = std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() as u64 + 4;
    let limit = Rlimit { current: Some(files), maximum: Some(files) };
    prlimit(Pid::from_raw(server.pid() as i32), Resource::Nofile, limit).unwrap();
    let sockets = join_all((0..12).map(|_| TcpStream::connect(server.address))).await;

    // It logs every attempt, so a spinning loop would log thousands on the way to this pause.
    eventually("the pauses have grown", || server.log().contains("pause=320ms")).await;
    assert!(server.log().matches("cannot accept").count() < 20, "{}", server.log());
    drop(sockets);
    Connection::to(&server).await.call(HEALTH_CHECK, &[], frame(0, b"")).await.unwrap();
}

#[tokio::test]
async fn an_old_connection_takes_no_new_calls_and_finishes_those_it_has() {
    let server = Server::with(&[WITH_METRICS, ["--max-connection-age-seconds", "3"]].concat());
    let old = Connection::to(&server).await;
    let (requests, receiver) = tokio::sync::mpsc::channel(1);
    let stream = old.open(STREAM_QUERY, &[], tokio_stream::wrappers::ReceiverStream::new(receiver)).await.unwrap();

    let mut reconnecting = server.tensors();
    reconnecting.validate_expand(expand("f32[1]", &[2])).await.unwrap();
    assert_retired(&old).await;

    requests.send(frame(0, b"")).await.unwrap();
    drop(requests);
    assert_eq!(finish(stream).await.unwrap(), frame(0, b""));
    eventually("both connections have closed", || in_use(&server, "connections") == 0.0).await;
    reconnecting.validate_expand(expand("f32[1]", &[2])).await.unwrap();
}

#[tokio::test]
async fn an_old_http1_connection_is_closed_by_a_response_and_never_between_two_calls() {
    let server = Server::with(&["--max-connection-age-seconds", "1"]);
    let call_until_closed = async |pause: Duration| {
        let socket = hyper_util::rt::TokioIo::new(TcpStream::connect(server.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await.unwrap();
        let connection = tokio::spawn(connection);
        for calls in 1.. {
            sender.ready().await.unwrap();
            let request = http::Request::get("/healthz").header("host", "localhost").body(String::new()).unwrap();
            let reply = http1::Reply::read(sender.send_request(request).await.unwrap()).await;
            assert_eq!(reply.status, 200);
            if reply.headers.get("connection").is_some_and(|value| value == "close") {
                assert!(calls > 1);
                break;
            }
            tokio::time::sleep(pause).await;
        }
        connection.await.unwrap().unwrap();
    };
    let busy_and_idle = join_all([Duration::ZERO, Duration::from_secs(2)].map(call_until_closed));
    timeout(Duration::from_secs(30), busy_and_idle).await.unwrap();
}

#[tokio::test]
async fn a_connection_that_is_full_is_retired_too_and_its_open_calls_finish() {
    let server = Server::with(&["--max-connection-age-seconds", "3"]);
    let connection = Connection::to(&server).await;
    let done = tokio_util::sync::CancellationToken::new();
    let silence = || futures_util::stream::pending().take_until(done.clone().cancelled_owned());
    let full = join_all((0..128).map(|_| connection.open(STREAM_QUERY, &[], silence()))).await;
    assert_retired(&connection).await;
    done.cancel();
    for stream in full {
        assert!(finish(stream.unwrap()).await.unwrap().is_empty());
    }
}
