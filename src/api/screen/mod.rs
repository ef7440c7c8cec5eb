//! Checks the requests that a proxy sees on their way to one model, and says how much memory each needs.

mod accepted;
mod batch;
mod broadcast;
mod judgement;
mod memo;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::check::CHECK_OP;
use super::model::{OnnxGraph, Scheduling};
use crate::engine::{Budget, Error, Reason, Signature, ValueRange, mismatch};
use crate::formats::{Dialect, Reading, Request};
pub(crate) use accepted::{Accepted, Doubt, DoubtKind};
pub(crate) use batch::LargestBatch;
use broadcast::Broadcasts;
use judgement::judge;
use memo::Memo;

pub(crate) struct Screen {
    signature: Signature,
    /// Absent unless the model is known to be Triton's.
    pub(crate) scheduling: Option<Scheduling>,
    /// The inputs whose values the signature says anything about.
    valued_inputs: HashSet<String, foldhash::fast::RandomState>,
    broadcasts: Broadcasts,
    memo: Memo,
}

impl Screen {
    pub(crate) fn new(signature: Signature, scheduling: Option<Scheduling>) -> Self {
        let ranged = signature.inputs.iter().filter(|port| port.values != ValueRange::default());
        let limited = signature.unchecked.iter().flat_map(|entry| &entry.values).map(|limit| limit.input.clone());
        let valued_inputs = ranged.map(|port| port.name.to_string()).chain(limited).collect();
        Self { signature, scheduling, valued_inputs, broadcasts: Broadcasts::new(None), memo: Memo::new() }
    }

    /// With the graph that the signature is of, sizes of 1 are proved to broadcast or not. Otherwise they are unchecked.
    pub(crate) fn with_graph(self, graph: Option<OnnxGraph>) -> Self {
        Self { broadcasts: Broadcasts::new(graph), ..self }
    }

    /// How many arenas may each grow to the model's largest request, and keep that memory. A server that is not known to
    /// be Triton is taken to have one.
    pub(crate) fn arenas(&self) -> u64 {
        self.scheduling.map_or(1, |scheduling| scheduling.arenas)
    }

    pub(crate) fn has_memory_formula(&self) -> bool {
        !self.signature.working_nbytes.is_empty()
    }

    /// Has `read` read a request to this model, with no more work than the check needs.
    pub(crate) fn read<T>(&self, read: impl FnOnce(Reading) -> T) -> T {
        let dialect = if self.scheduling.is_some() { Dialect::Triton } else { Dialect::Any };
        read(Reading { dialect, wants_range: &|input| self.valued_inputs.contains(input) })
    }

    /// A refusal is a `SignatureMismatch`. If the budget runs out, the request is unchecked.
    pub(crate) fn check(&self, request: &Request, budget: &Budget) -> Result<Accepted, Error> {
        match self.memo.get_or_check(request, |request| self.check_afresh(request, budget), budget) {
            Ok(accepted) => Ok(accepted),
            Err(error) if error.reason() == Reason::SignatureMismatch => Err(error.op(CHECK_OP)),
            Err(error) if matches!(error.reason(), Reason::LimitExceeded | Reason::DependsOnSymbols) => {
                Ok(Accepted::unread(error.to_string()))
            }
            Err(error) => Err(mismatch(vec![error]).op(CHECK_OP)),
        }
    }

    fn check_afresh(&self, request: &Request, budget: &Budget) -> Result<Accepted, Error> {
        let mut accepted = self.check_alone(request, budget)?;
        if let Some(share) = self.share_of_full_batch(request, budget) {
            accepted.share_nbytes = accepted.working_nbytes.map(|alone| alone.max(share));
        }
        Ok(accepted)
    }

    fn check_alone(&self, request: &Request, budget: &Budget) -> Result<Accepted, Error> {
        match judge(&self.signature, request, budget) {
            Err(refusal) if refusal.reason() == Reason::SignatureMismatch => {
                self.broadcasts.excuse(&self.signature, request, budget)?.ok_or(refusal)
            }
            outcome => outcome,
        }
    }
}
