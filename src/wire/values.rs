//! Counts and truths as messages.

use super::{Failure, encode_spec, pb};
use crate::engine::{Budget, Context, Descriptor, Error, Prover, Quantity, Size, Totals, Truth};

pub(crate) fn encode_truth(truth: Truth) -> i32 {
    match truth {
        Truth::Always => pb::Truth::Always,
        Truth::Never => pb::Truth::Never,
        Truth::Depends => pb::Truth::Depends,
    }
    .into()
}

pub(crate) fn encode_quantity(Quantity { exact, bounds }: &Quantity) -> pb::Quantity {
    let kind = exact.as_ref().map(|size| {
        size.as_int().map_or_else(|| pb::quantity::Kind::Expr(size.to_string()), pb::quantity::Kind::Value)
    });
    pb::Quantity { kind, lower_bound: bounds.lower, upper_bound: bounds.upper }
}

/// A number of elements or bytes, with its bounds.
pub(crate) fn encode_count(prover: Prover, count: Size) -> Result<pb::Quantity, Error> {
    Quantity::of_count(prover, count).map(|quantity| encode_quantity(&quantity))
}

pub(crate) fn encode_totals(totals: &Totals) -> pb::TensorTotals {
    let [numel, nbytes] = totals.sums().map(|sum| Some(encode_quantity(&sum)));
    pb::TensorTotals { count: totals.count, numel, nbytes }
}

pub(crate) fn named_tensor(name: String, descriptor: &Descriptor) -> Result<pb::NamedTensor, Failure> {
    let budget = Budget::default();
    let cx = Context::over(descriptor.scope.clone(), &budget);
    let nbytes = descriptor.tensor.nbytes(&cx)?.map(|nbytes| encode_count(cx.prover(), nbytes)).transpose()?;
    Ok(pb::NamedTensor { name, spec: Some(encode_spec(descriptor)), nbytes })
}
