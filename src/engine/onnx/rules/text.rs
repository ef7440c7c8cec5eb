//! Ops on strings and tokens.

use crate::engine::onnx::call::{Call, Outputs, Step, needed, one, several, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;

pub(super) fn normalize(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let ([words] | [_, words]) = &x.shape[..] else { return Err(wrong_rank(x, "1 or 2 dimensions")) };
    if x.rank() == 2 {
        call.require_equal("the batch", &x.shape[0], &Size::ONE)?;
    }
    call.require_at_least("the number of words", words, &Size::ONE)?;
    call.leave_unchecked("it fails on text that is not UTF-8, which depends on data")?;
    call.mark_checked();
    let count = if call.attribute("stopwords").is_some() { call.data_size(Some(words))? } else { words.clone() };
    one(x.resized(x.rank() - 1, count))
}

pub(super) fn split(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let longest = call.data_size(None)?;
    call.mark_checked();
    several([Tensor::of(Dtype::String, x.shape.iter().chain([&longest])), Tensor::of(Dtype::Int64, &x.shape)])
}

pub(super) fn tf_idf(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let places = needed("ngram_indexes", call.ints("ngram_indexes")?)?;
    match &x.shape[..] {
        [] | [_] => {}
        [batch, _] => call.require_at_least("the batch", batch, &Size::ONE)?,
        _ => return Err(wrong_rank(x, "2 dimensions or fewer")),
    }
    call.mark_checked();
    call.cx.budget.charge(places.len() as u64 / 16)?;
    let width = call.cx.add(&places.iter().copied().fold(-1, i64::max).into(), &Size::ONE)?;
    one(Tensor::of(Dtype::Float32, x.shape.iter().take(x.rank().saturating_sub(1)).chain([&width])))
}
