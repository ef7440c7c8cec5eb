//! The profiler's events.

use crate::api::{OpEvent, OpInput};
use crate::encoding::pb::{self, op_input::Kind};
use crate::encoding::spec::encode_spec;

pub(crate) fn encode_event(event: OpEvent) -> pb::OpEvent {
    pb::OpEvent {
        op: event.op,
        start: Some(event.start.into()),
        duration: event.duration.try_into().ok(),
        inputs: event.inputs.into_iter().map(encode_input).collect(),
        reason: event.failure.map_or(pb::Reason::Unspecified, Into::into).into(),
    }
}

fn encode_input(input: OpInput) -> pb::OpInput {
    let kind = match input {
        OpInput::None => None,
        OpInput::Tensor(tensor) => Some(Kind::Tensor(encode_spec(&tensor))),
        OpInput::Tensors(tensors) => {
            Some(Kind::TensorList(pb::TensorList { tensors: tensors.iter().map(encode_spec).collect() }))
        }
        OpInput::Scalar(text) => Some(Kind::Scalar(text)),
        OpInput::Scalars(text) => Some(Kind::ScalarList(text)),
    };
    pb::OpInput { kind }
}
