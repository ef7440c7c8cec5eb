//! Ops that give the same elements another shape or order, or repeat them.

use smallvec::{SmallVec, smallvec};

use super::broadcast::{broadcast, expanded};
use super::count::{remaining_size, require_no_stray_zero, require_same_count};
use super::operands::{are_nonempty, is_one, listed_shape, require_scalar, require_vector};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, needed, one, unknown, wrong_rank};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Contents, Tensor, broadcast_axes, listable, positions, strides};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, check_rank, indices, resolve_dim, resolve_distinct_dims};
use crate::engine::wording::listed;

/// One place in the target of a `Reshape`.
#[derive(Clone, PartialEq)]
enum Target {
    Size(Size),
    /// A -1, which stands for whatever size makes up the number of elements.
    Rest,
    /// The data decides the size, or decides whether it is 0 or -1.
    Unknown,
}

/// Reads one element of the target. `kept` is the input's size on the same axis, which a 0 stands for by default.
fn target_at(call: &mut Call, element: &Element, kept: Option<&Size>, allows_zero: bool) -> Step<Target> {
    let Element::Int(size) = element else { return Ok(Target::Unknown) };
    let is_plain_size = match size.as_int() {
        Some(-1) => return Ok(Target::Rest),
        Some(..0) => return fail(format!("its shape has the negative size {size}")),
        Some(0) if !allows_zero => {
            let Some(kept) = kept else { return fail("its shape has a 0 past the input's rank") };
            return Ok(Target::Size(kept.clone()));
        }
        Some(_) => true,
        None => kept == Some(size) || (allows_zero && call.is_nonnegative(size)?) || call.assume_positive(size)?,
    };
    Ok(if is_plain_size { Target::Size(size.clone()) } else { Target::Unknown })
}

pub(super) fn reshape(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let elements = call.list(1)?;
    let allows_zero = is_one(call, "allowzero", 0)?;
    check_rank(elements.len())?;
    if !allows_zero {
        require_no_stray_zero(call, &x.shape, &elements)?;
    }
    let target = elements.iter().enumerate().map(|(axis, size)| target_at(call, size, x.shape.get(axis), allows_zero));
    let target: SmallVec<[Target; 8]> = target.collect::<Step<_>>()?;
    if target.iter().filter(|&place| *place == Target::Rest).count() > 1 {
        return fail("its shape has more than one -1");
    }
    let known =
        target.iter().filter_map(|place| if let Target::Size(size) = place { Some(size.clone()) } else { None });
    let known: Dims = known.collect();
    let refuse = || {
        let size = |element: &Element| element.size().map_or("?".into(), Size::to_string);
        let asked: Vec<_> = elements.iter().map(size).collect();
        let message = format!("cannot give {} the shape {}", listed(&x.shape), listed(&asked));
        Error::new(Reason::NumelMismatch, message).shape(&x.shape)
    };
    require_vector(call, 1)?;
    if target.contains(&Target::Unknown) {
        call.leave_unchecked("its new shape could not be followed")?;
    }
    call.mark_checked();
    let unknown_count = target.len() - known.len();
    if unknown_count == 0 {
        require_same_count(call, &x.shape, &known, refuse)?;
        return one(x.reshaped(known));
    }
    // A single unknown size follows from the number of elements, as long as no other size is 0.
    let rest = if unknown_count == 1 && target.contains(&Target::Rest) && !allows_zero {
        // Without `allowzero`, the runtime fails on a -1 beside a size of 0.
        call.require_or(are_nonempty(&known)?, refuse)?;
        Some(remaining_size(call, &x.shape, &known, refuse)?)
    } else if unknown_count == 1 && call.assume_all_positive(&known)? {
        Some(remaining_size(call, &x.shape, &known, refuse)?)
    } else {
        call.leave_unchecked("its new shape could not be followed")?;
        None
    };
    let shape = target.into_iter().map(|place| match (place, &rest) {
        (Target::Size(size), _) => Ok(size),
        (_, Some(rest)) => Ok(rest.clone()),
        (_, None) => call.data_size(None),
    });
    one(x.reshaped(shape.collect::<Result<_>>()?))
}

pub(super) fn flatten(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = if call.int_or("axis", 1)? == x.rank() as i64 { x.rank() } else { call.axis_or(1, x.rank())? };
    call.mark_checked();
    one(x.reshaped(smallvec![call.cx.product(&x.shape[..axis])?, call.cx.product(&x.shape[axis..])?]))
}

pub(super) fn squeeze(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let mut is_dropped: SmallVec<[bool; 8]> = smallvec![false; x.rank()];
    require_vector(call, 1)?;
    match call.numbers("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => {
            for axis in axes {
                let axis = resolve_dim(axis, x.rank())?;
                call.require_equal("the size to squeeze", &x.shape[axis], &Size::ONE)?;
                is_dropped[axis] = true;
            }
        }
        None => {
            for (size, is_dropped) in x.shape.iter().zip(&mut is_dropped) {
                let is_unit = Condition::is(size, 1)?;
                *is_dropped = !call.assume(!is_unit.clone())?;
                if *is_dropped && !call.cx.proves(&is_unit)? {
                    return unknown("whether Squeeze drops a dimension depends on data");
                }
            }
        }
    }
    call.mark_checked();
    one(x.reshaped(reduced(&x.shape, |axis| is_dropped[axis], false)))
}

pub(super) fn unsqueeze(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axes = needed("axes", call.numbers("axes", 1)?)?;
    if let Some(listed) = call.known(1).filter(|listed| listed.rank() > 1) {
        return Err(wrong_rank(listed, "at most 1 dimension"));
    }
    check_rank(x.rank() + axes.len())?;
    let mut axes = resolve_distinct_dims(&axes, x.rank() + axes.len())?;
    axes.sort_unstable();
    let mut shape = x.shape.clone();
    indices(&axes).for_each(|axis| shape.insert(axis, Size::ONE));
    call.mark_checked();
    one(x.reshaped(shape))
}

/// ONNX Runtime's `ExpandDims` is `Unsqueeze` with one axis.
pub(super) fn expand_dims(call: &mut Call) -> Step<Outputs> {
    require_scalar(call, "its axis", 1)?;
    unsqueeze(call)
}

pub(super) fn transpose(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let order: SmallVec<[usize; 8]> = match call.ints("perm")? {
        None => (0..x.rank()).rev().collect(),
        Some(order) if order.len() == x.rank() => indices(&resolve_distinct_dims(order, x.rank())?).collect(),
        Some(order) => return fail(format!("its perm has {} axes, but its input has {}", order.len(), x.rank())),
    };
    let result = Tensor::of(x.dtype, order.iter().map(|&axis| &x.shape[axis]));
    call.mark_checked();
    one(match (x.listed(), &x.contents) {
        (Some((elements, counts)), _) => {
            let strides = strides(&counts);
            let axes: Vec<_> = order.iter().map(|&axis| (counts[axis], strides[axis].cast_signed())).collect();
            result.holding(positions(0, &axes).map(|at| elements[at].clone()))
        }
        (_, Contents::Span(span)) => result.spanning(Some(span.permuted(&order))),
        (_, Contents::Fill(_) | Contents::Input(_)) => result.with(x.contents.clone()),
        _ => result,
    })
}

pub(super) fn expand(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let target = listed_shape(call, 1)?;
    let shape = broadcast(call, &x.shape, &target)?;
    call.mark_checked();
    if shape == x.shape { one(x.clone()) } else { one(expanded(call.cx, x, shape)?) }
}

pub(super) fn tile(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let repeats = listed_shape(call, 1)?;
    if repeats.len() != x.rank() {
        return fail(format!("it has {} repeats, but its input has {} dimensions", repeats.len(), x.rank()));
    }
    let shape: Dims =
        x.shape.iter().zip(&repeats).map(|(size, times)| call.cx.mul(size, times)).collect::<Result<_>>()?;
    let result = Tensor::new(x.dtype, shape);
    call.mark_checked();
    one(match (x.uniform(), x.listed().zip(listable(x.dtype, &result.shape))) {
        (Some(element), _) => result.filled(element.clone()),
        (_, Some(((elements, from), to))) => {
            // Each axis is read as two: the repeats, with a stride of 0, and then the axis itself.
            let axes = broadcast_axes(&from, &from).into_iter().zip(to);
            let axes: Vec<_> = axes.flat_map(|(axis, tiled)| [(tiled / axis.0.max(1), 0), axis]).collect();
            result.holding(positions(0, &axes).map(|at| elements[at].clone()))
        }
        _ => result.spanning(x.span(call.cx)?.map(|span| Span { step: None, ..span })),
    })
}

pub(super) fn depth_to_space(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let block = call.positive("blocksize")?;
    let [batch, channels, height, width] = dims(x)?;
    let channels = call.divide_evenly("the number of channels", channels, &call.cx.mul(&block, &block)?)?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [batch, &channels, &call.cx.mul(height, &block)?, &call.cx.mul(width, &block)?]))
}

pub(super) fn space_to_depth(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let block = call.positive("blocksize")?;
    let [batch, channels, height, width] = dims(x)?;
    let height = call.divide_evenly("the height", height, &block)?;
    let width = call.divide_evenly("the width", width, &block)?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [batch, &call.cx.product([channels, &block, &block])?, &height, &width]))
}
