//! A model that was imported under a name.

use std::sync::Arc;

use crate::api::error::{Error, FaultKind};
use crate::api::model::{LoadedModel, Model, Origin};
use crate::api::session::{check_name, damaged};
use crate::encoding::saved::SavedSignature;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{Budget, Overrides};
use crate::source::{hub_advice, is_remote};
use crate::store::{Store, StoredNames, Table};

/// The name of an import, without the slash that its tensors' prefix has.
pub(crate) fn model_name(text: &str) -> Result<&str, Error> {
    let name = text.trim().trim_end_matches('/');
    check_name(name).map_err(|error| error.subject("name"))?;
    Ok(name)
}

/// The rows of one model, as of one instant.
pub(crate) struct StoredModel {
    name: String,
    signature: Arc<[u8]>,
}

impl StoredModel {
    pub(crate) async fn fetch(store: &Store, name: &str) -> Result<Self, Error> {
        if is_remote(name.as_ref()) {
            return Err(Error::invalid("an address goes in uri, not in name").subject("name"));
        }
        check_name(name).map_err(|error| error.subject("name"))?;
        let rows = store.fetch(&StoredNames { signatures: vec![name], ..StoredNames::default() }).await?;
        let Some(signature) = rows.signature(name).cloned() else {
            let message = format!("no model is stored as {name:?}{}", hub_advice(name.as_ref()).unwrap_or_default());
            return Err(Error::failed(FaultKind::NotFound, message).subject(name));
        };
        Ok(Self { name: name.into(), signature })
    }

    pub(crate) fn load(&self, overrides: Overrides) -> Result<LoadedModel, Error> {
        let budget = Budget::new(MAX_STEPS);
        let saved = SavedSignature::from_row(&self.signature);
        let saved = saved.map_err(|error| damaged(Table::Signatures, &self.name, error))?;
        let signature = overrides.apply_to(saved.parse(&budget)?.resolve(&budget)?)?;
        Ok(LoadedModel { model: Model::of_signature(signature), overrides, origin: Origin::default() })
    }
}
