//! The strides of a new tensor. Where they vary with dynamic sizes, the strides of the typical case are given.

use smallvec::{SmallVec, smallvec};

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{
    Dims, Dtype, Layout, MemoryFormat, Tensor, all_static, check_rank, dense_strides, format_strides,
};
use crate::engine::torch::copy::preserved_strides;

pub(super) fn row_major(cx: &mut Context, dtype: Dtype, shape: Dims) -> Result<Tensor> {
    formatted(cx, dtype, shape, MemoryFormat::Contiguous)
}

pub(super) fn formatted(cx: &mut Context, dtype: Dtype, shape: Dims, format: MemoryFormat) -> Result<Tensor> {
    check_rank(shape.len())?;
    let strides = format_strides(cx, &shape, format)?;
    Tensor::allocated(cx, dtype, shape, strides)
}

/// The layouts as numbers, at one point where sizes are above 1 and differ, as far as the facts allow.
pub(super) fn typical(cx: &Context, layouts: &[&Layout]) -> Result<Vec<Layout>> {
    if layouts.iter().all(|layout| layout.is_static()) {
        return Ok(layouts.iter().copied().cloned().collect());
    }
    let at_sample = |cx: &Context| -> Result<Vec<Layout>> {
        let value = cx.prover().sample(layouts.iter().flat_map(|layout| layout.sizes()))?;
        layouts.iter().map(|layout| layout.map_sizes(|size| Ok(Size::wide(value(size))))).collect()
    };
    let first = at_sample(cx)?;
    let sizes = || layouts.iter().zip(&first).flat_map(|(layout, numbers)| layout.shape.iter().zip(&numbers.shape));
    if !sizes().any(|(size, number)| size.as_int().is_none() && number.as_int().is_some_and(|number| number < 2)) {
        return Ok(first);
    }
    // The sample has a size of 0 or 1, so sample again where every size that can exceed 1 does.
    let mut long = Vec::new();
    for (size, _) in sizes() {
        let is_long = Condition::greater(size, &Size::ONE)?;
        if !cx.prover().refutes(&is_long)? {
            long.push(is_long);
        }
    }
    let long = Condition::all(long);
    match cx.supposing(&long)? {
        Some(there) if !cx.prover().refutes(&long)? => at_sample(&there),
        _ => Ok(first),
    }
}

/// PyTorch's `suggest_memory_format`: channels-last if the strides look like it. Many ops give their result this
/// format.
pub(super) fn suggested_format(cx: &Context, layout: &Layout) -> Result<MemoryFormat> {
    Ok(match MemoryFormat::channels_last(layout.rank()) {
        Some(format)
            if !layout.follows(cx, 0..layout.rank())
                && typical(cx, &[layout])?[0].looks_channels_last(cx)? == true.into() =>
        {
            format
        }
        _ => MemoryFormat::Contiguous,
    })
}

/// A new tensor in the format that `x` suggests.
pub(super) fn in_format_of(cx: &mut Context, x: &Tensor, shape: Dims) -> Result<Tensor> {
    formatted(cx, x.dtype, shape, suggested_format(cx, &x.layout)?)
}

pub(super) fn no_kernel_for_layout(x: &Tensor) -> Error {
    let error = Error::argument("PyTorch does not run this on channels-last strides of this rank; call contiguous()");
    (if x.layout.is_static() { error } else { error.mark_unsupported() }).shape(x.shape())
}

/// The first of row-major and channels-last in which the layout is contiguous at a typical point.
pub(super) fn exact_format(cx: &Context, layout: &Layout) -> Result<Option<MemoryFormat>> {
    let typical = typical(cx, &[layout])?.swap_remove(0);
    let mut formats = [MemoryFormat::Contiguous].into_iter().chain(MemoryFormat::channels_last(layout.rank()));
    Ok(formats.find(|format| typical.is_contiguous(cx, *format) == Ok(true.into())))
}

/// What `empty_like` gives.
pub(super) fn like(cx: &mut Context, x: &Tensor, dtype: Dtype) -> Result<Tensor> {
    if !x.layout.is_static() {
        return elementwise(cx, dtype, x.layout.shape.clone(), &[(&x.layout, false)]);
    }
    let strides = preserved_strides(cx, &x.layout)?;
    Tensor::allocated(cx, dtype, x.layout.shape.clone(), strides)
}

/// The result of an elementwise op. Each operand's flag says whether PyTorch first copies it to another dtype.
pub(super) fn elementwise(cx: &mut Context, dtype: Dtype, shape: Dims, operands: &[(&Layout, bool)]) -> Result<Tensor> {
    let is_empty = shape.contains(&Size::ZERO);
    if !is_empty && operands.iter().all(|(layout, _)| layout.follows(cx, 0..layout.rank())) {
        return row_major(cx, dtype, shape);
    }
    check_rank(shape.len())?;
    cx.budget.charge((operands.len() * shape.len() * shape.len()) as u64)?;
    let result = Layout { shape, ..Layout::at(Size::ZERO) };
    let mut layouts = typical(cx, &operands.iter().map(|(layout, _)| *layout).chain([&result]).collect::<Vec<_>>())?;
    let sizes = layouts.pop().map(|result| result.shape).unwrap_or_default();
    for (layout, _) in layouts.iter_mut().zip(operands).filter(|(_, (_, is_converted))| *is_converted) {
        layout.strides = preserved_strides(cx, layout)?;
    }
    let shape = result.shape;
    if all_static(&shape) && layouts.iter().all(|layout| layout.shape == shape) {
        for format in [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast] {
            if layouts.iter().all(|layout| layout.is_contiguous(cx, format) == Ok(true.into())) {
                return formatted(cx, dtype, shape, format);
            }
        }
        if layouts.iter().all(|layout| layout.strides == layouts[0].strides) && layouts[0].is_dense(cx)? == true.into()
        {
            return Tensor::allocated(cx, dtype, shape, layouts.swap_remove(0).strides);
        }
    }
    let inner_first = iteration_order(&sizes, &layouts);
    let mut strides = dense_strides(cx, &shape, inner_first.iter().rev().copied())?;
    if is_empty && !inner_first.iter().rev().is_sorted() {
        // Unless the order is row-major, PyTorch multiplies strides by a size of 0 too, so the outer strides become 0.
        inner_first
            .iter()
            .skip_while(|&&dim| shape[dim] != Size::ZERO)
            .skip(1)
            .for_each(|&dim| strides[dim] = Size::ZERO);
    }
    Tensor::allocated(cx, dtype, shape, strides)
}

/// The dimensions from innermost to outermost. Two dimensions are ordered by the first operand that has nonzero strides
/// in both and can tell them apart.
fn iteration_order(shape: &[Size], operands: &[Layout]) -> SmallVec<[usize; 8]> {
    let number = |size: &Size| size.as_wide().unwrap_or(0);
    let broadcast_strides = |layout: &Layout| {
        let mut strides: SmallVec<[i128; 8]> = smallvec![0; shape.len() - layout.rank()];
        for (size, stride) in layout.shape.iter().zip(&layout.strides) {
            strides.push(if *size == Size::ONE && shape[strides.len()] != Size::ONE { 0 } else { number(stride) });
        }
        strides
    };
    let operands: Vec<_> = operands.iter().map(broadcast_strides).collect();
    let is_outside = |a: usize, b: usize| {
        operands.iter().filter(|strides| strides[a] != 0 && strides[b] != 0).find_map(|strides| {
            match strides[a] == strides[b] {
                true => (number(&shape[a]) > number(&shape[b])).then_some(true),
                false => Some(strides[a] > strides[b]),
            }
        })
    };
    let mut order: SmallVec<[usize; 8]> = (0..shape.len()).rev().collect();
    // An insertion sort that steps over the pairs that no operand orders.
    for start in 1..order.len() {
        let mut moving = start;
        for place in (0..start).rev() {
            match is_outside(order[place], order[moving]) {
                Some(true) => order.swap(place, std::mem::replace(&mut moving, place)),
                Some(false) => break,
                None => {}
            }
        }
    }
    order
}
