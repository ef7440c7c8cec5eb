//! `Loop` and `Scan`. A loop of few trips is unrolled, and any other is followed by induction.

mod gathering;
mod induction;
mod operands;
mod scan;
mod unrolling;

pub(super) use scan::scan;

use crate::engine::onnx::call::{Call, Outputs, Step};

/// The rule of `Loop`.
pub(super) fn repeat(call: &mut Call) -> Step<Outputs> {
    let looped = operands::Loop::of(call)?;
    call.mark_checked();
    let unchecked_before = call.state.unchecked.len();
    if let Some(outputs) = unrolling::unrolled(call, &looped)? {
        return Ok(outputs);
    }
    // The induction covers the trips that unrolling had already run when it gave up.
    call.state.unchecked.truncate(unchecked_before);
    induction::by_induction(call, &looped)
}
