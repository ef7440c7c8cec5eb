//! Prefixes, order and pages.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use prost::Message;

use super::Place;
use super::calls::{Calls, creation, hard_to_bound, refused, vectors};
use crate::support::Server;
use crate::support::pb::{self, Reason};

suite!([memory, sqlite, postgres]: [
    listing_and_purging_agree_with_a_sorted_set,
    paging_neither_skips_nor_repeats_a_name_that_stays,
    pages_fit_a_default_client,
]);

async fn listing_and_purging_agree_with_a_sorted_set(place: Place) {
    // Patterns, quotes, case, composed and decomposed accents, and both ends of Unicode.
    const CHARACTER: &str = "[%_*?'\"\\\\/ aAb\u{e9}\u{301}\u{ff5e}\u{1f600}\u{10ffff}]";
    let server = place.serve();
    let calls = Calls::to(&server);
    let mut runner = TestRunner::deterministic();
    let mut draw = |lengths| format!("{CHARACTER}{lengths}").as_str().new_tree(&mut runner).unwrap().current();
    let mut model: BTreeSet<String> = (0..600).map(|_| draw("{1,4}")).collect();
    model.insert("\u{10ffff}".repeat(128));
    calls.fill(&model.iter().map(String::as_str).collect::<Vec<_>>()).await;
    for page_size in 1..40 {
        let prefix = draw("{0,2}");
        let expected: Vec<_> = model.iter().filter(|name| name.starts_with(&prefix)).cloned().collect();
        let pages = calls.pages(&prefix, page_size).await;
        assert_eq!(pages.concat(), expected, "{prefix:?}");
        assert_eq!(pages.len(), expected.len().div_ceil(page_size as usize).max(1));
        assert_eq!(calls.count(&prefix).await.0, expected.len() as i64);

        let folder = draw("{1}") + "/";
        let before = model.len();
        model.retain(|name| !name.starts_with(&folder));
        assert_eq!(calls.purge(&folder).await.unwrap(), (before - model.len()) as i64, "{folder:?}");
    }
    assert_eq!(calls.names("").await, Vec::from_iter(model));
}

async fn paging_neither_skips_nor_repeats_a_name_that_stays(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let names =
        |page: &pb::ListTensorsResponse| page.tensors.iter().map(|tensor| tensor.name.clone()).collect::<Vec<_>>();
    calls.fill(&["b", "c", "d", "e", "f"]).await;
    let first = calls.page("", 2, "").await.unwrap();
    assert_eq!(names(&first), ["b", "c"]);
    for name in ["b", "c", "d"] {
        calls.delete(name, false).await.unwrap();
    }
    calls.fill(&["a", "c "]).await;
    let second = calls.page("", 3, &first.next_page_token).await.unwrap();
    assert_eq!(names(&second), ["c ", "e", "f"]);
    assert_eq!(second.next_page_token, "");
}

async fn pages_fit_a_default_client(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let shape = vec![1; 64];
    let strides = vec![1 << 60; 64];
    let spec = pb::TensorSpec { dtype: pb::Dtype::Bool.into(), shape, strides, ..Default::default() };
    let tensor =
        Some(pb::TensorRef { source: Some(pb::tensor_ref::Source::Spec(Box::new(spec))), ..Default::default() });
    let requests =
        (0..4000).map(|index| pb::CreateTensorRequest { name: format!("{index:0512}"), tensor: tensor.clone() });
    calls.batch(requests.collect(), "").await.unwrap();
    let first = calls.page("", i32::MAX, "").await.unwrap();
    assert!((4_180_000..=4 << 20).contains(&first.encoded_len()), "{}", first.encoded_len());
    let second = calls.page("", i32::MAX, &first.next_page_token).await.unwrap();
    assert_eq!(second.tensors[0].name, format!("{:0512}", first.tensors.len()));
    assert_eq!(first.tensors.len() + second.tensors.len(), 4000);
}

#[tokio::test]
async fn a_page_of_costly_tensors_ends_early() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let sizes: Vec<_> = (0..16).map(|index| format!("s{index:0127}")).collect();
    let tensor = format!("f32[{}]", sizes.join(", "));
    let names: Vec<_> = (100..220).map(|index| index.to_string()).collect();
    for names in names.chunks(20) {
        calls.batch(names.iter().map(|name| creation(name, &tensor)).collect(), "").await.unwrap();
    }
    let pages = calls.pages("", 0).await;
    assert!(pages.len() > 1, "these fit in one page by count and by bytes, but not by work");
    assert_eq!(pages.concat(), names);
}

#[tokio::test]
async fn proofs_of_bounds_count_towards_a_page() {
    let server = Server::start();
    let calls = Calls::to(&server);
    calls.batch(hard_to_bound("", 50), "").await.unwrap();
    let pages = calls.pages("", 0).await;
    assert_eq!((pages.len(), pages.concat().len()), (2, 50));
}

#[tokio::test]
async fn page_sizes_have_a_default_and_a_limit() {
    let server = Server::start();
    let calls = Calls::to(&server);
    calls.batch(vectors("", 5001, 1), "").await.unwrap();
    for (asked, given) in [(0, 1000), (5001, 5000)] {
        assert_eq!(calls.page("", asked, "").await.unwrap().tensors.len(), given);
    }
    refused(calls.page("", -1, "").await, Reason::InvalidField, "page_size");
}

#[tokio::test]
async fn a_token_that_is_damaged_or_from_another_listing_is_refused() {
    let server = Server::start();
    let calls = Calls::to(&server);
    calls.fill(&["m/first", "m/second"]).await;
    let token = calls.page("m/", 1, "").await.unwrap().next_page_token;
    assert_eq!(calls.page("m/", 1, &format!("{token}\n")).await.unwrap().tensors[0].name, "m/second");
    let cut_short = (1..token.len()).map(|length| &token[..length]);
    for bad in cut_short.chain(["m/first", "2", " ", "é\0"]) {
        refused(calls.page("m/", 1, bad).await, Reason::InvalidField, "page_token");
    }
    refused(calls.page("m", 1, &token).await, Reason::InvalidField, "page_token");
    let request = pb::ListSignaturesRequest { prefix: "m/".into(), page_size: 1, page_token: token };
    refused(calls.signatures().list_signatures(request).await, Reason::InvalidField, "page_token");
}
