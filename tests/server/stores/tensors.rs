//! Creating, replacing and deleting tensors.

use super::Place;
use super::calls::{Calls, assert_says, creation, hard_to_bound, reason, refused, vectors};
use crate::support::pb::{self, Reason};
use crate::support::{Server, named, text};

suite!([memory, sqlite, postgres]: [
    a_stored_tensor_reads_like_its_text,
    a_name_takes_an_equal_tensor_again_and_refuses_another,
    a_stored_tensor_is_copied_with_bindings,
    a_refused_batch_stores_nothing,
    a_batch_replaces_only_its_prefix,
    deleting_spares_longer_names,
    an_impossible_name_fails_only_its_own_question,
]);

async fn a_stored_tensor_reads_like_its_text(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    for tensor in [
        "bf16[]",
        "string[0, 3]",
        "f32[4](strides=(6,), offset=1, buffer=96)",
        "f32[2, 1, 1, 1](dim_order=(0, 2, 3, 1))",
        "f16[batch<=8, 12, 0<=past<=4096, 2*k + 1]",
        "i64[<=25, ?]",
    ] {
        let inline = calls.describe(text(tensor)).await.unwrap();
        let created = calls.create("", tensor).await.unwrap();
        assert_eq!(created.spec, inline.spec);
        assert_eq!(calls.describe(named(&created.name)).await.unwrap(), inline);
        assert_eq!(
            calls.page(&created.name, 0, "").await.unwrap().tensors,
            [pb::NamedTensor { name: created.name, spec: inline.spec, nbytes: inline.nbytes }]
        );
    }
}

async fn a_name_takes_an_equal_tensor_again_and_refuses_another(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.create("w", "f32[2, 3]").await.unwrap();
    calls.create("w", "float32[2,3](strides=(3, 1))").await.unwrap();
    let message = refused(calls.create("w", "f32[3, 2]").await, Reason::AlreadyExists, "w");
    assert_says(&message, &["[2, 3]", "[3, 2]", "delete"]);
    assert_eq!(calls.shape("w").await.unwrap(), [2, 3]);
    calls.create("W", "f32[3, 2]").await.unwrap();
}

async fn a_stored_tensor_is_copied_with_bindings(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.create("m/any", "f32[n<=8, 3]").await.unwrap();
    let copy = |name: &str, source| {
        let tensor = named(source).map(|tensor| pb::TensorRef { bindings: [("n".into(), 4)].into(), ..tensor });
        vec![pb::CreateTensorRequest { name: name.into(), tensor }]
    };
    refused(calls.batch(copy("m/four", "absent"), "m/").await, Reason::NotFound, "absent");
    calls.batch(copy("m/four", "m/any"), "m/").await.unwrap();
    assert_eq!(calls.shape("m/four").await.unwrap(), [4, 3]);
}

async fn a_refused_batch_stores_nothing(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["m/old", "z"]).await;
    // Enough that the last one reaches the database well after the first.
    let ending_in = |last| [vectors("m/", 2500, 1), vec![last]].concat();
    refused(calls.batch(ending_in(creation("z", "f32[3]")), "").await, Reason::AlreadyExists, "z");
    for (last, reason, subject) in [
        (creation("m/bad", "f32[-1]"), Reason::NegativeSize, "m/bad"),
        (creation("m/0", "u8[2]"), Reason::InvalidField, "m/0"),
        (creation("", "u8[2]"), Reason::InvalidField, "requests[1].name"),
        (creation("m2/x", "u8[2]"), Reason::InvalidField, "requests[1].name"),
        (pb::CreateTensorRequest { name: "m/none".into(), tensor: None }, Reason::InvalidField, "m/none"),
    ] {
        let message = refused(calls.batch(vec![creation("m/0", "u8[1]"), last], "m/").await, reason, subject);
        assert_says(&message, &["requests[1]"]);
    }
    refused(calls.batch(vectors("m/", 1, 1), "m").await, Reason::InvalidField, "replace_prefix");
    assert_eq!(calls.names("").await, ["m/old", "z"]);
}

async fn a_batch_replaces_only_its_prefix(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["m", "m.x", "m/a", "m/b", "m0"]).await;
    let batch = vec![creation("m/c", "i8[7]"), creation("m/a", "i8[5]"), creation("m/c", "int8[7]")];
    assert_eq!(calls.batch(batch.clone(), "m/").await.unwrap(), 2);
    assert_eq!(calls.batch(batch, "").await.unwrap(), 2);
    assert_eq!(calls.names("").await, ["m", "m.x", "m/a", "m/c", "m0"]);
    assert_eq!(calls.shape("m/a").await.unwrap(), [5]);
    assert_eq!(calls.batch(vec![], "m/").await.unwrap(), 0);
    assert_eq!(calls.names("").await, ["m", "m.x", "m0"]);
}

async fn deleting_spares_longer_names(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["gpt2", "gpt2 ", "gpt2-large/a", "gpt2/", "gpt2/a", "gpt2/h/b", "gpt_/a"]).await;
    calls.delete("gpt2", false).await.unwrap();
    refused(calls.shape("gpt2").await, Reason::NotFound, "gpt2");
    refused(calls.delete("gpt2", false).await, Reason::NotFound, "gpt2");
    calls.delete("gpt2", true).await.unwrap();
    assert_says(&refused(calls.purge("gpt2").await, Reason::InvalidField, "prefix"), &["\"gpt2/\""]);
    refused(calls.purge("").await, Reason::InvalidField, "prefix");
    assert_eq!(calls.purge("gpt_/").await.unwrap(), 1);
    assert_eq!(calls.purge("gpt2/").await.unwrap(), 3);
    assert_eq!(calls.purge("gpt2/").await.unwrap(), 0);
    assert_eq!(calls.names("").await, ["gpt2 ", "gpt2-large/a"]);
}

async fn an_impossible_name_fails_only_its_own_question(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["a"]).await;
    // Few names are read on the connection's thread, and many on another.
    for repeats in [1, 100] {
        let tensors = ["a", "a\0", &"n".repeat(9000), "b"].repeat(repeats).into_iter().map(named).collect();
        for answers in calls.shapes(tensors).await.chunks(4) {
            let expected = [Ok(vec![2]), Err(Reason::InvalidField), Err(Reason::LimitExceeded), Err(Reason::NotFound)];
            assert_eq!(answers, expected);
        }
    }
}

#[tokio::test]
async fn names_are_limited_in_bytes_and_have_no_control_characters() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let longest = "é".repeat(256);
    calls.create(&longest, "f32[1]").await.unwrap();
    let message = refused(calls.create(&format!("{longest}x"), "f32[1]").await, Reason::LimitExceeded, "name");
    assert_says(&message, &["513", "512"]);
    for name in ["a\r\n", "\0", "a\tb", "\u{1b}[2J", "\u{7f}", "\u{9b}"] {
        let message = refused(calls.create(name, "f32[1]").await, Reason::InvalidField, "name");
        assert!(!message.contains(char::is_control), "{message:?}");
        refused(calls.delete(name, true).await, Reason::InvalidField, "name");
        refused(calls.put_signature(name, "f32[1]").await, Reason::InvalidField, "name");
        refused(calls.page(name, 0, "").await, Reason::InvalidField, "prefix");
        refused(calls.summary(name, 0).await, Reason::InvalidField, "prefix");
        refused(calls.purge(&format!("{name}/")).await, Reason::InvalidField, "prefix");
    }
    assert_eq!(calls.names("").await, [longest]);
}

#[tokio::test]
async fn a_batch_may_be_as_long_as_the_limit_and_no_longer() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let layer = |index| creation(&format!("h.{index}.weight"), "torch.bfloat16[2, 2, 64, 12, 768, 3072]");
    let mut batch: Vec<_> = (0..=100_000).map(layer).collect();
    assert_eq!(reason(calls.batch(batch.clone(), "").await), Reason::LimitExceeded);
    batch.pop();
    assert_eq!(calls.batch(batch, "").await.unwrap(), 100_000);
}

#[tokio::test]
async fn ordinary_dynamic_tensors_may_together_take_more_than_one_requests_steps() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let batch = (0..40_000).map(|index| creation(&index.to_string(), "f16[b<=64, s<=4096, 768]"));
    assert_eq!(calls.batch(batch.collect(), "").await.unwrap(), 40_000);
    assert_eq!(calls.count("").await, (40_000, 40_000 * 64 * 4096 * 768));
}

#[tokio::test]
async fn a_batch_that_takes_too_much_work_is_refused_whole() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let message = refused(calls.batch(hard_to_bound("", 1000), "").await, Reason::LimitExceeded, "requests");
    assert_says(&message, &["10000000 steps", "split it"]);
    assert_eq!(calls.count("").await, (0, 0));
}
