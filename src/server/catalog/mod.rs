//! The calls that store, list and delete. They compute on the caller's thread, so run them on a worker.

mod create;
mod delete;
mod list;
mod names;
mod signatures;
mod summary;

pub(crate) use create::{MAX_BATCH_TENSORS, batch_create_tensors, create_tensor};
pub(crate) use delete::{delete_signature, delete_tensor, purge_tensors};
pub(crate) use list::{list_signatures, list_tensors};
pub(crate) use names::{check_name, not_found};
use prost::Message;
pub(crate) use signatures::{get_signature, put_signature};
pub(crate) use summary::summarize_tensors;

use crate::engine::limits::MAX_STEPS;
use crate::engine::{Budget, Descriptor};
use crate::store::{self, StoreError, Table};
use crate::wire::pb::{self, Reason};
use crate::wire::{self, Failure};

/// What a client accepts by default, less room for a page token and for framing.
const MAX_RESPONSE_BYTES: usize = (4 << 20) - 4096;
/// Encoded bytes of one stored tensor or signature, so that any of them fits in a response.
const MAX_ROW_BYTES: usize = 1 << 20;
/// A batch or a summary gets one request's steps of work for each run of this many tensors.
const TENSORS_PER_RUN: usize = 10_000;

/// The limits of these calls, as `GetCapabilities` reports them.
pub(crate) fn limits() -> impl Iterator<Item = (&'static str, i64)> {
    [
        ("max_name_bytes", store::MAX_NAME_BYTES),
        ("max_stored_bytes", MAX_ROW_BYTES),
        ("max_fetched_bytes", store::MAX_FETCH_BYTES),
        ("max_memory_store_bytes", store::MAX_MEMORY_BYTES),
        ("max_batch_tensors", MAX_BATCH_TENSORS),
        ("max_batch_bytes", create::MAX_BATCH_BYTES),
        ("max_page_size", list::MAX_PAGE_SIZE as usize),
        ("max_summary_groups", summary::MAX_GROUPS),
    ]
    .into_iter()
    .map(|(name, limit)| (name, limit as i64))
}

fn encode_row(table: Table, message: &impl Message) -> Result<Vec<u8>, Failure> {
    let bytes = message.encoded_len();
    if bytes > MAX_ROW_BYTES {
        let message = format!("the {} takes {bytes} bytes to store; the limit is {MAX_ROW_BYTES}", table.noun());
        return Err(Failure::new(Reason::LimitExceeded, message));
    }
    Ok(message.encode_to_vec())
}

fn decode_tensor(name: &str, value: &[u8], budget: &Budget) -> Result<Descriptor, Failure> {
    let spec = pb::TensorSpec::decode(value).map_err(|error| damaged(Table::Tensors, name, error))?;
    let tensor = wire::decode_source(&spec, budget).and_then(|mut source| source.descriptor(budget));
    tensor.map_err(|error| damaged(Table::Tensors, name, error))
}

fn too_much_work(what: String, advice: &str) -> Failure {
    let limit = format!("{MAX_STEPS} steps of work for each {TENSORS_PER_RUN} tensors");
    Failure::new(Reason::LimitExceeded, format!("{what} is past the limit of {limit}; {advice}"))
}

pub(crate) fn damaged(table: Table, name: &str, cause: impl std::fmt::Display) -> Failure {
    let message = format!("the stored {} {name:?} is damaged ({cause}); delete it and store it again", table.noun());
    Failure::new(Reason::Internal, message).subject(name)
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let failure = |reason| Self::new(reason, error.to_string());
        match &error {
            StoreError::Conflict { name, .. } => failure(Reason::AlreadyExists).subject(name),
            StoreError::FetchTooLarge => failure(Reason::LimitExceeded),
            StoreError::Full(_) => failure(Reason::StoreFull),
            StoreError::Unavailable(_) => failure(Reason::StoreUnavailable),
            StoreError::Internal(_) | StoreError::Foreign(_) | StoreError::NewerFormat(_) => failure(Reason::Internal),
        }
    }
}
