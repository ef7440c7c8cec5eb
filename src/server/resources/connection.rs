//! What the calls of one connection share.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use http::header::USER_AGENT;
use http::{Request, Version};

use crate::server::limits::MAX_TRANSFER;

#[derive(Default)]
pub(crate) struct ConnectionState {
    calls_begun: AtomicUsize,
    calls_ended: AtomicUsize,
    loses_queued_calls: OnceLock<bool>,
    last_read: Mutex<Option<Instant>>,
    turn: tokio::sync::Mutex<()>,
    /// When each large response that is still unread was ready, oldest first.
    deliveries: Mutex<Vec<Instant>>,
}

/// Counts as a call until it is dropped.
pub(crate) struct OpenCall(Arc<ConnectionState>);

/// A large response on its way.
pub(super) struct Delivery {
    connection: Arc<ConnectionState>,
    start: Instant,
}

impl ConnectionState {
    pub(crate) fn begin_call<B>(self: &Arc<Self>, request: &Request<B>) -> OpenCall {
        self.loses_queued_calls.get_or_init(|| {
            let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok());
            request.version() == Version::HTTP_2 && !agent.is_some_and(|agent| agent.contains("grpc-"))
        });
        self.calls_begun.fetch_add(1, Relaxed);
        OpenCall(self.clone())
    }

    pub(crate) fn calls_begun(&self) -> usize {
        self.calls_begun.load(Relaxed)
    }

    pub(crate) fn calls_ended(&self) -> usize {
        self.calls_ended.load(Relaxed)
    }

    pub(crate) fn note_read(&self) {
        *self.last_read.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// Every message that a handler has been given was sent before this time.
    pub(crate) fn last_read(&self) -> Option<Instant> {
        *self.last_read.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the client might fail the calls that it is holding back when it is told to reconnect. gRPC's own
    /// libraries send them again, and an HTTP/1 client holds none.
    pub(crate) fn may_lose_queued_calls(&self) -> bool {
        self.loses_queued_calls.get() != Some(&false)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.calls_ended() == self.calls_begun() && self.deliveries().is_empty()
    }

    /// Returns at once unless the connection is giving way.
    pub(crate) async fn wait_for_turn(&self) {
        drop(self.turn.lock().await);
    }

    /// Lines this connection's calls up one by one, so that other connections on the thread get in between.
    pub(crate) async fn give_way(&self) {
        if let Ok(_turn) = self.turn.try_lock() {
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn begin_delivery(self: &Arc<Self>) -> Delivery {
        let mut deliveries = self.deliveries();
        let start = Instant::now();
        deliveries.push(start);
        Delivery { connection: self.clone(), start }
    }

    pub(crate) fn has_stopped_reading(&self) -> bool {
        self.deliveries().first().is_some_and(|oldest| oldest.elapsed() > MAX_TRANSFER)
    }

    fn deliveries(&self) -> MutexGuard<'_, Vec<Instant>> {
        self.deliveries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.calls_ended.fetch_add(1, Relaxed);
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let mut deliveries = self.connection.deliveries();
        if let Ok(place) = deliveries.binary_search(&self.start) {
            deliveries.remove(place);
        }
    }
}
