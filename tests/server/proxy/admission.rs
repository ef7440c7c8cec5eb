//! Admission by memory. With `--memory 16000`, 8 rows run together, and up to 16 alone.

use std::time::{Duration, Instant};

use serde_json::json;
use tonic::Code;

use super::peers::not_yet;
use super::protocol::{INFER, InferRequest, UNARY, frame, framed, json_body, request, signature};
use super::rig::{Pending, Rig, folder_with};
use crate::serving::watching::metric;
use crate::support::detail;

async fn rig(flags: &[&str]) -> Rig {
    Rig::start(&[&["--memory", "16000"], flags].concat()).await
}

fn rows(rig: &Rig, batch: usize) -> Pending {
    rig.post(INFER, &[], json_body([batch, 1], 1))
}

#[tokio::test]
async fn a_request_that_can_never_fit_is_told_the_largest_batch() {
    let mut rig = rig(&[]).await;
    assert!(rows(&rig, 17).answer().await.error(413).await.ends_with("the largest batch that fits is 16"));
    let status = rig.infer(&request("", [500, 1], 1)).answer().await.grpc_status().await;
    let detail = detail(&status);
    assert_eq!((status.code(), &*detail.actual, detail.holds_at["batch"]), (Code::ResourceExhausted, "500000", 16));
    rig.passes(rows(&rig, 16), json_body([16, 1], 1)).await;

    let tiny = Rig::start(&["--memory", "999"]).await;
    assert!(rows(&tiny, 3).answer().await.error(413).await.contains("no batch fits"));
}

#[tokio::test]
async fn models_and_versions_divide_the_memory_since_each_keeps_what_it_took() {
    let mut rig = rig(&["--model", "other/1=m.json", "--model", "other/2=m.json"]).await;
    let error = rows(&rig, 6).answer().await.error(413).await;
    assert!(error.ends_with("for each of its 3 arenas; the largest batch that fits is 5"), "{error}");
    // Together these would grow the model's arena past its third.
    let _calls = [rows(&rig, 2), rows(&rig, 2)];
    let running = rig.server.next().await;
    rig.wait_until_queued(1).await;
    running.echo().await;
    rig.server.next().await.echo().await;
    rig.passes_post("/v2/models/other/infer", &[], json_body([3, 1], 1)).await;
}

#[tokio::test]
async fn requests_wait_in_order_so_that_a_large_one_is_not_starved() {
    let mut rig = rig(&[]).await;
    let _first = [rows(&rig, 3), rows(&rig, 3)];
    let running = [rig.server.next().await, rig.server.next().await];
    let _large = rows(&rig, 8);
    rig.wait_until_queued(1).await;
    // It would fit beside the first two.
    let _small = rig.infer(&request("", [1, 1], 1));
    rig.wait_until_queued(2).await;
    for arrival in running {
        rig.server.gets_nothing().await;
        arrival.echo().await;
    }
    let large = rig.server.next().await;
    rig.server.gets_nothing().await;
    assert_eq!(large.echo().await, json_body([8, 1], 1));
    assert_eq!(rig.server.next().await.echo().await, framed(&request("", [1, 1], 1)));
    rig.wait_until_in_use("working_bytes", 0).await;
    assert_eq!(metric(&rig.proxy, r#"proxy_admitted_bytes_total{model="m"}"#), 15.0 * 2000.0);
    assert!(metric(&rig.proxy, r#"proxy_queue_seconds_sum{model="m"}"#) > 1.0);
}

#[tokio::test]
async fn the_queue_is_bounded_in_bytes_and_in_time() {
    let mut rig = rig(&["--queue-bytes", "16KiB", "--queue-seconds", "3"]).await;
    let _first = rows(&rig, 8);
    let running = rig.server.next().await;
    let waiting = rows(&rig, 1);
    rig.wait_until_queued(1).await;

    let status = rig.infer(&request("", [1, 1], 1)).answer().await.grpc_status().await;
    assert!(status.code() == Code::ResourceExhausted && status.message().contains("full"), "{status:?}");
    assert_eq!(status.metadata().get("retry-after").unwrap(), "1");
    let answer = waiting.answer().await;
    assert_eq!(answer.headers["retry-after"], "1");
    assert!(answer.error(429).await.contains("waited 3s"));

    running.echo().await;
    rig.passes(rows(&rig, 2), json_body([2, 1], 1)).await;
}

#[tokio::test]
async fn memory_is_held_until_the_server_answers_even_if_the_caller_leaves() {
    let mut rig = rig(&[]).await;
    for is_grpc in [false, true] {
        let call = if is_grpc { rig.infer(&request("", [8, 1], 1)) } else { rows(&rig, 8) };
        let running = rig.server.next().await;
        let impatient = rows(&rig, 2);
        rig.wait_until_queued(1).await;
        call.0.abort();
        impatient.0.abort();
        rig.wait_until_queued(0).await;

        let next = rows(&rig, 1);
        rig.server.gets_nothing().await;
        running.echo().await;
        rig.passes(next, json_body([1, 1], 1)).await;
    }
}

#[tokio::test]
async fn headers_alone_are_no_answer_and_a_failure_frees_the_memory() {
    let mut rig = rig(&[]).await;
    let _call = rig.infer(&request("", [8, 1], 1));
    let mut running = rig.server.next().await;
    let writer = running.begin_grpc();
    let dropped = rows(&rig, 8);
    rig.server.gets_nothing().await;
    writer.send(frame(0, b""));
    drop(rig.server.next().await);
    dropped.answer().await.error(502).await;
    rig.wait_until_in_use("working_bytes", 0).await;
}

#[tokio::test]
async fn a_deadline_counts_in_the_queue_and_does_not_stop_the_model() {
    let mut rig = rig(&[]).await;
    let with_deadline =
        |rig: &Rig, timeout| rig.grpc(UNARY, &[("grpc-timeout", timeout)], framed(&request("", [8, 1], 1)));
    let first = with_deadline(&rig, "2S");
    let mut running = rig.server.next().await;
    let status = with_deadline(&rig, "2S").answer().await.grpc_status().await;
    assert!(status.code() == Code::DeadlineExceeded && status.message().contains("waited"), "{status:?}");

    // A server that knew the deadline would have ended the call, and never said when its model was done.
    assert!(!running.head.headers.contains_key("grpc-timeout"));
    assert_eq!(first.answer().await.grpc_status().await.code(), Code::DeadlineExceeded);
    let next = rows(&rig, 1);
    rig.wait_until_queued(1).await;
    not_yet(running.cancelled()).await;
    running.echo().await;
    rig.passes(next, json_body([1, 1], 1)).await;
}

#[tokio::test]
async fn a_distant_deadline_is_passed_on_until_a_model_has_outlasted_it() {
    let mut rig = rig(&[]).await;
    let call = |rig: &Rig, timeout| rig.grpc(UNARY, &[("grpc-timeout", timeout)], framed(&request("", [8, 1], 1)));
    let first = call(&rig, "4S");
    let running = rig.server.next().await;
    assert!(running.head.headers.contains_key("grpc-timeout"));
    assert_eq!(first.answer().await.grpc_status().await.code(), Code::DeadlineExceeded);

    // The server resets the call, and its model runs on.
    let reset = Instant::now();
    drop(running);
    let _patient = call(&rig, "90S");
    let next = rig.server.next().await;
    assert!(reset.elapsed() >= Duration::from_secs(3));
    let left = next.head.headers["grpc-timeout"].to_str().unwrap().trim_end_matches('u');
    assert!(left.parse::<u64>().unwrap() <= 88_000_000);
    next.echo().await;

    let _retry = call(&rig, "4S");
    assert!(!rig.server.next().await.head.headers.contains_key("grpc-timeout"));
}

#[tokio::test]
async fn events_hold_their_memory_to_the_last_even_if_the_caller_leaves() {
    let mut rig = rig(&[]).await;
    let call = rig.post("/v2/models/m/generate_stream", &[], json_body([8, 1], 1));
    let mut running = rig.server.next().await;
    running.body.rest().await;
    let events = running.begin(&[("content-type", "text/event-stream")]);
    events.send("first");
    assert_eq!(call.answer().await.body.bytes(5).await, "first");

    let next = rows(&rig, 1);
    for event in ["second", "third"] {
        rig.server.gets_nothing().await;
        events.send(event);
    }
    drop(events);
    rig.passes(next, json_body([1, 1], 1)).await;
}

#[tokio::test]
async fn a_request_with_no_bound_runs_alone() {
    let folder = folder_with(&signature(8));
    std::fs::write(
        folder.path().join("free.json"),
        json!({ "inputs": [{ "name": "ids", "text": "i64[a, b]" }] }).to_string(),
    )
    .unwrap();
    let mut rig =
        Rig::in_folder(folder, &["--model", "m=m.json", "--model", "free=free.json", "--memory", "1GiB"]).await;
    assert!(rig.proxy.log().contains("runs alone"));
    let _before = rows(&rig, 1);
    let mut running = rig.server.next().await;
    let _unbounded = rig.post("/v2/models/free/infer", &[], json_body([2, 1], 1));
    rig.wait_until_queued(1).await;
    let _after = rows(&rig, 3);
    for batch in [1, 2] {
        rig.server.gets_nothing().await;
        // What runs no known model is not held up.
        rig.passes_post("/v2/repository/index", &[], "{}").await;
        assert_eq!(running.echo().await, json_body([batch, 1], 1));
        running = rig.server.next().await;
    }
}

#[tokio::test]
async fn an_unknown_version_of_a_known_model_runs_alone() {
    let mut rig = Rig::in_folder(folder_with(&signature(8)), &["--model", "m/1=m.json", "--memory", "16000"]).await;
    for is_grpc in [false, true] {
        let _before = rows(&rig, 1);
        let running = rig.server.next().await;
        let _unknown = if is_grpc {
            rig.infer(&InferRequest { model_version: "2".into(), ..request("", [1, 99], 1) })
        } else {
            rig.post("/v2/models/m/versions/2/infer", &[], json_body([1, 99], 1))
        };
        rig.wait_until_queued(1).await;
        running.echo().await;
        rig.server.next().await.echo().await;
    }
}

#[tokio::test]
async fn many_callers_never_have_more_in_flight_than_the_memory() {
    let mut rig = rig(&[]).await;
    let calls: Vec<_> = (0..60).map(|index| rows(&rig, 1 + index * 7 % 8)).collect();
    let mut running = Vec::new();
    let mut answered = 0;
    while answered < calls.len() {
        // Whatever else the proxy lets through now runs beside the others.
        while let Ok(mut arrival) = tokio::time::timeout(Duration::from_millis(10), rig.server.next()).await {
            let body: serde_json::Value = serde_json::from_slice(&arrival.body.rest().await).unwrap();
            running.push((body["inputs"][0]["shape"][0].as_u64().unwrap(), arrival));
        }
        assert!(running.iter().map(|(batch, _)| batch).sum::<u64>() <= 8);
        if let Some((_, arrival)) = running.pop() {
            arrival.echo().await;
            answered += 1;
        }
    }
    for call in calls {
        assert_eq!(call.answer().await.status, 200);
    }
}
