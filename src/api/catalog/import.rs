//! Stores a model that comes in parts. Rows wait in memory until the commit, so a caller that is slow or leaves holds no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::context::Context;
use super::create::{NewTensor, check_member, fetch_sources, tensor_row};
use super::limits::{IMPORT_ROW_OVERHEAD, MAX_IMPORT_BYTES, TENSORS_PER_RUN, too_much_work};
use super::models::{check_record, record_row};
use super::replaced::compare_with_stored;
use super::rows::check_row_size;
use super::signatures::{NewSignature, signature_row};
use crate::api::compare::Comparison;
use crate::api::error::{Error, FaultKind};
use crate::api::import::ImportPlan;
use crate::api::session::{Session, check_folder};
use crate::encoding::saved::{SavedSignature, SavedTensor};
use crate::store::{Import, NameRange, SharedRow, Table};

/// One permit for each byte that open imports may hold.
static ROOM: Semaphore = Semaphore::const_new(MAX_IMPORT_BYTES);

/// One message of an import.
pub(crate) struct ImportPart<'a> {
    /// The tensors replace all under this prefix. It comes with or before the first tensor, and may be empty after.
    pub(crate) replace_prefix: &'a str,
    pub(crate) tensors: Vec<NewTensor<'a>>,
    pub(crate) signatures: Vec<NewSignature<'a>>,
    /// Each model's name and record.
    pub(crate) models: Vec<(&'a str, &'a [u8])>,
    /// Whether it asks for the commit.
    pub(crate) is_last: bool,
}

/// An import whose messages are still arriving.
#[derive(Default)]
pub(crate) struct OpenImport {
    replace_prefix: String,
    tensors: Vec<SharedRow>,
    signatures: BTreeMap<String, Vec<u8>>,
    /// By the models' names.
    records: BTreeMap<String, Vec<u8>>,
    has_commit: bool,
    room: Option<SemaphorePermit<'static>>,
}

impl OpenImport {
    /// The whole import of models that the server has read itself.
    pub(crate) fn of_plan(plan: ImportPlan) -> Result<Self, Error> {
        let mut import = Self { replace_prefix: plan.replace_prefix(), has_commit: true, ..Self::default() };
        for model in &plan.models {
            import.add_record(&model.name, &model.record)?;
            let Some(signature) = &model.signature else { continue };
            let row = SavedSignature::of(signature).to_row();
            check_row_size(Table::Signatures, &row)?;
            import.hold(&model.name, &row)?;
            import.signatures.insert(model.name.clone(), row);
        }
        for (name, tensor) in plan.into_tensors() {
            check_member(&name, &import.replace_prefix).map_err(|error| error.within("a tensor of the model"))?;
            let row = SavedTensor::of(&tensor).to_row();
            import.hold(&name, &row)?;
            import.tensors.push((name.into(), row.into()));
        }
        import.sort()?;
        Ok(import)
    }

    pub(crate) async fn add(&mut self, context: &Context, part: ImportPart<'_>) -> Result<(), Error> {
        let ImportPart { replace_prefix, tensors, signatures, models, is_last } = part;
        if self.has_commit {
            return Err(invalid(
                "commit",
                "a message follows the one that asks for the commit; set commit on the last",
            ));
        }
        if !replace_prefix.is_empty() && replace_prefix != self.replace_prefix {
            if !self.replace_prefix.is_empty() {
                return Err(invalid("replace_prefix", "replace_prefix differs from that of an earlier message"));
            }
            check_folder("replace_prefix", replace_prefix)?;
            self.replace_prefix = replace_prefix.into();
        }
        if !tensors.is_empty() && self.replace_prefix.is_empty() {
            return Err(invalid(
                "replace_prefix",
                "give replace_prefix, such as \"gpt2/\", with or before the first tensor",
            ));
        }
        if tensors.len() > TENSORS_PER_RUN {
            let message = format!(
                "a message has {} tensors; the limit is {TENSORS_PER_RUN}, so send more messages",
                tensors.len()
            );
            return Err(Error::past_limit(message).subject("tensors"));
        }
        let sources = fetch_sources(context, &tensors).await?;
        context.runner.run(Ok(&sources), |session| {
            signatures.into_iter().try_for_each(|signature| self.add_signature(signature, session))?;
            tensors.into_iter().try_for_each(|tensor| self.add_tensor(tensor, session))
        })?;
        models.into_iter().try_for_each(|(name, record)| self.add_record(name, record))?;
        self.has_commit = is_last;
        if is_last { self.sort() } else { Ok(()) }
    }

    fn add_signature(&mut self, new: NewSignature, session: &Session) -> Result<(), Error> {
        let place = format!("the signature {:?}", new.name);
        let (_, row) = signature_row(new, session).map_err(|error| error.within(&place))?;
        self.hold(&row.name, &row.value)?;
        match self.signatures.insert(row.name, row.value) {
            Some(_) => Err(invalid("signatures", format!("{place} comes twice"))),
            None => Ok(()),
        }
    }

    fn add_record(&mut self, name: &str, record: &[u8]) -> Result<(), Error> {
        check_record(name, record)?;
        self.hold(name, record)?;
        match self.records.insert(name.into(), record.into()) {
            Some(_) => Err(invalid("models", format!("the model {name:?} comes twice"))),
            None => Ok(()),
        }
    }

    fn add_tensor(&mut self, NewTensor { name, tensor }: NewTensor, session: &Session) -> Result<(), Error> {
        let index = self.tensors.len();
        check_member(name, &self.replace_prefix)
            .map_err(|error| error.within(format_args!("tensor {index}")).subject("tensors"))?;
        let (_, row) = tensor_row(tensor, session).map_err(|error| {
            if session.is_spent() {
                return too_much_work(format!("by tensor {index} a message"), "send smaller ones").subject("tensors");
            }
            // A field's name would not say which tensor.
            error.blame(name).within(format_args!("tensor {index}, {name:?}"))
        })?;
        self.hold(name, &row)?;
        self.tensors.push((Arc::from(name), Arc::from(row)));
        Ok(())
    }

    /// Takes room for a row.
    fn hold(&mut self, name: &str, value: &[u8]) -> Result<(), Error> {
        let bytes = name.len() + value.len() + IMPORT_ROW_OVERHEAD;
        if self.room.as_ref().map_or(0, SemaphorePermit::num_permits) + bytes > MAX_IMPORT_BYTES {
            let message = format!(
                "the import's names and descriptors pass the limit of {MAX_IMPORT_BYTES} bytes; import it in parts, each under its own name"
            );
            return Err(Error::past_limit(message).subject("tensors"));
        }
        let Ok(more) = ROOM.try_acquire_many(bytes as u32) else {
            return Err(Error::failed(
                FaultKind::Overloaded,
                "other imports hold the room that this one needs; retry when they end",
            ));
        };
        match &mut self.room {
            Some(room) => room.merge(more),
            None => self.room = Some(more),
        }
        Ok(())
    }

    /// As in a batch, a name may repeat with an equal descriptor.
    fn sort(&mut self) -> Result<(), Error> {
        self.tensors.sort_unstable();
        self.tensors.dedup();
        match self.tensors.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some([(name, _), _]) => {
                Err(invalid(name, format!("{name:?} comes twice, with different descriptors; rename one")))
            }
            _ => Ok(()),
        }
    }

    /// Stores the import, and gives the number of its tensors and a comparison for each signature that it replaces. A
    /// stream that its client cancels also seems to end, so only a part that asked for the commit shows that the import
    /// is whole.
    pub(crate) async fn finish(self, context: &Context) -> Result<(usize, BTreeMap<String, Comparison>), Error> {
        if !self.has_commit {
            return Err(invalid("commit", "the stream ended with no message that sets commit, so nothing is stored"));
        }
        let Self { replace_prefix, tensors, signatures, records, room, .. } = self;
        let row =
            |(name, record): (String, Vec<u8>)| record_row(&name, &record, signatures.get(&name).map(Vec::as_slice));
        let models = records.into_iter().map(row).collect();
        let stored = tensors.len();
        let comparisons = compare_with_stored(context, &signatures, &replace_prefix, &tensors).await?;
        let replaces = (!replace_prefix.is_empty()).then(|| NameRange::with_prefix(&replace_prefix));
        context.store.import(Import { replaces, tensors, signatures, models }, room).await?;
        Ok((stored, comparisons))
    }
}

fn invalid(subject: &str, message: impl Into<String>) -> Error {
    Error::invalid(message).subject(subject)
}
