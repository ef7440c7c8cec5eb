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
use prometheus_client::registry::Registry;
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
    /// The successes and the latency of each method, so that the usual call looks nothing up.
    by_method: Vec<(Counter, Histogram)>,
    calls: Family<Labels<3>, Counter>,
    errors: Family<Labels<1>, Counter>,
    question_errors: Family<Labels<1>, Counter>,
    shed: Family<Labels<1>, Counter>,
    in_use: Family<Labels<1>, Gauge>,
    resources: Mutex<Vec<(Gauge, Arc<AtomicUsize>)>>,
    store_seconds: Histograms<1>,
    store_errors: Family<Labels<2>, Counter>,
}

impl Metrics {
    pub(crate) fn new(is_on: bool) -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            to: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            to.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("tensormeta");
        let to = &mut registry;
        let latency = || Histogram::new(BUCKET_SECONDS);
        let calls: Family<_, Counter> = add(to, "calls", "Finished calls", Family::default());
        let seconds = add(to, "call_seconds", "How long calls took", Histograms::new_with_constructor(latency));
        let series = |method: &Method| {
            let successes = calls.get_or_create_owned(&call_labels(method, Code::Ok));
            (successes, seconds.get_or_create_owned(&[("service", method.service), ("method", method.name)]))
        };
        Self {
            is_on,
            by_method: METHODS.iter().map(series).collect(),
            calls,
            errors: add(to, "errors", "Failed calls", Family::default()),
            question_errors: add(to, "question_errors", "Failed questions inside queries", Family::default()),
            shed: add(to, "shed", "Calls and connections refused for lack of a resource", Family::default()),
            in_use: add(to, "in_use", "How much of a bounded resource is taken", Family::default()),
            resources: Mutex::default(),
            store_seconds: add(to, "store_seconds", "How long the store took", Family::new_with_constructor(latency)),
            store_errors: add(to, "store_errors", "Failures of the store itself", Family::default()),
            registry,
        }
    }

    pub(crate) fn count_call(&self, method: &Method, code: Code, reason: Option<&'static str>, start: Instant) {
        if !self.is_on {
            return;
        }
        let (successes, seconds) = &self.by_method[method.index];
        seconds.observe(start.elapsed().as_secs_f64());
        match code {
            Code::Ok => successes.inc(),
            _ => self.calls.get_or_create(&call_labels(method, code)).inc(),
        };
        if let Some(reason) = reason {
            self.errors.get_or_create(&[("reason", reason)]).inc();
        }
    }

    pub(crate) fn count_failed_questions(&self, reasons: impl Iterator<Item = Reason>) {
        if self.is_on {
            reasons.for_each(|reason| _ = self.question_errors.get_or_create(&[("reason", reason.name())]).inc());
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

fn call_labels(method: &Method, code: Code) -> Labels<3> {
    [("service", method.service), ("method", method.name), ("code", code_name(code))]
}
