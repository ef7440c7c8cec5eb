//! Finds the model that a request names. A request keeps the model that it found, so a reload drops nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::RwLock;

use crate::api::screen::Screen;
use crate::proxy::metrics::{Metrics, ModelSeries};

/// One version of a model.
pub(in crate::proxy) struct Model {
    pub(in crate::proxy) screen: Screen,
    pub(in crate::proxy) series: ModelSeries,
}

/// Where a model comes from. If several have a name, the first of these counts.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Flag,
    Repository,
    Store,
}

/// A model with the version that it is for. With none, it is for every version that has no entry of its own.
#[derive(Clone)]
pub(super) struct Listing {
    pub(super) version: Option<String>,
    pub(super) model: Arc<Model>,
}

#[derive(Default)]
struct Versions {
    for_any: Option<Arc<Model>>,
    named: BTreeMap<String, Arc<Model>>,
    /// The highest number, to which Triton sends a request that names no version.
    newest: Option<(u64, Arc<Model>)>,
}

pub(in crate::proxy) struct Catalog {
    /// By origin.
    models: [RwLock<HashMap<String, Versions>>; 3],
    pub(in crate::proxy) metrics: &'static Metrics,
    admits_by_memory: bool,
    arenas: AtomicU64,
}

impl Catalog {
    pub(in crate::proxy) fn new(metrics: &'static Metrics, admits_by_memory: bool) -> Self {
        Self { models: Default::default(), metrics, admits_by_memory, arenas: AtomicU64::new(1) }
    }

    /// `version` is empty if the request names none.
    pub(in crate::proxy) fn find(&self, name: &str, version: &str) -> Option<Arc<Model>> {
        self.models.iter().find_map(|models| Some(models.read().get(name)?.find(version).cloned()))?
    }

    /// Whether it has any version of the model.
    pub(in crate::proxy) fn knows(&self, name: &str) -> bool {
        self.models.iter().any(|models| models.read().contains_key(name))
    }

    /// How many arenas the server has, and at least 1. Each keeps the most that it ever took, so they stay within the
    /// server's memory together only if each stays within its equal part.
    pub(in crate::proxy) fn arenas(&self) -> u64 {
        self.arenas.load(Relaxed)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.models.iter().all(|models| models.read().is_empty())
    }

    /// Makes a model that has just been read ready for requests, and logs it.
    pub(super) fn listing(&self, name: &str, version: Option<String>, screen: Screen) -> Listing {
        tracing::info!(model = name, version, "loaded a model");
        if self.admits_by_memory && !screen.has_memory_formula() {
            tracing::warn!(model = name, "this model has no formula for its memory, so each request to it runs alone");
        }
        Listing { version, model: Arc::new(Model { screen, series: self.metrics.of_model(name) }) }
    }

    /// Replaces all the models of one origin. Of two listings for one version, the first counts.
    pub(super) fn replace<'a>(&self, origin: Origin, listings: impl Iterator<Item = &'a Listing>) {
        let mut models = HashMap::<String, Versions>::default();
        for listing in listings {
            models.entry(listing.model.series.name().into()).or_default().add(listing.clone());
        }
        self.metrics.set_models(["flag", "repository", "store"][origin as usize], models.len());
        // The old models are freed after the lock is.
        let _old = std::mem::replace(&mut *self.models[origin as usize].write(), models);
        self.count_arenas();
    }

    /// A model whose arena is shrunk or disabled gives its memory back, and has 0 arenas. All such models share one part.
    fn count_arenas(&self) {
        // These are held to the end, so that an older count cannot overwrite a newer one.
        let origins = self.models.each_ref().map(RwLock::read);
        let served: HashMap<_, _> = origins.iter().rev().flat_map(|models| models.iter()).collect();
        let versions = served.values().flat_map(|versions| versions.for_any.iter().chain(versions.named.values()));
        let counts: Vec<_> =
            versions.filter(|model| model.screen.has_memory_formula()).map(|model| model.screen.arenas()).collect();
        let arenas = counts.iter().copied().fold(counts.contains(&0).into(), u64::saturating_add).max(1);
        if self.arenas.swap(arenas, Relaxed) != arenas && self.admits_by_memory {
            tracing::info!(arenas, "--memory is divided equally among the arenas of all models and instances");
        }
    }
}

impl Versions {
    fn add(&mut self, Listing { version, model }: Listing) {
        let Some(version) = version else {
            self.for_any.get_or_insert(model);
            return;
        };
        if let Ok(number) = version.parse()
            && self.newest.as_ref().is_none_or(|(newest, _)| number > *newest)
        {
            self.newest = Some((number, model.clone()));
        }
        self.named.entry(version).or_insert(model);
    }

    fn find(&self, version: &str) -> Option<&Arc<Model>> {
        if version.is_empty() {
            return self.for_any.as_ref().or(self.newest.as_ref().map(|(_, model)| model));
        }
        self.named.get(version).or_else(|| self.numbered(version)).or(self.for_any.as_ref())
    }

    /// Triton reads a version as C reads a number, so `01` and `+1` are 1, and so is `1.0`. To MLServer that last is a
    /// version of its own.
    fn numbered(&self, version: &str) -> Option<&Arc<Model>> {
        let version = version.trim_start().trim_start_matches('+');
        let digits = version.split(|character: char| !character.is_ascii_digit()).next()?;
        let model = self.named.get(&digits.parse::<u64>().ok()?.to_string())?;
        (digits == version || model.screen.scheduling.is_some()).then_some(model)
    }
}

/// Splits `NAME/VERSION`, where a version looks like `2` or `v1.0`. Any other slash is part of the name.
pub(super) fn split_version(key: &str) -> (&str, Option<String>) {
    let is_version =
        |text: &str| text.strip_prefix('v').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit());
    match key.rsplit_once('/') {
        Some((name, version)) if !name.is_empty() && is_version(version) => (name, Some(version.into())),
        _ => (key, None),
    }
}
