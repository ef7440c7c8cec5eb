//! Models whose signatures are in a store. It is polled, so that no request waits for it or fails with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use super::catalog::{Catalog, Listing, Origin, split_version};
use crate::api::screen::Screen;
use crate::encoding::saved::SavedSignature;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{Budget, Signature};
use crate::serving::ServeError;
use crate::store::{NameRange, Store, StoreError, StoreUrl, StoredNames};

const MAX_MODELS: u32 = 10_000;
/// So many of the largest rows fit in one fetch.
const ROWS_PER_FETCH: usize = 8;
/// How long a server that is started together with the proxy has to create the store.
const WAIT_FOR_STORE: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_millis(250);

pub(super) struct Stored {
    store: Store,
    prefix: String,
    /// For the store's calls, which are made from the thread that follows it.
    runtime: Runtime,
    /// By stored name.
    known: BTreeMap<String, Known>,
    is_failing: bool,
}

struct Known {
    row: Arc<[u8]>,
    /// From the last row that could be read.
    listing: Option<Listing>,
}

impl Stored {
    pub(super) fn read(url: &StoreUrl, prefix: &str, catalog: &Catalog) -> Result<Self, ServeError> {
        let unusable = |error| ServeError(format!("cannot open the store {url}: {error}"));
        let store = open_once_created(url).map_err(unusable)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut stored = Self { store, prefix: prefix.into(), runtime, known: BTreeMap::new(), is_failing: false };
        stored.update(catalog).map_err(unusable)?;
        Ok(stored)
    }

    pub(super) fn refresh(&mut self, catalog: &Catalog) {
        let outcome = self.update(catalog);
        match (&outcome, self.is_failing) {
            (Err(error), false) => tracing::warn!(%error, "cannot read the store, so its last signatures stay"),
            (Ok(()), true) => tracing::info!("the store can be read again"),
            _ => {}
        }
        self.is_failing = outcome.is_err();
    }

    fn update(&mut self, catalog: &Catalog) -> Result<(), StoreError> {
        let rows = self.runtime.block_on(self.rows())?;
        let is_known = |(name, row): (&String, &Arc<[u8]>)| self.known.get(name).is_some_and(|known| known.row == *row);
        if rows.len() == self.known.len() && rows.iter().all(is_known) {
            return Ok(());
        }
        if rows.len() == MAX_MODELS as usize {
            tracing::warn!("only the store's first {MAX_MODELS} signatures are read; choose some with --store-prefix");
        }
        let mut before = std::mem::take(&mut self.known);
        for (name, row) in rows {
            let listing = match before.remove(&name) {
                Some(known) if known.row == row => known.listing,
                known => self.listing(&name, &row, catalog).or(known.and_then(|known| known.listing)),
            };
            self.known.insert(name, Known { row, listing });
        }
        for name in before.keys() {
            tracing::info!(model = name, "forgot a model that was removed");
        }
        catalog.replace(Origin::Store, self.known.values().flat_map(|known| &known.listing));
        Ok(())
    }

    async fn rows(&self) -> Result<BTreeMap<String, Arc<[u8]>>, StoreError> {
        let names = self.store.list_signatures(NameRange::with_prefix(&self.prefix), MAX_MODELS).await?;
        let mut rows = BTreeMap::new();
        for names in names.chunks(ROWS_PER_FETCH) {
            let signatures = names.iter().map(String::as_str).collect();
            let snapshot = self.store.fetch(&StoredNames { signatures, ..StoredNames::default() }).await?;
            rows.extend(names.iter().filter_map(|name| Some((name.clone(), snapshot.signature(name)?.clone()))));
        }
        Ok(rows)
    }

    fn listing(&self, stored_name: &str, row: &[u8], catalog: &Catalog) -> Option<Listing> {
        let (name, version) = split_version(stored_name.strip_prefix(&self.prefix).filter(|name| !name.is_empty())?);
        let outcome = parse(row);
        catalog.metrics.count_load(outcome.is_ok());
        match outcome {
            Ok(signature) => Some(catalog.listing(name, version, Screen::new(signature, None))),
            Err(cause) => {
                tracing::warn!(model = name, %cause, "cannot read a stored signature, so any earlier one stays");
                None
            }
        }
    }
}

fn open_once_created(url: &StoreUrl) -> Result<Store, StoreError> {
    let is_missing = |outcome: &Result<Store, StoreError>| matches!(outcome, Err(StoreError::Missing(_)));
    let give_up = Instant::now() + WAIT_FOR_STORE;
    let mut outcome = Store::open_existing(url);
    if is_missing(&outcome) {
        tracing::warn!(store = %url, "there is no such store; waiting {WAIT_FOR_STORE:?} for a server to create it");
    }
    while is_missing(&outcome) && Instant::now() < give_up {
        std::thread::sleep(BETWEEN_TRIES);
        outcome = Store::open_existing(url);
    }
    outcome
}

fn parse(row: &[u8]) -> Result<Signature, Box<dyn std::error::Error>> {
    let budget = Budget::new(MAX_STEPS);
    let saved = SavedSignature::from_row(row)?;
    let signature = saved.parse(&budget)?.resolve(&budget)?;
    Ok(signature)
}
