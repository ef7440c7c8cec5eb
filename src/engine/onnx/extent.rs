//! Bounds on the elements of an integer tensor, and arithmetic on such bounds.

use super::derivation::Arithmetic;
use super::real::truncated;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Function, Size};

/// One bound. Any bound can prove that an index fits, but only one that is reached can show that it does not.
#[derive(Clone)]
pub(super) struct End {
    pub value: Size,
    /// Whether some element has this value, unless the tensor is empty.
    pub is_reached: bool,
}

/// An end that is absent is not known.
#[derive(Clone, Default)]
pub(super) struct Extent {
    pub least: Option<End>,
    pub greatest: Option<End>,
}

impl Extent {
    pub fn within(least: Size, greatest: Size) -> Self {
        Self::reaching(least, greatest).loosened()
    }

    pub fn reaching(least: Size, greatest: Size) -> Self {
        let reached = |value| Some(End { value, is_reached: true });
        Self { least: reached(least), greatest: reached(greatest) }
    }

    /// The bounds of some of the elements.
    pub fn loosened(self) -> Self {
        let loose = |end: End| End { is_reached: false, ..end };
        Self { least: self.least.map(loose), greatest: self.greatest.map(loose) }
    }

    pub fn ends(&self) -> Option<(&Size, &Size)> {
        Some((&self.least.as_ref()?.value, &self.greatest.as_ref()?.value))
    }

    /// The one value of all the elements.
    pub fn as_point(&self) -> Option<&Size> {
        self.ends().filter(|(least, greatest)| least == greatest).map(|(value, _)| value)
    }

    /// After a function that never falls.
    pub fn mapped(&self, rising: impl Fn(&Size) -> Result<Size>) -> Result<Self> {
        let map = |end: &End| Ok(End { value: rising(&end.value)?, is_reached: end.is_reached });
        Ok(Self {
            least: self.least.as_ref().map(map).transpose()?,
            greatest: self.greatest.as_ref().map(map).transpose()?,
        })
    }

    /// The most negative integer has no opposite, so both ends must be known.
    pub fn negated(&self) -> Self {
        let opposite = |end: &End| End { value: end.value.neg(), is_reached: end.is_reached };
        match (&self.least, &self.greatest) {
            (Some(least), Some(greatest)) => Self { least: Some(opposite(greatest)), greatest: Some(opposite(least)) },
            _ => Self::default(),
        }
    }

    pub fn absolute(&self, cx: &Context) -> Result<Self> {
        let (Some(least), Some(greatest)) = (&self.least, &self.greatest) else { return Ok(Self::default()) };
        if cx.proves(&Condition::is_nonnegative(&least.value)?)? {
            return Ok(self.clone());
        }
        let nearest = cx.prover().extremum(Function::Max, &[least.value.clone(), greatest.value.neg(), Size::ZERO])?;
        let farthest = cx.max(&least.value.neg(), &greatest.value)?;
        Ok(Self {
            least: Some(End { value: nearest, is_reached: false }),
            greatest: Some(End { value: farthest, is_reached: least.is_reached && greatest.is_reached }),
        })
    }

    /// The bounds of elements that are each within one of the two.
    pub fn hull(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self {
            least: of_both(cx, Function::Min, &self.least, &other.least)?,
            greatest: of_both(cx, Function::Max, &self.greatest, &other.greatest)?,
        })
    }

    /// The bounds of elements that are within both.
    pub fn overlap(&self, cx: &Context, other: &Self) -> Result<Self> {
        Ok(Self {
            least: of_either(cx, Function::Max, &self.least, &other.least)?,
            greatest: of_either(cx, Function::Min, &self.greatest, &other.greatest)?,
        })
    }

    /// The bounds of `self op other`, and the condition under which they hold.
    pub fn combined(&self, cx: &Context, op: Arithmetic, other: &Self) -> Result<(Self, Condition)> {
        let is_symmetric = matches!(op, Arithmetic::Add | Arithmetic::Mul | Arithmetic::Min | Arithmetic::Max);
        let (a, b) = if is_symmetric && self.as_point().is_some() { (other, self) } else { (self, other) };
        let extent = match op {
            Arithmetic::Add => a.plus(cx, b)?,
            Arithmetic::Sub => a.plus(cx, &b.negated())?,
            Arithmetic::Mul => a.times(cx, b)?,
            Arithmetic::Min => a.clamped(cx, Function::Min, b)?,
            Arithmetic::Max => a.clamped(cx, Function::Max, b)?,
            Arithmetic::Pow => Self::default(),
            Arithmetic::Div | Arithmetic::Mod | Arithmetic::Fmod => {
                let Some((least, greatest)) = b.ends() else { return Ok((Self::default(), true.into())) };
                let is_positive = Condition::at_least(least, &Size::ONE)?;
                return Ok((a.divided(cx, op, least, greatest)?, is_positive));
            }
        };
        Ok((extent, true.into()))
    }

    /// With an end that is not known, the sum may wrap, and then neither is.
    fn plus(&self, cx: &Context, other: &Self) -> Result<Self> {
        let (Some(own), Some(others)) = (self.ends(), other.ends()) else { return Ok(Self::default()) };
        match other.as_point() {
            Some(shift) => self.mapped(|end| cx.add(end, shift)),
            None => Ok(Self::within(cx.add(own.0, others.0)?, cx.add(own.1, others.1)?)),
        }
    }

    pub fn times(&self, cx: &Context, other: &Self) -> Result<Self> {
        let (Some(own), Some(others)) = (self.ends(), other.ends()) else { return Ok(Self::default()) };
        let is_nonnegative = |size: &Size| cx.proves(&Condition::is_nonnegative(size)?);
        match other.as_point() {
            Some(scale) if is_nonnegative(scale)? => self.mapped(|end| cx.mul(end, scale)),
            Some(scale) if scale.as_int().is_some() => self.negated().mapped(|end| cx.mul(end, &scale.neg())),
            _ if is_nonnegative(own.0)? && is_nonnegative(others.0)? => {
                Ok(Self::within(cx.mul(own.0, others.0)?, cx.mul(own.1, others.1)?))
            }
            _ => {
                let pairs = [(own.0, others.0), (own.0, others.1), (own.1, others.0), (own.1, others.1)];
                let corners = pairs.into_iter().map(|(a, b)| cx.mul(a, b)).collect::<Result<Vec<_>>>()?;
                let end = |function| cx.prover().extremum(function, &corners);
                Ok(Self::within(end(Function::Min)?, end(Function::Max)?))
            }
        }
    }

    /// `Min` or `Max`, which bounds one side even of what is not known at all.
    fn clamped(&self, cx: &Context, function: Function, other: &Self) -> Result<Self> {
        if let (Some(_), Some(limit)) = (self.ends(), other.as_point()) {
            return self.mapped(|end| cx.prover().extremum(function, &[end.clone(), limit.clone()]));
        }
        let least = (&self.least, &other.least);
        let greatest = (&self.greatest, &other.greatest);
        Ok(match function {
            Function::Min => Self {
                least: of_both(cx, function, least.0, least.1)?,
                greatest: of_either(cx, function, greatest.0, greatest.1)?,
            },
            _ => Self {
                least: of_either(cx, function, least.0, least.1)?,
                greatest: of_both(cx, function, greatest.0, greatest.1)?,
            },
        })
    }

    /// A quotient or a remainder, by positive divisors from `least` to `greatest`.
    fn divided(&self, cx: &Context, op: Arithmetic, least: &Size, greatest: &Size) -> Result<Self> {
        let last = cx.sub(greatest, &Size::ONE)?;
        let toward_zero = self.hull(cx, &Self::within(Size::ZERO, Size::ZERO))?;
        let is_nonnegative = |end: &End| cx.proves(&Condition::is_nonnegative(&end.value)?);
        match op {
            Arithmetic::Div if least == greatest => self.mapped(|end| truncated(cx, end, least)),
            Arithmetic::Div => Ok(toward_zero),
            Arithmetic::Mod if self.least.as_ref().map(is_nonnegative).transpose()? != Some(true) => {
                Ok(Self::within(Size::ZERO, last))
            }
            _ => toward_zero.overlap(cx, &Self::within(last.neg(), last)),
        }
    }
}

fn of_both(cx: &Context, function: Function, a: &Option<End>, b: &Option<End>) -> Result<Option<End>> {
    let (Some(a), Some(b)) = (a, b) else { return Ok(None) };
    Ok(Some(End { value: cx.prover().extremum(function, &[a.value.clone(), b.value.clone()])?, is_reached: false }))
}

fn of_either(cx: &Context, function: Function, a: &Option<End>, b: &Option<End>) -> Result<Option<End>> {
    let only = || a.clone().or(b.clone()).map(|end| End { is_reached: false, ..end });
    Ok(of_both(cx, function, a, b)?.or_else(only))
}
