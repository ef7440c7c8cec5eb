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
/// Above the header of a GGUF file with the largest vocabulary.
const MODEST_READ_BYTES: usize = 16 * MIB;
const MODEST_GRAPH_TIME: Duration = Duration::from_secs(1);

pub(super) struct GraphShare {
    placement: Arc<Placement>,
    runtime: Handle,
    /// When the analysis began, which may be long after the call did.
    start: OnceLock<Instant>,
    /// Whether the analysis got the large share, once it has asked.
    large_share: OnceLock<Result<(), Failure>>,
    /// The same for the reading of the model's files.
    large_read: OnceLock<Result<(), Failure>>,
}

impl GraphShare {
    pub(super) fn of(call: &Extensions) -> Self {
        Self {
            placement: extension::<Placement>(call).clone(),
            runtime: Handle::current(),
            start: OnceLock::new(),
            large_share: OnceLock::new(),
            large_read: OnceLock::new(),
        }
    }

    /// Whether an analysis that holds this much may go on. It blocks the worker while it waits for the large share.
    pub(super) fn has_room(&self, held_bytes: usize) -> bool {
        let elapsed = self.start.get_or_init(Instant::now).elapsed();
        let is_modest = held_bytes <= MODEST_GRAPH_BYTES && elapsed <= MODEST_GRAPH_TIME;
        is_modest || self.large_share.get_or_init(|| self.wait_for(Job::BULK, held_bytes)).is_ok()
    }

    /// The same for a reading that has come this far. Any of its threads may ask.
    pub(super) fn has_room_to_read(&self, bytes: usize) -> bool {
        bytes <= MODEST_READ_BYTES || self.large_read.get_or_init(|| self.wait_for(Job::LARGE_READ, bytes)).is_ok()
    }

    fn wait_for(&self, job: Job, held_bytes: usize) -> Result<(), Failure> {
        tokio::task::block_in_place(|| self.runtime.block_on(self.placement.change_job(job, held_bytes)))
    }

    /// Work that was refused a large share has been cut short, so its outcome must not be used.
    pub(super) fn check_not_refused(&self) -> Result<(), Failure> {
        [&self.large_share, &self.large_read].into_iter().filter_map(OnceLock::get).try_for_each(Clone::clone)
    }
}
