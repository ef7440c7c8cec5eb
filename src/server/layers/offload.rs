//! Moves a call to a worker thread while it does heavy work, so that it holds up no light call.
//!
//! tonic decodes a request before it calls the handler, and encodes the response after, and either can be heavy. So
//! it is not enough for a handler to hand its own part to a worker: the call's whole future moves.
//!
//! Code inside the call asks for a move with `Placement::move_to`, and waits. `Placement::drive`, which is polling
//! the call from outside, hears the request, carries the future to the new place, and says that it has arrived.
//!
//! For example, a large `Query` starts inline, where the guard layer receives it. The guard moves it to a worker that
//! measures it, and then to one that has room for it. There tonic decodes it, the handler answers and tonic encodes the
//! response. `drive` then returns the response inline, and hyper sends it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_stream::try_stream;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use scopeguard::ScopeGuard;
use tokio::sync::Notify;

use super::middleware::{HttpRequest, HttpResult, Next, extension, map_frames};
use crate::api::Caller;
use crate::server::methods::Method;
use crate::server::resources::{Buffers, Claim, ConnectionState, Job, Permit, Workers};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// When a call has stayed inline for longer than this, its connection lets other connections have the thread.
const LONG_POLL: Duration = Duration::from_micros(200);

pub(crate) async fn offload(
    workers: &'static Workers,
    buffers: &'static Buffers,
    mut request: HttpRequest,
    next: Next,
) -> HttpResult {
    let method = Method::of(&request);
    let placement = Arc::new(Placement {
        workers,
        buffers,
        connection: extension::<ConnectionState>(request.extensions()).clone(),
        state: Mutex::default(),
        move_requested: Notify::new(),
        arrived: Notify::new(),
        is_abandoned: AtomicBool::new(false),
        abandoned: Notify::new(),
    });
    request.extensions_mut().insert(placement.clone());
    // Driving fails if no worker is granted. Otherwise it gives the call's own outcome.
    let outcome = placement.drive(next.run(request)).await?;
    let response = outcome?;
    if !method.streams_responses {
        return Ok(response);
    }
    // A stream does its work while its response is polled, so the wait for each frame is driven in the same way.
    Ok(map_frames(response, |mut frames| {
        try_stream! {
            // The future owns the stream, so that it can take it to a worker, and gives it back with the frame.
            while let (Some(frame), rest) = placement.drive(frames.into_future().boxed()).await? {
                frames = rest;
                yield frame?;
            }
        }
    }))
}

/// Where a call's future is polled.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Place {
    /// On the threads that serve the connections. Only light work may be done here.
    #[default]
    Inline,
    /// On a thread of its own, with a claim on the job's pool.
    Worker(Job),
}

/// A request extension, by which the code inside a call asks for another thread.
pub(crate) struct Placement {
    workers: &'static Workers,
    buffers: &'static Buffers,
    pub(crate) connection: Arc<ConnectionState>,
    state: Mutex<State>,
    /// From the call to `drive`.
    move_requested: Notify,
    /// From `drive` to the call.
    arrived: Notify,
    /// The caller has left. Work that computes checks this between questions.
    is_abandoned: AtomicBool,
    /// The same news, for work that waits.
    abandoned: Notify,
}

#[derive(Default)]
struct State {
    /// Where the call is, or where it is on its way to.
    place: Place,
    /// Held while the call is on a worker.
    claim: Option<Claim>,
    /// Counts the decoded message against the buffers, if no claim covers it.
    decoded_message: Option<Permit>,
}

/// How a call's stay in one place ended.
enum Stay<T> {
    Finished(T),
    /// The call asked to move. This is the rest of it.
    Moving(BoxFuture<'static, T>),
}

impl Caller for Placement {
    fn has_left(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }
}

impl Placement {
    pub(crate) fn place(&self) -> Place {
        self.state.lock().place
    }

    /// Returns once the call is running in `place`. If no worker is granted, the call fails as overloaded and this
    /// never returns.
    pub(crate) async fn move_to(&self, place: Place) {
        let previous = std::mem::replace(&mut self.state.lock().place, place);
        if previous != place {
            self.move_requested.notify_one();
            self.arrived.notified().await;
        }
    }

    /// Trades a worker's claim for one on `job`, without leaving the thread. This is for work that cannot be moved,
    /// because it is in the midst of computing. While it waits, its `held_bytes` count against the buffers.
    pub(crate) async fn change_job(&self, job: Job, held_bytes: usize) -> Result<(), Failure> {
        if self.place() == Place::Worker(job) {
            return Ok(());
        }
        let claim = match self.workers.claim(job).now_or_never() {
            Some(claim) => claim?,
            // The job must wait. The old claim is given up meanwhile, so that other calls can use its pool.
            None => {
                let _room = self.buffers.take(held_bytes)?;
                self.state.lock().claim = None;
                tokio::select! {
                    claim = self.workers.claim(job) => claim?,
                    () = self.abandoned.notified() => return Err(Failure::new(Reason::Overloaded, "the caller left")),
                }
            }
        };
        let mut state = self.state.lock();
        state.place = Place::Worker(job);
        state.claim = Some(claim);
        Ok(())
    }

    /// Keeps `permit` until the current message has been answered.
    pub(super) fn hold_decoded_message(&self, permit: Option<Permit>) {
        self.state.lock().decoded_message = permit;
    }

    /// Polls `call` to its end, in whichever places it asks for. It starts inline, and holds nothing afterwards.
    async fn drive<T: Send + 'static>(self: &Arc<Self>, mut call: BoxFuture<'static, T>) -> Result<T, Failure> {
        // hyper drops this future when the call is cancelled, which a worker that is computing would not notice.
        let abandon_on_drop = scopeguard::guard((), |()| self.abandon());
        let output = loop {
            let stay = match self.place() {
                Place::Inline => self.stay_inline(call).await,
                Place::Worker(job) => self.stay_on_worker(job, call).await?,
            };
            match stay {
                Stay::Finished(output) => break output,
                Stay::Moving(rest) => call = rest,
            }
            // The call is not polled again until it is in its new place, so it can be told now.
            self.arrived.notify_one();
        };
        ScopeGuard::into_inner(abandon_on_drop);
        *self.state.lock() = State::default();
        Ok(output)
    }

    async fn stay_inline<T>(&self, call: BoxFuture<'static, T>) -> Stay<T> {
        let start = Instant::now();
        let stay = self.poll_until_it_moves(call).await;
        if start.elapsed() > LONG_POLL {
            self.connection.give_way().await;
        }
        stay
    }

    async fn stay_on_worker<T: Send + 'static>(
        self: &Arc<Self>,
        job: Job,
        call: BoxFuture<'static, T>,
    ) -> Result<Stay<T>, Failure> {
        let claim = self.workers.claim(job).await?;
        self.state.lock().claim = Some(claim);
        // The worker gives the claim back itself, since it may still be computing after its caller has left.
        let placement = scopeguard::guard(self.clone(), |placement| placement.state.lock().claim = None);
        self.workers.on_thread(async move { placement.poll_until_it_moves(call).await }).await
    }

    async fn poll_until_it_moves<T>(&self, mut call: BoxFuture<'static, T>) -> Stay<T> {
        tokio::select! {
            biased;
            output = &mut call => Stay::Finished(output),
            () = self.move_requested.notified() => Stay::Moving(call),
        }
    }

    fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
        self.abandoned.notify_one();
    }
}
