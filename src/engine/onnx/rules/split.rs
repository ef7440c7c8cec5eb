//! `Split`, and the cutting into pieces that `SplitToSequence` shares with it.

use super::operands::{integers, require_vector};
use super::slice::taken;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, several};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Contents, Tensor};
use crate::engine::symbolic::Size;

/// From this opset on, `Split` has the attribute `num_outputs`.
const FIRST_WITH_NUM_OUTPUTS: i64 = 18;

pub(super) fn split(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let count = call.node.outputs.len();
    let axis = call.axis_or(0, x.rank())?;
    require_vector(call, 1)?;
    // The runtime takes a `num_outputs` of -1 to be missing.
    let stated = call.int("num_outputs")?.filter(|&stated| stated != -1);
    if let Some(stated) = stated.filter(|&stated| usize::try_from(stated) != Ok(count)) {
        return fail(format!("it has {count} outputs, but its num_outputs is {stated}"));
    }
    let is_listed = call.has_input(1) || call.attribute("split").is_some();
    let listed = if is_listed { Some(integers(call, "split", 1)?) } else { None };
    let size = &x.shape[axis];
    let parts = Size::count(count.max(1));
    let lengths = match listed {
        Some(lengths) if !lengths.is_empty() => lengths.to_vec(),
        // With `num_outputs`, the last piece may be shorter than the others.
        _ if stated.is_some() => {
            let each = call.cx.ceiling(size, &parts)?;
            let last = call.cx.sub(size, &call.cx.mul(&each, &call.cx.sub(&parts, &Size::ONE)?)?)?;
            std::iter::repeat_n(each, count.saturating_sub(1)).chain([last]).map(Element::Int).collect()
        }
        _ => vec![Element::Int(call.divide_evenly("the size to split", size, &parts)?); count],
    };
    if lengths.len() != count {
        return fail(format!("it has {count} outputs, but {} lengths", lengths.len()));
    }
    // The runtime's inference is stricter than its kernel, and looks at a size that is fixed when the model loads.
    let has_count = call.attribute("num_outputs").is_some();
    let is_stated_once = if call.has_input(1) { !has_count } else { stated.is_some() };
    if call.opset() >= FIRST_WITH_NUM_OUTPUTS && size.as_int().is_some() && !is_stated_once {
        call.leave_unchecked("it needs either lengths or num_outputs, so the model may not load")?;
    }
    call.mark_checked();
    several(pieces(call, x, axis, &lengths)?)
}

/// Cuts the tensor into pieces of these lengths, which must add up to the size of the axis.
pub(super) fn pieces(call: &mut Call, x: &Tensor, axis: usize, lengths: &[Element]) -> Step<Vec<Tensor>> {
    let mut starts_and_lengths = Vec::new();
    let mut total = Size::ZERO;
    for length in lengths {
        call.cx.budget.charge(16)?;
        let length = match length {
            Element::Int(_) => call.size_from("the length of a piece", length)?,
            _ => call.data_size(Some(&x.shape[axis]))?,
        };
        let end = call.cx.add(&total, &length)?;
        starts_and_lengths.push((total, length));
        total = end;
    }
    call.require_equal("the sum of the pieces", &total, &x.shape[axis])?;
    // If one length is symbolic, a fixed one may still reach past the listed elements, so none are read.
    let are_fixed = total.as_int().is_some() && starts_and_lengths.iter().all(|(_, length)| length.as_int().is_some());
    let piece = |(start, length)| match x.contents {
        Contents::Elements(_) if !are_fixed => Ok(x.resized(axis, length)),
        _ => taken(call.cx, x, axis, &start, 1, length),
    };
    Ok(starts_and_lengths.into_iter().map(piece).collect::<Result<_>>()?)
}
