//! `ModelStreamInfer`

use std::collections::BTreeMap;

use prost::Message;
use tonic::Code;

use super::peers::{Arrival, Reader, Writer, not_yet, soon};
use super::protocol::{InferRequest, Parameter, STREAM, StreamResponse, answer, frame, framed, request};
use super::rig::{Headers, Pending, Rig};
use crate::support::{detail, pb};

struct Stream {
    requests: Writer,
    call: Pending,
    at_server: Arrival,
}

async fn open(rig: &mut Rig, headers: Headers<'_>) -> Stream {
    let (requests, body) = Writer::new();
    let call = rig.grpc(STREAM, headers, body);
    Stream { requests, call, at_server: rig.server.next().await }
}

/// At a stream's first refusal, the proxy asks which server this is.
async fn be_named(rig: &mut Rig, name: &str) {
    let mut arrival = rig.server.next().await;
    assert!(arrival.head.uri.path().ends_with("/ServerMetadata"));
    arrival.body.rest().await;
    let writer = arrival.begin_grpc();
    writer.send(framed(&name.to_owned()));
    writer.finish(&[("grpc-status", "0")]);
}

/// The id and the error of the next message.
async fn next_error(answers: &mut Reader) -> (String, String) {
    let response = StreamResponse::decode(&answers.frame().await[5..]).unwrap();
    (response.infer_response.unwrap().id, response.error_message)
}

#[tokio::test]
async fn a_refusal_takes_its_place_among_the_answers() {
    let mut rig = Rig::start(&[]).await;
    for ids in [["a", "b", "c", "d"], [""; 4]] {
        let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
        let frames = [(0, 8), (1, 9), (2, 1), (3, 10)].map(|(index, seq)| framed(&request(ids[index], [1, seq], 1)));
        // Messages need not keep to the pieces that they come in.
        frames.concat().chunks(50).for_each(|piece| requests.send(piece.to_vec()));
        drop(requests);
        be_named(&mut rig, "triton").await;
        assert_eq!(at_server.body.rest().await, [frames[0].clone(), frames[2].clone()].concat());

        let answers = at_server.begin_grpc();
        let mut caller = call.answer().await;
        not_yet(caller.body.frame()).await;
        for (index, output_bytes) in [(0, 300_000), (2, 1)] {
            answers.send(answer(ids[index], true, output_bytes));
            assert_eq!(caller.body.frame().await, answer(ids[index], true, output_bytes));
            let (id, error) = next_error(&mut caller.body).await;
            assert!(id == ids[index + 1] && error.contains("seq <= 8"), "{id} {error}");
        }
        answers.finish(&[("grpc-status", "0")]);
        assert_eq!(caller.grpc_status().await.code(), Code::Ok);
    }
}

#[tokio::test]
async fn a_refusal_does_not_wait_for_the_servers_headers() {
    let mut rig = Rig::start(&["--max-body-bytes", "1000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
    requests.send(framed(&request("huge", [100, 8], 1)));
    requests.send(framed(&request("fine", [1, 1], 1)));
    be_named(&mut rig, "triton").await;
    let mut caller = call.answer().await;
    assert!(next_error(&mut caller.body).await.1.contains("--max-body-bytes"));

    assert_eq!(at_server.body.frame().await, framed(&request("fine", [1, 1], 1)));
    let answers = at_server.begin(&[("content-type", "application/grpc"), ("x-late", "1")]);
    answers.send(answer("fine", true, 1));
    answers.finish(&[("grpc-status", "0")]);
    assert_eq!(caller.body.rest().await, answer("fine", true, 1));
    assert_eq!(caller.body.trailers["x-late"], "1");
}

#[tokio::test]
async fn a_refusal_ends_the_stream_of_a_caller_that_expects_that() {
    let mut rig = Rig::start(&[]).await;
    for (headers, server_name) in [(&[("triton_grpc_error", "true")][..], None), (&[], Some("mlserver"))] {
        let Stream { requests, call, mut at_server } = open(&mut rig, headers).await;
        requests.send(framed(&request("a", [1, 1], 1)));
        // It names no model, so it is for the first message's.
        requests.send(framed(&InferRequest { model_name: String::new(), ..request("b", [1, 9], 1) }));
        requests.send(framed(&request("c", [1, 1], 1)));
        if let Some(name) = server_name {
            be_named(&mut rig, name).await;
        }
        assert_eq!(at_server.body.rest().await, framed(&request("a", [1, 1], 1)));
        let answers = at_server.begin_grpc();
        answers.send(answer("a", true, 1));
        let mut caller = call.answer().await;
        assert_eq!(caller.body.frame().await, answer("a", true, 1));
        assert_eq!(detail(&caller.grpc_status().await).reason(), pb::Reason::SignatureMismatch);
    }
}

#[tokio::test]
async fn each_message_holds_its_memory_until_its_last_answer() {
    let mut rig = Rig::start(&["--memory", "16000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
    let answers = at_server.begin_grpc();
    let _caller = call.answer().await;
    for (id, batch) in [("a", 2), ("b", 6), ("c", 4)] {
        requests.send(framed(&request(id, [batch, 1], 1)));
    }
    at_server.body.frame().await;
    at_server.body.frame().await;
    rig.wait_until_queued(1).await;
    // A decoupled model answers out of order, and more than once.
    answers.send(answer("b", false, 1));
    not_yet(at_server.body.frame()).await;
    answers.send(answer("b", true, 1));
    assert_eq!(at_server.body.frame().await, framed(&request("c", [4, 1], 1)));
    rig.wait_until_in_use("working_bytes", 12_000).await;
    // It may also never say which answer was the last.
    answers.send(answer("a", false, 1));
    rig.wait_until_in_use("working_bytes", 8000).await;
}

#[tokio::test]
async fn a_stream_outlives_its_caller_while_it_holds_memory() {
    let mut rig = Rig::start(&["--memory", "16000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
    requests.send(framed(&request("a", [8, 1], 1)));
    at_server.body.frame().await;
    call.0.abort();
    drop(requests);
    assert!(at_server.body.rest().await.is_empty());
    not_yet(at_server.cancelled()).await;
    rig.wait_until_in_use("working_bytes", 16_000).await;
    let answers = at_server.begin_grpc();
    answers.send(answer("a", true, 1));
    rig.wait_until_in_use("working_bytes", 0).await;

    let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
    call.0.abort();
    drop(requests);
    soon(at_server.cancelled()).await;
}

#[tokio::test]
async fn a_deadline_ends_a_stream_for_its_caller_and_frees_no_memory() {
    let mut rig = Rig::start(&["--memory", "16000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[("grpc-timeout", "2S")]).await;
    assert!(!at_server.head.headers.contains_key("grpc-timeout"));
    requests.send(framed(&request("a", [8, 1], 1)));
    at_server.body.frame().await;
    assert_eq!(call.answer().await.grpc_status().await.code(), Code::DeadlineExceeded);
    not_yet(at_server.cancelled()).await;
    rig.wait_until_in_use("working_bytes", 16_000).await;
    let answers = at_server.begin_grpc();
    answers.send(answer("a", true, 1));
    rig.wait_until_in_use("working_bytes", 0).await;
}

#[tokio::test]
async fn a_distant_deadline_is_passed_on_until_a_message_has_outlasted_it() {
    let mut rig = Rig::start(&["--memory", "16000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[("grpc-timeout", "4S")]).await;
    assert!(at_server.head.headers.contains_key("grpc-timeout"));
    requests.send(framed(&request("a", [8, 1], 1)));
    at_server.body.frame().await;
    assert_eq!(call.answer().await.grpc_status().await.code(), Code::DeadlineExceeded);
    drop(at_server);
    not_yet(rig.wait_until_in_use("working_bytes", 0)).await;
    rig.wait_until_in_use("working_bytes", 0).await;
    let retry = open(&mut rig, &[("grpc-timeout", "4S")]).await;
    assert!(!retry.at_server.head.headers.contains_key("grpc-timeout"));
}

#[tokio::test]
async fn a_caller_that_does_not_read_is_cut_off_rather_than_keep_memory() {
    let mut rig = Rig::start(&["--memory", "16000"]).await;
    let Stream { requests, call, mut at_server } = open(&mut rig, &[]).await;
    let answers = at_server.begin_grpc();
    let caller = call.answer().await;
    for id in ["a", "b"] {
        requests.send(framed(&request(id, [1, 1], 1)));
        at_server.body.frame().await;
    }
    answers.send(answer("a", true, 12 << 20));
    answers.send(answer("b", true, 1));
    rig.wait_until_in_use("working_bytes", 0).await;
    assert_eq!(caller.grpc_status().await.code(), Code::Unavailable);
}

#[tokio::test]
async fn a_sequence_goes_on_while_the_server_holds_another_back() {
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::create_dir_all(folder.path().join("m/1")).unwrap();
    let config = r#"backend: "python" sequence_batching {} input { name: "ids" data_type: TYPE_INT64 dims: [-1, -1] }"#;
    std::fs::write(folder.path().join("m/config.pbtxt"), config).unwrap();
    let mut rig = Rig::in_folder(folder, &["--repository", ".", "--memory", "16000"]).await;
    let in_sequence = |number, is_start| {
        let parameters = BTreeMap::from([
            ("sequence_id".into(), Parameter { number: Some(number), ..Parameter::default() }),
            ("sequence_start".into(), Parameter { flag: Some(is_start), ..Parameter::default() }),
        ]);
        framed(&InferRequest { parameters, ..request("", [1, 1], 1) })
    };
    let Stream { requests, call: _call, mut at_server } = open(&mut rig, &[]).await;
    for (number, is_start) in [(2, true), (1, false), (3, true)] {
        requests.send(in_sequence(number, is_start));
    }
    assert_eq!(
        [at_server.body.frame().await, at_server.body.frame().await],
        [in_sequence(2, true), in_sequence(1, false)]
    );
    rig.wait_until_queued(1).await;
}

#[tokio::test]
async fn a_broken_stream_ends_in_a_status() {
    let mut rig = Rig::start(&[]).await;
    let Stream { requests, call, at_server: _at_server } = open(&mut rig, &[]).await;
    requests.send(frame(0, b"half a message").slice(..9));
    drop(requests);
    assert_eq!(call.answer().await.grpc_status().await.code(), Code::InvalidArgument);

    let Stream { requests: _requests, call, at_server } = open(&mut rig, &[]).await;
    drop(at_server);
    assert_eq!(call.answer().await.grpc_status().await.code(), Code::Unavailable);
}
