//! Whole tensors, as several kinds of response hold them.

use crate::api::NamedTensor;
use crate::encoding::pb;
use crate::encoding::spec::{decode_input, encode_spec};
use crate::encoding::values::encode_quantity;
use crate::engine::{Budget, Descriptor, Error};

pub(crate) fn decode_spec(spec: &pb::TensorSpec, budget: &Budget) -> Result<Descriptor, Error> {
    decode_input(spec, budget)?.descriptor(budget)
}

pub(crate) fn encode_named_tensor(NamedTensor { name, tensor, nbytes }: NamedTensor) -> pb::NamedTensor {
    pb::NamedTensor { name, spec: Some(encode_spec(&tensor)), nbytes: nbytes.as_ref().map(encode_quantity) }
}
