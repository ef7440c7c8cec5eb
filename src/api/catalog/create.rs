//! Stores one tensor, or a batch of them all or not at all.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::context::Context;
use super::limits::{MAX_BATCH_BYTES, MAX_BATCH_TENSORS, TENSORS_PER_RUN, too_much_work};
use super::rows::{check_row_size, read_tensor};
use crate::api::error::{Error, Fault, FaultKind};
use crate::api::session::{Session, check_folder, check_name};
use crate::api::stated::{TensorRef, TensorSource};
use crate::encoding::saved::SavedTensor;
use crate::engine::{self, Budget, Descriptor};
use crate::store::{Batch, NameRange, Snapshot, StoreError, StoredNames, Table};

/// Batches of more tensors than this take turns, which bounds the memory of those that wait for the store.
const SMALL_BATCH: usize = 1000;
static LARGE_BATCH_TURNS: Semaphore = Semaphore::const_new(2);

type Rows = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy)]
pub(crate) struct NewTensor<'a> {
    pub(crate) name: &'a str,
    pub(crate) tensor: TensorRef<'a>,
}

/// Gives the name and the tensor as they are stored. For an empty name it picks an unused one.
pub(crate) async fn create_tensor(context: &Context, new: NewTensor<'_>) -> Result<(String, Descriptor), Error> {
    let name = if new.name.is_empty() { uuid::Uuid::new_v4().to_string() } else { new.name.to_owned() };
    check_name(&name).map_err(|error| error.subject("name"))?;
    let sources = fetch_sources(context, &[new]).await?;
    let (tensor, row) = context.runner.run(Ok(&sources), |session| tensor_row(new.tensor, session))?;
    store(context, Rows::from([(name.clone(), row)]), None).await?;
    Ok((name, tensor))
}

/// A batch that is checked and encoded. It borrows nothing, so the request can be freed before the wait for the store.
#[derive(Default)]
pub(crate) struct PreparedBatch {
    rows: Rows,
    bytes: usize,
    replaces: Option<NameRange>,
    _turn: Option<SemaphorePermit<'static>>,
}

/// With a `replace_prefix`, the batch replaces every tensor under it.
pub(crate) async fn prepare_batch(
    context: &Context,
    tensors: &[NewTensor<'_>],
    replace_prefix: &str,
) -> Result<PreparedBatch, Error> {
    if tensors.len() > MAX_BATCH_TENSORS {
        let message = format!("the batch has {} tensors; the limit is {MAX_BATCH_TENSORS}", tensors.len());
        return Err(Error::past_limit(message).subject("requests"));
    }
    let mut batch = PreparedBatch::default();
    if !replace_prefix.is_empty() {
        check_folder("replace_prefix", replace_prefix)?;
        batch.replaces = Some(NameRange::with_prefix(replace_prefix));
    }
    for (index, new) in tensors.iter().enumerate() {
        check_member(new.name, replace_prefix).map_err(|error| {
            error.within(format_args!("requests[{index}]")).subject(format!("requests[{index}].name"))
        })?;
    }
    if tensors.len() > SMALL_BATCH {
        batch._turn = LARGE_BATCH_TURNS.acquire().await.ok();
    }
    let sources = fetch_sources(context, tensors).await?;
    let mut unadded = tensors.iter().enumerate();
    while unadded.len() > 0 {
        let mut run = unadded.by_ref().take(TENSORS_PER_RUN);
        context.runner.run(Ok(&sources), |session| run.try_for_each(|(index, new)| batch.add(index, *new, session)))?;
    }
    Ok(batch)
}

impl PreparedBatch {
    /// Gives the number of tensors.
    pub(crate) async fn commit(self, context: &Context) -> Result<usize, Error> {
        let count = self.rows.len();
        store(context, self.rows, self.replaces).await?;
        Ok(count)
    }

    fn add(&mut self, index: usize, NewTensor { name, tensor }: NewTensor, session: &Session) -> Result<(), Error> {
        let (_, row) = tensor_row(tensor, session).map_err(|error| {
            if session.is_spent() {
                return too_much_work(format!("by requests[{index}] the batch"), "split it").subject("requests");
            }
            // A field's name would not say which tensor. A missing source is named already.
            let error = if error.is_not_found() { error } else { error.blame(name) };
            error.within(format_args!("requests[{index}], {name:?}"))
        })?;
        self.bytes += name.len() + row.len();
        if self.bytes > MAX_BATCH_BYTES {
            let message = format!("by requests[{index}] the batch stores more than {MAX_BATCH_BYTES} bytes; split it");
            return Err(Error::past_limit(message).subject("requests"));
        }
        match self.rows.entry(name.to_owned()) {
            Entry::Vacant(entry) => {
                entry.insert(row);
                Ok(())
            }
            Entry::Occupied(entry) if *entry.get() == row => Ok(()),
            Entry::Occupied(entry) => {
                let earlier = shown(entry.get());
                let later = shown(&row);
                let message = format!(
                    "requests[{index}]: {name:?} comes earlier in the batch as {earlier}, which differs from {later}; \
                     rename one"
                );
                Err(engine::Error::field(name, message).expected(earlier).actual(later).into())
            }
        }
    }
}

pub(super) fn check_member(name: &str, replace_prefix: &str) -> Result<(), Error> {
    check_name(name)?;
    if name.starts_with(replace_prefix) {
        return Ok(());
    }
    Err(Error::invalid(format!("the name {name:?} does not start with replace_prefix {replace_prefix:?}")))
}

/// The stored tensors that the new ones are copied from.
pub(super) async fn fetch_sources(context: &Context, tensors: &[NewTensor<'_>]) -> Result<Snapshot, Error> {
    let mut names = StoredNames::default();
    for new in tensors {
        new.tensor.add_stored_name(&mut names);
    }
    Ok(context.store.fetch(&names).await?)
}

/// The tensor as it is stored, and its row.
pub(super) fn tensor_row(given: TensorRef, session: &Session) -> Result<(Descriptor, Vec<u8>), Error> {
    session.start_question()?;
    let tensor = session.descriptor(given)?;
    let saved = SavedTensor::of(&tensor);
    let row = saved.to_row();
    check_row_size(Table::Tensors, &row)?;
    // Reading a dynamic tensor back takes proofs of its own. A row that failed them would fail every page it is on.
    if !tensor.scope.is_empty() {
        let was_just_read = match given.source {
            TensorSource::Fields(fields) => given.bindings.is_empty() && fields.is_same_as_row(&row),
            TensorSource::Stored(_) | TensorSource::Text(_) | TensorSource::Missing => false,
        };
        if !was_just_read {
            session.start_question()?;
            saved.descriptor(&session.budget)?;
        }
    }
    Ok((tensor, row))
}

async fn store(context: &Context, rows: Rows, replaces: Option<NameRange>) -> Result<(), Error> {
    // Another release may have written the same descriptor in other bytes.
    let is_equivalent = |a: &[u8], b: &[u8]| decoded(a).is_some_and(|a| Some(a) == decoded(b));
    match context.store.create_tensors(Batch { rows, replaces, is_equivalent }).await {
        Err(StoreError::Conflict { name, stored, given }) => {
            let stored = shown(&stored);
            let given = shown(&given);
            let advice = "delete it first, or choose another name";
            let message = format!("{name:?} is already stored as {stored}, which differs from {given}; {advice}");
            let fault = Fault { subject: name, stored, given, ..Fault::new(FaultKind::AlreadyExists, message) };
            Err(Error::Failed(Box::new(fault)))
        }
        outcome => Ok(outcome?),
    }
}

fn decoded(row: &[u8]) -> Option<Descriptor> {
    read_tensor("", row, &Budget::default()).ok()
}

fn shown(row: &[u8]) -> String {
    match decoded(row) {
        Some(tensor) => tensor.to_string(),
        None => "a damaged row".into(),
    }
}
