//! Lets round trips overlap.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// Requests that one reading has under way at once.
pub(super) const SIDE_BY_SIDE: usize = 16;

pub(super) fn for_each_side_by_side<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let take_items = || {
        while let Some(item) = items.get(next.fetch_add(1, Relaxed)) {
            work(item);
        }
    };
    thread::scope(|scope| {
        for _ in 1..items.len().min(SIDE_BY_SIDE) {
            // If the system has no thread to spare, the others take its share.
            let _ = thread::Builder::new().name("reader".into()).spawn_scoped(scope, take_items);
        }
        take_items();
    });
}
