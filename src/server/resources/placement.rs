//! How the code inside a call asks for another thread.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use http::Extensions;

use super::quota::Permit;
use super::workers::Job;

/// A request extension. The `offload` layer, which polls the call, puts it there and does what it asks.
#[derive(Clone, Default)]
pub(crate) struct Placement(Arc<Mutex<State>>);

/// A place is a job on a worker, or `None` for the connection's thread.
#[derive(Default)]
struct State {
    current: Option<Job>,
    wanted: Option<Job>,
    held: Option<Permit>,
}

impl Placement {
    pub(crate) fn of(extensions: &Extensions) -> Self {
        extensions.get::<Self>().expect("the stack has an offload layer above").clone()
    }

    /// Returns on a worker that was granted for `job`, or for `None` on the connection's thread.
    pub(crate) async fn move_to(&self, job: Option<Job>) {
        poll_fn(|_| {
            let mut state = self.state();
            state.wanted = job;
            // Nothing need wake the task: `offload` looks after each poll, and polls again after the move.
            if state.current == job { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// `None` on the connection's thread.
    pub(crate) fn job(&self) -> Option<Job> {
        self.state().current
    }

    /// Keeps `permit` until the current message has been answered.
    pub(crate) fn hold(&self, permit: Option<Permit>) {
        self.state().held = permit;
    }

    pub(crate) fn wants_to_move(&self) -> bool {
        let state = self.state();
        state.wanted != state.current
    }

    /// Where the call must be polled next.
    pub(crate) fn arrive(&self) -> Option<Job> {
        let mut state = self.state();
        state.current = state.wanted;
        state.current
    }

    /// Follows each response.
    pub(crate) fn reset(&self) {
        *self.state() = State::default();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
