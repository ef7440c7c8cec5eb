//! Sizes that depend on a condition, written as one expression.

use super::state::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Atom, Condition, Function, Relation, Size};

/// Makes a size from a branch safe to evaluate outside the branch, where one of its divisors may be 0. The value is
/// unchanged wherever the divisors are positive.
pub(crate) fn defined_everywhere(cx: &Context, size: &Size) -> Result<Size> {
    if size.depth() == 0 || cx.proves(&size.is_defined()?)? {
        return Ok(size.clone());
    }
    let guarded = |atom: &Atom| {
        let Atom::Call(Function::Floor, operands) = atom else { return None };
        let [dividend, divisor] = [0, 1].map(|at| defined_everywhere(cx, &operands[at]).ok());
        cx.quotient(&dividend?, &divisor?).ok()
    };
    size.replaced(&guarded, cx.budget)
}

/// 1 where the condition holds, and 0 elsewhere.
pub(crate) fn indicator(cx: &Context, condition: &Condition) -> Result<Size> {
    match condition {
        Condition::Constant(holds) => Ok(i64::from(*holds).into()),
        Condition::Compare(size, Relation::NonNegative) => cx.one_if_positive(&cx.add(size, &Size::ONE)?),
        Condition::Compare(size, Relation::NonZero) => cx.min(&cx.max(size, &size.neg())?, &Size::ONE),
        Condition::Compare(_, Relation::Zero) => cx.sub(&Size::ONE, &indicator(cx, &!condition.clone())?),
        Condition::All(members) => members.iter().try_fold(Size::ONE, |all, one| cx.min(&all, &indicator(cx, one)?)),
        Condition::Any(members) => members.iter().try_fold(Size::ZERO, |any, one| cx.max(&any, &indicator(cx, one)?)),
    }
}

/// One expression that is `a` where the condition holds, and `b` elsewhere.
pub(crate) fn either(cx: &Context, condition: &Condition, a: &Size, b: &Size) -> Result<Size> {
    let same = Condition::equal(a, b)?;
    let opposite = !condition.clone();
    if cx.proves(&same.clone().or(condition.clone()))? {
        return Ok(a.clone());
    } else if cx.proves(&same.or(opposite.clone()))? {
        return Ok(b.clone());
    }
    let wins = |high: &Size, low: &Size| {
        let first = opposite.clone().or(Condition::at_least(high, low)?);
        cx.proves(&first.and(condition.clone().or(Condition::at_least(low, high)?)))
    };
    if wins(a, b)? {
        cx.max(a, b)
    } else if wins(b, a)? {
        cx.min(a, b)
    } else {
        cx.add(b, &cx.mul(&indicator(cx, condition)?, &cx.sub(a, b)?)?)
    }
}
