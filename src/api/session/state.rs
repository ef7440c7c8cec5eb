//! One request's view of the store, and what the request has spent so far.

use std::cell::Cell;
use std::sync::Arc;

use super::limits::{MAX_ANSWER_BYTES, bytes_for};
use super::names::{check_name, damaged, not_found};
use super::parsed::StoredSignatures;
use super::patience::Patience;
use super::recorder::Recorder;
use crate::api::error::Error;
use crate::api::stated::{TensorRef, TensorSource};
use crate::encoding::saved::SavedTensor;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{self, Budget, Observer, Signature, Tensor, TensorInput, TensorSpec};
use crate::store::{Snapshot, Table};

pub(crate) struct Session<'a> {
    stored: Result<&'a Snapshot, &'a Error>,
    pub(in crate::api) budget: Budget,
    signatures: StoredSignatures,
    answer_bytes: Cell<u64>,
    pub(super) patience: Option<&'a Patience>,
    pub(super) recorder: Option<Recorder>,
}

impl<'a> Session<'a> {
    /// If the store failed, each question about a stored name fails with its error, and the others still work.
    pub(crate) fn new(stored: Result<&'a Snapshot, &'a Error>, steps: u64) -> Self {
        let budget = Budget::new(steps);
        budget.start_question();
        let signatures = StoredSignatures::new(steps);
        Self { stored, budget, signatures, answer_bytes: Cell::new(0), patience: None, recorder: None }
    }

    pub(in crate::api) fn is_spent(&self) -> bool {
        self.budget.is_spent_for_good() || self.signatures.is_spent()
    }

    pub(in crate::api) fn observer(&self) -> Option<&dyn Observer> {
        self.recorder.as_ref().map(|recorder| recorder as _)
    }

    /// Comes before each of a request's many questions or tensors. It fails if nobody waits for the answer any more.
    #[inline]
    pub(crate) fn start_question(&self) -> Result<(), Error> {
        self.budget.start_question();
        self.patience.map_or(Ok(()), Patience::check)
    }

    /// Pays for part of an answer, before it is made.
    #[inline]
    pub(crate) fn reserve(&self, bytes: u64) -> Result<(), engine::Error> {
        self.answer_bytes.set(self.answer_bytes.get().saturating_add(bytes));
        if self.answer_bytes.get() > MAX_ANSWER_BYTES {
            return Err(engine::Error::limit("bytes of answers to one request", MAX_ANSWER_BYTES));
        }
        self.budget.charge(bytes / 64)
    }

    /// Pays for an error that stands in place of one answer of many. The error gets steps of its own, so that a question
    /// that ran out of them can still say where.
    pub(crate) fn reserve_error(&self, bytes: u64) -> Result<(), engine::Error> {
        self.budget.start_question();
        self.reserve(bytes)
    }

    /// Pays for a value of this many parts in an answer.
    #[inline]
    pub(in crate::api) fn reserve_parts(&self, parts: u64) -> Result<(), engine::Error> {
        self.reserve(bytes_for(parts))
    }

    #[inline]
    pub(in crate::api) fn reserve_tensor(&self, tensor: &Tensor) -> Result<(), engine::Error> {
        if tensor.is_static() {
            return self.reserve_parts(2 * tensor.rank() as u64 + 2);
        }
        self.reserve_parts(tensor.complexity())?;
        // Printing an expression costs more than copying a number.
        self.budget.charge(2 * tensor.complexity())
    }

    pub(crate) fn reserve_ports(&self, signature: &Signature) -> Result<(), engine::Error> {
        for port in signature.inputs.iter().chain(&signature.outputs) {
            self.reserve_parts(port.tensor.as_ref().map_or(0, |tensor| tensor.complexity()))?;
        }
        Ok(())
    }

    /// Parses a tensor, which is then ready to join a scope.
    #[inline]
    pub(in crate::api) fn input<'r>(&self, tensor: TensorRef<'r>) -> Result<TensorInput<'r>, Error> {
        self.budget.charge(4)?;
        let mut input = match tensor.source {
            TensorSource::Fields(fields) => {
                let mut spec = TensorSpec::default();
                let symbols = fields.parse_into(&mut spec, &self.budget)?;
                TensorInput::from_spec(spec, symbols)
            }
            TensorSource::Text(text) => TensorInput::text(text, &self.budget)?,
            TensorSource::Stored(name) => self.stored_tensor(name)?,
            TensorSource::Missing => {
                let message = "tensor is missing; give its spec, its text such as \"f32[2, 3]\", or a stored name";
                return Err(Error::invalid(message).subject("tensor"));
            }
        };
        if tensor.bindings.len() > MAX_SYMBOLS {
            return Err(engine::Error::limit("bindings in one scope", MAX_SYMBOLS).subject("bindings").into());
        }
        input.bindings = tensor.bindings.iter().map(|(name, value)| (name.as_str().into(), *value)).collect();
        Ok(input)
    }

    pub(in crate::api) fn stored_signature(&self, name: &str) -> Result<Arc<Signature>, Error> {
        let row = self.row(Table::Signatures, name)?;
        // This pays for comparing the row with the one that was parsed.
        self.budget.charge(1 + row.len() as u64 / 1024)?;
        self.signatures.get(name, row)
    }

    fn stored_tensor(&self, name: &str) -> Result<TensorInput<'static>, Error> {
        let row = self.row(Table::Tensors, name)?;
        self.budget.charge(row.len() as u64 / 4)?;
        let saved = SavedTensor::from_row(row).map_err(|error| damaged(Table::Tensors, name, error))?;
        Ok(saved.parse(&self.budget)?)
    }

    fn row(&self, table: Table, name: &str) -> Result<&'a Arc<[u8]>, Error> {
        let snapshot = self.stored.map_err(|error| error.clone().subject(name))?;
        let row = match table {
            Table::Tensors => snapshot.tensor(name),
            Table::Signatures => snapshot.signature(name),
            Table::Models => snapshot.model(name),
        };
        if let Some(bytes) = row {
            return Ok(bytes);
        }
        check_name(name).map_err(|error| error.subject("name"))?;
        let mut error = not_found(table, name);
        if let (Table::Tensors, Error::Failed(fault)) = (table, &mut error)
            && name.ends_with([']', ')'])
        {
            fault.message += "; a tensor literal goes in text, not in name";
        }
        Err(error)
    }
}
