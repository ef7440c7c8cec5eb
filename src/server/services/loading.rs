//! From a request's `ModelSource` to its model, under the server's policy and limits.

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use sha2::{Digest, Sha256};
use tonic::Extensions;

use super::graph_share::GraphShare;
use super::handlers::Handlers;
use super::sources::ModelKey;
use crate::api::catalog::StoredModel;
use crate::api::{self, LoadedModel, NewAllowance, Origin, Runner};
use crate::engine::Overrides;
use crate::server::layers::middleware::extension;
use crate::server::layers::offload::{Place, Placement};
use crate::server::limits::{MAX_SOURCE_BYTES, MAX_SOURCE_REQUESTS, MAX_SOURCE_TIME};
use crate::server::resources::Job;
use crate::source::{Location, Memory, ReadLimits, Reading};
use crate::wire::model::{ModelSource, decode_source};
use crate::wire::{Failure, pb};

const READ_LIMITS: ReadLimits = ReadLimits {
    read_bytes: MAX_SOURCE_BYTES as u64,
    fetched_bytes: MAX_SOURCE_BYTES as u64,
    requests: MAX_SOURCE_REQUESTS as u64,
    time: MAX_SOURCE_TIME,
};

/// About how many times its stored bytes a model's record takes in memory.
const RECORD_GROWTH: usize = 50;

impl Handlers {
    /// The model that a request names in `field`. The call must be on a worker, and is on such a one afterwards.
    pub(super) async fn model(
        &self,
        call: &Extensions,
        source: Option<&pb::ModelSource>,
        field: &str,
    ) -> Result<Arc<LoadedModel>, Failure> {
        self.load(call, source, field, true).await
    }

    /// The same, for a job that needs only the signature. A stored name then has the one that `CheckInputs` takes.
    pub(super) async fn model_to_check(
        &self,
        call: &Extensions,
        source: Option<&pb::ModelSource>,
    ) -> Result<Arc<LoadedModel>, Failure> {
        self.load(call, source, "model", false).await
    }

    async fn load(
        &self,
        call: &Extensions,
        source: Option<&pb::ModelSource>,
        field: &str,
        wants_record: bool,
    ) -> Result<Arc<LoadedModel>, Failure> {
        let stated = Sha256::new_with_prefix(source.map(Message::encode_to_vec).unwrap_or_default());
        let (source, overrides) = decode_source(source, field)?;
        let loader = Loader::new(self, call);
        let loading = async {
            if let ModelSource::Stored(name) = source {
                let stored = self.fetch_model(name, wants_record).await?;
                let key = stored.rows().iter().fold(stated, |key, row| key.chain_update(Sha256::digest(row)));
                return loader.cached(key.finalize().into(), || loader.restore(&stored, overrides));
            }
            let location = loader.locate(source)?;
            let key = match (source, location.pinned()) {
                (_, Some(pinned)) => stated.chain_update(pinned.uri),
                (ModelSource::File { .. }, None) => stated,
                // Nothing says whether a link's files or a path's have changed, but reading them.
                (_, None) => return loader.read(source, &location, overrides).map(Arc::new),
            };
            loader.cached(key.finalize().into(), || loader.read(source, &location, overrides))
        };
        loader.on_worker_for(source, loading).await
    }
}

/// Loads one model for one call.
pub(super) struct Loader<'a> {
    handlers: &'a Handlers,
    placement: &'a Placement,
    pub(super) runner: Runner,
    share: Arc<GraphShare>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(handlers: &'a Handlers, call: &'a Extensions) -> Self {
        let share = Arc::new(GraphShare::of(call));
        Self { handlers, placement: extension::<Placement>(call), runner: handlers.runner(call), share }
    }

    /// Runs work that reads the source. If that may wait for a host or a disk, it holds no worker that others need.
    pub(super) async fn on_worker_for<T>(
        &self,
        source: ModelSource<'_>,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let home = self.placement.place();
        let may_wait = matches!(source, ModelSource::Uri(_));
        if may_wait {
            self.placement.move_to(Place::Worker(Job::READ)).await;
        }
        let outcome = work.await;
        self.share.check_not_refused()?;
        if may_wait && outcome.is_ok() {
            self.placement.move_to(home).await;
        }
        outcome
    }

    /// As `Runner::graph_allowance` takes it.
    pub(super) fn has_room(&self) -> impl Fn(usize) -> bool + Send + Sync + 'static {
        let share = self.share.clone();
        move |held_bytes| share.has_room(held_bytes)
    }

    pub(super) fn locate(&self, source: ModelSource) -> Result<Location, Failure> {
        let (share, patience) = (self.share.clone(), self.runner.patience.clone());
        let may_go_on = move |bytes| !patience.has_run_out() && share.has_room_to_read(bytes as usize);
        let reading = Reading::new(READ_LIMITS, may_go_on).with_digest();
        match source {
            ModelSource::Uri(uri) => Ok(api::locate_within(&self.handlers.sources.access, Path::new(uri), reading)?),
            ModelSource::File { name, bytes } => Ok(Memory::default().with(name, bytes).read_at(name, reading)),
            ModelSource::Stored(_) => Err(Failure::new(pb::Reason::NoAnswer, "a stored model has no files")),
        }
    }

    pub(super) fn read(
        &self,
        source: ModelSource,
        location: &Location,
        overrides: Overrides,
    ) -> Result<LoadedModel, Failure> {
        let outcome =
            self.analyze(|new_allowance| api::read_model_within(location, &overrides, &mut |_, _| (), new_allowance))?;
        Ok(LoadedModel { model: outcome?, overrides, origin: Self::origin(source, location) })
    }

    /// Runs work that may analyse graphs, each within the server's limits.
    pub(super) fn analyze<T>(&self, work: impl FnOnce(NewAllowance) -> T) -> Result<T, Failure> {
        let outcome = work(&|| self.runner.graph_allowance(self.has_room()));
        // An analysis that was cut short looks like a graph that cannot be analysed, and must not be kept as one.
        self.share.check_not_refused()?;
        self.runner.patience.check()?;
        Ok(outcome)
    }

    pub(super) fn origin(source: ModelSource, location: &Location) -> Origin {
        match source {
            ModelSource::File { .. } => Origin { uri: String::new(), ..Origin::of(location) },
            ModelSource::Uri(_) | ModelSource::Stored(_) => Origin::of(location),
        }
    }

    pub(super) async fn stored(&self, name: &str, overrides: Overrides) -> Result<LoadedModel, Failure> {
        self.restore(&self.handlers.fetch_model(name, true).await?, overrides)
    }

    fn restore(&self, stored: &StoredModel, overrides: Overrides) -> Result<LoadedModel, Failure> {
        let [_, record] = stored.rows();
        if !self.share.has_room(RECORD_GROWTH * record.len()) {
            self.share.check_not_refused()?;
        }
        Ok(stored.load(overrides)?)
    }

    fn cached(
        &self,
        key: ModelKey,
        load: impl FnOnce() -> Result<LoadedModel, Failure>,
    ) -> Result<Arc<LoadedModel>, Failure> {
        let models = &self.handlers.sources.models;
        if let Some(loaded) = models.get(&key) {
            return Ok(loaded);
        }
        let loaded = Arc::new(load()?);
        models.insert(key, loaded.clone());
        Ok(loaded)
    }
}
