//! Many calls that time out or are cancelled on one connection, frame by frame as a busy client sends them.

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::connections::PREFACE;
use super::raw::{QUERY, STREAM_QUERY};
use super::watching::{WITH_METRICS, eventually, metric};
use crate::support::Server;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;
const EMPTY_MESSAGE: [u8; 5] = [0; 5];

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn open(stream: u32, path: &str, timeout: &str) -> Vec<u8> {
    let headers = [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", path),
        ("content-type", "application/grpc"),
        ("grpc-timeout", timeout),
    ];
    let literal = |(name, value): (&str, &str)| {
        [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
    };
    frame(HEADERS, 4, stream, &headers.map(literal).concat())
}

fn cancel(stream: u32) -> Vec<u8> {
    frame(RST_STREAM, 0, stream, &8u32.to_be_bytes())
}

/// Has a `StreamQuery` open as stream 1.
struct Client(BufReader<TcpStream>);

impl Client {
    async fn to(server: &Server) -> Self {
        let socket = TcpStream::connect(server.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut client = Self(BufReader::new(socket));
        client.send([PREFACE.to_vec(), open(1, STREAM_QUERY, "1H")]).await;
        client
    }

    async fn send(&mut self, frames: impl IntoIterator<Item = Vec<u8>>) {
        self.0.write_all(&frames.into_iter().flatten().collect::<Vec<_>>()).await.unwrap();
    }

    async fn wait_for(&mut self, kind: u8, stream: u32) {
        loop {
            let mut head = [0; 9];
            self.0.read_exact(&mut head).await.unwrap();
            let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            self.0.read_exact(&mut payload).await.unwrap();
            assert_ne!(head[3], GOAWAY, "{}", String::from_utf8_lossy(&payload));
            if head[3] == kind && head[5..] == stream.to_be_bytes() {
                return;
            }
        }
    }

    async fn assert_stream_works(&mut self) {
        self.send([frame(DATA, 0, 1, &EMPTY_MESSAGE)]).await;
        self.wait_for(DATA, 1).await;
    }
}

#[tokio::test]
async fn a_burst_of_cancelled_calls_spares_the_other_streams() {
    let server = Server::start();
    let mut client = Client::to(&server).await;
    client.send((1..10_000).flat_map(|call| [open(2 * call + 1, QUERY, "1H"), cancel(2 * call + 1)])).await;
    client.assert_stream_works().await;
}

#[tokio::test]
async fn so_do_calls_whose_messages_come_after_their_deadlines() {
    let server = Server::start();
    let mut client = Client::to(&server).await;
    for round in 0..30 {
        let streams = (1..=100).map(|call| 2 * (100 * round + call) + 1);
        client.send(streams.clone().map(|stream| open(stream, QUERY, "1n"))).await;
        client.wait_for(RST_STREAM, streams.clone().next_back().unwrap()).await;
        client.send(streams.map(|stream| frame(DATA, 1, stream, &EMPTY_MESSAGE))).await;
    }
    client.assert_stream_works().await;
}

#[tokio::test]
async fn a_stream_that_is_cancelled_is_not_counted_as_a_success() {
    let server = Server::with(&WITH_METRICS);
    let mut client = Client::to(&server).await;
    client.assert_stream_works().await;
    client.send([open(3, QUERY, "1H"), frame(DATA, 0, 3, &EMPTY_MESSAGE), cancel(3), cancel(1)]).await;
    for method in ["Query", "StreamQuery"] {
        let series =
            format!(r#"calls_total{{service="tensormeta.v1.TensorService",method="{method}",code="CANCELLED"}}"#);
        eventually(&series, || metric(&server, &series) == 1.0).await;
    }
}
