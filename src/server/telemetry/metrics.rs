//! Prometheus metrics. Every label value is a `&'static str`, so no caller can add one.

use std::sync::Arc;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use tonic::Code;

use crate::server::methods::{METHODS, Method};
use crate::serving::telemetry::{Labels, Registry, code_name, latency_histogram};
use crate::wire::pb::Reason;

type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    /// If nobody can read them, calls are not counted.
    is_on: bool,
    pub(crate) registry: Arc<Registry>,
    /// In the order of `METHODS`.
    by_method: Vec<MethodSeries>,
    calls: Family<Labels<3>, Counter>,
    errors: Family<Labels<1>, Counter>,
    question_errors: Family<Labels<1>, Counter>,
    store_seconds: Histograms<1>,
    store_errors: Family<Labels<2>, Counter>,
}

/// The series that each method has from the start, so that a scrape shows zero before the first call.
struct MethodSeries {
    successes: Counter,
    seconds: Histogram,
}

impl Metrics {
    pub(crate) fn new(is_on: bool) -> Self {
        let registry = Registry::new();
        let calls: Family<_, Counter> = registry.add("calls", "Finished calls", Family::default());
        let call_seconds =
            registry.add("call_seconds", "How long calls took", Histograms::new_with_constructor(latency_histogram));
        let series_of = |method: &Method| MethodSeries {
            successes: calls.get_or_create_owned(&call_labels(method, Code::Ok)),
            seconds: call_seconds.get_or_create_owned(&[("service", method.service), ("method", method.name)]),
        };
        Self {
            is_on,
            by_method: METHODS.iter().map(series_of).collect(),
            calls,
            errors: registry.add("errors", "Failed calls", Family::default()),
            question_errors: registry.add("question_errors", "Failed questions inside queries", Family::default()),
            store_seconds: registry.add(
                "store_seconds",
                "How long the store took",
                Family::new_with_constructor(latency_histogram),
            ),
            store_errors: registry.add("store_errors", "Failures of the store itself", Family::default()),
            registry,
        }
    }

    pub(crate) fn count_call(&self, method: &Method, code: Code, reason: Option<&'static str>, start: Instant) {
        if !self.is_on {
            return;
        }
        let series = &self.by_method[method.index];
        series.seconds.observe(start.elapsed().as_secs_f64());
        match code {
            Code::Ok => series.successes.inc(),
            _ => self.calls.get_or_create(&call_labels(method, code)).inc(),
        };
        if let Some(reason) = reason {
            self.errors.get_or_create(&[("reason", reason)]).inc();
        }
    }

    pub(crate) fn count_failed_questions(&self, reasons: impl Iterator<Item = Reason>) {
        if !self.is_on {
            return;
        }
        for reason in reasons {
            self.question_errors.get_or_create(&[("reason", reason.name())]).inc();
        }
    }

    pub(crate) fn count_store_use(&self, operation: &'static str, failure: Option<Reason>, start: Instant) {
        if !self.is_on {
            return;
        }
        self.store_seconds.get_or_create(&[("operation", operation)]).observe(start.elapsed().as_secs_f64());
        if let Some(reason @ (Reason::StoreUnavailable | Reason::StoreFull | Reason::Internal)) = failure {
            self.store_errors.get_or_create(&[("operation", operation), ("reason", reason.name())]).inc();
        }
    }
}

impl AsRef<Registry> for Metrics {
    fn as_ref(&self) -> &Registry {
        &self.registry
    }
}

fn call_labels(method: &Method, code: Code) -> Labels<3> {
    [("service", method.service), ("method", method.name), ("code", code_name(code))]
}
