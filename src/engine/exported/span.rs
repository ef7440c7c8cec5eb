//! Bounds on the elements of an integer tensor. They say nothing of a tensor that is empty.

use super::call::proves_at_least;
use crate::engine::{Context, Size};

#[derive(Clone)]
pub(super) struct Span {
    pub(super) least: Size,
    pub(super) greatest: Size,
    /// Whether that end is an element. Only then can it refuse a request.
    pub(super) has_least: bool,
    pub(super) has_greatest: bool,
    /// A bit for each axis along which the elements may differ. Bit 0 is the last axis, as broadcasting aligns them.
    pub(super) axes: u64,
    /// The difference between neighbours, if there is one such axis and they are evenly spaced along it.
    pub(super) step: Option<i64>,
}

/// The bit of each axis that may be longer than 1, with its size.
fn long_axes(shape: &[Size]) -> impl Iterator<Item = (u64, &Size)> + Clone {
    (0..u64::BITS).map(|from_end| 1 << from_end).zip(shape.iter().rev()).filter(|(_, size)| **size != Size::ONE)
}

pub(super) fn axes_of(shape: &[Size]) -> u64 {
    long_axes(shape).map(|(bit, _)| bit).sum()
}

impl Span {
    pub(super) fn between(least: Size, greatest: Size) -> Self {
        Self { least, greatest, has_least: false, has_greatest: false, axes: u64::MAX, step: None }
    }

    pub(super) fn uniform(value: Size) -> Self {
        Self { has_least: true, has_greatest: true, axes: 0, ..Self::between(value.clone(), value) }
    }

    /// `count` numbers from `first` on, along the one axis of `axes`.
    pub(super) fn ramp(cx: &Context, first: Size, step: i64, count: &Size, axes: u64) -> Option<Self> {
        let last = cx.add(&first, &cx.mul(&cx.sub(count, &Size::ONE).ok()?, &step.into()).ok()?).ok()?;
        if first == last {
            return Some(Self::uniform(first));
        }
        let (least, greatest) = if step < 0 { (last, first) } else { (first, last) };
        Some(Self { least, greatest, has_least: true, has_greatest: true, axes, step: Some(step) })
    }

    pub(super) fn as_uniform(&self) -> Option<&Size> {
        (self.least == self.greatest).then_some(&self.least)
    }

    /// The first element of a ramp, and its step.
    pub(super) fn as_ramp(&self) -> Option<(&Size, i64)> {
        self.step.map(|step| (if step < 0 { &self.greatest } else { &self.least }, step))
    }

    pub(super) fn is_nonnegative(&self, cx: &Context) -> bool {
        proves_at_least(cx, &self.least, 0)
    }

    /// Of some of the elements, in any order.
    pub(super) fn loosened(&self) -> Self {
        match self.as_uniform() {
            Some(value) => Self::uniform(value.clone()),
            None => Self::between(self.least.clone(), self.greatest.clone()),
        }
    }

    /// Of all the elements, in any order.
    pub(super) fn shuffled(&self) -> Self {
        Self { axes: if self.axes == 0 { 0 } else { u64::MAX }, step: None, ..self.clone() }
    }

    /// Of all the elements in the same order, under another shape.
    pub(super) fn reshaped(&self, from: &[Size], to: &[Size]) -> Self {
        let old = long_axes(from);
        let new = long_axes(to);
        if !old.clone().map(|(_, size)| size).eq(new.clone().map(|(_, size)| size)) {
            return self.shuffled();
        }
        self.along(old.zip(new).filter(|((bit, _), _)| self.axes & bit != 0).map(|(_, (bit, _))| bit).sum())
    }

    /// `order` has the old axis of each new one.
    pub(super) fn permuted(&self, order: &[usize]) -> Self {
        let bit = |axis: usize| 1_u64 << (order.len() - 1 - axis);
        let moved = order.iter().enumerate().filter(|&(_, &old)| self.axes & bit(old) != 0);
        self.along(moved.map(|(new, _)| bit(new)).sum())
    }

    fn along(&self, axes: u64) -> Self {
        Self { axes, step: self.step.filter(|_| axes.count_ones() == 1), ..self.clone() }
    }

    /// A ramp that may be one repeated element is no ramp.
    pub(super) fn broadcast(&self, from: &[Size], to: &[Size]) -> Self {
        let from_end = self.axes.trailing_zeros() as usize;
        let is_kept = from.iter().rev().nth(from_end) == to.iter().rev().nth(from_end);
        Self { step: self.step.filter(|_| is_kept), ..self.clone() }
    }

    /// After a function that never falls.
    pub(super) fn mapped(&self, rising: impl Fn(&Size) -> Option<Size>) -> Option<Self> {
        Some(Self { least: rising(&self.least)?, greatest: rising(&self.greatest)?, step: None, ..self.clone() })
    }

    pub(super) fn negated(&self) -> Self {
        Self {
            least: self.greatest.neg(),
            greatest: self.least.neg(),
            has_least: self.has_greatest,
            has_greatest: self.has_least,
            axes: self.axes,
            step: self.step.and_then(i64::checked_neg),
        }
    }

    /// Of a function of two tensors that never falls as either rises. Their ends meet if no axis is common to both.
    pub(super) fn combined(&self, other: &Self, rising: impl Fn(&Size, &Size) -> Option<Size>) -> Option<Self> {
        let ends_meet = self.axes & other.axes == 0;
        Some(Self {
            least: rising(&self.least, &other.least)?,
            greatest: rising(&self.greatest, &other.greatest)?,
            has_least: ends_meet && self.has_least && other.has_least,
            has_greatest: ends_meet && self.has_greatest && other.has_greatest,
            axes: self.axes | other.axes,
            step: None,
        })
    }

    pub(super) fn plus(&self, cx: &Context, other: &Self) -> Option<Self> {
        let step = self.step.filter(|_| other.axes == 0).or(other.step.filter(|_| self.axes == 0));
        Some(Self { step, ..self.combined(other, |a, b| cx.add(a, b).ok())? })
    }

    pub(super) fn times(&self, cx: &Context, other: &Self) -> Option<Self> {
        let times = |a: &Size, b: &Size| cx.mul(a, b).ok();
        for (span, factor) in [(self, other), (other, self)] {
            if let Some(factor) = factor.as_uniform().and_then(Size::as_int) {
                let (span, factor) =
                    if factor < 0 { (span.negated(), factor.checked_neg()?) } else { (span.clone(), factor) };
                let step = span.step.and_then(|step| step.checked_mul(factor)).filter(|&step| step != 0);
                return Some(Self { step, ..span.mapped(|end| times(end, &factor.into()))? });
            }
        }
        if self.is_nonnegative(cx) && other.is_nonnegative(cx) {
            return self.combined(other, times);
        }
        let corner = |a, b| times(a, b).map(Self::uniform);
        let side = |end| corner(end, &other.least)?.either(cx, &corner(end, &other.greatest)?);
        side(&self.least)?.either(cx, &side(&self.greatest)?)
    }

    pub(super) fn absolute(&self, cx: &Context) -> Option<Self> {
        let negated = self.negated();
        if let Some(span) = [self, &negated].into_iter().find(|span| span.is_nonnegative(cx)) {
            return Some(span.clone());
        }
        // The least integer is its own absolute value.
        negated.greatest.clone().check_i64().ok()?;
        Some(Self {
            least: Size::ZERO,
            greatest: greater(cx, &self.greatest, &negated.greatest)?,
            has_least: false,
            has_greatest: self.has_least && self.has_greatest,
            axes: self.axes,
            step: None,
        })
    }

    /// Of a tensor whose every element is one of either's.
    pub(super) fn either(&self, cx: &Context, other: &Self) -> Option<Self> {
        Some(
            Self::between(lesser(cx, &self.least, &other.least)?, greater(cx, &self.greatest, &other.greatest)?)
                .loosened(),
        )
    }
}

/// The limits of `i64` stand for no bound, and are kept out of expressions.
pub(super) fn lesser(cx: &Context, a: &Size, b: &Size) -> Option<Size> {
    match (a.as_int(), b.as_int()) {
        (Some(i64::MIN), _) | (_, Some(i64::MAX)) => Some(a.clone()),
        (Some(i64::MAX), _) | (_, Some(i64::MIN)) => Some(b.clone()),
        _ => cx.min(a, b).ok(),
    }
}

pub(super) fn greater(cx: &Context, a: &Size, b: &Size) -> Option<Size> {
    match (a.as_int(), b.as_int()) {
        (Some(i64::MAX), _) | (_, Some(i64::MIN)) => Some(a.clone()),
        (Some(i64::MIN), _) | (_, Some(i64::MAX)) => Some(b.clone()),
        _ => cx.max(a, b).ok(),
    }
}
