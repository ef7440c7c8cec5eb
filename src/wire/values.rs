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

pub(crate) fn encode_totals(Totals { count, numel, nbytes, .. }: &Totals) -> pb::TensorTotals {
    pb::TensorTotals { count: *count, numel: Some(encode_quantity(numel)), nbytes: Some(encode_quantity(nbytes)) }
}

/// For a tensor that is no part of a request.
pub(crate) fn named_tensor(name: String, descriptor: &Descriptor) -> Result<pb::NamedTensor, Failure> {
    pb::NamedTensor::of(name, descriptor, &Budget::default())
}

impl pb::NamedTensor {
    pub(crate) fn of(name: String, descriptor: &Descriptor, budget: &Budget) -> Result<Self, Failure> {
        let cx = Context::over(descriptor.scope.clone(), budget);
        let nbytes = descriptor.tensor.nbytes(&cx)?.map(|nbytes| encode_count(cx.prover(), nbytes)).transpose()?;
        Ok(Self { name, spec: Some(encode_spec(descriptor)), nbytes })
    }
}
