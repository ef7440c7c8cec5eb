//! Whole descriptors to and from messages, for the catalog and the command line.

use super::failure::Failure;
use super::pb;
use super::spec::{decode_input, encode_spec};
use super::values::encode_quantity;
use crate::engine::{Budget, Context, Descriptor};

pub(crate) fn decode_spec(spec: &pb::TensorSpec, budget: &Budget) -> Result<Descriptor, Failure> {
    Ok(decode_input(spec, budget)?.descriptor(budget)?)
}

/// For a tensor that is no part of a request.
pub(crate) fn named_tensor(name: String, descriptor: &Descriptor) -> Result<pb::NamedTensor, Failure> {
    pb::NamedTensor::of(name, descriptor, &Budget::default())
}

impl pb::NamedTensor {
    pub(crate) fn of(name: String, descriptor: &Descriptor, budget: &Budget) -> Result<Self, Failure> {
        let cx = Context::over(descriptor.scope.clone(), budget);
        let nbytes = descriptor.tensor.nbytes_quantity(&cx)?.as_ref().map(encode_quantity);
        Ok(Self { name, spec: Some(encode_spec(descriptor)), nbytes })
    }
}
