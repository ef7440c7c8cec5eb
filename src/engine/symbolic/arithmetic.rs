//! Sums and products of sizes, in normal form and within the limits on expressions.

use std::cmp::Ordering;

use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_DEGREE, MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_PARTS, MAX_TERMS};
use crate::engine::size::{Atom, Function, Monomial, Size, Term, degree};

/// Graded lexicographic order, leading term first, as long division needs.
fn monomial_order(left: &Monomial, right: &Monomial) -> Ordering {
    let by_factor = left.iter().zip(right).map(|(a, b)| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
    degree(right).cmp(&degree(left)).then_with(|| by_factor.into_iter().find(|o| o.is_ne()).unwrap_or(Ordering::Equal))
}

fn monomial_product(left: &Monomial, right: &Monomial) -> Monomial {
    let mut product = left.clone();
    for (atom, power) in right {
        match product.binary_search_by(|(other, _)| other.cmp(atom)) {
            Ok(at) => product[at].1 += power,
            Err(at) => product.insert(at, (atom.clone(), *power)),
        }
    }
    product
}

/// Unwraps the result of checked arithmetic on coefficients. Overflow is an error.
pub(super) fn coefficient(value: Option<i128>) -> Result<i128> {
    // Refusing `i128::MIN` means that negation and `abs` can never overflow elsewhere.
    value.filter(|&value| value != i128::MIN).ok_or_else(|| Error::limit("bits in a coefficient", 127))
}

impl Size {
    /// The size itself, or `OVERFLOW` if it is a constant past 63 bits.
    #[inline]
    pub(crate) fn check_i64(self) -> Result<Self> {
        match self.as_wide() {
            Some(wide) if self.as_int().is_none() => Err(Error::overflow(wide)),
            _ => Ok(self),
        }
    }

    /// The `max` of the sizes, built without proofs, for a caller that knows that none can be dropped. `None` if there
    /// are no sizes, or the result is past the limits on expressions.
    pub(crate) fn largest_of(mut sizes: Vec<Self>) -> Option<Self> {
        sizes.sort_by(Self::structural_order);
        if sizes.len() < 2 {
            sizes.pop()
        } else {
            Self::from(Atom::Call(Function::Max, sizes.into())).within_limits().ok()
        }
    }

    pub(super) fn within_limits(self) -> Result<Self> {
        if self.terms().len() + usize::from(self.constant() != 0) > MAX_TERMS {
            Err(Error::limit("terms in an expression", MAX_TERMS))
        } else if self.terms().first().is_some_and(|leading| degree(&leading.factors) > MAX_DEGREE) {
            Err(Error::limit("on the degree of an expression", MAX_DEGREE))
        } else if self.depth() > MAX_EXPRESSION_DEPTH {
            Err(Error::limit("levels of //, min and max in an expression", MAX_EXPRESSION_DEPTH))
        } else if self.complexity() > MAX_EXPRESSION_PARTS.into() {
            Err(Error::limit("parts in an expression", MAX_EXPRESSION_PARTS))
        } else {
            Ok(self)
        }
    }

    /// The sum of any terms, in normal form.
    pub(super) fn from_terms(terms: impl IntoIterator<Item = Term>) -> Result<Self> {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_by(|a, b| monomial_order(&a.factors, &b.factors));
        let mut overflowed = Ok(0);
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                match coefficient(kept.coefficient.checked_add(next.coefficient)) {
                    Ok(sum) => kept.coefficient = sum,
                    fault => overflowed = fault,
                }
            }
            alike
        });
        overflowed?;
        let constant = terms.pop_if(|last| last.factors.is_empty()).map_or(0, |last| last.coefficient);
        terms.retain(|term| term.coefficient != 0);
        if terms.is_empty() { Ok(Self::wide(constant)) } else { Self::assemble(terms, constant).within_limits() }
    }

    /// The result of an operation on two constants, which fails if it overflows an `i128`. `None` if either size is
    /// symbolic.
    fn fold(&self, other: &Self, operation: fn(i128, i128) -> Option<i128>) -> Option<Result<Self>> {
        let value = operation(self.as_wide()?, other.as_wide()?);
        Some(coefficient(value).map(Self::wide).map_err(|_| Error::overflow("a number")))
    }

    pub(crate) fn add(&self, other: &Self) -> Result<Self> {
        match (self.as_int(), other.as_int()) {
            (Some(0), _) => Ok(other.clone()),
            (_, Some(0)) => Ok(self.clone()),
            _ => (self.fold(other, i128::checked_add))
                .unwrap_or_else(|| Self::from_terms(self.all_terms().chain(other.all_terms()))),
        }
    }

    pub(crate) fn sub(&self, other: &Self) -> Result<Self> {
        if other.as_int() == Some(0) {
            return Ok(self.clone());
        }
        self.fold(other, i128::checked_sub).unwrap_or_else(|| {
            let negated = other.all_terms().map(|term| Term { coefficient: -term.coefficient, ..term });
            Self::from_terms(self.all_terms().chain(negated))
        })
    }

    pub(crate) fn mul(&self, other: &Self) -> Result<Self> {
        match (self.as_int(), other.as_int()) {
            (Some(1), _) => Ok(other.clone()),
            (_, Some(1)) => Ok(self.clone()),
            _ => self.fold(other, i128::checked_mul).unwrap_or_else(|| {
                let mut terms = Vec::new();
                for (a, b) in self.all_terms().flat_map(|a| other.all_terms().map(move |b| (a.clone(), b))) {
                    let coefficient = coefficient(a.coefficient.checked_mul(b.coefficient))?;
                    terms.push(Term { factors: monomial_product(&a.factors, &b.factors), coefficient });
                }
                Self::from_terms(terms)
            }),
        }
    }

    /// `(slope, rest)` such that the size is `atom*slope + rest`, and no term of `rest` has the atom.
    pub(super) fn split_by(&self, atom: &Atom) -> Result<(Self, Self)> {
        let mut slope = Vec::new();
        let mut rest = Vec::new();
        for mut term in self.all_terms() {
            match term.factors.iter().position(|(other, _)| other == atom) {
                Some(at) => {
                    term.factors[at].1 -= 1;
                    term.factors.retain(|(_, power)| *power > 0);
                    slope.push(term);
                }
                None => rest.push(term),
            }
        }
        Ok((Self::from_terms(slope)?, Self::from_terms(rest)?))
    }

    /// The size's value, if every symbol has a value and nothing overflows or divides by zero.
    pub(crate) fn evaluate(&self, value_of: &impl Fn(&str) -> Option<i64>) -> Option<i128> {
        let atom_value = |atom: &Atom| match atom {
            Atom::Symbol(name) => value_of(name).map(i128::from),
            Atom::Call(function, arguments) => {
                let mut values = arguments.iter().map(|argument| argument.evaluate(value_of));
                let first = values.next()??;
                values.try_fold(first, |a, b| match (function, b?) {
                    (Function::Floor, b @ ..0) => (-a).checked_div_euclid(-b),
                    (Function::Floor, b) => a.checked_div_euclid(b),
                    (Function::Min, b) => Some(a.min(b)),
                    (Function::Max, b) => Some(a.max(b)),
                })
            }
        };
        let sum = self.terms().iter().try_fold(self.constant(), |sum, term| {
            let product = term.factors.iter().try_fold(term.coefficient, |product, (atom, power)| {
                product.checked_mul(atom_value(atom)?.checked_pow(*power)?)
            });
            sum.checked_add(product?)
        });
        sum.filter(|&sum| sum != i128::MIN)
    }
}
