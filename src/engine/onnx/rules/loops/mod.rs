//! `Loop` and `Scan`. A loop of few trips is unrolled, and any other is followed by induction.

mod gathering;
mod induction;
mod operands;
mod scan;
mod unrolling;

pub(super) use scan::scan;

use crate::engine::onnx::call::{Call, Outputs, Step};

pub(super) fn repeat(call: &mut Call) -> Step<Outputs> {
    let this = operands::Loop::of(call)?;
    call.mark_checked();
    let entries = call.state.unchecked.len();
    if let Some(outputs) = unrolling::unrolled(call, &this)? {
        return Ok(outputs);
    }
    call.state.unchecked.truncate(entries);
    induction::by_induction(call, &this)
}
