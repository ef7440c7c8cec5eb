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
async fn resting_streams_keep_only_their_share_and_leave_room_for_other_calls() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let padded = |bytes: usize| frame(0, &nested(&[15], &vec![0; bytes]));
    let large = padded(15 << 20);
    let small = framed(&pb::StreamQueryRequest { questions: expands(2) });
    let answer = connection.call(QUERY, &[], small.clone()).await.unwrap();
    let mut resting = Vec::new();
    for _ in 0..5 {
        let mut stream = Stream::open(&connection).await;
        stream.assert_answers(large.clone(), &frame(0, b"")).await;
        resting.push(stream);
    }
    assert_eq!(in_use(&server, "stream_buffer_bytes"), 5.0 * large.len() as f64);
    assert!(in_use(&server, "buffered_bytes") >= 5.0 * large.len() as f64);

    let one_too_many = connection.call(STREAM_QUERY, &[], large.clone()).await;
    assert_eq!(refusal(one_too_many), (Code::Unavailable, pb::Reason::Overloaded));
    assert_eq!(metric(&server, "shed_total{resource=\"stream_buffer_bytes\"}"), 1.0);
    // The largest unary call still has room, and so does a small message on a new stream.
    connection.call(QUERY, &[], padded((16 << 20) - 8)).await.unwrap();
    assert_eq!(connection.call(STREAM_QUERY, &[], small.clone()).await.unwrap(), answer);
    // An import is no part of the share: this one gets as far as being refused for its lack of a commit.
    let import = connection.call("/tensormeta.v1.TensorService/ImportModel", &[], large.clone()).await;
    assert_eq!(refusal(import), (Code::InvalidArgument, pb::Reason::InvalidField));
    #[cfg(target_os = "linux")]
    assert!(super::watching::peak_mebibytes(&server) < 200, "{} MiB", super::watching::peak_mebibytes(&server));

    for mut stream in resting {
        // A buffer that is large enough already takes no more room.
        stream.assert_answers(large.clone(), &frame(0, b"")).await;
        stream.assert_answers(small.clone(), &answer).await;
        drop(stream.0);
        assert!(finish(stream.1).await.unwrap().is_empty());
    }
    let held = || in_use(&server, "buffered_bytes") + in_use(&server, "stream_buffer_bytes");
    eventually("nothing is held", || held() == 0.0).await;
}

#[tokio::test]
async fn a_large_answer_is_counted_until_its_stream_ends() {
    let server = Server::with(&WITH_METRICS);
    let connection = Connection::to(&server).await;
    let large = framed(&pb::StreamQueryRequest { questions: vec![program("f32[4096, 1].unbind()")] });
    let answer = connection.call(QUERY, &[], large.clone()).await.unwrap();
    assert!(large.len() < 100 && answer.len() > 16 << 10);
    let mut stream = Stream::open(&connection).await;
    for _ in 0..3 {
        stream.assert_answers(large.clone(), &answer).await;
        eventually("only the buffer is held", || in_use(&server, "buffered_bytes") == answer.len() as f64).await;
    }
    stream.0.send(frame(0, b"\x08\x01")).await.unwrap();
    assert_eq!(refusal(finish(stream.1).await), (Code::InvalidArgument, pb::Reason::InvalidField));
    eventually("nothing is held", || in_use(&server, "buffered_bytes") == 0.0).await;

    let calls = |code| {
        metric(
            &server,
            &format!(r#"calls_total{{service="tensormeta.v1.TensorService",method="StreamQuery",code="{code}"}}"#),
        )
    };
    eventually("it is counted", || calls("INVALID_ARGUMENT") == 1.0).await;
    assert_eq!(calls("OK"), 0.0);
}
