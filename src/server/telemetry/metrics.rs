//! Prometheus metrics. Every label value is a `&'static str`, so no caller can add one.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use tonic::Code;

use super::codes::code_name;
use crate::server::methods::{METHODS, Method};
use crate::wire::pb::Reason;

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

const BUCKET_SECONDS: [f64; 13] = [25e-6, 1e-4, 25e-5, 1e-3, 25e-4, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

pub(crate) struct Metrics {
    /// If nobody can read them, calls are not counted.
    is_on: bool,
    registry: Registry,
    /// In the order of `METHODS`.
    by_method: Vec<MethodSeries>,
    calls: Family<Labels<3>, Counter>,
    errors: Family<Labels<1>, Counter>,
    question_errors: Family<Labels<1>, Counter>,
    shed: Family<Labels<1>, Counter>,
    in_use: Family<Labels<1>, Gauge>,
    resources: Mutex<Vec<(Gauge, Arc<AtomicUsize>)>>,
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
        let mut registry = Registry::with_prefix("tensormeta");
        let latency = || Histogram::new(BUCKET_SECONDS);
        let calls: Family<_, Counter> = register(&mut registry, "calls", "Finished calls", Family::default());
        let call_seconds =
            register(&mut registry, "call_seconds", "How long calls took", Histograms::new_with_constructor(latency));
        let series_of = |method: &Method| MethodSeries {
            successes: calls.get_or_create_owned(&call_labels(method, Code::Ok)),
            seconds: call_seconds.get_or_create_owned(&[("service", method.service), ("method", method.name)]),
        };
        Self {
            is_on,
            by_method: METHODS.iter().map(series_of).collect(),
            calls,
            errors: register(&mut registry, "errors", "Failed calls", Family::default()),
            question_errors: register(
                &mut registry,
                "question_errors",
                "Failed questions inside queries",
                Family::default(),
            ),
            shed: register(
                &mut registry,
                "shed",
                "Calls and connections refused for lack of a resource",
                Family::default(),
            ),
            in_use: register(&mut registry, "in_use", "How much of a bounded resource is taken", Family::default()),
            resources: Mutex::default(),
            store_seconds: register(
                &mut registry,
                "store_seconds",
                "How long the store took",
                Family::new_with_constructor(latency),
            ),
            store_errors: register(&mut registry, "store_errors", "Failures of the store itself", Family::default()),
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

    /// Reports `used` at each scrape, and gives the counter for the resource's refusals.
    pub(crate) fn watch_resource(&self, resource: &'static str, used: &Arc<AtomicUsize>) -> Counter {
        let gauge = self.in_use.get_or_create_owned(&[("resource", resource)]);
        self.resources.lock().push((gauge, used.clone()));
        self.shed.get_or_create_owned(&[("resource", resource)])
    }

    pub(crate) fn text(&self) -> String {
        for (gauge, used) in self.resources.lock().iter() {
            gauge.set(used.load(Relaxed) as i64);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// Adds `metric` to the registry, and returns a handle to it.
fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn call_labels(method: &Method, code: Code) -> Labels<3> {
    [("service", method.service), ("method", method.name), ("code", code_name(code))]
}
