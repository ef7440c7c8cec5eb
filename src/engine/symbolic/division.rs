//! Exact division of polynomials, and the normal form of `//`. Nothing here depends on the symbols' ranges.

use super::arithmetic::coefficient;
use super::condition::Condition;
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_TERMS;
use crate::engine::size::{Atom, Function, Monomial, Size, Term};

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

pub(super) fn monomial_quotient(dividend: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    let mut quotient = dividend.clone();
    for (atom, power) in divisor {
        let (_, held) = quotient.iter_mut().find(|(other, _)| other == atom)?;
        *held = held.checked_sub(*power)?;
    }
    quotient.retain(|(_, power)| *power > 0);
    Some(quotient)
}

impl Atom {
    /// The dividend and the divisor, if the atom is `//` by a number. In normal form the number is 2 or more.
    pub(super) fn as_floor(&self) -> Option<(&Size, i128)> {
        let Self::Call(Function::Floor, operands) = self else { return None };
        Some((&operands[0], operands[1].as_wide()?))
    }
}

impl Size {
    /// The greatest common divisor of the coefficients, the constant aside. 0 for a constant.
    pub(super) fn content(&self) -> i128 {
        self.terms().iter().fold(0, |divisor, term| gcd(divisor, term.coefficient))
    }

    /// Divides every coefficient by a positive number, rounding down.
    pub(super) fn scaled_down(&self, divisor: i128) -> Result<Self> {
        if divisor == 1 {
            return Ok(self.clone());
        }
        Self::from_terms(
            self.all_terms().map(|term| Term { coefficient: term.coefficient.div_euclid(divisor), ..term }),
        )
    }

    /// The size divided by the greatest common divisor of its coefficients and its constant.
    pub(crate) fn primitive(&self) -> Result<Self> {
        self.scaled_down(gcd(self.content(), self.constant()).max(1))
    }

    /// `self / divisor` by polynomial long division. `None` if there is a remainder, or the budget runs out.
    pub(crate) fn exact_quotient(&self, divisor: &Self, budget: &Budget) -> Option<Self> {
        let leading = divisor.all_terms().next()?;
        let mut remainder = self.clone();
        let mut quotient = Vec::new();
        while let Some(top) = { remainder.all_terms().next() } {
            let affordable = quotient.len() < MAX_TERMS && budget.spend(remainder.complexity() + divisor.complexity());
            if !affordable || top.coefficient % leading.coefficient != 0 {
                return None;
            }
            let factors = monomial_quotient(&top.factors, &leading.factors)?;
            let step = Term { factors, coefficient: top.coefficient / leading.coefficient };
            remainder = remainder.sub(&Self::from_terms([step.clone()]).ok()?.mul(divisor).ok()?).ok()?;
            quotient.push(step);
        }
        Self::from_terms(quotient).ok()
    }

    /// The condition that no `//` in the size divides by zero.
    pub(crate) fn is_defined(&self) -> Result<Condition> {
        let mut divisors = Vec::new();
        self.visit_atoms(&mut |atom| {
            if let Atom::Call(Function::Floor, operands) = atom {
                divisors.push(&operands[1]);
            }
        });
        Condition::try_all(divisors.into_iter().map(|divisor| Ok(!Condition::is(divisor, 0)?)))
    }

    /// Python's `//`, in normal form. The result equals Python's wherever `divisor` is not 0.
    pub(super) fn floor_div(&self, divisor: &Self, budget: &Budget) -> Result<Self> {
        match divisor.as_wide() {
            Some(0) => Err(Error::argument(format!("{self} is divided by zero"))),
            Some(negative @ ..0) => self.neg().floor_by_constant(-negative),
            Some(positive) => self.floor_by_constant(positive),
            None => match self.exact_quotient(divisor, budget) {
                Some(quotient) => Ok(quotient),
                None => self.floor_by_expression(divisor, budget),
            },
        }
    }

    fn floor_by_constant(&self, divisor: i128) -> Result<Self> {
        if let Some(value) = self.as_wide() {
            return Ok(Self::wide(value.div_euclid(divisor)));
        }
        let (whole, inner): (Vec<_>, Vec<_>) = self.terms().iter().cloned().partition(|t| t.coefficient % divisor == 0);
        let whole = Self::from_terms(whole)?.add(&Self::wide(self.constant()))?.scaled_down(divisor)?;
        let inner = Self::from_terms(inner)?;
        if inner.as_int().is_some() {
            return Ok(whole);
        }
        let common = gcd(inner.content(), divisor);
        let left_over = self.constant().rem_euclid(divisor);
        let inner = inner.scaled_down(common)?;
        let left_over = left_over / common;
        let divisor = divisor / common;
        // (x // a + k) // b is (x + a*k) // (a*b).
        if let Some(Atom::Call(Function::Floor, nested)) = inner.as_atom()
            && let Some(first) = nested[1].as_wide()
        {
            let shifted = nested[0].add(&Self::wide(coefficient(first.checked_mul(left_over))?))?;
            return whole.add(&shifted.floor_by_constant(coefficient(first.checked_mul(divisor))?)?);
        }
        whole.add(&floor_atom(inner.add(&Self::wide(left_over))?, Self::wide(divisor))?)
    }

    fn floor_by_expression(&self, divisor: &Self, budget: &Budget) -> Result<Self> {
        let scale = gcd(divisor.content(), divisor.constant());
        // If all of the divisor but its constant factor divides exactly, cancel that part: b*s // (2*b) is s // 2.
        if let Some(quotient) = self.exact_quotient(&divisor.scaled_down(scale)?, budget) {
            return quotient.floor_by_constant(scale);
        }
        let common = gcd(scale, gcd(self.content(), self.constant()));
        let mut dividend = self.scaled_down(common)?;
        let mut divisor = divisor.scaled_down(common)?;
        for atom in divisor.clone().atoms() {
            while let ((top, top_rest), (bottom, bottom_rest)) = (dividend.split_by(atom)?, divisor.split_by(atom)?)
                && (top_rest, bottom_rest) == (Self::ZERO, Self::ZERO)
            {
                budget.charge(dividend.complexity() + divisor.complexity())?;
                (dividend, divisor) = (top, bottom);
            }
            budget.charge(dividend.complexity() + divisor.complexity())?;
        }
        if divisor.as_wide().is_some() { dividend.floor_div(&divisor, budget) } else { floor_atom(dividend, divisor) }
    }
}

fn floor_atom(dividend: Size, divisor: Size) -> Result<Size> {
    Size::from(Atom::Call(Function::Floor, [dividend, divisor].into())).within_limits()
}
