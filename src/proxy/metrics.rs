//! The proxy's Prometheus metrics. Only a model that the proxy knows is a label, so no caller can add a series.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;

use crate::serving::telemetry::{Labels, Registry, latency_histogram};

type ModelLabels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    pub(super) registry: Arc<Registry>,
    verdicts: Family<ModelLabels<3>, Counter>,
    admitted_bytes: Family<ModelLabels<1>, Counter>,
    queue_seconds: Family<ModelLabels<1>, Histogram, fn() -> Histogram>,
    call_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    upstream_errors: Family<Labels<1>, Counter>,
    loads: Family<Labels<1>, Counter>,
    models: Family<Labels<1>, Gauge>,
}

/// The series of one model, which are found once, when it is loaded.
pub(super) struct ModelSeries {
    name: String,
    proved: Counter,
    verdicts: Family<ModelLabels<3>, Counter>,
    admitted_bytes: Counter,
    queue_seconds: Histogram,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let registry = Registry::new();
        Self {
            verdicts: registry.add("proxy_verdicts", "Requests that run a model", Family::default()),
            admitted_bytes: registry.add("proxy_admitted_bytes", "Memory charged to requests", Family::default()),
            queue_seconds: registry.add(
                "proxy_queue_seconds",
                "How long requests waited for memory",
                Family::new_with_constructor(latency_histogram),
            ),
            call_seconds: registry.add(
                "proxy_call_seconds",
                "How long calls took to begin their response",
                Family::new_with_constructor(latency_histogram),
            ),
            upstream_errors: registry.add("proxy_upstream_errors", "Calls that got no response", Family::default()),
            loads: registry.add("proxy_loads", "Attempts to read a model", Family::default()),
            models: registry.add("proxy_models", "Models that the proxy knows", Family::default()),
            registry,
        }
    }

    /// The empty name is for requests whose model is not known.
    pub(super) fn of_model(&self, name: &str) -> ModelSeries {
        let labels = [("model", name.to_owned())];
        ModelSeries {
            name: name.into(),
            proved: self.verdicts.get_or_create_owned(&verdict_labels(name, "proved", "")),
            verdicts: self.verdicts.clone(),
            admitted_bytes: self.admitted_bytes.get_or_create_owned(&labels),
            queue_seconds: self.queue_seconds.get_or_create_owned(&labels),
        }
    }

    pub(super) fn time_call(&self, call: &'static str, time: Duration) {
        self.call_seconds.get_or_create(&[("call", call)]).observe(time.as_secs_f64());
    }

    pub(super) fn upstream_errors(&self, protocol: &'static str) -> Counter {
        self.upstream_errors.get_or_create_owned(&[("protocol", protocol)])
    }

    pub(super) fn count_load(&self, is_ok: bool) {
        self.loads.get_or_create(&[("outcome", if is_ok { "ok" } else { "failed" })]).inc();
    }

    pub(super) fn set_models(&self, source: &'static str, count: usize) {
        self.models.get_or_create(&[("source", source)]).set(count as i64);
    }
}

impl ModelSeries {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn count_verdict(&self, verdict: &'static str, reason: &'static str) {
        match verdict {
            "proved" => self.proved.inc(),
            _ => self.verdicts.get_or_create(&verdict_labels(&self.name, verdict, reason)).inc(),
        };
    }

    /// `charge` is absent if the request was turned away.
    pub(super) fn count_admission(&self, charge: Option<usize>, waited: Duration) {
        self.admitted_bytes.inc_by(charge.unwrap_or(0) as u64);
        self.queue_seconds.observe(waited.as_secs_f64());
    }
}

fn verdict_labels(model: &str, verdict: &str, reason: &str) -> ModelLabels<3> {
    [("model", model.into()), ("verdict", verdict.into()), ("reason", reason.into())]
}
