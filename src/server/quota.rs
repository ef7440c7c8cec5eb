//! A bounded amount of something, which is refused rather than waited for.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::telemetry::Metrics;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) struct Quota {
    limit: usize,
    used: Arc<AtomicUsize>,
    pub(super) overload: Overload,
}

/// Part of a quota, given back on drop.
pub(super) struct Share {
    amount: usize,
    used: Arc<AtomicUsize>,
}

impl Quota {
    /// `resource` is a plural such as "buffered_bytes". It labels metrics and words the refusal.
    pub(super) fn new(resource: &'static str, limit: usize, metrics: &Metrics) -> Self {
        let used = Arc::default();
        let shed = metrics.watch_resource(resource, &used);
        Self { limit, used, overload: Overload { resource, shed } }
    }

    pub(super) fn take(&self, amount: usize) -> Result<Share, Failure> {
        self.take_leaving(amount, 0)
    }

    /// Succeeds only if `reserve` is still free afterwards.
    pub(super) fn take_leaving(&self, amount: usize, reserve: usize) -> Result<Share, Failure> {
        let fits = |used: usize| Some(used + amount).filter(|total| total + reserve <= self.limit);
        match self.used.try_update(Relaxed, Relaxed, fits) {
            Ok(_) => Ok(Share { amount, used: self.used.clone() }),
            Err(_) => Err(self.overload.refuse(format_args!("the limit is {}", self.limit))),
        }
    }

    /// Succeeds even past the limit, and then nothing can be taken until enough is given back.
    pub(super) fn overdraw(&self, amount: usize) -> Share {
        self.used.fetch_add(amount, Relaxed);
        Share { amount, used: self.used.clone() }
    }

    pub(super) fn is_unused(&self) -> bool {
        self.used.load(Relaxed) == 0
    }
}

impl Share {
    pub(super) fn shrink_to(&mut self, amount: usize) {
        let spare = self.amount.saturating_sub(amount);
        self.amount -= spare;
        self.used.fetch_sub(spare, Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.used.fetch_sub(self.amount, Relaxed);
    }
}

/// Words and counts the refusals for one resource.
pub(super) struct Overload {
    resource: &'static str,
    shed: prometheus_client::metrics::counter::Counter,
}

impl Overload {
    pub(super) fn refuse(&self, cause: std::fmt::Arguments) -> Failure {
        self.shed.inc();
        let resource = self.resource.replace('_', " ");
        Failure::new(Reason::Overloaded, format!("the server has too many {resource} ({cause}); retry after a pause"))
    }
}
