//! Decides whether a request goes on to the server, and when.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::Span;

use super::admission::{Admission, Lease};
use super::config::{Limits, Policy, UncheckedPolicy};
use super::intake::Intake;
use super::judge::{Case, Judge, Ruling, Verdict};
use super::metrics::{Metrics, ModelSeries};
use super::models::Catalog;
use super::refusal;
use super::workers::Workers;
use crate::api::screen::{Accepted, DoubtKind};
use crate::engine::Budget;
use crate::wire::Failure;

/// A larger request is not even read on a connection's thread.
const QUICK_BYTES: usize = 64 << 10;
/// Steps that a connection's thread can afford: about a millisecond.
const QUICK_STEPS: u64 = 30_000;

/// It is shared by all threads. Workers may use it after their calls have ended, so it lives as long as the process.
pub(super) struct Gate {
    pub(super) catalog: &'static Catalog,
    pub(super) intake: Intake,
    pub(super) policy: Policy,
    admission: Option<Admission>,
    workers: Workers,
    unknown_models: ModelSeries,
}

impl Gate {
    pub(super) fn new(
        catalog: &'static Catalog,
        policy: Policy,
        limits: Limits,
        metrics: &Metrics,
        closing: CancellationToken,
    ) -> Self {
        Self {
            catalog,
            intake: Intake::new(limits, &metrics.registry),
            policy,
            admission: limits.memory.map(|memory| Admission::new(memory, limits, &metrics.registry, closing)),
            workers: Workers::new(tokio::runtime::Handle::current()),
            unknown_models: metrics.of_model(""),
        }
    }

    /// Whether a model might outlast a deadline while others wait for its memory.
    pub(super) fn must_withhold_deadline(&self, time_left: Duration) -> bool {
        !self.policy.only_observes && self.admission.as_ref().is_some_and(|admission| admission.may_run_for(time_left))
    }

    /// A small request is tried on this thread. If it is large or compressed, or its steps run out, it goes to a worker.
    pub(super) async fn judge(&'static self, case: Case) -> Ruling {
        if case.bytes.len() <= QUICK_BYTES && !case.must_be_inflated() {
            let budget = Budget::new(QUICK_STEPS);
            let ruling = self.rule(&case, &budget);
            if !budget.is_spent() {
                return ruling;
            }
        }
        let outcome = self.workers.run(case.bytes.len(), move || self.rule(&case, &Budget::default())).await;
        outcome.unwrap_or_else(|failure| Ruling::new(None, Verdict::Refused(failure)))
    }

    fn rule(&self, case: &Case, budget: &Budget) -> Ruling {
        let memory = self.admission.as_ref().map(|admission| admission.memory as u64);
        Judge { catalog: self.catalog, intake: &self.intake, memory, budget }.rule(case)
    }

    /// Counts the verdict and acts on it. A request that may go on has a lease if its memory is counted.
    pub(super) async fn admit(
        &'static self,
        ruling: Ruling,
        body_bytes: usize,
        deadline: Option<Instant>,
    ) -> Result<Option<Lease>, Failure> {
        let series = ruling.model.as_ref().map_or(&self.unknown_models, |model| &model.series);
        report(series, &ruling.verdict);
        let Policy { unchecked, only_observes } = self.policy;
        let nbytes = match ruling.verdict {
            Verdict::UnknownModel => return Ok(None),
            Verdict::UnknownVersion => None,
            Verdict::Refused(_) if only_observes => return Ok(None),
            Verdict::Refused(failure) => return Err(failure),
            Verdict::Accepted(Accepted { doubt: Some(doubt), .. })
                if unchecked == UncheckedPolicy::Refuse && !only_observes =>
            {
                return Err(refusal::unchecked(&doubt));
            }
            Verdict::Accepted(accepted) => accepted.share_nbytes,
        };
        let Some(admission) = &self.admission else { return Ok(None) };
        // Each arena may have an equal part of the memory. Charging a request once for each arena keeps all that is in
        // flight within one part, even if it all goes to the same arena.
        let charge = admission.charge_for(nbytes.and_then(|nbytes| nbytes.checked_mul(self.catalog.arenas())));
        let start = Instant::now();
        // The server may be holding an admitted request back until this one's sequence ends, so this one cannot wait.
        let outcome = if only_observes || ruling.continues_sequence {
            Ok(admission.overdraw(charge))
        } else {
            admission.wait(charge, body_bytes, deadline).await
        };
        let waited = start.elapsed();
        series.count_admission(outcome.is_ok().then_some(charge), waited);
        tracing::debug!(charge, ?waited, is_admitted = outcome.is_ok(), "left the queue");
        outcome.map(Some)
    }
}

/// Tells the metrics, the span and the log.
fn report(series: &ModelSeries, verdict: &Verdict) {
    let (verdict, reason, cause) = match verdict {
        Verdict::UnknownModel | Verdict::UnknownVersion => ("unknown_model", "", ""),
        Verdict::Accepted(Accepted { doubt: None, .. }) => ("proved", "", ""),
        Verdict::Accepted(Accepted { doubt: Some(doubt), .. }) => {
            let reason = match doubt.kind {
                DoubtKind::Model => "MODEL",
                DoubtKind::Values => "VALUES",
                DoubtKind::Unread => "UNREAD",
            };
            ("unchecked", reason, &*doubt.cause)
        }
        Verdict::Refused(failure) => {
            let reason = failure.0.violations.first().map_or(failure.reason(), |violation| violation.reason());
            ("refused", reason.name(), failure.0.message.as_str())
        }
    };
    series.count_verdict(verdict, reason);
    if tracing::span_enabled!(tracing::Level::DEBUG) {
        Span::current().record("model", series.name()).record("verdict", verdict).record("reason", reason);
    }
    tracing::debug!(model = series.name(), verdict, reason, cause, "checked");
}
