//! The messages of a stream that have no outcome yet, in the order that they came.
//!
//! Triton answers in order, and callers that send no ids rely on that. So a refusal waits here for the answers before
//! it. A decoupled model may answer a request many times or never, and need not say which answer is the last.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tonic::Status;

use crate::formats::StreamAnswer;
use crate::proxy::admission::Lease;
use crate::proxy::judge::MAX_ID_BYTES;

/// No more messages are read while a stream has this many entries, or this many refusals.
const MAX_ENTRIES: usize = 1024;
const MAX_REFUSALS: usize = 64;
/// A decoupled model that has sent nothing more for this long is taken to be done with a request.
const QUIET: Duration = Duration::from_secs(5);
/// How long a refusal waits for an earlier answer that may never come.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) enum Entry {
    Sent(Sent),
    Refused(Refusal),
}

pub(super) enum Refusal {
    /// The frame to send, after which the stream goes on.
    OfMessage(Bytes),
    OfStream(Box<Status>),
}

pub(super) struct Sent {
    id: Id,
    lease: Option<Lease>,
    /// An answer has come that was not marked as the last.
    is_partly_answered: bool,
    last_heard: Instant,
}

/// A hash of an id, so that an entry is small however long that is. Absent for an empty one.
type Id = Option<u64>;

fn hashed(id: &[u8]) -> Id {
    // A long id was cut at a character's boundary, so only what comes before any such cut counts.
    let start = &id[..id.len().min(MAX_ID_BYTES - char::MAX.len_utf8())];
    (!id.is_empty()).then(|| foldhash::fast::FixedState::default().hash_one(start))
}

impl Sent {
    pub(super) fn new(id: &str, lease: Option<Lease>) -> Self {
        Self { id: hashed(id.as_bytes()), lease, is_partly_answered: false, last_heard: Instant::now() }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: VecDeque<Entry>,
    refusals: usize,
}

impl Ledger {
    pub(super) fn push(&mut self, entry: Entry) {
        self.refusals += usize::from(matches!(entry, Entry::Refused(_)));
        self.entries.push_back(entry);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() >= MAX_ENTRIES || self.refusals >= MAX_REFUSALS
    }

    pub(super) fn holds_memory(&self) -> bool {
        self.position(|sent| sent.lease.is_some()).is_some()
    }

    fn position(&self, is_wanted: impl Fn(&Sent) -> bool) -> Option<usize> {
        self.entries.iter().position(|entry| matches!(entry, Entry::Sent(sent) if is_wanted(sent)))
    }

    /// Settles the oldest request that the answer can be for.
    pub(super) fn settle(&mut self, answer: &StreamAnswer) {
        let id = hashed(answer.id);
        // Triton always repeats the id. Another server may leave it out, or make one up.
        let may_be_for = |sent: &Sent| id.is_none() || (sent.id.is_none() && answer.is_final.is_none());
        let Some(index) = self.position(|sent| sent.id == id).or_else(|| self.position(may_be_for)) else { return };
        if let Entry::Sent(sent) = &mut self.entries[index]
            && answer.is_final == Some(false)
            && sent.lease.is_some()
        {
            sent.is_partly_answered = true;
            sent.last_heard = Instant::now();
        } else if let Some(Entry::Sent(Sent { lease: Some(lease), .. })) = self.entries.remove(index) {
            lease.release();
        }
    }

    /// The next refusal that no unanswered request comes before.
    pub(super) fn next_refusal(&mut self) -> Option<Refusal> {
        let is_settled = |entry: &Entry| matches!(entry, Entry::Sent(sent) if sent.is_partly_answered);
        let index = self.entries.iter().position(|entry| !is_settled(entry))?;
        if matches!(self.entries[index], Entry::Refused(_))
            && let Some(Entry::Refused(refusal)) = self.entries.remove(index)
        {
            self.refusals -= 1;
            return Some(refusal);
        }
        None
    }

    /// Forgets the requests for which no more answers are expected. One that holds memory is kept until it has one.
    pub(super) fn forget_quiet_requests(&mut self) {
        let longest_wait = if self.is_full() { QUIET } else { LONGEST_WAIT };
        self.entries.retain(|entry| match entry {
            Entry::Sent(sent) if sent.is_partly_answered => sent.last_heard.elapsed() < QUIET,
            Entry::Sent(Sent { lease: None, last_heard, .. }) => last_heard.elapsed() < longest_wait,
            _ => true,
        });
    }

    /// Forgets every request, since the server has ended the stream. After a failure its model may still be running.
    pub(super) fn close(&mut self, may_still_run: bool) {
        self.entries.retain_mut(|entry| {
            let Entry::Sent(sent) = entry else { return true };
            if let Some(lease) = sent.lease.take().filter(|_| may_still_run) {
                lease.release_later();
            }
            false
        });
    }
}
