//! What the calls of one connection share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::{Mutex, Notify, oneshot};
use tokio_util::task::TaskTracker;

use crate::server::limits::MAX_TRANSFER;

/// Every request has it as an extension.
#[derive(Default)]
pub(crate) struct ConnectionState {
    /// The client has begun HTTP/2, or made a call.
    pub(crate) has_begun: AtomicBool,
    pub(crate) read_this_turn: AtomicUsize,
    pub(crate) open_calls: TaskTracker,
    pub(crate) unread_responses: TaskTracker,
    pub(crate) stopped_reading: Notify,
    turn: Mutex<()>,
}

impl ConnectionState {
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

    /// Gives a guard for a large response. If that is not dropped in time, `stopped_reading` is notified.
    pub(super) fn begin_delivery(self: Arc<Self>) -> oneshot::Sender<()> {
        let (unread, read) = oneshot::channel();
        self.unread_responses.clone().spawn(async move {
            if tokio::time::timeout(MAX_TRANSFER, read).await.is_err() {
                self.stopped_reading.notify_one();
            }
        });
        unread
    }
}
