//! Optionals, which hold one value or none.

use crate::engine::onnx::call::{Call, Outputs, Step, fail, one};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::tensor::Dtype;

pub(super) fn optional(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    one(if call.has_input(0) { call.value(0)?.clone() } else { Value::Nothing })
}

pub(super) fn has_element(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    let element = match call.value(0) {
        Ok(Value::Tensor(_) | Value::Sequence(_)) => Element::Bool(true.into()),
        Ok(Value::Maybe(_) | Value::Unknown(_)) => Element::Unknown,
        Ok(Value::Nothing) | Err(_) => Element::Bool(false.into()),
    };
    one(Tensor::scalar(Dtype::Bool, element))
}

pub(super) fn get_element(call: &mut Call) -> Step<Outputs> {
    match call.value(0)? {
        Value::Nothing => fail("its optional is empty"),
        Value::Maybe(inner) => one(Value::clone(inner)),
        value => {
            call.mark_checked();
            one(value.clone())
        }
    }
}
