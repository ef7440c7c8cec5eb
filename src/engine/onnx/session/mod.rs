//! The memory of an ONNX Runtime session with default options on a CPU, after any number of runs at one size.
//!
//! The first run takes each buffer from an arena that never shrinks, and notes where the buffers could lie in one block.
//! The second run takes that whole block from the arena too. So the buffers count twice. Outputs and kernels' scratch
//! space are not in the block. They mostly land where they did before, but count twice too if the arena moves them.
//!
//! `plan` rewrites the graph into the buffers that the runtime allocates, and the peak of those is the usual pass.

mod kernels;
mod loading;
mod naming;
mod plan;

use super::allowance::Allowance;
use super::model::Model;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{self, Graph, Precision, Share};
use crate::engine::symbolic::Size;
pub(super) use kernels::computed_in;
use loading::Constants;
use plan::Plan;

/// A margin, in percent. A buffer that fits no gap goes on top of the others, both in the arena and in the block. So a
/// chain of nodes with two buffers live may take the room of three.
const GAPS: i128 = 50;
/// A margin, in percent. The arena has an index of 1/32 of each region, and the regions double, so they may add up to
/// four times what is asked of them.
const INDEX: i128 = 13;
/// The arena's first region, which also holds the values that are too small to plan.
const FIRST_REGION_BYTES: i64 = 1 << 20;

pub(super) struct Session {
    /// What loading takes beside the stored weights.
    pub loading_nbytes: i64,
    /// What requests of one size add to the loaded model is the largest of these.
    pub working_nbytes: Vec<Size>,
}

/// Adds the planned buffers to the graph's values. The error says why the memory is not known.
pub(super) fn session<'m>(
    cx: &Context,
    model: &'m Model<'m>,
    graph: &mut Graph<'m>,
    precision: Precision,
    allowance: &Allowance,
) -> Result<Session> {
    let constants = Constants::of(cx, graph)?;
    let Plan { buffers, beside_block, inputs } = Plan::of(cx, model, graph, &constants, allowance)?;
    // In the first case the buffers leave gaps. In the second, the second run finds none of the first one's memory.
    let planned = Share { block: &buffers, percents: [2 * (100 + GAPS), 200 + INDEX] };
    let others = [
        Share { block: &beside_block, percents: [100 + INDEX, 200 + INDEX] },
        Share { block: &inputs, percents: [100, 100] },
    ];
    let Some(sums) = graph::sum_of_peaks(cx, graph, planned, &others, precision)? else {
        return Err(Error::argument("the graph has values whose size is unknown"));
    };
    let working_nbytes = sums.iter().map(|sum| cx.add(sum, &FIRST_REGION_BYTES.into())).collect::<Result<_>>()?;
    Ok(Session { loading_nbytes: constants.loading_nbytes(), working_nbytes })
}
