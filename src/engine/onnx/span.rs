//! The least and the greatest element of an integer tensor of any size, which is what an index must fit by.

use super::element::Element;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Function, Size};

/// Both ends are elements of the tensor, unless it is empty. Mere bounds would refuse requests that run.
#[derive(Clone, PartialEq)]
pub(super) struct Span {
    pub least: Size,
    pub greatest: Size,
    /// A bit for each axis along which the elements may differ. Bit 0 is the last axis, as broadcasting aligns them.
    pub axes: u64,
    /// The difference between neighbours, if there is one such axis and they are evenly spaced along it.
    pub step: Option<i64>,
}

pub(super) fn axis_bit(axis: usize, rank: usize) -> u64 {
    1 << (rank - 1 - axis)
}

/// The axes that may be longer than 1.
fn long_axes(shape: &[Size]) -> impl Iterator<Item = (u64, &Size)> + Clone {
    let axes = shape.iter().enumerate().filter(|(_, size)| **size != Size::ONE);
    axes.map(|(axis, size)| (axis_bit(axis, shape.len()), size))
}

fn all_long_axes(shape: &[Size]) -> u64 {
    long_axes(shape).map(|(bit, _)| bit).sum()
}

impl Span {
    pub fn uniform(value: Size) -> Self {
        Self { least: value.clone(), greatest: value, axes: 0, step: None }
    }

    /// `count` numbers from `first` on, along the one axis of `axes`.
    pub fn ramp(cx: &Context, first: Size, step: i64, count: &Size, axes: u64) -> Result<Self> {
        let last = cx.add(&first, &cx.mul(&cx.sub(count, &Size::ONE)?, &step.into())?)?;
        let (least, greatest) = if step < 0 { (last, first) } else { (first, last) };
        Ok(Self { least, greatest, axes, step: Some(step) })
    }

    /// Its first element and its step, if it is a ramp.
    pub fn as_ramp(&self) -> Option<(&Size, i64)> {
        self.step.map(|step| (if step < 0 { &self.greatest } else { &self.least }, step))
    }

    /// The span of a stored tensor. `step` is between neighbours in row-major order.
    pub fn of_table(least: i64, greatest: i64, step: Option<i64>, shape: &[Size]) -> Self {
        let axes = if least == greatest { 0 } else { all_long_axes(shape) };
        Self { least: least.into(), greatest: greatest.into(), axes, step: step.filter(|_| axes.count_ones() == 1) }
    }

    /// The span of listed elements, if they are all known.
    pub fn of<'e>(cx: &Context, elements: impl Iterator<Item = &'e Element>, shape: &[Size]) -> Result<Option<Self>> {
        /// Each pair of expressions is compared by a proof.
        const MOST_EXPRESSIONS: usize = 8;
        let sizes: Option<Vec<Size>> = elements.map(|element| element.size().cloned()).collect();
        let Some(sizes) = sizes.filter(|sizes| !sizes.is_empty()) else { return Ok(None) };
        if sizes.iter().all(|size| *size == sizes[0]) {
            return Ok(Some(Self::uniform(sizes[0].clone())));
        }
        if sizes.len() > MOST_EXPRESSIONS && sizes.iter().any(|size| size.as_int().is_none()) {
            return Ok(None);
        }
        let axes = all_long_axes(shape);
        let gap = |pair: &[Size]| pair[1].as_int()?.checked_sub(pair[0].as_int()?);
        let step = gap(&sizes).filter(|&step| axes.count_ones() == 1 && sizes.windows(2).all(|p| gap(p) == Some(step)));
        let end = |function| cx.prover().extremum(function, &sizes);
        Ok(Some(Self { least: end(Function::Min)?, greatest: end(Function::Max)?, axes, step }))
    }

    /// The same elements in the same order, under another shape.
    pub fn reshaped(&self, from: &[Size], to: &[Size]) -> Self {
        let old = long_axes(from);
        let new = long_axes(to);
        if old.clone().map(|(_, size)| size).eq(new.clone().map(|(_, size)| size)) {
            let axes = old.zip(new).filter(|((old, _), _)| self.axes & old != 0).map(|(_, (new, _))| new).sum();
            return Self { axes, step: self.step.filter(|_| axes != 0), ..self.clone() };
        }
        Self { axes: if self.axes == 0 { 0 } else { all_long_axes(to) }, step: None, ..self.clone() }
    }

    /// Once the tensor is broadcast. A ramp that may be one repeated element is no ramp.
    pub fn broadcast(self, from: &[Size], to: &[Size]) -> Self {
        let from_end = self.axes.trailing_zeros() as usize;
        let is_kept = from.iter().rev().nth(from_end) == to.iter().rev().nth(from_end);
        Self { step: self.step.filter(|_| is_kept), ..self }
    }

    pub fn transposed(&self, permutation: &[usize]) -> Self {
        let rank = permutation.len();
        let moved = permutation.iter().enumerate().filter(|&(_, &from)| self.axes & axis_bit(from, rank) != 0);
        Self { axes: moved.map(|(to, _)| axis_bit(to, rank)).sum(), ..self.clone() }
    }

    /// The sum of two tensors. If they vary along the same axis, their ends need not meet.
    pub fn plus(&self, cx: &Context, other: &Self) -> Result<Option<Self>> {
        if self.axes & other.axes != 0 {
            return Ok(None);
        }
        let step = match (self.axes, other.axes) {
            (_, 0) => self.step,
            (0, _) => other.step,
            _ => None,
        };
        let least = cx.add(&self.least, &other.least)?;
        let greatest = cx.add(&self.greatest, &other.greatest)?;
        Ok(Some(Self { least, greatest, axes: self.axes | other.axes, step }))
    }

    pub fn negated(&self) -> Self {
        let step = self.step.and_then(i64::checked_neg);
        Self { least: self.greatest.neg(), greatest: self.least.neg(), axes: self.axes, step }
    }

    /// After a function that never falls.
    pub fn mapped(&self, mut rising: impl FnMut(&Size) -> Result<Size>) -> Result<Self> {
        Ok(Self { least: rising(&self.least)?, greatest: rising(&self.greatest)?, axes: self.axes, step: None })
    }
}
