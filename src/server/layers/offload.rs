//! Polls each call on the thread that its `Placement` asks for, so that heavy work holds up no light call.
//!
//! tonic decodes before it calls a handler and encodes after, so it is not enough for a handler to hand its own
//! part to a worker. The whole future moves, and for a stream the future of its next response.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};

use super::middleware::{HttpService, from_fn, map_frames};
use crate::server::methods::Method;
use crate::server::resources::{ConnectionState, Placement, Workers};
use crate::wire::Failure;

/// After a call has held the thread for longer, its connection lets others have it.
const LONG_POLL: Duration = Duration::from_micros(200);

pub(crate) fn offload(
    inner: impl HttpService,
    workers: Arc<Workers>,
    connection: Arc<ConnectionState>,
) -> impl HttpService {
    from_fn(inner, move |mut request, inner| {
        let (workers, connection) = (workers.clone(), connection.clone());
        let driver = Driver { placement: Placement::default(), workers, connection };
        request.extensions_mut().insert(driver.placement.clone());
        let streams_responses = Method::of(&request).streams_responses;
        let responding = inner.call(request).boxed();
        // Boxed, since each layer above has room for several copies of it.
        Box::pin(async move {
            let response = driver.run(responding).await??;
            if !streams_responses {
                return Ok(response);
            }
            Ok(map_frames(response, |frames| {
                stream::try_unfold((driver, frames), |(driver, frames)| async {
                    let (frame, frames) = driver.run(frames.into_future().boxed()).await?;
                    Ok(frame.transpose()?.map(|frame| (frame, (driver, frames))))
                })
            }))
        })
    })
}

struct Driver {
    placement: Placement,
    workers: Arc<Workers>,
    connection: Arc<ConnectionState>,
}

impl Driver {
    /// Starts on the connection's thread, and holds no worker once it is done.
    async fn run<T: Send + 'static>(&self, mut work: BoxFuture<'static, T>) -> Result<T, Failure> {
        loop {
            let output;
            (output, work) = match self.placement.arrive() {
                None => {
                    let (output, last_poll) = until_it_moves(&mut work, &self.placement).await;
                    if last_poll > LONG_POLL {
                        self.connection.give_way().await;
                    }
                    (output, work)
                }
                Some(job) => {
                    let placement = self.placement.clone();
                    let on_worker = async move { (until_it_moves(&mut work, &placement).await.0, work) };
                    // Boxed, so that the usual call has no room to keep for it.
                    Box::pin(self.workers.run(job, on_worker)).await?
                }
            };
            if let Some(output) = output {
                self.placement.reset();
                return Ok(output);
            }
        }
    }
}

/// The output of `work`, or `None` once it wants another thread. Also gives how long its last poll took.
async fn until_it_moves<T>(work: &mut BoxFuture<'static, T>, placement: &Placement) -> (Option<T>, Duration) {
    poll_fn(|cx| {
        let start = Instant::now();
        match work.poll_unpin(cx) {
            Poll::Ready(output) => Poll::Ready((Some(output), start.elapsed())),
            Poll::Pending if placement.wants_to_move() => Poll::Ready((None, start.elapsed())),
            Poll::Pending => Poll::Pending,
        }
    })
    .await
}
