//! Callers who ask for too much, alone or together.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use prost::Message;
use tonic::Code;

use super::raw::*;
use super::watching::{WITH_METRICS, eventually, in_use, metric};
use super::{expand, expands, query_with_large_answers};
use crate::support::pb::Reason;
use crate::support::{Server, detail, pb};

const OVERLOADED: (Code, Reason) = (Code::Unavailable, Reason::Overloaded);
const CREATE: &str = "/tensormeta.v1.TensorService/CreateTensor";

#[tokio::test]
async fn items_are_counted_before_decoding_at_every_depth() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let many = 2 << 20;
    for (path, subject, message) in [
        (QUERY, "questions", empties(1, many)),
        (STREAM_QUERY, "questions", empties(1, 10_001)),
        (BATCH, "requests", empties(1, many)),
        (QUERY, "inputs", nested(&[1, 8, 2], &empties(1, many))),
        (QUERY, "sym_shape", nested(&[1, 1, 1, 2], &empties(3, many))),
        (QUERY, "shape", nested(&[1, 6, 2], &vec![1; many])),
        // No list is too long here. Together they are.
        (QUERY, "", nested(&[1, 8, 2], &empties(1, 1000)).repeat(2000)),
        (QUERY, "", nested(&[1, 8], &nested(&[2], &empties(1, 1)).repeat(many / 2))),
    ] {
        let error = detail(&connection.call(path, &[], frame(0, &message)).await.unwrap_err());
        assert_eq!((error.reason(), error.subject.as_str()), (Reason::LimitExceeded, subject), "{}", error.message);
    }
    #[cfg(target_os = "linux")]
    assert!(super::watching::peak_mebibytes(&server) < 100);
}

#[tokio::test]
async fn streams_are_capped_apart_from_unary_calls() {
    let server = Server::with(&WITH_METRICS);
    let connections = join_all((0..9).map(|_| Connection::to(&server))).await;
    let done = tokio_util::sync::CancellationToken::new();
    let silence = || futures_util::stream::pending().take_until(done.clone().cancelled_owned());
    let open = |index: usize| connections[index].open(STREAM_QUERY, &[], silence());
    let _streams = join_all((0..1024).map(|count| open(count / 128))).await;
    assert_eq!(in_use(&server, "streams"), 1024.0);

    // A full connection holds a call back. Another gets as far as the server's own cap.
    assert!(tokio::time::timeout(Duration::from_millis(200), open(0)).await.is_err());
    assert_eq!(refusal(finish(open(8).await.unwrap()).await), OVERLOADED);
    assert_eq!(metric(&server, "shed_total{resource=\"streams\"}"), 1.0);
    server.tensors().validate_expand(expand("f32[1]", &[2])).await.unwrap();

    done.cancel();
    eventually("finished streams are let go", || in_use(&server, "streams") == 0.0).await;
}

#[tokio::test]
async fn unary_calls_are_capped_and_health_still_answers() {
    let server = Server::with(&WITH_METRICS);
    let connections = join_all((0..33).map(|_| Connection::to(&server))).await;
    let stalled = (0..4096).map(|count| connections[count / 128].open(QUERY, &[], futures_util::stream::pending()));
    let probe = async {
        eventually("all are open", || in_use(&server, "calls") == 4096.0).await;
        assert_eq!(refusal(connections[32].call(QUERY, &[], frame(0, b"")).await), OVERLOADED);
        connections[32].call(HEALTH_CHECK, &[], frame(0, b"")).await.unwrap();
    };
    tokio::select! {
        _ = join_all(stalled) => panic!("calls with no request were answered"),
        () = probe => {}
    }
}

#[tokio::test]
async fn half_sent_requests_and_unread_responses_share_one_bound() {
    let server = Server::with(&WITH_METRICS);
    let hog = Connection::to(&server).await;
    let other = Connection::to(&server).await;
    let large = framed(&query_with_large_answers());
    let unread = hog.send(QUERY, &[], large.clone()).await;
    let held = in_use(&server, "buffered_bytes");
    assert!(held > 2e6, "{held}");
    assert_eq!(finish(unread).await.unwrap().len() as f64, held);
    eventually("a read response is let go", || in_use(&server, "buffered_bytes") == 0.0).await;

    let almost = frame(0, &vec![0; 16_000_000]).slice(..15_000_000);
    let uploads = (0..7).map(|_| hog.open(QUERY, &[], then_stall(almost.clone())));
    let probe = async {
        eventually("the uploads are held", || in_use(&server, "buffered_bytes") > 7.0 * 16e6).await;
        let mut unread = Vec::new();
        let refused = loop {
            let response = other.send(QUERY, &[], large.clone()).await;
            if response.headers().contains_key("grpc-status") {
                break finish(response).await;
            }
            unread.push(response);
            assert!(unread.len() < 4);
        };
        assert_eq!(refusal(refused), OVERLOADED);
        // Modest calls have a reserve.
        other.call(QUERY, &[], framed(&pb::QueryRequest { questions: expands(1000) })).await.unwrap();
    };
    tokio::select! {
        _ = join_all(uploads) => panic!("half-sent requests were answered"),
        () = probe => {}
    }
}

#[tokio::test]
async fn streams_that_nobody_reads_hold_up_no_other_call_on_their_connection() {
    let server = Server::start();
    let connection = Connection::to(&server).await;
    let sent = Arc::new(AtomicUsize::new(0));
    let message = framed(&pb::StreamQueryRequest { questions: expands(500) });
    let endless = || {
        let sent = sent.clone();
        futures_util::stream::repeat(message.clone()).inspect(move |_| _ = sent.fetch_add(1, Relaxed))
    };
    let _unread = join_all((0..3).map(|_| connection.open(STREAM_QUERY, &[], endless()))).await;
    loop {
        let before = sent.load(Relaxed);
        tokio::time::sleep(Duration::from_millis(500)).await;
        if sent.load(Relaxed) == before {
            break;
        }
    }
    let call = tokio::time::timeout(Duration::from_secs(30), connection.call(QUERY, &[], message.clone()));
    call.await.expect("the call is stuck behind the streams").unwrap();
}

#[tokio::test]
async fn a_burst_of_small_gzip_calls_is_not_overload() {
    let server = Server::start();
    let connections = join_all((0..12).map(|_| Connection::to(&server))).await;
    let request = gzipped(&pb::QueryRequest { questions: expands(1) }.encode_to_vec());
    let calls = (0..12 * 128).map(|count| connections[count % 12].call(QUERY, GZIP, request.clone()));
    for outcome in join_all(calls).await {
        outcome.unwrap();
    }
}

/// Uploads that lack their last byte, and so hold exactly these numbers of bytes. They never finish.
async fn hold_buffers(connection: &Connection, sizes: &[usize]) -> ! {
    let almost = |size: &usize| then_stall(frame(0, &vec![0; size - 5]).slice(..size - 1));
    join_all(sizes.iter().map(|size| connection.open(QUERY, &[], almost(size)))).await;
    panic!("half-sent requests were answered")
}

#[tokio::test]
async fn with_the_buffers_full_a_write_is_either_answered_or_not_stored() {
    let server = Server::with(&WITH_METRICS);
    let hog = Connection::to(&server).await;
    let writer = Connection::to(&server).await;
    let held = async |mebibytes: usize| {
        eventually("the uploads are held", || in_use(&server, "buffered_bytes") == (mebibytes << 20) as f64).await;
    };
    // The strides make the response many times as large as the request, and larger than the client's window.
    let sizes: Vec<_> = (0..50).map(|n| format!("{}{n}", "size".repeat(25))).collect();
    let tensor = crate::support::text(&format!("f32[{}]", sizes.join(", ")));
    let create = |name: &str| framed(&pb::CreateTensorRequest { name: name.into(), tensor: tensor.clone() });
    let write = async {
        held(128).await;
        let unread = writer.send(CREATE, &[], create("first")).await;
        assert_eq!(refusal(writer.call(CREATE, &[], create("second")).await), OVERLOADED);
        finish(unread).await.unwrap();
        let dtype = |name| pb::GetDtypeRequest { tensor: crate::support::named(name) };
        server.tensors().get_dtype(dtype("first")).await.unwrap();
        assert_eq!(refusal(server.tensors().get_dtype(dtype("second")).await), (Code::NotFound, Reason::NotFound));
    };
    let fill_the_reserve = async {
        held(112).await;
        hold_buffers(&hog, &[2 << 20; 8]).await
    };
    tokio::select! {
        _ = hold_buffers(&hog, &[16 << 20; 7]) => {}
        _ = fill_the_reserve => {}
        () = write => {}
    }
}
