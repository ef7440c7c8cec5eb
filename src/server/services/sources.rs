//! Where the server may read models, and those that it has read lately.

use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::api::LoadedModel;
use crate::server::config::Config;
use crate::server::error::ServeError;
use crate::server::limits::MIB;
use crate::source::{Access, AllowedLinks, Hub, Paths, SourceErrorKind};

/// Room for some hundred models of a few hundred tensors.
const CACHE_BYTES: usize = 64 * MIB;

/// A digest of all that a model is made from.
pub(super) type ModelKey = [u8; 32];

pub(crate) struct Sources {
    pub(super) access: Access,
    pub(super) models: Cache<ModelKey, Arc<LoadedModel>, ByMemory>,
}

#[derive(Clone)]
pub(super) struct ByMemory;

impl Weighter<ModelKey, Arc<LoadedModel>> for ByMemory {
    fn weight(&self, _: &ModelKey, loaded: &Arc<LoadedModel>) -> u64 {
        loaded.estimated_bytes()
    }
}

impl Sources {
    pub(crate) fn new(config: &Config) -> Result<Self, ServeError> {
        let hub = if config.offline {
            Err(SourceErrorKind::NotAllowed.error("the server does not read the hub, since it runs with --offline"))
        } else {
            let hub = hub(config)?;
            Hub::check_online().map(|()| hub)
        };
        let links = AllowedLinks::Under(config.allow_source.iter().filter_map(|prefix| prefix.0.clone()).collect());
        let paths = match config.models.as_deref().filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                Paths::within(folder.as_ref()).map_err(|error| ServeError::file("--models", folder.as_ref(), error))?
            }
            None => Paths::None,
        };
        // One shard, since no entry can be larger than a shard.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(CACHE_BYTES as u64).build();
        let options = options.expect("both capacities are given");
        let models = Cache::with_options(options, ByMemory, DefaultHashBuilder::default(), DefaultLifecycle::default());
        Ok(Self { access: Access::new(hub, links, paths), models })
    }
}

/// Every caller reads with this token. So `HF_TOKEN`, which a shell may hold for its user's own work, is never taken.
fn hub(config: &Config) -> Result<Hub, ServeError> {
    // The path is not shown, in case the token itself was given in its place.
    let unreadable = |error| ServeError(format!("cannot read the file given as --hub-token-file: {error}"));
    let file = config.hub_token_file.as_deref().filter(|path| !path.is_empty());
    let token = file.map(std::fs::read_to_string).transpose().map_err(unreadable)?;
    let endpoint = config.hub.as_deref().unwrap_or_default();
    Hub::new(endpoint, token.as_deref(), "the server's --hub-token-file").map_err(|error| ServeError(error.to_string()))
}
