//! A bounded amount of something, which is refused rather than waited for.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::metrics::counter::Counter;

use crate::serving::telemetry::Registry;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(crate) struct Quota {
    limit: usize,
    used: Arc<AtomicUsize>,
    resource: &'static str,
    refusals: Counter,
}

/// Part of a quota, given back on drop.
pub(crate) struct Permit {
    amount: usize,
    used: Arc<AtomicUsize>,
}

impl Quota {
    /// `resource` is a plural such as "buffered_bytes". It labels metrics and words the refusal.
    pub(crate) fn new(resource: &'static str, limit: usize, metrics: &impl AsRef<Registry>) -> Self {
        let used = Arc::default();
        let refusals = metrics.as_ref().watch_resource(resource, &used);
        Self { limit, used, resource, refusals }
    }

    pub(crate) fn take(&self, amount: usize) -> Result<Permit, Failure> {
        self.take_leaving(amount, 0)
    }

    /// Succeeds only if `reserve` is still free afterwards.
    pub(crate) fn take_leaving(&self, amount: usize, reserve: usize) -> Result<Permit, Failure> {
        self.try_take(amount, reserve).ok_or_else(|| self.refuse(format_args!("the limit is {}", self.limit)))
    }

    /// Like `take_leaving`, for a caller that may wait, or that words and counts its refusal itself.
    pub(crate) fn try_take(&self, amount: usize, reserve: usize) -> Option<Permit> {
        let add_if_it_fits = |used| if used + amount + reserve <= self.limit { Some(used + amount) } else { None };
        self.used.try_update(Relaxed, Relaxed, add_if_it_fits).ok()?;
        Some(Permit { amount, used: self.used.clone() })
    }

    pub(crate) fn count_refusal(&self) {
        self.refusals.inc();
    }

    /// Succeeds even past the limit, and then nothing can be taken until enough is given back.
    pub(crate) fn overdraw(&self, amount: usize) -> Permit {
        self.used.fetch_add(amount, Relaxed);
        Permit { amount, used: self.used.clone() }
    }

    /// Counts a refusal in the metrics, and returns the failure for the caller.
    pub(crate) fn refuse(&self, cause: std::fmt::Arguments) -> Failure {
        self.count_refusal();
        let resource = self.resource.replace('_', " ");
        Failure::new(Reason::Overloaded, format!("the server has too many {resource} ({cause}); retry after a pause"))
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.used.load(Relaxed) == 0
    }
}

impl Permit {
    /// One permit in place of two of the same quota.
    pub(crate) fn joined_with(mut self, other: Option<Self>) -> Self {
        self.amount += other.map_or(0, |mut other| std::mem::take(&mut other.amount));
        self
    }

    pub(crate) fn shrink_to(&mut self, amount: usize) {
        let spare = self.amount.saturating_sub(amount);
        self.amount -= spare;
        self.used.fetch_sub(spare, Relaxed);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.used.fetch_sub(self.amount, Relaxed);
    }
}
