//! Writers and readers at once, on two servers wherever the store can be shared.

use futures_util::future::join_all;
use tokio_stream::wrappers::ReceiverStream;

use super::Place;
use super::calls::{Calls, creation, refused, vectors};
use crate::support::pb::{self, Reason, answer, check_inputs_request, question};
use crate::support::{Server, named};

suite!([memory, sqlite, postgres]: [
    a_read_sees_the_write_just_acknowledged_elsewhere,
    a_check_sees_a_signature_stored_since_its_call_began,
    one_of_two_clashing_batches_is_stored_whole,
    racing_replacements_never_mix,
]);

fn replicas(place: &Place) -> (Vec<Server>, [Calls; 2]) {
    let count = if matches!(place, Place::Memory) { 1 } else { 2 };
    let servers: Vec<_> = (0..count).map(|_| place.serve()).collect();
    let calls = [0, count - 1].map(|index| Calls::to(&servers[index]));
    (servers, calls)
}

async fn a_read_sees_the_write_just_acknowledged_elsewhere(place: Place) {
    let (_servers, [writer, reader]) = replicas(&place);
    for size in 1..20 {
        writer.create("x", &format!("u8[{size}]")).await.unwrap();
        assert_eq!(reader.shape("x").await.unwrap(), [size]);
        writer.delete("x", false).await.unwrap();
        refused(reader.shape("x").await, Reason::NotFound, "x");
        let signature = writer.put_signature("x", &format!("u8[{size}]")).await.unwrap();
        assert_eq!(reader.signature("x").await.unwrap(), signature);
    }
}

fn check(size: i64) -> pb::CheckInputsRequest {
    pb::CheckInputsRequest {
        source: Some(check_inputs_request::Source::Name("m".into())),
        inputs: vec![pb::Input { name: "x".into(), shape: vec![size], ..Default::default() }],
        ..Default::default()
    }
}

async fn a_check_sees_a_signature_stored_since_its_call_began(place: Place) {
    let (servers, [writer, reader]) = replicas(&place);
    let server = servers.last().unwrap();
    let (queries, sent) = tokio::sync::mpsc::channel(1);
    let mut responses = server.tensors().stream_query(ReceiverStream::new(sent)).await.unwrap().into_inner();
    for size in 1..20 {
        writer.put_signature("m", &format!("u8[{size}]")).await.unwrap();
        let questions = vec![pb::Question { kind: Some(question::Kind::CheckInputs(Box::new(check(size)))) }];
        queries.send(pb::StreamQueryRequest { questions }).await.unwrap();
        let answers = responses.message().await.unwrap().unwrap().answers;
        assert!(matches!(answers[0].kind, Some(answer::Kind::CheckInputs(_))), "{answers:?}");
    }
    for size in 20..30 {
        // A unary call whose message follows its headers late.
        let (message, sent) = tokio::sync::mpsc::channel(1);
        let mut client = tonic::client::Grpc::new(server.channel());
        client.ready().await.unwrap();
        let path = "/tensormeta.v1.SignatureService/CheckInputs".parse().unwrap();
        let codec = tonic_prost::ProstCodec::<_, pb::CheckInputsResponse>::default();
        let late = client.client_streaming(tonic::Request::new(ReceiverStream::new(sent)), path, codec);
        let meanwhile = async {
            for _ in 0..5 {
                reader.signatures().check_inputs(check(size - 1)).await.unwrap();
            }
            writer.put_signature("m", &format!("u8[{size}]")).await.unwrap();
            message.send(check(size)).await.unwrap();
            drop(message);
        };
        tokio::join!(late, meanwhile).0.unwrap();
    }
}

async fn one_of_two_clashing_batches_is_stored_whole(place: Place) {
    let (_servers, [a, b]) = replicas(&place);
    for round in 0..10 {
        let prefix = format!("{round}/");
        // In opposite orders, which would deadlock if rows were locked as given.
        let forward = vectors(&prefix, 200, 1);
        let backward = vectors(&prefix, 200, 2).into_iter().rev().chain([creation(&format!("{prefix}!"), "u8[2]")]);
        let (loser, expected) = match tokio::join!(a.batch(forward, ""), b.batch(backward.collect(), "")) {
            (Ok(_), loser) => (loser, (200, 200)),
            (loser, _) => (loser, (201, 402)),
        };
        refused(loser, Reason::AlreadyExists, &format!("{prefix}00000"));
        assert_eq!(a.count(&prefix).await, expected);
    }
}

async fn racing_replacements_never_mix(place: Place) {
    let (_servers, calls) = replicas(&place);
    // Each version has 100 names of its own, and the first and last names in common with the others.
    let version = |size| {
        let common = ["m/!", "m/~"].map(|name| creation(name, &format!("u8[{size}]")));
        [vectors(&format!("m/{size}."), 100, size), common.into()].concat()
    };
    let writers = join_all((1..=4).map(async |size| {
        let calls = &calls[size as usize % 2];
        for _ in 0..25 {
            calls.batch(version(size), "m/").await.unwrap();
            if size == 4 {
                assert!(matches!(calls.purge("m/").await.unwrap(), 0 | 102));
            }
        }
    }));
    let reader = async {
        loop {
            let (count, elements) = calls[0].count("m/").await;
            assert!(matches!(count, 0 | 102) && elements % 102 == 0, "{count} tensors of {elements} elements");
            let every_name = (1..=4).flat_map(version).map(|request| named(&request.name)).collect();
            let found: Vec<_> = calls[1].shapes(every_name).await.into_iter().flatten().collect();
            assert!(found.is_empty() || found == vec![found[0].clone(); 100 + 2 * 4], "{found:?}");
        }
    };
    tokio::select! {
        _ = writers => {}
        _ = reader => {}
    }
}
