//! Polls each call on the thread that its `Placement` asks for, so that heavy work holds up no light call.
//!
//! tonic decodes before it calls a handler and encodes after, so it is not enough for a handler to hand its own
//! part to a worker. The whole future moves, and for a stream the future of its next response.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use scopeguard::ScopeGuard;

use super::middleware::{HttpRequest, HttpResult, Next, extension, map_frames};
use crate::questions::Caller;
use crate::server::methods::Method;
use crate::server::resources::{ConnectionState, Job, Permit, Workers};
use crate::wire::Failure;

/// After a call has held the thread for longer, its connection lets others have it.
const LONG_POLL: Duration = Duration::from_micros(200);

pub(crate) async fn offload(workers: &'static Workers, mut request: HttpRequest, next: Next) -> HttpResult {
    let method = Method::of(&request);
    let connection = extension::<ConnectionState>(request.extensions()).clone();
    let placement = Arc::new(Placement { workers, connection, state: Mutex::default(), is_abandoned: false.into() });
    request.extensions_mut().insert(placement.clone());
    let response = placement.run(next.run(request)).await??;
    if !method.streams_responses {
        return Ok(response);
    }
    Ok(map_frames(response, |frames| {
        stream::try_unfold((placement, frames), |(placement, frames)| async {
            let (frame, frames) = placement.run(frames.into_future().boxed()).await?;
            Ok(frame.transpose()?.map(|frame| (frame, (placement, frames))))
        })
    }))
}

/// A request extension, by which the code inside a call asks for another thread.
pub(crate) struct Placement {
    workers: &'static Workers,
    pub(crate) connection: Arc<ConnectionState>,
    state: Mutex<State>,
    is_abandoned: AtomicBool,
}

impl Caller for Placement {
    fn has_left(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }
}

/// A place is a job on a worker, or `None` for the connection's thread.
#[derive(Default)]
struct State {
    current: Option<Job>,
    wanted: Option<Job>,
    held: Option<Permit>,
}

impl Placement {
    /// Returns on a worker that was granted for `job`, or for `None` on the connection's thread.
    pub(crate) async fn move_to(&self, job: Option<Job>) {
        // Nothing need wake the task: `run` looks after each poll, and polls again after the move.
        poll_fn(|_| {
            let mut state = self.state.lock();
            state.wanted = job;
            if state.current == job { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    pub(crate) fn job(&self) -> Option<Job> {
        self.state.lock().current
    }

    /// Keeps `permit` until the current message has been answered.
    pub(super) fn hold(&self, permit: Option<Permit>) {
        self.state.lock().held = permit;
    }

    /// Starts on the connection's thread, and holds no worker once it is done.
    async fn run<T: Send + 'static>(self: &Arc<Self>, mut work: BoxFuture<'static, T>) -> Result<T, Failure> {
        // hyper drops the future of a cancelled call, which a worker in the midst of computing would not notice.
        let on_drop = scopeguard::guard((), |()| self.is_abandoned.store(true, Relaxed));
        loop {
            let this = self.clone();
            let job = self.state.lock().wanted;
            self.state.lock().current = job;
            let until_it_moves = async move {
                let (progress, took) = poll_fn(|cx| {
                    let start = Instant::now();
                    let progress = work.poll_unpin(cx);
                    let stays = progress.is_pending() && this.state.lock().wanted == job;
                    if stays { Poll::Pending } else { Poll::Ready((progress, start.elapsed())) }
                })
                .await;
                if job.is_none() && took > LONG_POLL {
                    this.connection.give_way().await;
                }
                (progress, work)
            };
            let progress;
            (progress, work) = match job {
                None => until_it_moves.await,
                // Boxed, so that the usual call has no room to keep for it.
                Some(job) => Box::pin(self.workers.run(job, until_it_moves)).await?,
            };
            if let Poll::Ready(output) = progress {
                *self.state.lock() = State::default();
                ScopeGuard::into_inner(on_drop);
                return Ok(output);
            }
        }
    }
}
