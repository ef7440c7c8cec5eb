//! Whether a tensor can be viewed with a new shape, and the strides of the view.

use smallvec::smallvec;

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Layout, dense_strides, is_empty};

/// A `decide` for `strides_by_runs` that treats an unproved comparison as false, so that it assumes nothing.
pub(super) fn proved(cx: &mut Context, condition: Condition) -> Result<bool> {
    cx.proves(&condition)
}

/// The view's strides by PyTorch's rule: the old dimensions fall into contiguous runs, and no new dimension may span
/// two runs. `None` if one would. `decide` settles each comparison, which need hold only where the tensor has elements.
pub(super) fn strides_by_runs(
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
    let mut unplaced = shape.len();
    let mut run_stride = &old.strides[old.rank() - 1];
    let mut run_numel = Size::ONE;
    for dim in (0..old.rank()).rev() {
        run_numel = cx.mul(&run_numel, &old.shape[dim])?;
        if let Some(outer) = dim.checked_sub(1) {
            let continues = Condition::equal(&old.strides[outer], &cx.wide_mul(&run_numel, run_stride)?)?;
            if holds(cx, continues.or(Condition::is(&old.shape[outer], 1)?))? {
                continue;
            }
        }
        // The outermost run takes all the remaining dimensions without a check, because the element counts are equal.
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
    strides.into_iter().map(Size::check_i64).collect::<Result<_>>().map(Some)
}

/// For each dimension, the product of the sizes after it.
fn inner_counts(cx: &Context, shape: &[Size]) -> Result<Dims> {
    dense_strides(cx, shape, 0..shape.len())
}

/// For each pair `(outer, inner)` of old dimensions, the condition under which the pair allows the view. A pair forbids
/// the view when both are longer than 1, all dimensions between them have size 1, their strides are not contiguous, and
/// one new dimension spans both.
pub(super) fn seams(cx: &Context, old: &Layout, shape: &[Size]) -> Result<Vec<(usize, usize, Condition)>> {
    let old_counts = inner_counts(cx, &old.shape)?;
    let new_counts = inner_counts(cx, shape)?;
    let mut seams = Vec::new();
    let is_unit = |dim: usize| Condition::is(&old.shape[dim], 1);
    for outer in (0..old.rank()).rev().filter(|&outer| old.shape[outer] != Size::ONE) {
        cx.budget.charge(new_counts.iter().map(|count| count.complexity() + old_counts[outer].complexity()).sum())?;
        let is_cut = Condition::try_any(new_counts.iter().map(|count| Condition::equal(count, &old_counts[outer])))?;
        let mut excuse = is_unit(outer)?.or(is_cut);
        for inner in outer + 1..old.rank() {
            if excuse == true.into() {
                break;
            }
            cx.budget.charge(excuse.complexity())?;
            let merges = Condition::equal(&old.strides[outer], &cx.wide_mul(&old.strides[inner], &old.shape[inner])?)?;
            seams.push((outer, inner, Condition::any([excuse.clone(), is_unit(inner)?, merges])));
            excuse = if cx.prover().refutes(&is_unit(inner)?)? { true.into() } else { excuse.or(!is_unit(inner)?) };
        }
    }
    Ok(seams)
}

pub(super) fn viewable(cx: &Context, old: &Layout, seams: &[(usize, usize, Condition)]) -> Result<Condition> {
    Ok(is_empty(cx, &old.shape)?.or(Condition::all(seams.iter().map(|(_, _, allows)| allows.clone()))))
}

/// The strides of a view that always exists, but whose runs depend on the symbols. It prefers one short formula for all
/// cases, and otherwise assumes one case.
pub(super) fn strides_of_varying_runs(cx: &mut Context, old: &Layout, shape: &[Size]) -> Result<Dims> {
    const MOST_PARTS: u64 = 48;
    match strides_by_address(cx, old, shape) {
        Ok(strides) if strides.iter().all(|stride| stride.complexity() <= MOST_PARTS) => Ok(strides),
        formula => strides_by_runs(cx, old, shape, |cx, condition| cx.assume(condition))?.map_or(formula, Ok),
    }
}

/// Computes each new stride as the address, in the old layout, of the element one step along the new dimension.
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
