//! The outputs in which a loop stacks what each trip gives.

use super::operands::Loop;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs};
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, resolve_dim};

const NO_TRIP: &str = "a loop may make no trip, and its body declares no shape for this";

/// The value with one more axis, along which a loop gathers it.
pub(super) fn stacked(value: &Value, axis: i64, count: &Size) -> Result<Value> {
    let tensor = match value.as_tensor() {
        Ok(tensor) => tensor,
        Err(reason) => return Ok(Value::Unknown(reason)),
    };
    let mut shape = tensor.shape.clone();
    shape.insert(resolve_dim(axis, shape.len() + 1)?, count.clone());
    Ok(Tensor::new(tensor.dtype, shape).into())
}

/// The stacked outputs after `count` trips. `given` is what one trip gives, and `is_steady` says whether a size is the
/// same on every trip.
pub(super) fn gathered(
    call: &mut Call,
    looped: &Loop,
    given: &[Value],
    count: &Size,
    is_steady: impl Fn(&Size) -> bool,
) -> Result<Outputs> {
    let carried = looped.initial.len();
    // With no trip, the runtime makes up the sizes that the body does not declare as numbers.
    let is_used = call.node.outputs.iter().skip(carried).any(|&id| call.state.is_used(id));
    let has_trips = if is_used { call.assume_positive(count)? } else { call.is_positive(count)? };
    let mut outputs = Outputs::new();
    for (value, output) in given.iter().zip(&looped.body.outputs[1 + carried..]) {
        let declared = output.kind.element().and_then(|(_, dims)| dims);
        let each = match value.tensor() {
            Some(x) if has_trips || x.rank() == declared.map_or(0, <[_]>::len) => {
                let size = |(axis, size): (usize, &Size)| {
                    let stated = declared.and_then(|dims| dims.get(axis)?.value).map(Size::from);
                    if (has_trips && is_steady(size)) || stated.as_ref() == Some(size) {
                        return Ok(size.clone());
                    }
                    let is_bound = size.is_plain() && is_steady(size);
                    call.data_size(if is_bound { Some(size) } else { None })
                };
                Tensor::new(x.dtype, x.shape.iter().enumerate().map(size).collect::<Result<Dims>>()?).into()
            }
            Some(_) => Value::unknown(NO_TRIP),
            None => value.clone(),
        };
        outputs.push(stacked(&each, 0, count)?);
    }
    Ok(outputs)
}

/// The gathered outputs of a loop that makes no trip.
pub(super) fn nothing_gathered(looped: &Loop) -> Outputs {
    let outputs = looped.body.outputs[1 + looped.initial.len()..].iter().map(|output| {
        let (dtype, dims) = output.kind.element()?;
        let stated = dims?.iter().map(|dim| dim.value.filter(|&size| size >= 0).map(Size::from));
        Some(Tensor::new(dtype, [Some(Size::ZERO)].into_iter().chain(stated).collect::<Option<Dims>>()?).into())
    });
    outputs.map(|output| output.unwrap_or_else(|| Value::unknown(NO_TRIP))).collect()
}
