//! New shapes for the same elements: view, reshape and their kin.

use smallvec::{SmallVec, smallvec};

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, Layout, MemoryFormat, all_static, check_rank, dense_strides, is_empty};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Tensor;
use crate::engine::wording::listed;

/// The target with its -1 worked out, valid where it has as many elements as `shape`.
fn inferred(cx: &mut Context, shape: &[Size], target: &[Size]) -> Result<Dims> {
    check_rank(target.len())?;
    let refuse = |reason, fault: String| {
        Error::new(reason, format!("cannot give {} the shape {}: {fault}", listed(shape), listed(target)))
            .shapes(shape, target)
    };
    // The dimensions that are, or for some values may be, -1.
    let mut open: SmallVec<[(usize, Condition); 2]> = SmallVec::new();
    for (dim, size) in target.iter().enumerate() {
        let negative = || {
            refuse(Reason::NegativeSize, format!("{size} is negative, and only -1 can be inferred"))
                .dim(dim)
                .actual(size)
        };
        cx.require(Condition::at_least(size, &(-1).into())?, negative)?;
        let is_open = Condition::is(size, -1)?;
        if !cx.prover().refutes(&is_open)? {
            let twice = is_open.clone().and(Condition::any(open.iter().map(|(_, other)| other.clone())));
            cx.require(!twice, || refuse(Reason::InvalidOpArgument, "only one size can be -1".into()).dim(dim))?;
            open.push((dim, is_open));
        }
    }
    let (numel, mut result, mut is_clear) = (cx.product(shape)?, Dims::from(target), Condition::from(true));
    for (dim, is_open) in open.iter().cloned() {
        let others = cx.product(target[..dim].iter().chain(&target[dim + 1..]))?;
        let size = cx.quotient(&numel, &others)?;
        result[dim] = match is_open {
            Condition::Constant(_) => size,
            _ => {
                cx.add(&target[dim], &cx.mul(&cx.one_if_positive(&target[dim].neg())?, &cx.add(&size, &Size::ONE)?)?)?
            }
        };
        is_clear = is_clear.and(!is_open.and(Condition::is(&others, 0)?));
    }
    let count = cx.product(&result)?;
    let known = cx.product(target.iter().filter(|size| size.as_int() != Some(-1)))?;
    cx.require(Condition::equal(&count, &numel)?, || {
        let verb = if target.contains(&(-1).into()) { "are not a multiple of" } else { "cannot fill a shape of" };
        refuse(Reason::NumelMismatch, format!("its {numel} elements {verb} {known}")).expected(&numel).actual(&known)
    })?;
    let ambiguous = "beside a size of 0, any size would do for -1; write the size";
    cx.require(is_clear, || refuse(Reason::InvalidOpArgument, ambiguous.into()))?;
    Ok(result)
}

/// Takes a comparison only if it is proved, which is sound for any outcome.
fn proved(cx: &mut Context, condition: Condition) -> Result<bool> {
    cx.proves(&condition)
}

/// PyTorch's rule: the old dimensions fall into runs that are contiguous, and no new dimension may span two.
/// `decide` settles its comparisons, in which an empty tensor has no say.
fn strides_by_runs(
    cx: &mut Context,
    old: &Layout,
    shape: &[Size],
    decide: impl Fn(&mut Context, Condition) -> Result<bool>,
) -> Result<Option<Dims>> {
    let empty = is_empty(cx, &old.shape)?;
    if empty == true.into() || old.rank() == 0 {
        return if *old.shape == *shape {
            Ok(Some(old.strides.clone()))
        } else {
            dense_strides(cx, shape, 0..shape.len()).map(Some)
        };
    }
    let holds = |cx: &mut Context, condition: Condition| decide(cx, condition.or(empty.clone()));
    let mut strides: Dims = smallvec![Size::ZERO; shape.len()];
    let (mut unplaced, mut run_stride, mut run_numel) = (shape.len(), &old.strides[old.rank() - 1], Size::ONE);
    for dim in (0..old.rank()).rev() {
        run_numel = cx.mul(&run_numel, &old.shape[dim])?;
        if let Some(outer) = dim.checked_sub(1) {
            let continues = Condition::equal(&old.strides[outer], &cx.wide_mul(&run_numel, run_stride)?)?;
            if holds(cx, continues.or(Condition::is(&old.shape[outer], 1)?))? {
                continue;
            }
        }
        // The outermost run takes all that is left, as the element counts agree.
        let mut placed = Size::ONE;
        let is_filled =
            |cx: &mut Context, placed: &Size| Ok(dim > 0 && holds(cx, Condition::equal(placed, &run_numel)?)?);
        while unplaced > 0 && (shape[unplaced - 1] == Size::ONE || !is_filled(cx, &placed)?) {
            unplaced -= 1;
            strides[unplaced] = cx.wide_mul(&placed, run_stride)?;
            placed = cx.wide_mul(&placed, &shape[unplaced])?;
        }
        if dim > 0 {
            if !is_filled(cx, &placed)? {
                return Ok(None);
            }
            (run_stride, run_numel) = (&old.strides[dim - 1], Size::ONE);
        }
    }
    strides.into_iter().map(Size::fitted).collect::<Result<_>>().map(Some)
}

/// For each dimension, the number of elements inside it.
fn inner_counts(cx: &Context, shape: &[Size]) -> Result<Dims> {
    dense_strides(cx, shape, 0..shape.len())
}

/// For each two old dimensions, where they allow the view: they do unless both move, nothing between them
/// does, they are not contiguous, and a new dimension spans them.
fn seams(cx: &Context, old: &Layout, shape: &[Size]) -> Result<Vec<(usize, usize, Condition)>> {
    let (old_counts, new_counts, mut seams) = (inner_counts(cx, &old.shape)?, inner_counts(cx, shape)?, Vec::new());
    let is_unit = |dim: usize| Condition::is(&old.shape[dim], 1);
    for outer in (0..old.rank()).rev().filter(|&outer| old.shape[outer] != Size::ONE) {
        cx.budget.charge(new_counts.iter().map(|count| count.parts() + old_counts[outer].parts()).sum())?;
        let is_cut = Condition::try_any(new_counts.iter().map(|count| Condition::equal(count, &old_counts[outer])))?;
        let mut excuse = is_unit(outer)?.or(is_cut);
        for inner in outer + 1..old.rank() {
            if excuse == true.into() {
                break;
            }
            cx.budget.charge(excuse.parts())?;
            let merges = Condition::equal(&old.strides[outer], &cx.wide_mul(&old.strides[inner], &old.shape[inner])?)?;
            seams.push((outer, inner, Condition::any([excuse.clone(), is_unit(inner)?, merges])));
            excuse = if cx.prover().refutes(&is_unit(inner)?)? { true.into() } else { excuse.or(!is_unit(inner)?) };
        }
    }
    Ok(seams)
}

fn viewable(cx: &Context, old: &Layout, seams: &[(usize, usize, Condition)]) -> Result<Condition> {
    Ok(is_empty(cx, &old.shape)?.or(Condition::all(seams.iter().map(|(_, _, allows)| allows.clone()))))
}

/// For a view that always exists, though its runs vary: a formula if that is short, and else one of the layouts.
fn strides_of_varying_runs(cx: &mut Context, old: &Layout, shape: &[Size]) -> Result<Dims> {
    const MOST_PARTS: u64 = 48;
    match strides_by_address(cx, old, shape) {
        Ok(strides) if strides.iter().all(|stride| stride.parts() <= MOST_PARTS) => Ok(strides),
        formula => strides_by_runs(cx, old, shape, |cx, condition| cx.assume(condition))?.map_or(formula, Ok),
    }
}

/// Each stride is the address of one step along its dimension.
fn strides_by_address(cx: &Context, old: &Layout, shape: &[Size]) -> Result<Dims> {
    let old_counts = inner_counts(cx, &old.shape)?;
    let address = |position: Size| {
        (0..old.rank()).try_fold(Size::ZERO, |address, dim| {
            let steps = cx.quotient(&position, &old_counts[dim])?;
            let laps = cx.quotient(&steps, &old.shape[dim])?;
            let index = cx.max(&cx.sub(&steps, &cx.mul(&laps, &old.shape[dim])?)?, &Size::ZERO)?;
            cx.add(&address, &cx.mul(&index, &old.strides[dim])?)
        })
    };
    inner_counts(cx, shape)?.into_iter().map(address).collect()
}

fn view_inferred(cx: &mut Context, x: &Tensor, shape: Dims, target: &[Size]) -> Result<Tensor> {
    let old = &x.layout;
    let strides = match strides_by_runs(cx, old, &shape, proved)? {
        Some(strides) => strides,
        None => {
            let seams = seams(cx, old, &shape)?;
            let mut blamed = (0, 0);
            for (outer, inner, allows) in seams.iter().rev() {
                if !cx.proves(allows)? {
                    blamed = (*outer, *inner);
                }
            }
            let viewable = viewable(cx, old, &seams)?;
            let is_certain = cx.proves(&viewable)?;
            cx.require(viewable, || needs_copy(old, target, blamed))?;
            if is_certain { strides_of_varying_runs(cx, old, &shape)? } else { shape.clone() }
        }
    };
    x.view(Layout { shape, strides, offset: old.offset.clone() })
}

fn needs_copy(old: &Layout, target: &[Size], (outer, inner): (usize, usize)) -> Error {
    let (shape, strides) = (&old.shape, &old.strides);
    let message = format!(
        "cannot view {} with strides {} as {}: dimensions {outer} and {inner} cannot merge, since stride {} is not \
         size {} times stride {}; reshape would copy, and so would contiguous() before the view",
        listed(shape),
        listed(strides),
        listed(target),
        strides[outer],
        shape[inner],
        strides[inner]
    );
    let error = Error::new(Reason::ViewNeedsCopy, message).shapes(shape, target).dim(outer).actual(&strides[outer]);
    strides[inner].mul(&shape[inner]).into_iter().fold(error, Error::expected)
}

pub(crate) fn view(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let shape = inferred(cx, x.shape(), target)?;
    view_inferred(cx, x, shape, target)
}

pub(super) fn view_shape_or_dtype(cx: &mut Context, x: &Tensor, target: &Value) -> Result<Tensor> {
    match target {
        Value::Dtype(dtype) => super::reinterpret::view_dtype(cx, x, *dtype),
        _ => view(cx, x, &target.read::<Dims>()?),
    }
}

pub(super) fn view_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    view(cx, x, other.shape())
}

pub(super) fn reshape(cx: &mut Context, x: &Tensor, target: &[Size]) -> Result<Tensor> {
    let (old, shape) = (&x.layout, cx.concluded(|cx| inferred(cx, x.shape(), target))?);
    let is_view = match strides_by_runs(cx, old, &shape, proved)? {
        Some(strides) => return x.view(Layout { shape, strides, offset: old.offset.clone() }),
        None if all_static(&old.shape) && all_static(&old.strides) && all_static(&shape) => Truth::Never,
        None => cx.prover().truth(&viewable(cx, old, &seams(cx, old, &shape)?)?)?,
    };
    if is_view == Truth::Always {
        let strides = strides_of_varying_runs(cx, old, &shape)?;
        return x.view(Layout { shape, strides, offset: old.offset.clone() });
    }
    let strides = dense_strides(cx, &shape, 0..shape.len())?;
    let copy = Tensor::allocated(cx, x.dtype, shape, strides)?;
    Ok(if is_view == Truth::Never { copy } else { x.sometimes_copied_to(cx, copy) })
}

pub(super) fn reshape_as(cx: &mut Context, x: &Tensor, other: &Tensor) -> Result<Tensor> {
    reshape(cx, x, other.shape())
}

pub(super) fn flatten(cx: &mut Context, x: &Tensor, start_dim: i64, end_dim: i64) -> Result<Tensor> {
    let (start, end) = (x.layout.dim_or_scalar(start_dim)?, x.layout.dim_or_scalar(end_dim)?);
    if start > end {
        return Err(Error::argument(format!("start_dim {start_dim} comes after end_dim {end_dim}")).shape(x.shape()));
    }
    if x.rank() == 0 {
        return reshape(cx, x, &[Size::ONE]);
    }
    if start == end {
        return Ok(x.unchanged());
    }
    let merged = [cx.product(&x.shape()[start..=end])?];
    reshape(cx, x, &[&x.shape()[..start], &merged, &x.shape()[end + 1..]].concat())
}

pub(super) fn unflatten(cx: &mut Context, x: &Tensor, dim: i64, sizes: Dims) -> Result<Tensor> {
    x.layout.dim_or_scalar(dim)?;
    if sizes.is_empty() {
        return Err(Error::argument("sizes is empty, but a dimension unflattens into at least one"));
    }
    let dim = x.layout.dim(dim)?;
    let parts = cx.concluded(|cx| inferred(cx, &x.shape()[dim..=dim], &sizes));
    let parts = parts
        .map_err(|error| error.while_doing(format_args!("in dimension {dim}")).shapes(x.shape(), &sizes).dim(dim))?;
    let shape = [&x.shape()[..dim], &parts, &x.shape()[dim + 1..]].concat();
    check_rank(shape.len())?;
    view_inferred(cx, x, shape.as_slice().into(), &shape)
}

pub(super) fn ravel(cx: &mut Context, x: &Tensor) -> Result<Tensor> {
    let dense = super::copy::contiguous(cx, x, MemoryFormat::Contiguous)?;
    view(cx, &dense, &[dense.numel(cx)?])
}
