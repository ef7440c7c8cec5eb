//! Rewrites a tensor's sizes as the facts change, and makes a tensor valid without the facts, for use in an answer.

use super::dims::indices;
use super::strided::{Tensor, check_fits};
use super::strides::{dense_strides, row_major_order};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Atom, Condition, Function, Size};

impl Tensor {
    /// The tensor with `change` applied to each size, which must keep the size's value. Dense strides are recomputed
    /// from the new shape, so that they are still recognised as dense.
    pub fn map_sizes<'c>(
        &self,
        cx: &mut Context<'c>,
        mut change: impl FnMut(&mut Context<'c>, &Size) -> Result<Size>,
    ) -> Result<Self> {
        if self.is_static() {
            return Ok(self.clone());
        }
        let order = if self.kept_order.is_empty() { &row_major_order(self.rank()) } else { &self.kept_order };
        let mut changed = self.clone();
        let mut fills_buffer = false;
        if self.layout.follows(cx, indices(order)) {
            changed.layout.shape = self.shape().iter().map(|size| change(cx, size)).collect::<Result<_>>()?;
            changed.layout.offset = change(cx, &self.layout.offset)?;
            changed.layout.strides = dense_strides(cx, changed.shape(), indices(order))?;
            fills_buffer = self.nbytes(cx).is_ok_and(|nbytes| nbytes == self.buffer);
        } else {
            changed.layout = self.layout.map_sizes(|size| change(cx, size))?;
        }
        changed.buffer = if fills_buffer {
            changed.nbytes(cx)?
        } else {
            self.buffer.as_ref().map(|size| change(cx, size)).transpose()?
        };
        check_fits(changed.dtype, &changed.layout).map(|()| changed)
    }

    /// The tensor as an answer gives it. A spec carries ranges but no other facts, so a size such as `a - b` becomes
    /// `max(a - b, 0)`, which is equal where the facts hold and valid everywhere.
    pub fn standalone(&self, cx: &mut Context) -> Result<Self> {
        let tensor = self.map_sizes(cx, |cx, size| cx.prover().normal_form(size)?.check_i64())?;
        if tensor.is_static() || cx.facts.count() == 0 {
            return Ok(tensor);
        }
        let mut alone = Context::over(tensor.own_scope(&cx.scope), cx.budget);
        // Reuse the cached proofs, because a trace converts each tensor twice: as a result, and again as an argument.
        alone.facts = cx.facts.ranges_alone();
        let mut tensor = tensor.map_sizes(&mut alone, |alone, size| valid_everywhere(cx, alone, size))?;
        if let Some((buffer, needed)) = tensor.buffer.as_ref().zip(tensor.needed_nbytes(&alone)?)
            && alone.prover().has_example(&Condition::greater(&needed, buffer)?)?
        {
            tensor.buffer = Some(alone.prover().normal_form(&alone.max(buffer, &needed)?)?);
        }
        cx.facts.keep_answers_of(alone.facts);
        Ok(tensor)
    }

    /// The conditions that no size divides by zero or is negative, and that the buffer holds the elements.
    pub fn validity(&self, cx: &Context) -> Result<Vec<Condition>> {
        let sizes = self.sizes().filter(|size| !size.is_plain());
        let mut needs = sizes
            .map(|size| Ok(size.is_defined()?.and(Condition::is_nonnegative(size)?)))
            .collect::<Result<Vec<_>>>()?;
        if let Some((buffer, needed)) = self.buffer.as_ref().zip(self.needed_nbytes(cx)?) {
            needs.push(Condition::at_least(buffer, &needed)?);
        }
        Ok(needs)
    }

    /// `storage_nbytes`, or `None` if its formula is too long. The buffer is then checked only once the symbols are
    /// bound.
    pub(super) fn needed_nbytes(&self, cx: &Context) -> Result<Option<Size>> {
        Ok(cx.budget.unless_too_long(self.storage_nbytes(cx))?.flatten())
    }
}

fn valid_everywhere(known: &Context, alone: &Context, size: &Size) -> Result<Size> {
    if size.is_plain() {
        return Ok(size.clone());
    }
    let mut divisions = Vec::new();
    let mut total = size.clone();
    size.visit_atoms(&mut |atom| divisions.extend(matches!(atom, Atom::Call(Function::Floor, _)).then_some(atom)));
    // Replace outer divisions first. Replacing an inner one first would change the outer one, which would no longer
    // match.
    for &division in divisions.iter().rev() {
        let Atom::Call(_, operands) = division else { continue };
        let dividend = &operands[0];
        let divisor = &operands[1];
        if alone.prover().refutes(&Condition::is(divisor, 0)?)? {
            continue;
        }
        let nonzero = match known.proves(&Condition::is_nonnegative(divisor)?)? {
            true => alone.max(divisor, &Size::ONE)?,
            false => {
                alone.add(divisor, &alone.max(&alone.sub(&Size::ONE, &alone.mul(divisor, divisor)?)?, &Size::ZERO)?)?
            }
        };
        let quotient = alone.prover().floor_div(dividend, &nonzero)?;
        total = total.replaced(&|atom| (atom == division).then(|| quotient.clone()), alone.budget)?;
    }
    if alone.prover().has_example(&!Condition::is_nonnegative(&total)?)? {
        total = alone.max(&total, &Size::ZERO)?;
    }
    alone.prover().normal_form(&total)
}
