//! Gathers and scatters, whose indices are where most of a model's hidden limits come from.

use super::slice::taken;
use super::vectors;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::call::{Call, Outputs, Step, fail, one, unknown, wrong_rank};
use crate::engine::graph::element::Element;
use crate::engine::graph::span::Span;
use crate::engine::graph::value::{Contents, Tensor, listable, strides};
use crate::engine::shape::{from_start, indexed, is_in_bounds};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::listed;

/// Whether an index may count from the end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Negatives {
    Wrap,
    Fail,
}

fn require_span(call: &mut Call, span: &Span, size: &Size, negatives: Negatives, unless_empty: &[Size]) -> Result<()> {
    let mut fits = is_in_bounds(&span.least, &span.greatest, size)?;
    if negatives == Negatives::Fail {
        fits = fits.and(Condition::is_nonnegative(&span.least)?);
    }
    call.require_unless_empty(unless_empty, fits, || {
        let message = format!("indices from {} to {} do not fit in a size of {size}", span.least, span.greatest);
        Error::new(Reason::IndexOutOfRange, message).expected(size).actual(&span.greatest)
    })
}

/// Requires the indices to lie in a dimension. If they are an input of the graph, that is its range.
pub(super) fn require_indices(call: &mut Call, indices: &Tensor, size: &Size, negatives: Negatives) -> Result<()> {
    if let (Contents::Input(input), Some(size @ 1..)) = (&indices.contents, size.as_int())
        && !call.state.is_conditional
    {
        let (least, greatest) = call.state.value_ranges.entry(*input).or_insert((i64::MIN, i64::MAX));
        *least = (*least).max(if negatives == Negatives::Wrap { -size } else { 0 });
        *greatest = (*greatest).min(size - 1);
    }
    indices.span(call.cx)?.map_or(Ok(()), |span| require_span(call, &span, size, negatives, &indices.shape))
}

pub(super) fn gather(call: &mut Call) -> Step<Outputs> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let axis = call.axis_or(0, x.rank())?;
    let (result, size) = (Tensor::new(x.dtype, indexed(&x.shape, axis, &indices.shape)?), &x.shape[axis]);
    require_indices(call, indices, size, Negatives::Wrap)?;
    if let Some(element) = x.uniform() {
        return one(result.filled(element.clone()));
    }
    one(match (x.listed(), indices.elements()) {
        (Some((elements, counts)), Some(picks)) if listable(x.dtype, &result.shape).is_some() => {
            let (count, width) = (counts[axis], strides(&counts)[axis]);
            let rows =
                (0..counts[..axis].iter().product::<usize>()).flat_map(|row| picks.iter().map(move |pick| (row, pick)));
            let starts = rows.map(|(row, pick)| vectors::place(pick, count).map(|index| (row * count + index) * width));
            let element =
                |start: Option<usize>, at: usize| start.map_or(Element::Unknown, |start| elements[start + at].clone());
            result.holding(starts.flat_map(|start| (0..width).map(move |at| element(start, at))))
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
        call.require_unless_empty(&x.shape, Condition::at_least(&x.shape[dim], &indices.shape[dim])?, || {
            Error::argument(format!("indices of shape {} reach past {}", listed(&indices.shape), listed(&x.shape)))
                .dim(dim)
        })?;
    }
    Ok(require_indices(call, indices, &x.shape[axis], Negatives::Wrap)?)
}

pub(super) fn gather_elements(call: &mut Call) -> Step<Outputs> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    require_elementwise_indices(call, x, indices)?;
    one(picked_from(x, indices, Tensor::new(x.dtype, indices.shape.clone())))
}

fn picked_from(x: &Tensor, indices: &Tensor, result: Tensor) -> Tensor {
    match x.uniform() {
        Some(element) => result.filled(element.clone()),
        None => vectors::holding(result, || vectors::gathered(x, indices)),
    }
}

pub(super) fn scatter_elements(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let Some(indices) = call.known(1) {
        require_elementwise_indices(call, x, indices)?;
        call.require_shape("the update", 2, &indices.shape.iter().collect::<Vec<_>>())?;
    }
    one(vectors::holding(Tensor::of(x.dtype, &x.shape), || vectors::scattered(call)))
}

/// The shape that coordinates on the last axis of `indices` pick from `x`, past its first `skipped` dimensions.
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

fn require_coordinates(call: &mut Call, indices: &Tensor, sizes: &[Size], unless_empty: &[Size]) -> Result<()> {
    for (column, size) in sizes.iter().enumerate() {
        let span = match &indices.contents {
            Contents::Columns(columns) => columns.get(column).cloned().flatten(),
            Contents::Elements(all) => Span::of(call.cx, all.iter().skip(column).step_by(sizes.len()), &[])?,
            Contents::Input(_) if sizes.len() == 1 => return require_indices(call, indices, size, Negatives::Wrap),
            _ if sizes.len() == 1 || indices.uniform().is_some() => indices.span(call.cx)?,
            _ => None,
        };
        span.map_or(Ok(()), |span| require_span(call, &span, size, Negatives::Wrap, unless_empty))?;
    }
    Ok(())
}

pub(super) fn gather_nd(call: &mut Call) -> Step<Outputs> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let Ok(skipped) = usize::try_from(call.int_or("batch_dims", 0)?) else { return fail("its batch_dims is negative") };
    let (result, depth) = picked(x, indices, skipped)?;
    require_coordinates(call, indices, &x.shape[skipped..][..depth], &result.shape)?;
    one(picked_from(x, indices, result))
}

pub(super) fn scatter_nd(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let Some(indices) = call.known(1).filter(|indices| indices.shape.last().and_then(Size::as_int).is_some()) {
        let (update, depth) = picked(x, indices, 0)?;
        call.require_shape("the update", 2, &update.shape.iter().collect::<Vec<_>>())?;
        require_coordinates(call, indices, &x.shape[..depth], &update.shape)?;
    }
    one(vectors::holding(Tensor::of(x.dtype, &x.shape), || vectors::scattered(call)))
}
