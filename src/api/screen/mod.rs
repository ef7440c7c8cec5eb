//! Checks the requests that a proxy sees on their way to one model, and says how much memory each needs.

mod accepted;
mod batch;
mod memo;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use super::check::CHECK_OP;
use super::model::Scheduling;
use crate::engine::{Budget, Error, GivenInput, InputCheck, Reason, Signature, ValueRange, mismatch};
use crate::formats::{Dialect, Reading, Request};
pub(crate) use accepted::{Accepted, Doubt, DoubtKind};
pub(crate) use batch::LargestBatch;
use memo::Memo;

pub(crate) struct Screen {
    signature: Signature,
    /// Absent unless the model is known to be Triton's.
    pub(crate) scheduling: Option<Scheduling>,
    /// The inputs whose values the signature says anything about.
    valued_inputs: HashSet<String, foldhash::fast::RandomState>,
    memo: Memo,
}

impl Screen {
    pub(crate) fn new(signature: Signature, scheduling: Option<Scheduling>) -> Self {
        let ranged = signature.inputs.iter().filter(|port| port.values != ValueRange::default());
        let limited = signature.unchecked.iter().flat_map(|entry| &entry.values).map(|limit| limit.input.clone());
        let valued_inputs = ranged.map(|port| port.name.to_string()).chain(limited).collect();
        Self { signature, scheduling, valued_inputs, memo: Memo::new() }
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
        let mut inputs = Vec::with_capacity(request.inputs.len());
        for input in &request.inputs {
            let (min, max) = input.range.unzip();
            let dtype = Some(input.datatype.parse()?);
            inputs.push(GivenInput { name: &input.name, dtype, shape: &input.shape, values: ValueRange { min, max } });
        }
        let check = InputCheck {
            inputs,
            bindings: &BTreeMap::new(),
            outputs: &request.outputs,
            max_output_nbytes: None,
            max_peak_nbytes: None,
            max_working_nbytes: None,
        };
        let checked = self.signature.check(&check, budget)?;
        let doubt = if !checked.unchecked.is_empty() {
            Some(Doubt { kind: DoubtKind::Model, cause: checked.unchecked.join("; ").into() })
        } else if !checked.unchecked_values.is_empty() {
            let inputs = checked.unchecked_values.join(", ");
            let cause = format!("the values of {inputs} matter, and are not in the request");
            Some(Doubt { kind: DoubtKind::Values, cause: cause.into() })
        } else {
            None
        };
        let working_nbytes = checked.working_nbytes.and_then(|nbytes| nbytes.bounds.upper?.try_into().ok());
        Ok(Accepted { doubt, working_nbytes, share_nbytes: working_nbytes })
    }
}
