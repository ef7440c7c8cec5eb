//! Requires the elements of an integer tensor to lie in a range, as indices, lengths and positions must.

use super::operands::is_empty;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::ranges::Span;
use crate::engine::onnx::call::Call;
use crate::engine::onnx::estimate::{Estimate, estimate};
use crate::engine::onnx::scalar::or_unknown;
use crate::engine::onnx::source::Source;
use crate::engine::onnx::value::Tensor;
use crate::engine::signature::ValueLimit;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dims;

const NOT_FOLLOWED: &str = "the values that it reads depend on data, and may be out of range";
const FROM_AN_INPUT: &str = "the values that it reads come from an input, and may be out of range";

/// Requires every element to be from `least` to `greatest`, unless the tensor is empty or a size in `unless_empty` is
/// 0.
///
/// What follows depends on what is known of the elements:
///
/// - If the least and the greatest are known, the request's sizes are required to put them in range.
/// - If the elements come from an input, the input's values are limited.
/// - Otherwise, estimated bounds give the sizes and values at which the node is sure to run. The rest is unchecked.
pub(super) fn require_values(
    call: &mut Call,
    tensor: &Tensor,
    least: &Size,
    greatest: &Size,
    unless_empty: &[Size],
) -> Result<()> {
    let others = unless_empty.iter().filter(|size| !tensor.shape.contains(size)).cloned().collect();
    RequiredRange { tensor, least, greatest, others }.require(call)
}

struct RequiredRange<'r> {
    tensor: &'r Tensor,
    least: &'r Size,
    greatest: &'r Size,
    /// Sizes other than the tensor's own. If one is 0, the kernel does not read the tensor.
    others: Dims,
}

impl RequiredRange<'_> {
    fn require(&self, call: &mut Call) -> Result<()> {
        let sizes: Dims = self.tensor.shape.iter().chain(&self.others).cloned().collect();
        if let Some(span) = self.tensor.span(call.cx)? {
            return call.require_unless_empty(&sizes, self.reached_ends_fit(&span)?, || self.refusal(&span));
        }
        let is_unread = is_empty(&sizes)?;
        if let Some(source) = or_unknown(Source::of(call.cx, self.tensor, self.least.clone(), self.greatest.clone()))? {
            return self.limit_input(call, &source, is_unread);
        }
        let general = estimate(call.cx, self.tensor, &Span::unbounded())?;
        let is_needed = self.reached_ends_fit(&general.span)?.or(!general.holds_if.clone());
        call.require_unless_empty(&sizes, is_needed, || self.refusal(&general.span))?;
        let is_enough = self.is_proved_by(&general)?;
        if !general.inputs.is_empty() && call.cx.prover().refutes(&is_enough)? {
            return self.suppose_inputs(call, general.sums_an_input, is_unread);
        }
        call.leave_unchecked_unless(excused(call, is_enough, is_unread)?, NOT_FOLLOWED)
    }

    /// Where the ends that some element reaches are in range. The node fails anywhere else.
    fn reached_ends_fit(&self, span: &Span) -> Result<Condition> {
        let least_fits = if span.reaches_least { self.fits_from_below(&span.least)? } else { true.into() };
        let greatest_fits =
            if span.reaches_greatest { Condition::at_least(self.greatest, &span.greatest)? } else { true.into() };
        Ok(least_fits.and(greatest_fits))
    }

    /// Where the estimate shows that every element is in range.
    fn is_proved_by(&self, Estimate { span, holds_if, .. }: &Estimate) -> Result<Condition> {
        if !span.has_both_bounds() {
            return Ok(false.into());
        }
        let ends_fit = self.fits_from_below(&span.least)?.and(Condition::at_least(self.greatest, &span.greatest)?);
        Ok(holds_if.clone().and(ends_fit))
    }

    fn fits_from_below(&self, element: &Size) -> Result<Condition> {
        // A plain size is never negative, so this common case needs no proof.
        if element.is_plain() && self.least.neg().is_plain() {
            return Ok(true.into());
        }
        Condition::at_least(element, self.least)
    }

    fn refusal(&self, span: &Span) -> Error {
        let least = span.known_least().map_or("?".into(), Size::to_string);
        let greatest = span.known_greatest().map_or("?".into(), Size::to_string);
        let size = self.greatest.add(&Size::ONE);
        let error = |message| Error::new(Reason::IndexOutOfRange, message).actual(&greatest);
        match size.ok().filter(|size| *self.least == Size::ZERO || *self.least == size.neg()) {
            Some(size) => {
                error(format!("indices from {least} to {greatest} do not fit in a size of {size}")).expected(size)
            }
            None => {
                error(format!("values from {least} to {greatest} must be from {} to {}", self.least, self.greatest))
            }
        }
    }

    /// Limits the values of the input that the elements come from. The limit becomes the range of the input's port if
    /// it is fixed and holds for every request. Otherwise it goes into an unchecked entry.
    fn limit_input(&self, call: &mut Call, source: &Source, is_unread: Condition) -> Result<()> {
        let min = source.min.clone();
        let max = source.max.clone();
        let mut is_always_read = true;
        for size in &self.others {
            is_always_read = is_always_read && call.is_positive(size)?;
        }
        if source.is_direct
            && is_always_read
            && !call.state.is_conditional
            && let Some((min, max)) = min.as_int().zip(max.as_int())
            && !self.may_rest_on_assumptions(call)?
        {
            let known = call.state.value_ranges.get(&source.input).copied().unwrap_or((min, max));
            let narrowed = (known.0.max(min), known.1.min(max));
            if narrowed.0 <= narrowed.1 {
                call.state.value_ranges.insert(source.input, narrowed);
                return Ok(());
            }
        }
        let input = call.state.input_names[source.input].into();
        let unless = if source.is_direct && is_always_read { false.into() } else { is_unread };
        call.limit_values(ValueLimit { input, min, max, is_required: source.is_whole }, unless, FROM_AN_INPUT)
    }

    /// Whether an assumption may have led to the range, by choosing a branch, ruling out an empty tensor or fixing a
    /// size. Such a range cannot go on a port, which refuses values at every size.
    fn may_rest_on_assumptions(&self, call: &Call) -> Result<bool> {
        for assumption in call.cx.raw_findings().filter(|finding| !finding.is_required) {
            if call.state.depth > 0 || !self.others.is_empty() {
                return Ok(true);
            }
            for symbol in assumption.condition.symbols() {
                if call.cx.simplify(&Size::symbol(symbol))?.as_int().is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Tries a few likely ranges for the inputs' values, and keeps the first under which the elements are in range.
    /// Inputs that are added up are supposed to be masks, and any others to be indices.
    fn suppose_inputs(&self, call: &mut Call, are_masks: bool, is_unread: Condition) -> Result<()> {
        let zero = &Size::ZERO;
        let one = &Size::ONE;
        let wrapped = self.greatest.complement();
        let as_indices = [(&wrapped, self.greatest), (self.least, self.greatest), (zero, self.greatest), (zero, one)];
        let as_masks = [(zero, one), (one, one)];
        for &(min, max) in if are_masks { &as_masks[..] } else { &as_indices } {
            let supposed = estimate(call.cx, self.tensor, &Span::between(min.clone(), max.clone()))?;
            let is_enough = self.is_proved_by(&supposed)?;
            let is_of_use = if are_masks {
                // The sum of a mask grows with the sizes, so it is enough that some sizes keep it in range.
                !call.cx.prover().refutes(&is_enough.clone().and(!is_unread.clone()))?
            } else {
                call.cx.proves(&is_enough.clone().or(is_unread.clone()))?
            };
            if !is_of_use {
                continue;
            }
            for input in supposed.inputs {
                let input = call.state.input_names[input].into();
                let min = min.clone();
                let max = max.clone();
                call.limit_values(
                    ValueLimit { input, min, max, is_required: false },
                    is_unread.clone(),
                    FROM_AN_INPUT,
                )?;
            }
            return call.leave_unchecked_unless(excused(call, is_enough, is_unread)?, NOT_FOLLOWED);
        }
        call.leave_unchecked_unless(is_unread, NOT_FOLLOWED)
    }
}

/// The condition that settles a node. A limit reads best alone, as in `seq <= 512`, so "or nothing is read" is added
/// only if it proves the node, or if no request meets the limit.
fn excused(call: &Call, is_enough: Condition, is_unread: Condition) -> Result<Condition> {
    let either = is_enough.clone().or(is_unread);
    Ok(if call.cx.proves(&either)? || call.cx.prover().refutes(&is_enough)? { either } else { is_enough })
}
