//! Huge and slow requests, and `--observe`.

use serde_json::json;
use tonic::Code;

use super::peers::Writer;
use super::protocol::{INFER, STREAM, UNARY, binary_body, frame, framed, gzip, json_body, request};
use super::rig::Rig;

#[tokio::test]
async fn a_body_has_a_limit_before_and_after_inflating() {
    let mut rig = Rig::start(&["--max-body-bytes", "100kB"]).await;
    let padded = |bytes: usize| format!("{:bytes$}", json_body([1, 1], 1));
    rig.passes_post(INFER, &[], padded(50_000) + &" ".repeat(50_000)).await;
    let large = padded(50_000) + &" ".repeat(50_001);
    assert!(rig.post(INFER, &[], large.clone()).answer().await.error(413).await.contains("has 100001 bytes"));

    let (writer, chunked) = Writer::new();
    writer.send(large.clone());
    rig.post(INFER, &[], chunked).answer().await.error(413).await;
    let bomb = gzip(large.as_bytes());
    let answer = rig.post(INFER, &[("content-encoding", "gzip")], bomb.clone()).answer().await;
    assert!(answer.error(413).await.contains("once inflated"));

    for frame in [frame(1, &bomb), b"\0\xff\xff\xff\xff"[..].into()] {
        let status = rig.grpc(UNARY, &[("grpc-encoding", "gzip")], frame).answer().await.grpc_status().await;
        assert_eq!(status.code(), Code::ResourceExhausted);
    }
    rig.wait_until_in_use("buffered_bytes", 0).await;
}

#[tokio::test]
async fn a_slow_body_times_out() {
    let mut rig = Rig::start(&["--max-body-seconds", "0.5"]).await;
    let ((http_writer, http_body), (grpc_writer, grpc_body)) = (Writer::new(), Writer::new());
    http_writer.send("{");
    grpc_writer.send("\0");
    let (http, grpc) = (rig.post(INFER, &[], http_body), rig.grpc(UNARY, &[], grpc_body));
    assert!(http.answer().await.error(408).await.contains("did not arrive"));
    assert_eq!(grpc.answer().await.grpc_status().await.code(), Code::DeadlineExceeded);
    rig.server.gets_nothing().await;
}

#[tokio::test]
async fn bodies_count_as_they_arrive_and_large_ones_leave_room_for_others() {
    let mut rig = Rig::start(&["--max-buffered-bytes", "8MiB"]).await;
    let stalled = |rig: &Rig, bytes: usize| {
        let (writer, body) = Writer::new();
        writer.send(vec![b' '; bytes]);
        (rig.post(INFER, &[("content-length", "4000000")], body), writer)
    };
    let hoarders = [stalled(&rig, 3_000_000), stalled(&rig, 3_000_000)];
    rig.wait_until_in_use("buffered_bytes", 6_000_000).await;
    let (third, _writer) = stalled(&rig, 3_000_000);
    assert!(third.answer().await.error(429).await.contains("too many bytes"));
    rig.passes_post(INFER, &[], json_body([1, 1], 1) + &" ".repeat(1 << 20)).await;

    drop(hoarders);
    rig.wait_until_in_use("buffered_bytes", 0).await;
    rig.server.gets_nothing().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_large_tensor_is_held_once() {
    use crate::serving::watching::peak_mebibytes;

    let mut rig = Rig::of_signature(&json!({ "inputs": [{ "name": "x", "text": "f32[n]" }] }), &[]).await;
    let before = peak_mebibytes(&rig.proxy);
    // The second outgrows the first one's buffer, and the third is read into the second one's.
    for mebibytes in [48, 64, 40] {
        let (body, length) = binary_body("x", "FP32", &[mebibytes << 18], &vec![mebibytes as u8; mebibytes << 20]);
        rig.passes_post(INFER, &[("inference-header-content-length", &length)], body).await;
    }
    let growth = peak_mebibytes(&rig.proxy) - before;
    assert!(growth < 88, "{growth} MiB");
    rig.wait_until_in_use("spare_bytes", 0).await;
}

#[tokio::test]
async fn observing_refuses_nothing_and_counts_everything() {
    let flags = ["--observe", "--memory", "10000", "--max-body-bytes", "1000", "--unchecked", "refuse"];
    let mut rig = Rig::start(&flags).await;
    let _first = rig.post(INFER, &[], json_body([8, 1], 1));
    let _running = rig.server.next().await;
    for body in [json_body([8, 1], 1), json_body([1, 9], 1), json_body([11, 1], 1), json_body([900, 8], 1), "{".into()]
    {
        rig.passes_post(INFER, &[], body).await;
    }
    let frames = [[1, 9], [900, 8], [1, 1]].map(|shape| framed(&request("", shape, 1)));
    for frame in &frames {
        rig.passes(rig.grpc(UNARY, &[], frame.clone()), frame).await;
    }
    rig.passes(rig.grpc(STREAM, &[], frames.concat()), frames.concat()).await;

    let refused = ["CONSTRAINT_VIOLATED", "LIMIT_EXCEEDED", "MESSAGE_TOO_LARGE", "INVALID_FIELD"];
    assert_eq!(refused.map(|reason| rig.verdicts("m", "refused", reason)), [3.0, 1.0, 1.0, 1.0]);
    assert_eq!([rig.verdicts("m", "proved", ""), rig.verdicts("", "refused", "MESSAGE_TOO_LARGE")], [3.0, 2.0]);
}
