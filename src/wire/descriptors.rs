//! Whole descriptors to and from messages, for the catalog and the command line.

use super::failure::Failure;
use super::{decode_input, encode_quantity, encode_spec, pb};
use crate::api::NamedTensor;
use crate::engine::{Budget, Context, Descriptor};

pub(crate) fn decode_spec(spec: &pb::TensorSpec, budget: &Budget) -> Result<Descriptor, Failure> {
    Ok(decode_input(spec, budget)?.descriptor(budget)?)
}

pub(crate) fn encode_named_tensor(NamedTensor { name, tensor, nbytes }: NamedTensor) -> pb::NamedTensor {
    pb::NamedTensor { name, spec: Some(encode_spec(&tensor)), nbytes: nbytes.as_ref().map(encode_quantity) }
}

impl pb::NamedTensor {
    pub(crate) fn of(name: String, descriptor: &Descriptor, budget: &Budget) -> Result<Self, Failure> {
        let cx = Context::over(descriptor.scope.clone(), budget);
        let nbytes = descriptor.tensor.nbytes_quantity(&cx)?.as_ref().map(encode_quantity);
        Ok(Self { name, spec: Some(encode_spec(descriptor)), nbytes })
    }
}
