//! The one size type: an integer, or a polynomial in normal form.
//!
//! Invariants, which `Size::from_terms` establishes:
//! 1. A constant that fits in an `i64` is `Repr::Int`.
//! 2. Terms are sorted by `monomial_order`, distinct, and have a factor and a non-zero coefficient.
//! 3. A term's factors are sorted and distinct.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_DEGREE, MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_PARTS, MAX_TERMS};

pub(crate) type Name = Arc<str>;

/// A size, stride or count: a number, or an expression over symbols that displays as Python.
///
/// Equality is structural, on a normal form. Sizes have no order, since `<` could only guess of a dynamic one:
/// compare their [`Descriptor::bounds`](crate::Descriptor::bounds).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Size(Repr);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    // First, so that `min(s, 128)` lists its number last.
    Polynomial(Arc<Polynomial>),
    Int(i64),
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Polynomial {
    terms: Vec<Term>,
    constant: i128,
    parts: u32,
    depth: u32,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term {
    pub factors: Monomial,
    pub coefficient: i128,
}

/// Atoms with their powers.
pub(super) type Monomial = SmallVec<[(Atom, u32); 2]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Atom {
    Symbol(Name),
    Call(Function, Arc<[Size]>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Function {
    /// Python's `//`, of exactly two arguments.
    Floor,
    Min,
    Max,
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Symbol(a), Self::Symbol(b)) => a.cmp(b),
            (Self::Symbol(_), Self::Call(..)) => Ordering::Less,
            (Self::Call(..), Self::Symbol(_)) => Ordering::Greater,
            (Self::Call(f, a), Self::Call(g, b)) => {
                f.cmp(g).then_with(|| a.iter().map(|a| &a.0).cmp(b.iter().map(|b| &b.0)))
            }
        }
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn degree(factors: &Monomial) -> u32 {
    factors.iter().map(|(_, power)| power).sum()
}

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

/// The result of checked coefficient arithmetic.
pub(super) fn coefficient(value: Option<i128>) -> Result<i128> {
    // Leaving out the minimum makes negation and `abs` safe everywhere.
    value.filter(|&value| value != i128::MIN).ok_or_else(|| Error::limit("bits in a coefficient", 127))
}

impl From<i64> for Size {
    #[inline]
    fn from(value: i64) -> Self {
        Self(Repr::Int(value))
    }
}

impl From<Atom> for Size {
    fn from(atom: Atom) -> Self {
        Self::assemble(vec![Term { factors: smallvec![(atom, 1)], coefficient: 1 }], 0)
    }
}

impl Size {
    pub(crate) const ZERO: Self = Self(Repr::Int(0));
    pub(crate) const ONE: Self = Self(Repr::Int(1));

    /// The number, unless the size is dynamic.
    #[inline]
    pub fn as_int(&self) -> Option<i64> {
        match self.0 {
            Repr::Int(value) => Some(value),
            Repr::Polynomial(_) => None,
        }
    }

    /// The order of a normal form's arguments. It says nothing of their values.
    pub(super) fn structural_order(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }

    pub(crate) fn symbol(name: Name) -> Self {
        Atom::Symbol(name).into()
    }

    pub(crate) fn count(count: usize) -> Self {
        Self::wide(count as i128)
    }

    /// A constant of any width. Only expressions on their way to a result hold one past 63 bits.
    #[inline]
    pub(crate) fn wide(value: i128) -> Self {
        i64::try_from(value).map_or_else(|_| Self::assemble(Vec::new(), value), Self::from)
    }

    #[inline]
    pub(crate) fn as_wide(&self) -> Option<i128> {
        self.terms().is_empty().then(|| self.constant())
    }

    /// The size itself, or `OVERFLOW` if it is a constant past 63 bits.
    #[inline]
    pub(crate) fn fitted(self) -> Result<Self> {
        match &self.0 {
            Repr::Polynomial(wide) if wide.terms.is_empty() => Err(Error::overflow(wide.constant)),
            _ => Ok(self),
        }
    }

    pub(crate) fn as_symbol(&self) -> Option<&Name> {
        match self.as_atom()? {
            Atom::Symbol(name) => Some(name),
            Atom::Call(..) => None,
        }
    }

    pub(super) fn as_atom(&self) -> Option<&Atom> {
        match (self.terms(), self.constant()) {
            ([Term { factors, coefficient: 1 }], 0) if degree(factors) == 1 => Some(&factors[0].0),
            _ => None,
        }
    }

    /// Whether it only adds and multiplies symbols and positive numbers. Such a size is never negative, and
    /// grows with each symbol.
    pub(crate) fn is_plain(&self) -> bool {
        let is_symbol = |(atom, _): &(Atom, u32)| matches!(atom, Atom::Symbol(_));
        self.constant() >= 0
            && self.terms().iter().all(|term| term.coefficient > 0 && term.factors.iter().all(is_symbol))
    }

    /// The terms other than the constant.
    #[inline]
    pub(super) fn terms(&self) -> &[Term] {
        match &self.0 {
            Repr::Int(_) => &[],
            Repr::Polynomial(polynomial) => &polynomial.terms,
        }
    }

    #[inline]
    pub(super) fn constant(&self) -> i128 {
        match &self.0 {
            Repr::Int(value) => (*value).into(),
            Repr::Polynomial(polynomial) => polynomial.constant,
        }
    }

    /// The terms, and last the constant as a term with no factors.
    pub(super) fn all_terms(&self) -> impl Iterator<Item = Term> {
        let constant = Term { factors: Monomial::new(), coefficient: self.constant() };
        self.terms().iter().cloned().chain((constant.coefficient != 0).then_some(constant))
    }

    /// How large the expression is, which is also the steps that one pass over it costs.
    #[inline]
    pub(crate) fn parts(&self) -> u64 {
        match &self.0 {
            Repr::Int(_) => 1,
            Repr::Polynomial(polynomial) => polynomial.parts.into(),
        }
    }

    /// The steps that multiplying by `other` costs.
    pub(crate) fn product_cost(&self, other: &Self) -> u64 {
        self.parts() * (other.terms().len() as u64 + 1) + other.parts() * (self.terms().len() as u64 + 1)
    }

    fn depth(&self) -> u32 {
        match &self.0 {
            Repr::Int(_) => 0,
            Repr::Polynomial(polynomial) => polynomial.depth,
        }
    }

    fn assemble(terms: Vec<Term>, constant: i128) -> Self {
        let number_parts = |value: i128| if value.unsigned_abs() >> 32 == 0 { 1 } else { 3 };
        let (mut parts, mut depth) = (number_parts(constant), 0);
        for term in &terms {
            parts += number_parts(term.coefficient);
            for (atom, _) in &term.factors {
                match atom {
                    Atom::Symbol(name) => parts += 1 + name.len() as u64 / 12,
                    Atom::Call(_, arguments) => {
                        parts += 1 + arguments.iter().map(Self::parts).sum::<u64>();
                        depth = arguments.iter().fold(depth, |deepest, inner| deepest.max(inner.depth() + 1));
                    }
                }
            }
        }
        let parts = u32::try_from(parts).unwrap_or(u32::MAX);
        Self(Repr::Polynomial(Arc::new(Polynomial { terms, constant, parts, depth })))
    }

    pub(super) fn within_limits(self) -> Result<Self> {
        if self.terms().len() + usize::from(self.constant() != 0) > MAX_TERMS {
            Err(Error::limit("terms in an expression", MAX_TERMS))
        } else if self.terms().first().is_some_and(|leading| degree(&leading.factors) > MAX_DEGREE) {
            Err(Error::limit("on the degree of an expression", MAX_DEGREE))
        } else if self.depth() > MAX_EXPRESSION_DEPTH {
            Err(Error::limit("levels of //, min and max in an expression", MAX_EXPRESSION_DEPTH))
        } else if self.parts() > MAX_EXPRESSION_PARTS.into() {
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

    /// Folds an operation on two constants, where even an `i128` may be too narrow.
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

    pub(crate) fn neg(&self) -> Self {
        self.negated_with(-self.constant())
    }

    /// `-self - 1`, which is negative exactly where `self` is not.
    pub(super) fn complement(&self) -> Self {
        self.negated_with(!self.constant())
    }

    fn negated_with(&self, constant: i128) -> Self {
        if self.terms().is_empty() {
            return Self::wide(constant);
        }
        let terms = self.terms().iter().map(|term| Term { coefficient: -term.coefficient, ..term.clone() });
        Self::assemble(terms.collect(), constant)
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

    /// The atoms that are factors of a term, each once.
    pub(super) fn atoms(&self) -> BTreeSet<&Atom> {
        self.terms().iter().flat_map(|term| &term.factors).map(|(atom, _)| atom).collect()
    }

    /// Visits every atom, inner ones first.
    pub(crate) fn visit_atoms<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        for (atom, _) in self.terms().iter().flat_map(|term| &term.factors) {
            if let Atom::Call(_, arguments) = atom {
                arguments.iter().for_each(|argument| argument.visit_atoms(visit));
            }
            visit(atom);
        }
    }

    pub(crate) fn visit_symbols<'a>(&'a self, visit: &mut impl FnMut(&'a Name)) {
        self.visit_atoms(&mut |atom| {
            if let Atom::Symbol(name) = atom {
                visit(name);
            }
        });
    }

    pub(crate) fn symbols(&self) -> BTreeSet<Name> {
        let mut names = BTreeSet::new();
        self.visit_symbols(&mut |name| names.extend([name.clone()]));
        names
    }

    /// `(slope, rest)` such that the size is `atom*slope + rest`, and no term of `rest` has the atom.
    pub(super) fn split_by(&self, atom: &Atom) -> Result<(Self, Self)> {
        let (mut slope, mut rest) = (Vec::new(), Vec::new());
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

    /// `(name, a, b)` if the size is `a*name + b`.
    pub(crate) fn as_linear(&self) -> Option<(&Name, i128, i128)> {
        match self.terms() {
            [term] => match term.factors.as_slice() {
                [(Atom::Symbol(name), 1)] => Some((name, term.coefficient, self.constant())),
                _ => None,
            },
            _ => None,
        }
    }
}
