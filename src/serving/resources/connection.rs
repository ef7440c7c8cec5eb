//! What the calls of one connection share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::{Mutex, Notify, oneshot};
use tokio_util::task::TaskTracker;

use crate::serving::limits::MAX_TRANSFER;

/// Every request has it as an extension.
#[derive(Default)]
pub(crate) struct ConnectionState {
    /// The client has begun HTTP/2, or made a call.
    pub(crate) has_begun: AtomicBool,
    /// Bytes read from the socket since the connection's task was last polled.
    pub(crate) read_this_turn: AtomicUsize,
    pub(crate) open_calls: TaskTracker,
    pub(crate) unread_responses: TaskTracker,
    /// Notified when a large response has gone unread for too long.
    pub(crate) stopped_reading: Notify,
    /// Held while the connection gives way to others. Its calls queue here before they start on a message.
    turn: Mutex<()>,
}

impl ConnectionState {
    /// Returns at once unless the connection is giving way.
    pub(crate) async fn wait_for_turn(&self) {
        drop(self.turn.lock().await);
    }

    /// Lets the thread serve its other connections before this one's next message. Without it, one connection with many
    /// calls would have them all answered first.
    pub(crate) async fn give_way(&self) {
        if let Ok(_turn) = self.turn.try_lock() {
            tokio::task::yield_now().await;
        }
    }

    /// Returns a guard for a large response to keep. If the guard is not dropped in time, `stopped_reading` is
    /// notified.
    pub(crate) fn begin_delivery(self: Arc<Self>) -> oneshot::Sender<()> {
        let (guard, dropped) = oneshot::channel();
        self.unread_responses.clone().spawn(async move {
            if tokio::time::timeout(MAX_TRANSFER, dropped).await.is_err() {
                self.stopped_reading.notify_one();
            }
        });
        guard
    }
}
