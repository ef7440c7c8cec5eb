//! Ops on strings and tokens.

use crate::engine::graph::call::{Call, Outputs, Step, needed, one, several, wrong_rank};
use crate::engine::graph::value::Tensor;
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;

pub(super) fn normalize(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let Some(words) = x.shape.last() else { return Err(wrong_rank(x, "1 or 2 dimensions")) };
    // With no word left, it gives one empty string.
    let most = call.cx.max(words, &Size::ONE)?;
    let count = if call.attribute("stopwords").is_some() { call.data_size(Some(&most))? } else { most };
    one(x.resized(x.rank() - 1, count))
}

pub(super) fn split(call: &mut Call) -> Step<Outputs> {
    let (x, longest) = (call.input(0)?, call.data_size(None)?);
    several([Tensor::of(Dtype::String, x.shape.iter().chain([&longest])), Tensor::of(Dtype::Int64, &x.shape)])
}

pub(super) fn tf_idf(call: &mut Call) -> Step<Outputs> {
    let (x, places) = (call.input(0)?, needed("ngram_indexes", call.ints("ngram_indexes")?)?);
    call.cx.budget.charge(places.len() as u64 / 16)?;
    let width = call.cx.add(&places.iter().copied().fold(-1, i64::max).into(), &Size::ONE)?;
    one(Tensor::of(Dtype::Float32, x.shape.iter().take(x.rank().saturating_sub(1)).chain([&width])))
}
