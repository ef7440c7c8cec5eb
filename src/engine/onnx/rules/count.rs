//! Requires the target of a `Reshape` to have as many elements as its input, in the simplest form that can be found.

use super::operands::{are_nonempty, is_empty};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::onnx::call::Call;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::periodic::restated;
use crate::engine::onnx::scalar::or_unknown;
use crate::engine::symbolic::{Atom, Condition, Size};
use crate::engine::tensor::Dims;

/// A size that every usual stride and window divides.
const ROUND: i64 = 1024 * 9 * 5 * 7;

/// The products of the two lists, without the dynamic factors that both have. `may_cancel` says whether a factor can be
/// left out, which is wrong where it may be 0.
fn cancelled(
    call: &mut Call,
    left: &[Size],
    right: &[Size],
    mut may_cancel: impl FnMut(&mut Call, &Size) -> Result<bool>,
) -> Result<(Size, Size)> {
    let mut left = Dims::from(left);
    let mut kept = Dims::new();
    for size in right {
        match left.iter().position(|other| other == size && size.as_int().is_none()) {
            Some(index) if may_cancel(call, size)? => drop(left.remove(index)),
            _ => kept.push(size.clone()),
        }
    }
    let mut top = call.cx.product(&left)?;
    let mut bottom = call.cx.product(&kept)?;
    if top == bottom || bottom.as_int().is_some() {
        return Ok((top, bottom));
    }
    // A size on one side may be a product of several on the other, as `batch*heads` is.
    for size in left.iter().chain(&kept).filter(|size| size.as_int().is_none()) {
        let factor = size.primitive()?;
        if let Some(new_top) = top.exact_quotient(&factor, call.cx.budget)
            && let Some(new_bottom) = bottom.exact_quotient(&factor, call.cx.budget)
            && may_cancel(call, &factor)?
        {
            (top, bottom) = (new_top, new_bottom);
        }
    }
    Ok((top, bottom))
}

pub(super) fn require_same_count(
    call: &mut Call,
    from: &[Size],
    to: &[Size],
    refuse: impl Fn() -> Error,
) -> Result<()> {
    let (have, need) = cancelled(call, from, to, |_, _| Ok(true))?;
    if have == need {
        return Ok(());
    }
    let (have, need) = cancelled(call, from, to, |call, size| call.assume_nonempty(size))?;
    let same = match or_unknown(equal_by_symbol(call.cx, &have, &need))? {
        Some(same) => same,
        None => Condition::equal(&have, &need)?,
    };
    call.require_or(same, refuse)
}

/// The size that a -1 in the target stands for. `others` are the target's other sizes, which are not 0 where the node
/// runs.
pub(super) fn remaining_size(
    call: &mut Call,
    from: &[Size],
    others: &[Size],
    refuse: impl Fn() -> Error,
) -> Result<Size> {
    let (count, divisor) = cancelled(call, from, others, |_, _| Ok(true))?;
    if let Some(size) = count.exact_quotient(&divisor, call.cx.budget) {
        return Ok(size);
    }
    let size = call.cx.quotient(&count, &divisor)?;
    let divides = Condition::equal(&call.cx.mul(&size, &divisor)?, &count)?;
    call.require_unless_empty(others, divides, refuse)?;
    Ok(size)
}

/// `Reshape` reads a 0 in its target as "keep the input's size", also where a small input rounds a size such as `h //
/// 8` down to 0. If the node is then sure to fail, the size is required to be positive. A mere assumption would leave
/// those requests unchecked.
pub(super) fn require_no_stray_zero(call: &mut Call, from: &[Size], target: &[Element]) -> Result<()> {
    for size in target.iter().filter_map(Element::size).filter(|size| size.as_int().is_none() && !size.is_plain()) {
        if call.state.is_on_data(size) || call.is_positive(size)? || !call.is_nonnegative(size)? {
            continue;
        }
        let plain = from.iter().filter(|size| size.is_plain());
        let filled = are_nonempty(plain)?;
        let Some(at_zero) = call.cx.supposing(&Condition::is(size, 0)?.and(filled.clone()))? else { continue };
        if never_fits(&at_zero, from, target)? && call.assume(filled)? {
            call.require_at_least("a size of the new shape", size, &Size::ONE)?;
        }
    }
    Ok(())
}

/// Whether the `Reshape` is proved to fail under the facts of `cx`.
fn never_fits(cx: &Context, from: &[Size], target: &[Element]) -> Result<bool> {
    let mut sizes = Dims::new();
    for (axis, element) in target.iter().enumerate().filter(|(_, element)| element.as_int() != Some(-1)) {
        let Element::Int(size) = element else { return Ok(false) };
        if from.get(axis) == Some(size) || cx.proves(&Condition::at_least(size, &Size::ONE)?)? {
            sizes.push(size.clone());
        } else if !cx.proves(&Condition::is(size, 0)?)? {
            return Ok(false);
        } else if let Some(kept) = from.get(axis) {
            sizes.push(kept.clone());
        } else {
            return Ok(true);
        }
    }
    // The target has a -1, which cannot be inferred beside a size of 0.
    if sizes.len() < target.len() {
        return cx.proves(&is_empty(&sizes)?);
    }
    Ok(cx.proves(&is_empty(from)?.and(!is_empty(&sizes)?))?
        || cx.prover().refutes(&Condition::equal(&cx.product(from)?, &cx.product(&sizes)?)?)?)
}

/// States `have == need` as one equality for each symbol, if that means the same.
///
/// It does if both sides are products of one factor for each symbol, and every factor of one side is at least its
/// partner. For example, padded rows times padded columns equal rows times columns only if neither was padded.
fn equal_by_symbol(cx: &Context, have: &Size, need: &Size) -> Result<Option<Condition>> {
    let symbols = have.symbols();
    if !(2..=3).contains(&symbols.len()) || symbols != need.symbols() || have.depth() + need.depth() == 0 {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for name in &symbols {
        // Fixing the other symbols leaves this symbol's factor, which is then scaled to grow as its partner does.
        let others = |atom: &Atom| matches!(atom, Atom::Symbol(other) if other != name).then(|| ROUND.into());
        let a = have.replaced(&others, cx.budget)?.primitive()?;
        let b = need.replaced(&others, cx.budget)?.primitive()?;
        let growth = |size: &Size| size.evaluate(&|_| Some(2 * ROUND))?.checked_sub(size.evaluate(&|_| Some(ROUND))?);
        let (Some(rate_a @ 1..), Some(rate_b @ 1..)) = (growth(&a), growth(&b)) else { return Ok(None) };
        pairs.push((cx.mul(&a, &Size::wide(rate_b))?, cx.mul(&b, &Size::wide(rate_a))?));
    }
    let left = cx.product(pairs.iter().map(|pair| &pair.0))?;
    let right = cx.product(pairs.iter().map(|pair| &pair.1))?;
    if cx.mul(&left, need)? != cx.mul(&right, have)? || !cx.proves(&Condition::at_least(need, &Size::ONE)?)? {
        return Ok(None);
    }
    for is_larger in [true, false] {
        let is_ordered = |(a, b): &(Size, Size)| {
            let (high, low) = if is_larger { (a, b) } else { (b, a) };
            let is_ordered = Condition::at_least(high, low)?;
            Ok(restated(cx, &is_ordered).unwrap_or(is_ordered).and(Condition::at_least(low, &Size::ONE)?))
        };
        if cx.proves(&Condition::try_all(pairs.iter().map(is_ordered))?)? {
            return Condition::try_all(pairs.iter().map(|(a, b)| Condition::equal(a, b))).map(Some);
        }
    }
    Ok(None)
}
