//! What the questions of one request share: a snapshot of the store, and limits on work and on answers.

use std::cell::Cell;
use std::sync::Arc;

use prost::Message;

use super::limits::{MAX_ANSWER_BYTES, bytes_for};
use super::names::{check_name, damaged, not_found};
use super::parsed::StoredSignatures;
use super::patience::Patience;
use super::recorder::Recorder;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{Budget, Error, Observer, Scope, Signature, Tensor, TensorInput};
use crate::store::{Snapshot, Table};
use crate::wire::pb::{self, Reason, tensor_ref};
use crate::wire::{self, Failure};

pub(crate) struct Session<'a> {
    stored: Result<&'a Snapshot, &'a Failure>,
    pub(super) budget: Budget,
    signatures: StoredSignatures,
    answer_bytes: Cell<u64>,
    patience: Option<&'a Patience>,
    recorder: Option<Recorder>,
}

impl<'a> Session<'a> {
    /// If the store failed, each question about a stored name fails with it, and the others still work.
    pub(crate) fn new(stored: Result<&'a Snapshot, &'a Failure>, steps: u64) -> Self {
        let budget = Budget::new(steps);
        budget.start_question();
        let signatures = StoredSignatures::new(steps);
        Self { stored, budget, signatures, answer_bytes: Cell::new(0), patience: None, recorder: None }
    }

    pub(super) fn within(self, patience: &'a Patience) -> Self {
        Self { patience: Some(patience), ..self }
    }

    pub(super) fn recording(self, is_on: bool) -> Self {
        Self { recorder: is_on.then(Recorder::new), ..self }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.budget.is_spent_for_good() || self.signatures.is_spent()
    }

    pub(super) fn take_events(&mut self) -> Vec<pb::OpEvent> {
        self.recorder.as_mut().map(Recorder::take).unwrap_or_default()
    }

    /// Events that were not kept, because the request made too many to hold.
    pub(super) fn dropped_events(&self) -> u64 {
        self.recorder.as_ref().map_or(0, Recorder::dropped)
    }

    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.recorder.as_ref().map(|recorder| recorder as _)
    }

    /// Comes before each of a request's many questions or tensors.
    #[inline]
    pub(super) fn start_question(&self) -> Result<(), Failure> {
        self.budget.start_question();
        if self.patience.is_some_and(Patience::has_run_out) {
            // A caller that has cancelled reads no answer, so the message need only fit a passed deadline.
            return Err(Failure::new(Reason::DeadlineExceeded, "the deadline passed before the work was done"));
        }
        Ok(())
    }

    /// Pays for part of an answer, before it is made.
    #[inline]
    pub(super) fn reserve(&self, bytes: u64) -> Result<(), Error> {
        self.answer_bytes.set(self.answer_bytes.get().saturating_add(bytes));
        if self.answer_bytes.get() > MAX_ANSWER_BYTES {
            return Err(Error::limit("bytes of answers to one request", MAX_ANSWER_BYTES));
        }
        self.budget.charge(bytes / 64)
    }

    /// Pays for a value of this many parts in an answer.
    #[inline]
    pub(super) fn reserve_parts(&self, parts: u64) -> Result<(), Error> {
        self.reserve(bytes_for(parts))
    }

    #[inline(always)]
    pub(super) fn spec(&self, tensor: &Tensor, scope: &Scope) -> Result<pb::TensorSpec, Error> {
        if tensor.is_static() {
            self.reserve_parts(2 * tensor.rank() as u64 + 2)?;
            return Ok(wire::encode_numbers(tensor));
        }
        // Printing an expression costs more than copying a number.
        self.reserve_parts(tensor.complexity()).and_then(|()| self.budget.charge(2 * tensor.complexity()))?;
        Ok(wire::encode_tensor(tensor, scope))
    }

    #[inline]
    pub(super) fn source<'r>(&self, tensor: &'r pb::TensorRef) -> Result<TensorInput<'r>, Failure> {
        self.budget.charge(4)?;
        let mut source = match &tensor.source {
            Some(tensor_ref::Source::Spec(spec)) => wire::decode_input(spec, &self.budget)?,
            Some(tensor_ref::Source::Text(text)) => TensorInput::text(text, &self.budget)?,
            Some(tensor_ref::Source::Name(name)) => wire::decode_input(&self.stored_spec(name)?, &self.budget)?,
            None => return Err(missing_tensor()),
        };
        if tensor.bindings.len() > MAX_SYMBOLS {
            return Err(Error::limit("bindings in one scope", MAX_SYMBOLS).subject("bindings").into());
        }
        source.bindings = tensor.bindings.iter().map(|(name, value)| (name.as_str().into(), *value)).collect();
        Ok(source)
    }

    pub(super) fn stored_signature(&self, name: &str) -> Result<Arc<Signature>, Failure> {
        let row = self.row(Table::Signatures, name)?;
        // For comparing the row with the one that was parsed.
        self.budget.charge(1 + row.len() as u64 / 1024)?;
        self.signatures.get(name, row)
    }

    fn row(&self, table: Table, name: &str) -> Result<&'a Arc<[u8]>, Failure> {
        let snapshot = self.stored.map_err(|failure| failure.clone().subject(name))?;
        let row = match table {
            Table::Tensors => snapshot.tensor(name),
            Table::Signatures => snapshot.signature(name),
        };
        if let Some(bytes) = row {
            return Ok(bytes);
        }
        check_name(name).map_err(|failure| failure.subject("name"))?;
        let mut failure = not_found(table, name);
        if matches!(table, Table::Tensors) && name.ends_with([']', ')']) {
            failure.0.message += "; a tensor literal goes in text, not in name";
        }
        Err(failure)
    }

    fn stored_spec(&self, name: &str) -> Result<pb::TensorSpec, Failure> {
        let row = self.row(Table::Tensors, name)?;
        self.budget.charge(row.len() as u64 / 4)?;
        pb::TensorSpec::decode(&**row).map_err(|error| damaged(Table::Tensors, name, error))
    }

    /// The signature as an answer, once room for it is reserved.
    pub(super) fn signature(&self, signature: &Signature) -> Result<pb::Signature, Error> {
        for port in signature.inputs.iter().chain(&signature.outputs) {
            self.reserve_parts(port.tensor.as_ref().map_or(0, |tensor| tensor.complexity()))?;
        }
        Ok(wire::encode_signature(signature))
    }
}

pub(super) fn missing_tensor() -> Failure {
    Failure::new(
        Reason::InvalidField,
        "tensor is missing; give its spec, its text such as \"f32[2, 3]\", or a stored name",
    )
    .subject("tensor")
}
