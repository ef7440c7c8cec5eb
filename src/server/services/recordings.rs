//! Hands the ops that the server runs to whoever is recording, without ever waiting for them.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::{EventSink, OpEvent};
use crate::server::limits::{MAX_RECORDING_BYTES, MAX_RECORDINGS};
use crate::server::resources::{Permit, Quota};
use crate::server::telemetry::Metrics;
use crate::wire::{Failure, encode_event, pb};

/// A response takes events until it has this many bytes.
const RESPONSE_BYTES: usize = 64 * 1024;
/// A larger event is dropped, so that a response stays within what clients accept.
const MAX_EVENT_BYTES: usize = 1024 * 1024;

pub(super) struct Recordings {
    is_on: AtomicBool,
    open: Mutex<Vec<Weak<Recording>>>,
    quota: Quota,
}

pub(super) struct Recording {
    end: Option<Instant>,
    backlog: Mutex<Backlog>,
    backlog_changed: Notify,
    _permit: Permit,
}

#[derive(Default)]
struct Backlog {
    /// Encoded, so that their size is known and recordings can share them.
    events: VecDeque<Bytes>,
    bytes: usize,
    dropped: i64,
    /// How many more events the recording takes.
    wanted: u64,
}

impl Recordings {
    pub(super) fn new(metrics: &Metrics) -> Self {
        Self { is_on: false.into(), open: Mutex::default(), quota: Quota::new("recordings", MAX_RECORDINGS, metrics) }
    }

    pub(super) fn begin(&self, end: Option<Instant>, wanted: u64) -> Result<Arc<Recording>, Failure> {
        let backlog = Mutex::new(Backlog { wanted, ..Default::default() });
        let recording =
            Arc::new(Recording { end, backlog, backlog_changed: Notify::new(), _permit: self.quota.take(1)? });
        let mut open = self.open.lock();
        open.retain(|recording| recording.strong_count() > 0);
        open.push(Arc::downgrade(&recording));
        self.is_on.store(true, Relaxed);
        Ok(recording)
    }
}

impl EventSink for Recordings {
    /// While nobody records, this check is all that a call pays. It stays true after the last recording has ended,
    /// until the next `publish` notices.
    fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    fn publish(&self, events: Vec<OpEvent>, lost: u64) {
        let events: Vec<Bytes> = events.into_iter().map(|event| encode_event(event).encode_to_vec().into()).collect();
        let mut open = self.open.lock();
        open.retain(|recording| match recording.upgrade() {
            Some(recording) => recording.offer(&events, lost),
            None => false,
        });
        self.is_on.store(!open.is_empty(), Relaxed);
    }
}

impl Recording {
    /// Queues the events that fit, and counts the others as dropped. Returns whether the recording wants more.
    fn offer(&self, events: &[Bytes], lost: u64) -> bool {
        if self.has_expired() {
            return false;
        }
        let mut backlog = self.backlog.lock();
        for event in events {
            if backlog.wanted == 0 {
                break;
            } else if event.len() > MAX_EVENT_BYTES || backlog.bytes + event.len() > MAX_RECORDING_BYTES {
                backlog.dropped += 1;
            } else {
                backlog.wanted -= 1;
                backlog.bytes += event.len();
                backlog.events.push_back(event.clone());
            }
        }
        if backlog.wanted > 0 {
            backlog.dropped = backlog.dropped.saturating_add_unsigned(lost);
        }
        self.backlog_changed.notify_one();
        backlog.wanted > 0
    }

    /// Waits for something to report. `None` once the recording is over and all of it was reported.
    pub(super) async fn next(&self) -> Option<pb::RecordResponse> {
        loop {
            let is_over = self.has_expired() || self.backlog.lock().wanted == 0;
            let (events, dropped) = self.backlog.lock().take_batch();
            if !events.is_empty() || dropped > 0 {
                let events = events.into_iter().filter_map(|event| pb::OpEvent::decode(event).ok()).collect();
                return Some(pb::RecordResponse { events, dropped });
            }
            if is_over {
                return None;
            }
            let change = self.backlog_changed.notified();
            match self.end {
                Some(end) => _ = tokio::time::timeout_at(end, change).await,
                None => change.await,
            }
        }
    }

    fn has_expired(&self) -> bool {
        self.end.is_some_and(|end| end <= Instant::now())
    }
}

impl Backlog {
    /// Takes the events for one response, and the number that were dropped since the last response.
    fn take_batch(&mut self) -> (Vec<Bytes>, i64) {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        while batch_bytes < RESPONSE_BYTES
            && let Some(event) = self.events.pop_front()
        {
            self.bytes -= event.len();
            batch_bytes += event.len();
            batch.push(event);
        }
        (batch, std::mem::take(&mut self.dropped))
    }
}
