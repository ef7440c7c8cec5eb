//! Keeps the memory of large bodies for the next ones.
//!
//! The allocator gives a large block back to the system at once, and faulting in new pages takes longer than receiving
//! the body does. The allocator can be told to keep such blocks, but then with no bound on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::serving::{Permit, Quota};

/// The allocator reuses smaller blocks itself.
const LEAST_BYTES: usize = 32 << 20;
const LONGEST_IDLE: Duration = Duration::from_secs(1);

pub(super) struct Spares {
    /// Bounds the buffers that are idle or lent, together.
    room: Quota,
    idle: Mutex<Vec<Spare>>,
}

struct Spare {
    bytes: Vec<u8>,
    room: Permit,
    since: Instant,
}

/// Goes with a buffer that is to be given back.
pub(super) struct Loan {
    spares: Arc<Spares>,
    room: Permit,
}

impl Spares {
    /// Starts the task that frees idle buffers.
    pub(super) fn start(room: Quota) -> Arc<Self> {
        let spares = Arc::new(Self { room, idle: Mutex::default() });
        let watched = spares.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(LONGEST_IDLE).await;
                watched.idle.lock().retain(|spare| spare.since.elapsed() < LONGEST_IDLE);
            }
        });
        spares
    }

    /// An empty buffer with at least this capacity. `None` if it is not worth keeping, or there is no room to.
    pub(super) fn lend(self: &Arc<Self>, capacity: usize) -> Option<(Vec<u8>, Loan)> {
        if capacity < LEAST_BYTES {
            return None;
        }
        let mut idle = self.idle.lock();
        let large_enough = idle.iter().map(|spare| spare.bytes.capacity()).zip(0..).filter(|(has, _)| *has >= capacity);
        if let Some((_, smallest)) = large_enough.min() {
            let Spare { bytes, room, .. } = idle.swap_remove(smallest);
            return Some((bytes, Loan { spares: self.clone(), room }));
        }
        // The idle buffers are all too small. Free them, so that their memory is not held beside the new one's.
        idle.clear();
        let room = self.room.try_take(capacity, 0)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(capacity).ok()?;
        Some((bytes, Loan { spares: self.clone(), room }))
    }
}

impl Loan {
    pub(super) fn give_back(self, mut bytes: Vec<u8>) {
        bytes.clear();
        self.spares.idle.lock().push(Spare { bytes, room: self.room, since: Instant::now() });
    }
}
