//! Yes-or-no statements about sizes. On numbers they fold to a constant and allocate nothing.

use std::collections::{BTreeSet, HashSet};
use std::ops::Not;
use std::sync::Arc;

use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_PARTS};
use crate::engine::size::{Name, Size};

/// The answer to a condition, over every value that its symbols may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Truth {
    Always,
    Never,
    /// Neither `Always` nor `Never` was proved.
    Depends,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }
}

/// How an expression compares with 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Zero,
    NonZero,
    NonNegative,
}

/// A condition with every `not` pushed into its comparisons. Members keep their order, so that `b != 0` stays before
/// the division by `b` that it guards.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Constant(bool),
    Compare(Size, Relation),
    All(Arc<[Condition]>),
    Any(Arc<[Condition]>),
}

impl From<bool> for Condition {
    #[inline]
    fn from(holds: bool) -> Self {
        Self::Constant(holds)
    }
}

impl Condition {
    #[inline]
    pub(crate) fn equal(a: &Size, b: &Size) -> Result<Self> {
        match (a.as_int(), b.as_int()) {
            (Some(a), Some(b)) => Ok((a == b).into()),
            _ if a == b => Ok(true.into()),
            _ => Self::compare(a.sub(b)?, Relation::Zero),
        }
    }

    #[inline]
    pub(crate) fn at_least(a: &Size, b: &Size) -> Result<Self> {
        match (a.as_int(), b.as_int()) {
            (Some(a), Some(b)) => Ok((a >= b).into()),
            _ => Self::compare(a.sub(b)?, Relation::NonNegative),
        }
    }

    pub(crate) fn greater(a: &Size, b: &Size) -> Result<Self> {
        Ok(!Self::at_least(b, a)?)
    }

    /// `size == value`.
    #[inline]
    pub(crate) fn is(size: &Size, value: i64) -> Result<Self> {
        Self::equal(size, &value.into())
    }

    /// `size >= 0`.
    #[inline]
    pub(crate) fn is_nonnegative(size: &Size) -> Result<Self> {
        Self::at_least(size, &Size::ZERO)
    }

    /// The comparison with its coefficients in lowest terms.
    pub(super) fn compare(size: Size, relation: Relation) -> Result<Self> {
        let content = size.content();
        let constant = size.constant();
        Ok(match relation {
            Relation::NonNegative if content == 0 => (constant >= 0).into(),
            // `not` moves the constant by one, which must never overflow.
            Relation::NonNegative if constant.abs() == i128::MAX => Err(Error::limit("bits in a coefficient", 127))?,
            Relation::NonNegative => Self::Compare(size.scaled_down(content)?, relation),
            _ if content == 0 => ((constant == 0) == (relation == Relation::Zero)).into(),
            _ if constant % content != 0 => (relation == Relation::NonZero).into(),
            _ if size.terms()[0].coefficient < 0 => Self::Compare(size.neg().scaled_down(content)?, relation),
            _ => Self::Compare(size.scaled_down(content)?, relation),
        })
    }

    pub(crate) fn all(members: impl IntoIterator<Item = Self>) -> Self {
        Self::join(true, members)
    }

    pub(crate) fn any(members: impl IntoIterator<Item = Self>) -> Self {
        Self::join(false, members)
    }

    /// `all`, for members that can fail to be built. It stops at the first member that is false.
    pub(crate) fn try_all(members: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        Self::try_join(true, members)
    }

    pub(crate) fn try_any(members: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        Self::try_join(false, members)
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => (a && b).into(),
            (a, b) => Self::all([a, b]),
        }
    }

    #[inline]
    pub(crate) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => (a || b).into(),
            (a, b) => Self::any([a, b]),
        }
    }

    pub(super) fn try_join(is_all: bool, members: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut fault = None;
        let joined = Self::join(is_all, members.into_iter().map_while(|m| m.map_err(|e| fault = Some(e)).ok()));
        fault.map_or(Ok(joined), Err)
    }

    pub(super) fn join(is_all: bool, members: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for member in members {
            match (member, is_all) {
                (Self::Constant(holds), _) if holds == is_all => {}
                (decisive @ Self::Constant(_), _) => return decisive,
                (Self::All(inner), true) | (Self::Any(inner), false) => kept.extend(inner.iter().cloned()),
                (member, _) => kept.push(member),
            }
        }
        if kept.len() > 1 {
            let mut seen = HashSet::new();
            kept.retain(|member| seen.insert(member.clone()));
        }
        match (kept.len(), is_all) {
            (0 | 1, _) => kept.pop().unwrap_or(Self::Constant(is_all)),
            (_, true) => Self::All(kept.into()),
            (_, false) => Self::Any(kept.into()),
        }
    }

    /// The condition with each comparison replaced. It short-circuits, as Python's `and` and `or` do.
    pub(super) fn map(&self, replace: &mut impl FnMut(&Size, Relation) -> Result<Self>) -> Result<Self> {
        match self {
            Self::Constant(_) => Ok(self.clone()),
            Self::Compare(size, relation) => replace(size, *relation),
            Self::All(members) => Self::try_all(members.iter().map(|member| member.map(replace))),
            Self::Any(members) => Self::try_any(members.iter().map(|member| member.map(replace))),
        }
    }

    pub(crate) fn map_sizes(&self, mut replace: impl FnMut(&Size) -> Result<Size>) -> Result<Self> {
        self.map(&mut |size, relation| Self::compare(replace(size)?, relation))
    }

    pub(crate) fn visit_sizes<'a>(&'a self, visit: &mut impl FnMut(&'a Size)) {
        match self {
            Self::Constant(_) => {}
            Self::Compare(size, _) => visit(size),
            Self::All(members) | Self::Any(members) => members.iter().for_each(|member| member.visit_sizes(visit)),
        }
    }

    pub(crate) fn symbols(&self) -> BTreeSet<Name> {
        let mut names = BTreeSet::new();
        self.visit_sizes(&mut |size| size.visit_symbols(&mut |name| names.extend([name.clone()])));
        names
    }

    /// Whether the condition holds, evaluated with short-circuiting. `None` if a size that is reached has no value,
    /// overflows or divides by zero.
    pub(crate) fn evaluate(&self, value_of: &impl Fn(&str) -> Option<i64>) -> Option<bool> {
        match self {
            Self::Constant(holds) => Some(*holds),
            Self::Compare(size, relation) => size.evaluate(value_of).map(|value| match relation {
                Relation::Zero => value == 0,
                Relation::NonZero => value != 0,
                Relation::NonNegative => value >= 0,
            }),
            Self::All(members) | Self::Any(members) => {
                let decisive = matches!(self, Self::Any(_));
                let mut outcomes = members.iter().map(|member| member.evaluate(value_of));
                outcomes.find(|&outcome| outcome != Some(!decisive)).unwrap_or(Some(!decisive))
            }
        }
    }

    /// The condition that no size here divides by zero, including the sizes that short-circuiting would skip.
    pub(crate) fn is_defined(&self) -> Result<Self> {
        let mut divisions = Vec::new();
        self.visit_sizes(&mut |size| divisions.push(size.is_defined()));
        Self::try_all(divisions)
    }

    /// The left side minus the right side, if the condition is an equality.
    pub(crate) fn as_equality(&self) -> Option<&Size> {
        if let Self::Compare(difference, Relation::Zero) = self { Some(difference) } else { None }
    }

    pub(crate) fn is_inequality(&self) -> bool {
        matches!(self, Self::Compare(_, Relation::NonNegative))
    }

    /// The members that must all hold.
    pub(crate) fn conjuncts(&self) -> &[Self] {
        match self {
            Self::All(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn complexity(&self) -> u64 {
        let mut parts = 1;
        self.visit_sizes(&mut |size| parts += size.complexity());
        parts
    }

    /// An estimate of the bytes that the condition keeps on the heap.
    pub(crate) fn heap_bytes(&self) -> usize {
        let mut bytes = 0;
        self.visit_sizes(&mut |size| bytes += 2 * size_of::<Self>() + size.heap_bytes());
        bytes
    }

    fn depth(&self) -> u32 {
        match self {
            Self::All(members) | Self::Any(members) => 1 + members.iter().map(Self::depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Checks the limits on expressions. A condition that a program builds could otherwise double on every line.
    pub(crate) fn within_limits(self) -> Result<Self> {
        if self.complexity() > MAX_EXPRESSION_PARTS.into() {
            Err(Error::limit("parts in a condition", MAX_EXPRESSION_PARTS))
        } else if self.depth() > MAX_EXPRESSION_DEPTH {
            Err(Error::limit("levels of `and` and `or` in a condition", MAX_EXPRESSION_DEPTH))
        } else {
            Ok(self)
        }
    }
}

impl Not for Condition {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        match self {
            Self::Constant(holds) => Self::Constant(!holds),
            Self::Compare(size, Relation::Zero) => Self::Compare(size, Relation::NonZero),
            Self::Compare(size, Relation::NonZero) => Self::Compare(size, Relation::Zero),
            Self::Compare(size, Relation::NonNegative) => Self::Compare(size.complement(), Relation::NonNegative),
            Self::All(members) => Self::Any(members.iter().cloned().map(Not::not).collect()),
            Self::Any(members) => Self::All(members.iter().cloned().map(Not::not).collect()),
        }
    }
}
