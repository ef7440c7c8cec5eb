//! The Prometheus metrics of a process, with those of its bounded resources.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{self, Metric};

/// Labels whose values are fixed, so that no caller can add one.
pub(crate) type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) fn latency_histogram() -> Histogram {
    Histogram::new([25e-6, 1e-4, 25e-5, 1e-3, 25e-4, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0])
}

pub(crate) struct Registry {
    metrics: Mutex<registry::Registry>,
    shed: Family<Labels<1>, Counter>,
    in_use: Family<Labels<1>, Gauge>,
    resources: Mutex<Vec<(Gauge, Arc<AtomicUsize>)>>,
}

impl Registry {
    pub(crate) fn new() -> Arc<Self> {
        let registry = Self {
            metrics: Mutex::new(registry::Registry::with_prefix("tensormeta")),
            shed: Family::default(),
            in_use: Family::default(),
            resources: Mutex::default(),
        };
        registry.add("shed", "Calls and connections refused for lack of a resource", registry.shed.clone());
        registry.add("in_use", "How much of a bounded resource is taken", registry.in_use.clone());
        Arc::new(registry)
    }

    /// Returns a handle to the metric.
    pub(crate) fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.metrics.lock().register(name, help, metric.clone());
        metric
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
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.metrics.lock());
        text
    }
}
