//! Gathers and scatters, whose indices are where most of a model's hidden limits come from.

use smallvec::smallvec;

use super::operands::{is_empty, require_like};
use super::slice::taken;
use super::value_range::require_values;
use super::vectors;
use crate::engine::error::{Error, Result};
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one, unknown, wrong_rank};
use crate::engine::onnx::derivation::Operation;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Contents, Tensor, listable, strides};
use crate::engine::shape::{from_start, indexed};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;
use crate::engine::wording::listed;

/// Requires the indices to lie in a dimension. A negative one counts from its end.
pub(super) fn require_indices(call: &mut Call, indices: &Tensor, size: &Size) -> Result<()> {
    require_values(call, indices, &size.neg(), &call.cx.sub(size, &Size::ONE)?, &[])
}

pub(super) fn gather(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let indices = call.input(1)?;
    let axis = call.axis_or(0, x.rank())?;
    let result = Tensor::new(x.dtype, indexed(&x.shape, axis, &indices.shape)?);
    let size = &x.shape[axis];
    require_indices(call, indices, size)?;
    call.mark_checked();
    if let Some(element) = x.uniform() {
        return one(result.filled(element.clone()));
    }
    one(match (x.listed(), indices.elements()) {
        (Some((elements, counts)), Some(picks)) if listable(x.dtype, &result.shape).is_some() => {
            // Seen as `[rows, count, width]`, the input gives `[rows, picks, width]`.
            let rows: usize = counts[..axis].iter().product();
            let count = counts[axis];
            let width = strides(&counts)[axis];
            let run = |row: usize, pick: &Element| {
                let index = vectors::place(pick, count);
                (0..width).map(move |at| match index {
                    Some(index) => elements[(row * count + index) * width + at].clone(),
                    None => Element::Unknown,
                })
            };
            result.holding((0..rows).flat_map(|row| picks.iter().flat_map(move |pick| run(row, pick))))
        }
        (None, Some([Element::Int(index)])) if matches!(x.contents, Contents::Span(_)) => {
            taken(call.cx, x, axis, &from_start(call.cx, index, size)?, 1, Size::ONE)?.reshaped(result.shape)
        }
        _ => result,
    })
}

/// What `GatherElements` and `ScatterElements` both need of their indices.
fn require_elementwise_indices(call: &mut Call, x: &Tensor, indices: &Tensor) -> Step<()> {
    let axis = call.axis_or(0, x.rank())?;
    if indices.rank() != x.rank() {
        return Err(wrong_rank(indices, format_args!("the rank of {}", listed(&x.shape))));
    }
    for dim in (0..x.rank()).filter(|&dim| dim != axis && x.shape[dim] != indices.shape[dim]) {
        call.require_or(Condition::at_least(&x.shape[dim], &indices.shape[dim])?, || {
            Error::argument(format!("indices of shape {} reach past {}", listed(&indices.shape), listed(&x.shape)))
                .dim(dim)
        })?;
    }
    Ok(require_indices(call, indices, &x.shape[axis])?)
}

pub(super) fn gather_elements(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let indices = call.input(1)?;
    require_elementwise_indices(call, x, indices)?;
    call.mark_checked();
    one(picked_from(x, indices, Tensor::new(x.dtype, indices.shape.clone())))
}

fn picked_from(x: &Tensor, indices: &Tensor, result: Tensor) -> Tensor {
    match x.uniform() {
        Some(element) => result.filled(element.clone()),
        None => vectors::holding(result, || vectors::gathered(x, indices)),
    }
}

/// The CPU kernel lacks some reductions for some dtypes, and fails on them at the first update. No request is refused
/// for it, since the GPU kernels have more of them.
fn expect_reduction(call: &mut Call, dtype: Dtype, updates: &[Size]) -> Step<()> {
    let reduction = call.text_or("reduction", "none")?;
    let is_lacking = match reduction {
        "add" => matches!(dtype, Dtype::Float16 | Dtype::Bfloat16),
        "mul" => matches!(dtype, Dtype::Float16 | Dtype::Bfloat16 | Dtype::String),
        "min" | "max" if dtype == Dtype::Float16 => call.node.op == "ScatterND",
        "min" | "max" => matches!(dtype, Dtype::Bfloat16 | Dtype::String | Dtype::Bool),
        _ => false,
    };
    if is_lacking {
        let cause = format!("ONNX Runtime's CPU kernel lacks the reduction {reduction} for its dtype");
        call.leave_unchecked_unless(is_empty(updates)?, &cause)?;
    }
    Ok(())
}

pub(super) fn scatter_elements(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let Some(indices) = call.known(1) {
        require_elementwise_indices(call, x, indices)?;
        require_like(call, "the update", 2, &indices.shape)?;
        expect_reduction(call, x.dtype, &indices.shape)?;
        call.mark_checked();
    }
    one(vectors::holding(Tensor::of(x.dtype, &x.shape), || vectors::scattered(call)))
}

/// The tensor that `GatherND` picks from `x`, and the number of coordinates in one index. The coordinates lie along the
/// last axis of `indices`, and start after the first `skipped` dimensions of `x`.
fn picked(x: &Tensor, indices: &Tensor, skipped: usize) -> Step<(Tensor, usize)> {
    let Some((depth, outer)) = indices.shape.split_last() else { return Err(wrong_rank(indices, "a dimension")) };
    let Some(depth) = depth.as_int().and_then(|depth| usize::try_from(depth).ok()) else {
        return unknown("the number of coordinates in an index is not fixed");
    };
    match x.shape.get(skipped.saturating_add(depth)..) {
        Some(inner) => Ok((Tensor::of(x.dtype, outer.iter().chain(inner)), depth)),
        None => fail(format!("an index has {depth} coordinates, which is too many for {}", listed(&x.shape))),
    }
}

/// Requires each coordinate of the indices to lie within its own size of `sizes`.
fn require_coordinates(call: &mut Call, indices: &Tensor, sizes: &[Size], unless_empty: &[Size]) -> Result<()> {
    for (place, size) in sizes.iter().enumerate() {
        let blank = Tensor::of(indices.dtype, &indices.shape[..indices.rank() - 1]);
        let column = match (indices.columns(), indices.elements()) {
            (Some(columns), _) if place < columns.len() => Tensor::clone(&columns[place]),
            (Some(_), _) => blank,
            (_, Some(all)) => blank.holding(all.iter().skip(place).step_by(sizes.len()).cloned()),
            _ if sizes.len() == 1 || indices.uniform().is_some() => indices.clone(),
            _ => blank.derived(Operation::Picked, smallvec![indices.clone().into()]),
        };
        require_values(call, &column, &size.neg(), &call.cx.sub(size, &Size::ONE)?, unless_empty)?;
    }
    Ok(())
}

pub(super) fn gather_nd(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let indices = call.input(1)?;
    let Ok(skipped) = usize::try_from(call.int_or("batch_dims", 0)?) else { return fail("its batch_dims is negative") };
    let (result, depth) = picked(x, indices, skipped)?;
    if skipped >= indices.rank() {
        return fail("its batch_dims leaves its indices no coordinates");
    }
    let same_batch = x.shape.iter().zip(&indices.shape).take(skipped).map(|(own, other)| Condition::equal(own, other));
    call.leave_unchecked_unless(Condition::try_all(same_batch)?, "its data and its indices may differ in batch")?;
    require_coordinates(call, indices, &x.shape[skipped..][..depth], &result.shape)?;
    call.mark_checked();
    one(picked_from(x, indices, result))
}

pub(super) fn scatter_nd(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let Some(indices) = call.known(1).filter(|indices| indices.shape.last().and_then(Size::as_int).is_some()) {
        let (update, depth) = picked(x, indices, 0)?;
        require_like(call, "the update", 2, &update.shape)?;
        require_coordinates(call, indices, &x.shape[..depth], &[])?;
        expect_reduction(call, x.dtype, &indices.shape[..indices.rank() - 1])?;
        call.mark_checked();
    }
    one(vectors::holding(Tensor::of(x.dtype, &x.shape), || vectors::scattered(call)))
}

pub(super) fn reverse_sequence(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let lengths = call.input(1)?;
    let [first, second, ..] = &x.shape[..] else { return Err(wrong_rank(x, "2 dimensions or more")) };
    let (steps, batch) = if call.int_or("time_axis", 0)? == 0 { (first, second) } else { (second, first) };
    call.require_shape("the list of lengths", 1, &[batch])?;
    require_values(call, lengths, &Size::ZERO, steps, &[])?;
    call.mark_checked();
    one(x.blank())
}
