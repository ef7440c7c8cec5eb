//! Ranges of values that a kernel checks only at some sizes, or only in some of a tensor's elements.

use super::value_range::require_values;
use crate::engine::error::Result;
use crate::engine::onnx::call::Call;
use crate::engine::onnx::unchecked::without_refusing;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};

/// The least and the greatest value that is allowed.
pub(super) type Limits<'s> = [&'s Size; 2];

/// Requires every element to be in range, at the sizes where the condition holds.
pub(super) fn require_values_if(call: &mut Call, condition: Condition, tensor: &Tensor, limits: Limits) -> Result<()> {
    let [least, greatest] = limits;
    if call.cx.proves(&condition)? {
        return require_values(call, tensor, least, greatest, &[]);
    }
    if call.state.is_about_data(&condition) {
        return expect_values_if(call, true.into(), tensor, limits);
    }
    let Call { node, inputs, walk, .. } = *call;
    let was_conditional = std::mem::replace(&mut call.state.is_conditional, true);
    let state = &mut *call.state;
    let outcome = call.cx.under(condition, |cx| {
        let mut call = Call { cx, state, node, inputs, walk, is_checked: false };
        require_values(&mut call, tensor, least, greatest, &[])
    });
    call.state.is_conditional = was_conditional;
    outcome.map(drop)
}

/// Leaves the node unchecked where the condition holds and an element may be out of range. It refuses nothing, since
/// the kernel may never read the element.
pub(super) fn expect_values_if(call: &mut Call, condition: Condition, tensor: &Tensor, limits: Limits) -> Result<()> {
    let Call { node, inputs, walk, .. } = *call;
    let condition = if call.state.is_about_data(&condition) { true.into() } else { condition };
    let outcome = without_refusing(call.cx, call.state, |cx, state| {
        let mut call = Call { cx, state, node, inputs, walk, is_checked: false };
        require_values_if(&mut call, condition.clone(), tensor, limits)
    });
    match outcome {
        Err(error) if error.is_failure_of_the_program() => {
            call.leave_unchecked_unless(!condition, "some values are out of range, and it may read those")
        }
        outcome => outcome,
    }
}
