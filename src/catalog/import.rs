//! `ImportModel`. Rows wait in memory until the commit, so a caller that is slow or leaves holds no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::context::Context;
use super::create::{check_member, fetch_sources, resolve};
use super::limits::{IMPORT_ROW_OVERHEAD, MAX_IMPORT_BYTES, TENSORS_PER_RUN, too_much_work};
use super::signatures::signature_row;
use crate::questions::{Session, check_folder};
use crate::store::{Import, NameRange, SharedRow};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

/// One permit for each byte that open imports may hold.
static ROOM: Semaphore = Semaphore::const_new(MAX_IMPORT_BYTES);

/// An import whose messages are still arriving.
#[derive(Default)]
pub(crate) struct OpenImport {
    replace_prefix: String,
    tensors: Vec<SharedRow>,
    signatures: BTreeMap<String, Vec<u8>>,
    has_commit: bool,
    room: Option<SemaphorePermit<'static>>,
}

impl OpenImport {
    pub(crate) async fn add(&mut self, context: &Context, message: pb::ImportModelRequest) -> Result<(), Failure> {
        let pb::ImportModelRequest { replace_prefix, tensors, signatures, commit } = message;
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
            check_folder("replace_prefix", &replace_prefix)?;
            self.replace_prefix = replace_prefix;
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
            return Err(Failure::new(Reason::LimitExceeded, message).subject("tensors"));
        }
        let sources = fetch_sources(context, &tensors).await?;
        context.runner.run(Ok(&sources), |session| {
            signatures.into_iter().try_for_each(|signature| self.add_signature(signature, session))?;
            tensors.into_iter().try_for_each(|tensor| self.add_tensor(tensor, session))
        })?;
        self.has_commit = commit;
        if commit { self.sort() } else { Ok(()) }
    }

    fn add_signature(&mut self, request: pb::PutSignatureRequest, session: &mut Session) -> Result<(), Failure> {
        let place = format!("the signature {:?}", request.name);
        let (_, row) = signature_row(request, session).map_err(|failure| failure.within(&place))?;
        self.hold(&row.name, &row.value)?;
        match self.signatures.insert(row.name, row.value) {
            Some(_) => Err(invalid("signatures", format!("{place} comes twice"))),
            None => Ok(()),
        }
    }

    fn add_tensor(&mut self, request: pb::CreateTensorRequest, session: &mut Session) -> Result<(), Failure> {
        let index = self.tensors.len();
        check_member(&request.name, &self.replace_prefix)
            .map_err(|failure| failure.within(format_args!("tensor {index}")).subject("tensors"))?;
        let (_, value) = resolve(&request, session).map_err(|mut failure| match session.is_spent() {
            true => too_much_work(format!("by tensor {index} a message"), "send smaller ones").subject("tensors"),
            false => {
                // A field's name would not say which tensor.
                failure.0.subject.clone_from(&request.name);
                failure.within(format_args!("tensor {index}, {:?}", request.name))
            }
        })?;
        self.hold(&request.name, &value)?;
        self.tensors.push((Arc::from(request.name), Arc::from(value)));
        Ok(())
    }

    /// Takes room for a row.
    fn hold(&mut self, name: &str, value: &[u8]) -> Result<(), Failure> {
        let bytes = name.len() + value.len() + IMPORT_ROW_OVERHEAD;
        if self.room.as_ref().map_or(0, SemaphorePermit::num_permits) + bytes > MAX_IMPORT_BYTES {
            let message = format!(
                "the import's names and descriptors pass the limit of {MAX_IMPORT_BYTES} bytes; import it in parts, each under its own name"
            );
            return Err(Failure::new(Reason::LimitExceeded, message).subject("tensors"));
        }
        let Ok(more) = ROOM.try_acquire_many(bytes as u32) else {
            return Err(Failure::new(
                Reason::Overloaded,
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
    fn sort(&mut self) -> Result<(), Failure> {
        self.tensors.sort_unstable();
        self.tensors.dedup();
        match self.tensors.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some([(name, _), _]) => {
                Err(invalid(name, format!("{name:?} comes twice, with different descriptors; rename one")))
            }
            _ => Ok(()),
        }
    }

    /// Ends the import. A stream that its client cancels also seems to end, so only `commit` shows that it is whole.
    pub(crate) async fn finish(self, context: &Context) -> Result<pb::ImportModelResponse, Failure> {
        if !self.has_commit {
            return Err(invalid("commit", "the stream ended with no message that sets commit, so nothing is stored"));
        }
        let Self { replace_prefix, tensors, signatures, room, .. } = self;
        let stored = tensors.len() as i64;
        let replaces = (!replace_prefix.is_empty()).then(|| NameRange::with_prefix(&replace_prefix));
        context.store.import(Import { replaces, tensors, signatures }, room).await?;
        Ok(pb::ImportModelResponse { stored })
    }
}

fn invalid(subject: &str, message: impl Into<String>) -> Failure {
    Failure::new(Reason::InvalidField, message.into()).subject(subject)
}
