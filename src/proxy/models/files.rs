//! Models that are read from files: those of `--model`, and those of a `--repository`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::catalog::{Catalog, Listing, Origin, split_version};
use super::fingerprint::fingerprint;
use crate::api::screen::Screen;
use crate::api::{self, ServedVersion};
use crate::formats;
use crate::proxy::config::Sources;
use crate::serving::ServeError;
use crate::source::without_secrets;

/// A source that could not be read is tried again after this long, even if it has not changed.
const RETRY: Duration = Duration::from_secs(30);

pub(super) struct Files {
    named: Vec<Followed>,
    repositories: Vec<Repository>,
}

impl Files {
    /// A `--model` must be readable. A repository's broken model is only logged, since Triton may serve the others.
    pub(super) fn read(sources: &Sources, catalog: &Catalog) -> Result<Self, ServeError> {
        let mut files = Self { named: Vec::new(), repositories: Vec::new() };
        for (key, source) in &sources.models {
            let (name, version) = split_version(key);
            let mut model = Followed::new(name, version, source.clone());
            model.read(catalog).map_err(|cause| ServeError(format!("cannot use --model {key}: {cause}")))?;
            files.named.push(model);
        }
        for folder in &sources.repositories {
            let repository = Repository::read(folder, catalog);
            let unusable = |cause| ServeError(format!("cannot use --repository {}: {cause}", without_secrets(folder)));
            files.repositories.push(repository.map_err(unusable)?);
        }
        files.publish(catalog);
        Ok(files)
    }

    /// Reads again whatever has changed.
    pub(super) fn refresh(&mut self, catalog: &Catalog) {
        let mut has_changed = false;
        for model in &mut self.named {
            has_changed |= model.refresh(catalog);
        }
        for repository in &mut self.repositories {
            has_changed |= repository.refresh(catalog);
        }
        if has_changed {
            self.publish(catalog);
        }
    }

    fn publish(&self, catalog: &Catalog) {
        catalog.replace(Origin::Flag, self.named.iter().flat_map(|model| &model.listings));
        let in_repositories = self.repositories.iter().flat_map(|repository| repository.models.values());
        catalog.replace(Origin::Repository, in_repositories.flat_map(|model| &model.listings));
    }
}

struct Repository {
    folder: PathBuf,
    models: BTreeMap<String, Followed>,
}

impl Repository {
    fn read(folder: &Path, catalog: &Catalog) -> Result<Self, String> {
        let location = api::locate(folder).map_err(|error| error.to_string())?;
        let is_empty = location.list().map_err(|error| error.to_string())?.is_empty();
        let mut repository = Self { folder: folder.into(), models: BTreeMap::new() };
        repository.find_new_models().map_err(|error| error.to_string())?;
        if repository.models.is_empty() && !is_empty {
            return Err("it holds no folders of Triton models; for one model, write --model NAME=PATH".into());
        }
        for model in repository.models.values_mut() {
            model.read_or_log(catalog);
        }
        Ok(repository)
    }

    fn find_new_models(&mut self) -> Result<(), formats::Error> {
        for name in formats::repository(&api::locate(&self.folder)?)? {
            let source = self.folder.join(&name);
            self.models.entry(name).or_insert_with_key(|name| Followed::new(name, None, source));
        }
        Ok(())
    }

    fn refresh(&mut self, catalog: &Catalog) -> bool {
        // A volume that has gone away says nothing about its models.
        if !self.folder.is_dir() || self.find_new_models().is_err() {
            return false;
        }
        let count = self.models.len();
        self.models.retain(|name, model| {
            let is_removed = !model.source.exists() && fingerprint(&model.watched) == model.last_seen;
            if is_removed {
                tracing::info!(model = name, "forgot a model that was removed");
            }
            !is_removed
        });
        let mut has_changed = self.models.len() < count;
        for model in self.models.values_mut() {
            has_changed |= model.refresh(catalog);
        }
        has_changed
    }
}

/// One source, and the last that could be read of it.
struct Followed {
    name: String,
    /// The version that the user gave it for.
    version: Option<String>,
    source: PathBuf,
    /// What a change in the model shows in. A link has nothing there, so it is read once.
    watched: PathBuf,
    /// The fingerprints at the last look, and at the last attempt to read.
    last_seen: u64,
    last_read: Option<u64>,
    failed_at: Option<Instant>,
    listings: Vec<Listing>,
}

impl Followed {
    fn new(name: &str, version: Option<String>, source: PathBuf) -> Self {
        let watched = model_folder(&source);
        let last_seen = fingerprint(&watched);
        Self {
            name: name.into(),
            version,
            source,
            watched,
            last_seen,
            last_read: None,
            failed_at: None,
            listings: Vec::new(),
        }
    }

    /// Returns whether the model has been read anew. Files that are still being written are left until the next look.
    fn refresh(&mut self, catalog: &Catalog) -> bool {
        let now = fingerprint(&self.watched);
        let is_at_rest = std::mem::replace(&mut self.last_seen, now) == now;
        let is_due = self.last_read != Some(now) || self.failed_at.is_some_and(|time| time.elapsed() > RETRY);
        is_at_rest && is_due && self.read_or_log(catalog)
    }

    fn read_or_log(&mut self, catalog: &Catalog) -> bool {
        let Err(cause) = self.read(catalog) else { return true };
        let outcome = if self.listings.is_empty() { "its requests are passed on" } else { "its last signature stays" };
        tracing::warn!(model = self.name, cause, "cannot read a model, so {outcome}");
        false
    }

    fn read(&mut self, catalog: &Catalog) -> Result<(), String> {
        self.last_read = Some(self.last_seen);
        let outcome = self.read_listings(catalog);
        catalog.metrics.count_load(outcome.is_ok());
        self.failed_at = outcome.is_err().then(Instant::now);
        self.listings = outcome?;
        Ok(())
    }

    fn read_listings(&mut self, catalog: &Catalog) -> Result<Vec<Listing>, String> {
        let served = api::locate(&self.source).and_then(|location| api::read_served(&location));
        let mut served = served.map_err(|error| error.to_string())?;
        if let Some(wanted) = &self.version {
            let is_wanted = |served: &ServedVersion| served.number.is_some_and(|number| number.to_string() == *wanted);
            let index = served.iter().position(is_wanted).unwrap_or(served.len() - 1);
            served = vec![served.swap_remove(index)];
        }
        let mut listings = Vec::new();
        for ServedVersion { number, model, graph, scheduling } in served {
            let Some(signature) = model.signature else {
                return Err("its files give no signature to check requests against".into());
            };
            for diagnostic in &model.diagnostics {
                tracing::info!(model = self.name, note = diagnostic.message, "read a model");
            }
            // An ensemble's signature is made of its neighbours'.
            if scheduling.is_some_and(|scheduling| scheduling.is_ensemble) {
                self.watched = model_folder(&self.source).join("..");
            }
            let version = self.version.clone().or(number.map(|number| number.to_string()));
            listings.push(catalog.listing(&self.name, version, Screen::new(signature, scheduling).with_graph(graph)));
        }
        Ok(listings)
    }
}

/// The source itself, unless it is a Triton config, which stands for the folder that it is in.
fn model_folder(source: &Path) -> PathBuf {
    match source.parent() {
        Some(folder) if source.extension().is_some_and(|extension| extension == "pbtxt") => Path::new(".").join(folder),
        _ => source.into(),
    }
}
