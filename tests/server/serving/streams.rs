//! What a `StreamQuery` holds between its messages.

use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use super::raw::*;
use super::watching::{WITH_METRICS, eventually, in_use, metric};
use super::{expands, program};
use crate::support::{Server, pb};

struct Stream(mpsc::Sender<Bytes>, Response);

impl Stream {
    async fn open(connection: &Connection) -> Self {
        let (requests, receiver) = mpsc::channel(1);
        Self(requests, connection.open(STREAM_QUERY, &[], ReceiverStream::new(receiver)).await.unwrap())
    }

    async fn assert_answers(&mut self, request: Bytes, expected: &[u8]) {
        self.0.send(request).await.unwrap();
        let mut response = Vec::new();
        while response.len() < expected.len() {
            response.extend(self.1.body_mut().frame().await.unwrap().unwrap().into_data().unwrap());
        }
        assert!(response == expected);
    }
}

#[tokio::test]
async fn streams_that_rest_after_a_large_message_hold_nothing_and_go_on() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let large = frame(0, &nested(&[15], &vec![0; 8 << 20]));
    let small = framed(&pb::StreamQueryRequest { questions: expands(2) });
    let answer = connection.call(QUERY, &[], small.clone()).await.unwrap();
    let mut streams = Vec::new();
    for _ in 0..40 {
        let mut stream = Stream::open(&connection).await;
        // The stream comes to rest partway through its next message.
        stream.assert_answers([&large, &small[..9]].concat().into(), &frame(0, b"")).await;
        streams.push(stream);
    }
    eventually("nothing is held", || in_use(&server, "buffered_bytes") == 0.0).await;
    #[cfg(target_os = "linux")]
    assert!(super::watching::peak_mebibytes(&server) < 200, "{} MiB", super::watching::peak_mebibytes(&server));
    for mut stream in streams {
        stream.assert_answers(small.slice(9..), &answer).await;
        drop(stream.0);
        assert!(finish(stream.1).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_stream_that_rests_after_each_large_answer_is_one_call_with_one_ending() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let large = framed(&pb::StreamQueryRequest { questions: vec![program("f32[4096, 1].unbind()")] });
    let answer = connection.call(QUERY, &[], large.clone()).await.unwrap();
    assert!(large.len() < 100 && answer.len() > 16 << 10);
    let mut stream = Stream::open(&connection).await;
    for _ in 0..3 {
        stream.assert_answers(large.clone(), &answer).await;
        eventually("nothing is held", || in_use(&server, "buffered_bytes") == 0.0).await;
    }
    stream.0.send(frame(0, b"\x08\x01")).await.unwrap();
    assert_eq!(refusal(finish(stream.1).await), (Code::InvalidArgument, pb::Reason::InvalidField));

    let calls = |code| {
        metric(
            &server,
            &format!(r#"calls_total{{service="tensormeta.v1.TensorService",method="StreamQuery",code="{code}"}}"#),
        )
    };
    eventually("it is counted", || calls("INVALID_ARGUMENT") == 1.0).await;
    assert_eq!(calls("OK"), 0.0);
}
