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

const IDS: usize = 0;
const SEGMENT_IDS: usize = 1;
const WORD_TABLE: usize = 2;
const POSITION_TABLE: usize = 3;
const SEGMENT_TABLE: usize = 4;
const SCALE: usize = 5;
const BIAS: usize = 6;
const MASK: usize = 7;
/// The quantised form has no positions. Its scales and zero points start at this input.
const POSITION_IDS: usize = 8;

/// Looks up words, positions and segments, and normalises their sum.
pub(super) fn embed_layer_norm(call: &mut Call) -> Step<Outputs> {
    let is_quantised = call.node.op == "QEmbedLayerNormalization";
    let ids = call.input(IDS)?;
    let words = call.input(WORD_TABLE)?;
    let [batch, length] = dims(ids)?;
    let [_, width] = dims(words)?;
    let [positions, _] = dims(call.input(POSITION_TABLE)?)?;
    for index in [POSITION_TABLE, SEGMENT_TABLE] {
        if let Some(table) = call.known(index) {
            call.require_equal("the width of a table", &dims::<2>(table)?[1], width)?;
        }
    }
    call.require_shape("the scale", SCALE, &[width])?;
    call.require_shape("the bias", BIAS, &[width])?;
    call.require_shape("the segment ids", SEGMENT_IDS, &[batch, length])?;
    call.require_shape("the mask", MASK, &[batch, length])?;
    require_lookup(call, IDS, WORD_TABLE)?;
    require_lookup(call, SEGMENT_IDS, SEGMENT_TABLE)?;
    match call.optional(POSITION_IDS)? {
        Some(position_ids) if !is_quantised => {
            if position_ids.rank() == 2 {
                require_any_shape(call, "the positions", POSITION_IDS, &[&[batch, length], &[&Size::ONE, length]])?;
                require_lookup(call, POSITION_IDS, POSITION_TABLE)?;
            } else {
                call.leave_unchecked("the kernel does not check the rank of the positions")?;
            }
        }
        _ => call.require_unless_empty(&ids.shape, Condition::at_least(positions, length)?, || {
            Error::argument(format!("there are {length} tokens, but only {positions} positions"))
        })?,
    }
    if is_quantised {
        // The scale and the zero point of the segments' table, at 10 and 15, are read only if there are segments.
        let has_segments = call.has_input(SEGMENT_IDS);
        require_per_tensor(call, (8..18).filter(|index| has_segments || !matches!(index, 10 | 15)))?;
    }
    call.mark_checked();
    let sum = Tensor::of(if is_quantised { Dtype::Float32 } else { words.dtype }, [batch, length, width]);
    // The second output counts each sequence's unmasked tokens, so it is from 0 to `length`.
    let up_to_length = Operation::Position(call.cx.add(length, &Size::ONE)?);
    let unmasked = Tensor::of(Dtype::Int32, [batch]).derived(up_to_length, SmallVec::new());
    several([sum.clone(), unmasked, sum])
}

/// Requires the ids at one input to be rows of the table at another. They are read only where there are tokens.
fn require_lookup(call: &mut Call, ids_at: usize, table_at: usize) -> Step<()> {
    let Some(ids) = call.known(ids_at) else { return Ok(()) };
    let rows = match call.optional(table_at)? {
        Some(table) => &dims::<2>(table)?[0],
        None => &Size::ZERO,
    };
    let last_row = call.cx.sub(rows, &Size::ONE)?;
    Ok(require_values(call, ids, &Size::ZERO, &last_row, &call.input(IDS)?.shape)?)
}
