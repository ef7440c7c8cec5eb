//! What the calls of one connection share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::server::Shared;
use crate::server::limits::MAX_TRANSFER;

pub(in crate::server) struct Peer {
    pub(in crate::server) server: Arc<Shared>,
    turn: tokio::sync::Mutex<()>,
    /// When each large response that is still unread was ready, oldest first.
    deliveries: Mutex<Vec<Instant>>,
}

/// A large response on its way.
pub(in crate::server) struct Delivery {
    peer: Arc<Peer>,
    start: Instant,
}

impl Peer {
    pub(super) fn new(server: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { server, turn: Default::default(), deliveries: Default::default() })
    }

    /// Returns at once unless the connection is giving way.
    pub(in crate::server) async fn wait_for_turn(&self) {
        drop(self.turn.lock().await);
    }

    /// Lines this connection's calls up one by one, so that other connections on the thread get in between.
    pub(in crate::server) async fn give_way(&self) {
        if let Ok(_turn) = self.turn.try_lock() {
            tokio::task::yield_now().await;
        }
    }

    pub(in crate::server) fn begin_delivery(self: &Arc<Self>) -> Delivery {
        let mut deliveries = self.deliveries();
        let start = Instant::now();
        deliveries.push(start);
        Delivery { peer: self.clone(), start }
    }

    pub(super) fn has_stopped_reading(&self) -> bool {
        self.deliveries().first().is_some_and(|oldest| oldest.elapsed() > MAX_TRANSFER)
    }

    /// Calls and deliveries each hold a reference, beside the connection's task and its service.
    pub(super) fn is_idle(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) <= 2
    }

    fn deliveries(&self) -> MutexGuard<'_, Vec<Instant>> {
        self.deliveries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let mut deliveries = self.peer.deliveries();
        if let Ok(place) = deliveries.binary_search(&self.start) {
            deliveries.remove(place);
        }
    }
}
