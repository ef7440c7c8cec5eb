//! `EmbedLayerNormalization`, which fuses the first layer of a BERT model.

use smallvec::SmallVec;

use super::operands::{require_any_shape, require_per_tensor};
use super::value_range::require_values;
use crate::engine::error::Error;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, several};
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// Looks up words, positions and segments, and normalises their sum.
pub(super) fn embed_layer_norm(call: &mut Call) -> Step<Outputs> {
    let is_quantised = call.node.op.starts_with('Q');
    let ids = call.input(0)?;
    let words = call.input(2)?;
    let [batch, length] = dims(ids)?;
    let [_, width] = dims(words)?;
    let [positions, _] = dims(call.input(3)?)?;
    for index in [3, 4] {
        if let Some(table) = call.known(index) {
            call.require_equal("the width of a table", &dims::<2>(table)?[1], width)?;
        }
    }
    call.require_shape("the scale", 5, &[width])?;
    call.require_shape("the bias", 6, &[width])?;
    call.require_shape("the segment ids", 1, &[batch, length])?;
    call.require_shape("the mask", 7, &[batch, length])?;
    require_lookup(call, 0, 2)?;
    require_lookup(call, 1, 4)?;
    match call.optional(8)?.filter(|_| !is_quantised).map(|given| &given.shape[..]) {
        None => call.require_unless_empty(&ids.shape, Condition::at_least(positions, length)?, || {
            Error::argument(format!("there are {length} tokens, but only {positions} positions"))
        })?,
        Some([_, _]) => {
            require_any_shape(call, "the positions", 8, &[&[batch, length], &[&Size::ONE, length]])?;
            require_lookup(call, 8, 3)?;
        }
        Some(_) => call.leave_unchecked("the kernel does not check the rank of the positions")?,
    }
    if is_quantised {
        let is_read = |&index: &usize| call.has_input(1) || !matches!(index, 10 | 15);
        require_per_tensor(call, (8..18).filter(is_read).collect::<Vec<_>>())?;
    }
    call.mark_checked();
    let sum = Tensor::of(if is_quantised { Dtype::Float32 } else { words.dtype }, [batch, length, width]);
    let unmasked = Operation::Position(call.cx.add(length, &Size::ONE)?);
    several([sum.clone(), Tensor::of(Dtype::Int32, [batch]).derived(unmasked, SmallVec::new()), sum])
}

/// Requires the ids at one input to be rows of the table at another. They are read only where there are tokens.
fn require_lookup(call: &mut Call, ids_at: usize, table_at: usize) -> Step<()> {
    let Some(ids) = call.known(ids_at) else { return Ok(()) };
    let rows = call.optional(table_at)?.map_or(Ok(&Size::ZERO), |table| dims::<2>(table).map(|[rows, _]| rows))?;
    Ok(require_values(call, ids, &Size::ZERO, &call.cx.sub(rows, &Size::ONE)?, &call.input(0)?.shape)?)
}
