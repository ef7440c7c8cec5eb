//! What one reading of a model may cost, what it has cost so far, and whether its source has failed.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::error::SourceError;
use super::error::SourceErrorKind::{PastLimit, Stopped};

#[derive(Clone, Copy)]
pub(crate) struct ReadLimits {
    /// What the formats' readers take, from any source, with what they inflate.
    pub(crate) read_bytes: u64,
    /// What comes over the network. It is all kept until the reading ends.
    pub(crate) fetched_bytes: u64,
    pub(crate) requests: u64,
    /// No request starts or lasts beyond this.
    pub(crate) time: Duration,
}

impl ReadLimits {
    /// Far above what any model needs. They only keep a faulty host from making a command run for ever.
    pub(crate) const OF_USER: Self =
        Self { read_bytes: u64::MAX, fetched_bytes: 1 << 30, requests: 200_000, time: Duration::from_mins(30) };
}

pub(crate) struct Reading {
    limits: ReadLimits,
    start: Instant,
    read_bytes: AtomicU64,
    fetched_bytes: AtomicU64,
    requests: AtomicU64,
    may_go_on: Box<dyn Fn(u64) -> bool + Send + Sync>,
    fault: OnceLock<SourceError>,
    /// One for each file that was opened and read. Absent unless a digest was asked for.
    digests: Option<Mutex<BTreeSet<[u8; 32]>>>,
}

impl Default for Reading {
    fn default() -> Self {
        Self::new(ReadLimits::OF_USER, |_| true)
    }
}

impl Reading {
    /// `may_go_on` hears the bytes so far, from any thread. It may block, or stop the reading.
    pub(crate) fn new(limits: ReadLimits, may_go_on: impl Fn(u64) -> bool + Send + Sync + 'static) -> Self {
        Self {
            limits,
            start: Instant::now(),
            read_bytes: AtomicU64::new(0),
            fetched_bytes: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            may_go_on: Box::new(may_go_on),
            fault: OnceLock::new(),
            digests: None,
        }
    }

    pub(crate) fn with_digest(self) -> Self {
        Self { digests: Some(Mutex::default()), ..self }
    }

    /// The first failure of the source. Readers take many a failure for a file that is absent, and go on without it.
    /// So whatever they made of the model does not count if there is one.
    pub(super) fn fault(&self) -> Option<&SourceError> {
        self.fault.get()
    }

    /// Ends the reading, and gives the error in the form that readers get it.
    pub(super) fn fail(&self, error: SourceError) -> io::Error {
        io::Error::other(self.fault.get_or_init(|| error).clone())
    }

    pub(super) fn check(&self) -> Result<(), SourceError> {
        if let Some(fault) = self.fault() {
            return Err(fault.clone());
        }
        if (self.may_go_on)(self.read_bytes.load(Relaxed).max(self.fetched_bytes.load(Relaxed))) {
            return Ok(());
        }
        Err(Stopped.error("the deadline passed before the model was read"))
    }

    pub(super) fn count_read(&self, bytes: u64) -> Result<(), SourceError> {
        add_within(&self.read_bytes, bytes, self.limits.read_bytes, "bytes")?;
        self.check()
    }

    pub(super) fn count_fetched(&self, bytes: u64) -> Result<(), SourceError> {
        add_within(&self.fetched_bytes, bytes, self.limits.fetched_bytes, "bytes")?;
        self.check()
    }

    pub(super) fn count_request(&self) -> Result<(), SourceError> {
        add_within(&self.requests, 1, self.limits.requests, "requests")?;
        self.check()
    }

    pub(super) fn time_left(&self) -> Result<Duration, SourceError> {
        let limit = self.limits.time;
        match limit.checked_sub(self.start.elapsed()) {
            Some(left) => Ok(left),
            None => Err(Stopped.error(format!("the model was not read within the limit of {limit:?}"))),
        }
    }

    pub(super) fn wants_digest(&self) -> bool {
        self.digests.is_some()
    }

    pub(super) fn add_digest(&self, of_file: [u8; 32]) {
        if let Some(digests) = &self.digests {
            digests.lock().unwrap_or_else(PoisonError::into_inner).insert(of_file);
        }
    }

    /// Neither the files' names nor the order of reading them is part of it, so all copies of a model have one digest.
    pub(super) fn digest(&self) -> Option<String> {
        let of_files = self.digests.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = of_files.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        Some(whole.iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}")))
    }
}

fn add_within(counter: &AtomicU64, amount: u64, limit: u64, unit: &str) -> Result<(), SourceError> {
    let add_if_it_fits = |count: u64| Some(count.saturating_add(amount)).filter(|sum| *sum <= limit);
    match counter.try_update(Relaxed, Relaxed, add_if_it_fits) {
        Ok(_) => Ok(()),
        Err(_) => Err(PastLimit.error(format!("reading the model takes more than the limit of {limit} {unit}"))),
    }
}
