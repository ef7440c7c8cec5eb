//! How much of the server one graph's analysis may use.
//!
//! The size of a request does not tell how much memory or time its graph will take. So an analysis starts beside the
//! other heavy questions. If it outgrows that modest share, it pauses until it can have the bulk worker's share, and
//! then goes on from where it was. Small graphs pass it meanwhile.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tonic::Extensions;

use crate::server::layers::middleware::extension;
use crate::server::layers::offload::Placement;
use crate::server::limits::MIB;
use crate::server::resources::Job;
use crate::wire::Failure;

const MODEST_GRAPH_BYTES: usize = 24 * MIB;
const MODEST_GRAPH_TIME: Duration = Duration::from_secs(1);

pub(super) struct GraphShare {
    placement: Arc<Placement>,
    start: Instant,
    /// Whether the analysis got the large share, once it has asked.
    large_share: OnceLock<Result<(), Failure>>,
}

impl GraphShare {
    pub(super) fn of(call: &Extensions) -> Self {
        Self { placement: extension::<Placement>(call).clone(), start: Instant::now(), large_share: OnceLock::new() }
    }

    /// Whether an analysis that holds this much may go on. It blocks the worker while it waits for the large share.
    pub(super) fn has_room(&self, held_bytes: usize) -> bool {
        let is_modest = held_bytes <= MODEST_GRAPH_BYTES && self.start.elapsed() <= MODEST_GRAPH_TIME;
        if is_modest {
            return true;
        }
        let wait_for_large_share = || Handle::current().block_on(self.placement.change_job(Job::BULK, held_bytes));
        self.large_share.get_or_init(|| tokio::task::block_in_place(wait_for_large_share)).is_ok()
    }

    /// An analysis that was refused the large share has been cut short, so its outcome must not be used.
    pub(super) fn check_not_refused(&self) -> Result<(), Failure> {
        match self.large_share.get() {
            Some(Err(refusal)) => Err(refusal.clone()),
            Some(Ok(())) | None => Ok(()),
        }
    }
}
