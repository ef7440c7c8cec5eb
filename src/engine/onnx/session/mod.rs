//! The memory of an ONNX Runtime session with default options on a CPU, after any number of runs at one size.
//!
//! The first run takes each buffer from an arena that never shrinks, and notes where the buffers could lie in one block.
//! The second run takes that whole block from the arena too. So the buffers count twice. Outputs and kernels' scratch
//! space are not in the block, but the second run may move them.
//!
//! `optimizer` fuses nodes as the runtime does, and `plan` rewrites them into the buffers that it allocates. The peak of
//! those is the usual pass. `slack` says how many times each counts, with the allocators' gaps. `file` and `loading`
//! count what is there before any run.

mod arena;
mod file;
mod loading;
mod naming;
mod optimizer;
mod plan;
mod slack;

use super::state::State;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{self, Block, Precision, Share};
use crate::engine::symbolic::Size;
use arena::FIRST_REGION_BYTES;
use loading::Constants;
use optimizer::optimized;
use plan::Plan;
use slack::SMALL_ARENA_BYTES;

pub(super) struct Session {
    /// What loading takes beside the stored weights.
    pub loading_nbytes: i64,
    /// What requests of one size add to the loaded model is the largest of these.
    pub working_nbytes: Vec<Size>,
}

/// Adds the planned buffers to the graph's values. The error says why the memory is not known.
pub(super) fn session<'m>(cx: &Context, state: &mut State<'m>, precision: Precision) -> Result<Session> {
    let State { model, graph, scalars, allowance, .. } = state;
    let original = std::mem::take(&mut graph.main);
    let main = optimized(graph, scalars, &original, allowance);
    graph.main = original;
    let main = main?;

    let constants = Constants::of(cx, graph, &main)?;
    let loading_nbytes = file::loaded_nbytes(model, &main).saturating_add(constants.loading_nbytes());
    let plan = Plan::of(cx, model, graph, &main, &constants, allowance)?;
    let percents = slack::percents(cx, graph, &plan);
    let percent = |owner| if plan.in_block.contains(&owner) { percents.in_block } else { percents.beside_block };
    let buffers = Share { block: &plan.steps, percent: &percent };
    let inputs = Block { inputs: main.inputs, ..Block::default() };
    let scales = [100, percents.when_large];
    let Some([mut sums, when_large]) = graph::sum_of_peaks(cx, graph, buffers, scales, &inputs, precision)? else {
        return Err(Error::argument("the graph has values whose size is unknown"));
    };
    if percents.when_large > 100 {
        // The steeper formulas take over where the arena becomes large.
        let head_start = Size::wide(SMALL_ARENA_BYTES * (100 - percents.when_large) / 100);
        for sum in &when_large {
            if cx.prover().bounds(sum)?.upper.is_none_or(|most| i128::from(most) > SMALL_ARENA_BYTES) {
                sums.push(cx.add(sum, &head_start)?);
            }
        }
    }
    // The first region also holds the values that are too small to plan.
    let first_region = Size::wide(FIRST_REGION_BYTES.into());
    let working_nbytes = sums.iter().map(|sum| cx.add(sum, &first_region)).collect::<Result<_>>()?;
    Ok(Session { loading_nbytes, working_nbytes })
}
