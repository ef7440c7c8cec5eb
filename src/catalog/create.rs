//! `CreateTensor` and `BatchCreateTensors`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tokio::sync::Semaphore;

use super::context::Context;
use super::limits::{MAX_BATCH_BYTES, MAX_BATCH_TENSORS, TENSORS_PER_RUN, too_much_work};
use super::rows::{decode_tensor, encode_row};
use crate::engine::{Budget, Descriptor};
use crate::questions::{Question, Session, check_folder, check_name};
use crate::store::{Batch, NameRange, Snapshot, StoreError, StoredNames, Table};
use crate::wire::pb::{self, Reason};
use crate::wire::{self, Failure};

/// Batches of more tensors than this take turns, which bounds the memory of those that wait for the store.
const SMALL_BATCH: usize = 1000;
static LARGE_BATCH_TURNS: Semaphore = Semaphore::const_new(2);

type Rows = BTreeMap<String, Vec<u8>>;

pub(crate) async fn create_tensor(
    context: &Context,
    request: pb::CreateTensorRequest,
) -> Result<pb::CreateTensorResponse, Failure> {
    let name = if request.name.is_empty() { uuid::Uuid::new_v4().to_string() } else { request.name.clone() };
    check_name(&name).map_err(|failure| failure.subject("name"))?;
    let sources = fetch_sources(context, std::slice::from_ref(&request)).await?;
    let (spec, value) = context.runner.run(Ok(&sources), |session| resolve(&request, session))?;
    store(context, Rows::from([(name.clone(), value)]), None).await?;
    Ok(pb::CreateTensorResponse { name, spec: Some(spec) })
}

pub(crate) async fn batch_create_tensors(
    context: &Context,
    pb::BatchCreateTensorsRequest { requests, replace_prefix }: pb::BatchCreateTensorsRequest,
) -> Result<pb::BatchCreateTensorsResponse, Failure> {
    if requests.len() > MAX_BATCH_TENSORS {
        let message = format!("the batch has {} tensors; the limit is {MAX_BATCH_TENSORS}", requests.len());
        return Err(Failure::new(Reason::LimitExceeded, message).subject("requests"));
    }
    let replaces = (!replace_prefix.is_empty()).then(|| NameRange::with_prefix(&replace_prefix));
    if replaces.is_some() {
        check_folder("replace_prefix", &replace_prefix)?;
    }
    for (index, request) in requests.iter().enumerate() {
        check_member(&request.name, &replace_prefix).map_err(|failure| {
            failure.within(format_args!("requests[{index}]")).subject(format!("requests[{index}].name"))
        })?;
    }
    let _turn = if requests.len() > SMALL_BATCH { LARGE_BATCH_TURNS.acquire().await.ok() } else { None };
    let sources = fetch_sources(context, &requests).await?;
    let mut resolved = Resolved::default();
    let mut rest = requests.into_iter().enumerate();
    while rest.len() > 0 {
        let mut run = rest.by_ref().take(TENSORS_PER_RUN);
        context
            .runner
            .run(Ok(&sources), |session| run.try_for_each(|(index, request)| resolved.add(index, request, session)))?;
    }
    drop((rest, sources));
    let stored = resolved.rows.len() as i64;
    store(context, resolved.rows, replaces).await?;
    Ok(pb::BatchCreateTensorsResponse { stored })
}

pub(super) fn check_member(name: &str, replace_prefix: &str) -> Result<(), Failure> {
    check_name(name)?;
    if name.starts_with(replace_prefix) {
        return Ok(());
    }
    let message = format!("the name {name:?} does not start with replace_prefix {replace_prefix:?}");
    Err(Failure::new(Reason::InvalidField, message))
}

/// The stored tensors that the new ones are copied from.
pub(super) async fn fetch_sources(
    context: &Context,
    requests: &[pb::CreateTensorRequest],
) -> Result<Snapshot, Failure> {
    let mut names = StoredNames::default();
    requests.iter().flat_map(|request| &request.tensor).for_each(|tensor| tensor.stored_names(&mut names));
    Ok(context.store.fetch(&names).await?)
}

pub(super) fn resolve(
    request: &pb::CreateTensorRequest,
    session: &mut Session,
) -> Result<(pb::TensorSpec, Vec<u8>), Failure> {
    // An absent tensor gets the same advice as an empty one.
    let absent = pb::TensorRef::default();
    let given = request.tensor.as_ref().unwrap_or(&absent);
    let spec = wire::encode_spec(&given.answer(session)?);
    let value = encode_row(Table::Tensors, &spec).map_err(|failure| failure.subject("tensor"))?;
    if !spec.symbols.is_empty() {
        // Reading a dynamic spec takes proofs of its own. A row that failed them would fail every page it is on.
        let row =
            pb::TensorRef { source: Some(pb::tensor_ref::Source::Spec(spec.clone().into())), ..Default::default() };
        if row != *given {
            row.answer(session)?;
        }
    }
    Ok((spec, value))
}

/// The rows of a batch so far.
#[derive(Default)]
struct Resolved {
    rows: Rows,
    bytes: usize,
}

impl Resolved {
    fn add(&mut self, index: usize, request: pb::CreateTensorRequest, session: &mut Session) -> Result<(), Failure> {
        let (_, value) = resolve(&request, session).map_err(|mut failure| {
            if session.is_spent() {
                return too_much_work(format!("by requests[{index}] the batch"), "split it").subject("requests");
            }
            // A field's name would not say which tensor. A missing source is named already.
            if failure.reason() != Reason::NotFound {
                failure.0.subject.clone_from(&request.name);
            }
            failure.within(format_args!("requests[{index}], {:?}", request.name))
        })?;
        self.bytes += request.name.len() + value.len();
        if self.bytes > MAX_BATCH_BYTES {
            let message = format!("by requests[{index}] the batch stores more than {MAX_BATCH_BYTES} bytes; split it");
            return Err(Failure::new(Reason::LimitExceeded, message).subject("requests"));
        }
        match self.rows.entry(request.name) {
            Entry::Vacant(entry) => drop(entry.insert(value)),
            Entry::Occupied(entry) if *entry.get() == value => {}
            Entry::Occupied(entry) => {
                let what = format!("requests[{index}]: {:?} comes earlier in the batch", entry.key());
                return Err(conflict(Reason::InvalidField, entry.key(), what, [entry.get(), &value], "rename one"));
            }
        }
        Ok(())
    }
}

async fn store(context: &Context, rows: Rows, replaces: Option<NameRange>) -> Result<(), Failure> {
    // Another release may have written the same descriptor in other bytes.
    let is_equivalent = |a: &[u8], b: &[u8]| decoded(a).is_some_and(|a| Some(a) == decoded(b));
    context.store.create_tensors(Batch { rows, replaces, is_equivalent }).await.map_err(|error| match error {
        StoreError::Conflict { name, stored, given } => {
            let what = format!("{name:?} is already stored");
            let advice = "delete it first, or choose another name";
            conflict(Reason::AlreadyExists, &name, what, [&stored, &given], advice)
        }
        error => error.into(),
    })
}

fn decoded(value: &[u8]) -> Option<Descriptor> {
    decode_tensor("", value, &Budget::default()).ok()
}

/// One name with two descriptors.
fn conflict(reason: Reason, name: &str, what: String, values: [&[u8]; 2], advice: &str) -> Failure {
    let [first, second] =
        values.map(|value| decoded(value).map_or("a damaged row".into(), |tensor| tensor.to_string()));
    let mut failure = Failure::new(reason, format!("{what} as {first}, which differs from {second}; {advice}"));
    (failure.0.expected, failure.0.actual) = (first, second);
    failure.subject(name)
}
