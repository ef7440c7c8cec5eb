//! The range of an integer tensor's elements, and what becomes of the range when the elements move.

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;
use crate::engine::torch;

/// Bounds on the elements of an integer tensor. They say nothing of a tensor that is empty.
///
/// Any bound can prove that an index fits. Only a bound that some element reaches can refuse a request.
/// An end at the limit of `i64` that no element is known to reach stands for no bound.
#[derive(Clone, PartialEq)]
pub(crate) struct Span {
    pub least: Size,
    pub greatest: Size,
    pub reaches_least: bool,
    pub reaches_greatest: bool,
    /// A bit for each axis along which the elements may differ. Bit 0 is the last axis, as broadcasting aligns them.
    pub axes: u64,
    /// The difference between neighbours, if the elements are evenly spaced along their one such axis: a *ramp*.
    pub step: Option<i64>,
}

/// The least and the greatest value of an integer dtype, as far as an `i64` goes.
pub(crate) fn integer_range(dtype: Dtype) -> Option<(i64, i64)> {
    let (least, greatest) = torch::integer_range(dtype)?;
    Some((least.try_into().ok()?, greatest.try_into().unwrap_or(i64::MAX)))
}

/// The bit of an axis in `Span::axes`.
pub(crate) fn axis_bit(axis: usize, rank: usize) -> u64 {
    1 << (rank - 1 - axis)
}

/// The difference between each number and the next, if it is always the same.
pub(crate) fn even_step(numbers: &[i64]) -> Option<i64> {
    let mut gaps = numbers.windows(2).map(|pair| pair[1].checked_sub(pair[0]));
    let first = gaps.next()??;
    gaps.all(|gap| gap == Some(first)).then_some(first)
}

/// The bit of each axis that may be longer than 1, with its size.
fn long_axes(shape: &[Size]) -> impl Iterator<Item = (u64, &Size)> + Clone {
    let bits = (0..u64::BITS).map(|from_end| 1 << from_end);
    bits.zip(shape.iter().rev()).filter(|(_, size)| **size != Size::ONE)
}

fn all_long_axes(shape: &[Size]) -> u64 {
    long_axes(shape).map(|(bit, _)| bit).sum()
}

impl Span {
    pub fn unbounded() -> Self {
        Self::between(i64::MIN.into(), i64::MAX.into())
    }

    /// Elements that lie anywhere from `least` to `greatest`.
    pub fn between(least: Size, greatest: Size) -> Self {
        if least == greatest {
            return Self::uniform(least);
        }
        Self { least, greatest, reaches_least: false, reaches_greatest: false, axes: u64::MAX, step: None }
    }

    /// Elements that all have this value.
    pub fn uniform(value: Size) -> Self {
        Self::reaching(value.clone(), value, 0, None)
    }

    fn reaching(least: Size, greatest: Size, axes: u64, step: Option<i64>) -> Self {
        Self { least, greatest, reaches_least: true, reaches_greatest: true, axes, step }
    }

    /// `count` numbers from `first` on, along the one axis of `axes`.
    pub fn ramp(cx: &Context, first: Size, step: i64, count: &Size, axes: u64) -> Result<Self> {
        let steps_taken = cx.sub(count, &Size::ONE)?;
        let last = cx.add(&first, &cx.mul(&steps_taken, &step.into())?)?;
        Ok(if first == last {
            Self::uniform(first)
        } else if step < 0 {
            Self::reaching(last, first, axes, Some(step))
        } else {
            Self::reaching(first, last, axes, Some(step))
        })
    }

    /// The span of a tensor whose least and greatest elements are known. `step` is between neighbours in row-major order.
    pub fn of_table(least: Size, greatest: Size, step: Option<i64>, shape: &[Size]) -> Self {
        if least == greatest {
            return Self::uniform(least);
        }
        Self::reaching(least, greatest, 0, step).varying_along(all_long_axes(shape))
    }

    /// `None` if there is no lower bound.
    pub fn known_least(&self) -> Option<&Size> {
        (self.reaches_least || self.least.as_int() != Some(i64::MIN)).then_some(&self.least)
    }

    /// `None` if there is no upper bound.
    pub fn known_greatest(&self) -> Option<&Size> {
        (self.reaches_greatest || self.greatest.as_int() != Some(i64::MAX)).then_some(&self.greatest)
    }

    pub fn has_both_bounds(&self) -> bool {
        self.known_least().is_some() && self.known_greatest().is_some()
    }

    /// Whether both ends are elements of the tensor.
    pub fn is_exact(&self) -> bool {
        self.reaches_least && self.reaches_greatest
    }

    pub fn as_uniform(&self) -> Option<&Size> {
        (self.least == self.greatest).then_some(&self.least)
    }

    /// The first element of a ramp, and its step.
    pub fn as_ramp(&self) -> Option<(&Size, i64)> {
        let step = self.step?;
        Some((if step < 0 { &self.greatest } else { &self.least }, step))
    }

    pub fn is_nonnegative(&self, cx: &Context) -> Result<bool> {
        cx.proves(&Condition::is_nonnegative(&self.least)?)
    }

    /// Where it is certain that no element has this value.
    pub fn excludes(&self, value: &Size) -> Result<Condition> {
        let all_above = self.known_least().map(|least| Condition::greater(least, value));
        let all_below = self.known_greatest().map(|greatest| Condition::greater(value, greatest));
        Condition::try_any(all_above.into_iter().chain(all_below))
    }

    /// The span of some of the elements, in any order.
    pub fn loosened(&self) -> Self {
        Self::between(self.least.clone(), self.greatest.clone())
    }

    /// The span of all the elements, in any order.
    pub fn shuffled(&self) -> Self {
        self.varying_along(if self.axes == 0 { 0 } else { u64::MAX })
    }

    /// The span of the same elements in the same order, under another shape.
    pub fn reshaped(&self, from: &[Size], to: &[Size]) -> Self {
        let old = long_axes(from);
        let new = long_axes(to);
        let changes_only_axes_of_one = old.clone().map(|(_, size)| size).eq(new.clone().map(|(_, size)| size));
        if changes_only_axes_of_one {
            let varying = old.zip(new).filter(|((old_bit, _), _)| self.axes & old_bit != 0);
            return self.varying_along(varying.map(|(_, (new_bit, _))| new_bit).sum());
        }
        Self { axes: if self.axes == 0 { 0 } else { all_long_axes(to) }, step: None, ..self.clone() }
    }

    /// `order` has the old axis of each new one.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let rank = order.len();
        let varying = order.iter().enumerate().filter(|&(_, &old)| self.axes & axis_bit(old, rank) != 0);
        self.varying_along(varying.map(|(new, _)| axis_bit(new, rank)).sum())
    }

    /// A ramp whose axis is stretched may have been one element, and then its result is no ramp.
    pub fn broadcast(&self, from: &[Size], to: &[Size]) -> Self {
        let axis_from_end = self.axes.trailing_zeros() as usize;
        let keeps_its_length = from.iter().rev().nth(axis_from_end) == to.iter().rev().nth(axis_from_end);
        Self { step: self.step.filter(|_| keeps_its_length), ..self.clone() }
    }

    fn varying_along(&self, axes: u64) -> Self {
        Self { axes, step: self.step.filter(|_| axes.count_ones() == 1), ..self.clone() }
    }
}
