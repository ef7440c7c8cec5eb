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

pub(crate) type Name = Arc<str>;

/// The overhead of an `Arc` or an `Rc`: its reference counts, and the allocator's rounding.
pub(super) const ALLOCATION_BYTES: usize = 32;

/// A size, stride or count: a number, or an expression over symbols that displays as Python.
///
/// Equality is structural, on a normal form. Sizes have no order, since `<` could only guess for a dynamic size:
/// compare their [`Descriptor::bounds`](crate::Descriptor::bounds).
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Size(Repr);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    // This variant sorts first, so that `min(s, 128)` lists its number last.
    Polynomial(Arc<Polynomial>),
    Int(i64),
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Polynomial {
    terms: Vec<Term>,
    constant: i128,
    complexity: u32,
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

pub(super) fn degree(factors: &Monomial) -> u32 {
    factors.iter().map(|(_, power)| power).sum()
}

/// An estimate of the bytes that a list of sizes takes in its own allocation.
pub(super) fn sizes_bytes(sizes: &[Size]) -> usize {
    ALLOCATION_BYTES + size_of_val(sizes) + sizes.iter().map(Size::heap_bytes).sum::<usize>()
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

    /// A constant of any width. Only intermediate results hold a constant past 63 bits.
    #[inline]
    pub(crate) fn wide(value: i128) -> Self {
        i64::try_from(value).map_or_else(|_| Self::assemble(Vec::new(), value), Self::from)
    }

    #[inline]
    pub(crate) fn as_wide(&self) -> Option<i128> {
        self.terms().is_empty().then(|| self.constant())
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

    /// Whether the size only adds and multiplies symbols and positive numbers. Such a size is never negative, and never
    /// falls as a symbol grows.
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
    pub(crate) fn complexity(&self) -> u64 {
        match &self.0 {
            Repr::Int(_) => 1,
            Repr::Polynomial(polynomial) => polynomial.complexity.into(),
        }
    }

    /// An estimate of the bytes that the size keeps on the heap. Numbers and shared symbols count as 0.
    pub(super) fn heap_bytes(&self) -> usize {
        let Repr::Polynomial(polynomial) = &self.0 else { return 0 };
        if self.as_symbol().is_some() && Arc::strong_count(polynomial) > 1 {
            return 0;
        }
        let mut bytes =
            2 * ALLOCATION_BYTES + size_of::<Polynomial>() + polynomial.terms.capacity() * size_of::<Term>();
        for Term { factors, .. } in &polynomial.terms {
            if factors.spilled() {
                bytes += factors.capacity() * size_of::<(Atom, u32)>();
            }
            for (atom, _) in factors {
                if let Atom::Call(_, arguments) = atom {
                    bytes += sizes_bytes(arguments);
                }
            }
        }
        bytes
    }

    /// The steps that multiplying by `other` costs.
    pub(crate) fn product_cost(&self, other: &Self) -> u64 {
        self.complexity() * (other.terms().len() as u64 + 1) + other.complexity() * (self.terms().len() as u64 + 1)
    }

    /// How deeply `//`, `min` and `max` nest in the size.
    pub(super) fn depth(&self) -> u32 {
        match &self.0 {
            Repr::Int(_) => 0,
            Repr::Polynomial(polynomial) => polynomial.depth,
        }
    }

    pub(super) fn assemble(terms: Vec<Term>, constant: i128) -> Self {
        let number_parts = |value: i128| if value.unsigned_abs() >> 32 == 0 { 1 } else { 3 };
        let mut parts = number_parts(constant);
        let mut depth = 0;
        for term in &terms {
            parts += number_parts(term.coefficient);
            for (atom, _) in &term.factors {
                match atom {
                    Atom::Symbol(name) => parts += 1 + name.len() as u64 / 12,
                    Atom::Call(_, arguments) => {
                        parts += 1 + arguments.iter().map(Self::complexity).sum::<u64>();
                        depth = arguments.iter().fold(depth, |deepest, inner| deepest.max(inner.depth() + 1));
                    }
                }
            }
        }
        let complexity = u32::try_from(parts).unwrap_or(u32::MAX);
        Self(Repr::Polynomial(Arc::new(Polynomial { terms, constant, complexity, depth })))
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

/// Inclusive bounds that always hold. A bound is absent if none is known, or it does not fit in an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// No value is smaller.
    pub lower: Option<i64>,
    /// No value is larger.
    pub upper: Option<i64>,
}
