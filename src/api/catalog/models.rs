//! A model that was imported under a name: its signature, and its record.
//!
//! A signature can be replaced or deleted by itself, and the record is then about another model. So a record's row
//! starts with a digest of the signature that it was stored with, and counts only beside that one.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::api::error::{Error, FaultKind};
use crate::api::model::{LoadedModel, MAX_RECORD_BYTES, Model, Origin, Restored};
use crate::api::session::{check_name, damaged};
use crate::encoding::saved::SavedSignature;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{Budget, Overrides, Signature};
use crate::source::{hub_advice, is_remote};
use crate::store::{Store, StoredNames, Table};

const NO_SIGNATURE: [u8; 32] = [0; 32];

/// The name of an import, without the slash that its tensors' prefix has.
pub(crate) fn model_name(text: &str) -> Result<&str, Error> {
    let name = text.trim().trim_end_matches('/');
    check_name(name).map_err(|error| error.subject("name"))?;
    Ok(name)
}

pub(super) fn check_record(name: &str, record: &[u8]) -> Result<(), Error> {
    check_name(name).map_err(|error| error.subject("models"))?;
    if record.len() > MAX_RECORD_BYTES {
        let message = format!("the record of {name:?} has {} bytes; the limit is {MAX_RECORD_BYTES}", record.len());
        return Err(Error::past_limit(message).subject("models"));
    }
    Ok(())
}

/// The name and the value of a record's row. `signature` is the row that is stored with it.
pub(super) fn record_row(name: &str, record: &[u8], signature: Option<&[u8]>) -> (String, Vec<u8>) {
    (row_name(name), [&digest_of(signature), record].concat())
}

fn row_name(name: &str) -> String {
    format!("{name}/")
}

fn digest_of(signature: Option<&[u8]>) -> [u8; 32] {
    signature.map_or(NO_SIGNATURE, |row| Sha256::digest(row).into())
}

/// The rows of one model, as of one instant. It has at least one of them.
pub(crate) struct StoredModel {
    name: String,
    signature: Option<Arc<[u8]>>,
    record: Option<Arc<[u8]>>,
}

impl StoredModel {
    /// If `wants_record` is false, a signature alone will do where there is one.
    pub(crate) async fn fetch(store: &Store, name: &str, wants_record: bool) -> Result<Self, Error> {
        if is_remote(name.as_ref()) {
            return Err(Error::invalid("an address goes in uri, not in name").subject("name"));
        }
        check_name(name).map_err(|error| error.subject("name"))?;
        let row_name = row_name(name);
        let rows =
            store.fetch(&StoredNames { signatures: vec![name], models: vec![&row_name], tensors: Vec::new() }).await?;
        let (mut signature, mut record) = (rows.signature(name).cloned(), rows.model(&row_name).cloned());
        match &record {
            Some(_) if !wants_record && signature.is_some() => record = None,
            // Any signature of this name is left from an earlier model.
            Some(row) if row.starts_with(&NO_SIGNATURE) => signature = None,
            Some(row) if !row.starts_with(&digest_of(signature.as_deref())) => record = None,
            Some(_) | None => {}
        }
        if signature.is_none() && record.is_none() {
            let message = format!("no model is stored as {name:?}{}", hub_advice(name.as_ref()).unwrap_or_default());
            return Err(Error::failed(FaultKind::NotFound, message).subject(name));
        }
        Ok(Self { name: name.into(), signature, record })
    }

    /// All that `load` makes the model from. One that is absent is empty.
    pub(crate) fn rows(&self) -> [&[u8]; 2] {
        [&self.signature, &self.record].map(|row| row.as_deref().unwrap_or_default())
    }

    pub(crate) fn load(&self, overrides: Overrides) -> Result<LoadedModel, Error> {
        let signature = self.signature.as_deref().map(|row| self.signature_in(row, &overrides)).transpose()?;
        let Some(record) = self.record.as_deref().and_then(|row| row.get(NO_SIGNATURE.len()..)) else {
            let model = signature.map(Model::of_signature).unwrap_or_default();
            return Ok(LoadedModel { model, overrides, origin: Origin::default() });
        };
        let restored = Restored::decode(record).map_err(|error| damaged(Table::Models, &self.name, error))?;
        Ok(restored.load(signature, overrides)?)
    }

    fn signature_in(&self, row: &[u8], overrides: &Overrides) -> Result<Signature, Error> {
        let budget = Budget::new(MAX_STEPS);
        let saved = SavedSignature::from_row(row).map_err(|error| damaged(Table::Signatures, &self.name, error))?;
        Ok(overrides.apply_to(saved.parse(&budget)?.resolve(&budget)?)?)
    }
}
