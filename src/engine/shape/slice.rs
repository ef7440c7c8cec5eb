//! Positions and lengths along one dimension, by Python's rules.

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Atom, Function, Size};

/// Turns a negative index, which counts from the end, into an index from the start.
pub(crate) fn from_start(cx: &Context, index: &Size, size: &Size) -> Result<Size> {
    cx.wide_add(index, &cx.mul(&cx.one_if_positive(&index.neg())?, size)?)
}

/// The first index and the length of `start:stop` in a dimension. Ends that lie outside it are clamped.
pub(crate) fn slice_range(
    cx: &Context,
    size: &Size,
    start: Option<&Size>,
    stop: Option<&Size>,
) -> Result<(Size, Size)> {
    // Computing the start as `size - length` makes the offsets of `x[1:][1:]...` cancel in pairs, so their sum stays
    // short.
    let counts_from_end = stop.is_none() && matches!(size.as_atom(), Some(Atom::Call(Function::Max, _)));
    let start = start.map_or(Ok(Size::ZERO), |start| from_start(cx, start, size))?;
    let stop = stop.map_or(Ok(size.clone()), |stop| from_start(cx, stop, size))?;
    // min(stop, size) - max(start, 0), as one `min` so that `x[-128:]` has min(s, 128) rows.
    let ends = [cx.wide_add(&stop, &start.neg())?, cx.wide_add(size, &start.neg())?, stop, size.clone()];
    let length = cx.max(&cx.prover().extremum(Function::Min, &ends)?, &Size::ZERO)?;
    let first = if counts_from_end { cx.sub(size, &length)? } else { cx.min(&cx.max(&start, &Size::ZERO)?, size)? };
    Ok((first, length))
}
