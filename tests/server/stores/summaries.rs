//! Totals by dtype and by group.

use std::collections::BTreeMap;

use super::Place;
use super::calls::{Calls, creation, hard_to_bound, refused, vectors};
use crate::support::Server;
use crate::support::pb::{self, Reason};

suite!([memory, sqlite, postgres]: [totals_are_grouped_by_dtype_and_by_parts_of_names]);

/// Each key with its count and bytes.
fn rows(totals: &BTreeMap<String, pb::TensorTotals>) -> Vec<(&str, i64, i64)> {
    let bytes = |totals: &pb::TensorTotals| totals.nbytes.as_ref().unwrap().upper_bound.unwrap();
    totals.iter().map(|(key, totals)| (key.as_str(), totals.count, bytes(totals))).collect()
}

async fn totals_are_grouped_by_dtype_and_by_parts_of_names(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let tensors = [
        ("m/h.1", "int4[3, 5]"),
        ("m/h.1-x", "f32[1]"),
        ("m/h.1.bias", "f16[3]"),
        ("m/h.1/weight", "f16[2, 3]"),
        ("m/h.10.bias", "f32[3]"),
        ("m/wte", "f32[10, 3]"),
        ("m2/wte", "f64[100]"),
    ];
    calls.batch(tensors.map(|(name, tensor)| creation(name, tensor)).into(), "").await.unwrap();
    assert_eq!(calls.count("m/").await, (6, 58));
    assert_eq!(calls.count("absent/").await, (0, 0));
    let summary = calls.summary("m/", 0).await.unwrap();
    assert_eq!(rows(&summary.by_dtype), [("float16", 2, 18), ("float32", 3, 136), ("int4", 1, 8)]);
    assert_eq!(rows(&summary.by_group), []);
    assert_eq!(rows(&calls.summary("m/", 1).await.unwrap().by_group), [("h", 5, 42), ("wte", 1, 120)]);
    let layers = [("h.1", 3, 26), ("h.1-x", 1, 4), ("h.10", 1, 12), ("wte", 1, 120)];
    assert_eq!(rows(&calls.summary("m/", 2).await.unwrap().by_group), layers);
    assert_eq!(rows(&calls.summary("", 1).await.unwrap().by_group), [("m", 6, 162), ("m2", 1, 800)]);
    assert_eq!(calls.summary("m/", i32::MAX).await.unwrap().by_group.len(), 6);
    refused(calls.summary("m/", -1).await, Reason::InvalidField, "group_depth");
}

#[tokio::test]
async fn symbols_share_one_scope_and_strings_leave_only_a_lower_bound() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let nbytes = async || calls.summary("", 0).await.unwrap().total.unwrap().nbytes.unwrap();
    calls.batch(vec![creation("k", "f16[n<=8, 4]"), creation("v", "f32[n<=100, 4]")], "").await.unwrap();
    let kind = Some(pb::quantity::Kind::Expr("24*n".into()));
    assert_eq!(nbytes().await, pb::Quantity { kind, lower_bound: Some(24), upper_bound: Some(192) });
    calls.create("words", "string[3]").await.unwrap();
    assert_eq!(nbytes().await, pb::Quantity { kind: None, lower_bound: Some(24), upper_bound: None });
    calls.create("x", "f32[n>=200]").await.unwrap();
    refused(calls.summary("", 0).await, Reason::SymbolConflict, "x");
}

#[tokio::test]
async fn a_summary_that_a_client_could_not_take_is_refused() {
    let server = Server::start();
    let calls = Calls::to(&server);
    calls.batch(vectors(&format!("a/{}", "n".repeat(500)), 10_000, 1), "").await.unwrap();
    refused(calls.summary("a/", 1).await, Reason::LimitExceeded, "group_depth");
    let long_prefix = format!("a/{}", "n".repeat(500));
    assert_eq!(calls.summary(&long_prefix, 1).await.unwrap().by_group.len(), 10_000);
    calls.fill(&[&format!("{long_prefix}more")]).await;
    refused(calls.summary(&long_prefix, 1).await, Reason::LimitExceeded, "group_depth");
}

#[tokio::test]
async fn bounds_of_bytes_round_up_and_anonymous_symbols_stay_apart() {
    let server = Server::start();
    let calls = Calls::to(&server);
    let tensors = [("a", "int4[3<=n<=9]"), ("b.0", "u8[?<=5]"), ("b.1", "u8[?<=7]"), ("c", "f64[m<=2**62]")];
    calls.batch(tensors.map(|(name, tensor)| creation(name, tensor)).into(), "").await.unwrap();
    let groups = calls.summary("", 1).await.unwrap().by_group;
    let nbytes = |group: &str| groups[group].nbytes.clone().unwrap();
    let bounds = ["a", "b", "c"].map(|group| (nbytes(group).lower_bound, nbytes(group).upper_bound));
    assert_eq!(bounds, [(Some(2), Some(5)), (Some(0), Some(12)), (Some(8), None)]);
    assert_eq!(nbytes("b").kind, Some(pb::quantity::Kind::Expr("_0 + _1".into())));
}

#[tokio::test]
async fn a_summary_proves_each_bound_once_and_stops_at_its_limit() {
    let server = Server::start();
    let calls = Calls::to(&server);
    calls.batch(hard_to_bound("a/", 50), "").await.unwrap();
    assert_eq!(calls.summary("a/", 1).await.unwrap().by_group.len(), 50);
    calls.batch(hard_to_bound("b/", 30), "").await.unwrap();
    refused(calls.summary("", 0).await, Reason::LimitExceeded, "prefix");
}

#[tokio::test]
async fn a_crowd_of_summaries_holds_up_no_write_and_no_page() {
    let place = Place::sqlite();
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.batch(super::calls::vectors("m/", 50_000, 1), "").await.unwrap();
    let finished = std::cell::Cell::new(0);
    let summaries = futures_util::future::join_all((0..60).map(async |_| {
        calls.summary("m/", 0).await.unwrap();
        finished.set(finished.get() + 1);
    }));
    let others = async {
        while finished.get() == 0 {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        calls.create("small", "f32[]").await.unwrap();
        calls.page("", 1, "").await.unwrap();
    };
    tokio::select! {
        _ = summaries => {}
        () = others => {}
    }
    // In one queue with them, the write would have waited for about half.
    assert!(finished.get() < 20, "{} summaries came first", finished.get());
}
