//! `SummarizeTensors`, which adds up rows as they stream by.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use prost::Message;

use super::context::Context;
use super::limits::{MAX_GROUPS, MAX_RESPONSE_BYTES, TENSORS_PER_RUN, too_much_work};
use super::rows::decode_tensor;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{self, Budget, Descriptor, Diagnostic, DiagnosticCode, Totals};
use crate::questions::check_prefix;
use crate::store::NameRange;
use crate::wire::pb::{self, Reason};
use crate::wire::{self, Failure};

#[derive(Default)]
struct Summary {
    total: Totals,
    by_dtype: BTreeMap<&'static str, Totals>,
    by_group: BTreeMap<String, Totals>,
    /// What the current run of tensors has taken.
    steps: u64,
}

impl Summary {
    fn add_row(&mut self, name: &str, value: &[u8], group: Option<&str>) -> Result<(), Failure> {
        if self.total.count % TENSORS_PER_RUN as i64 == 0 {
            self.steps = 0;
        }
        let reading = Budget::default();
        let adding = Budget::default();
        self.add(&decode_tensor(name, value, &reading)?, group, &adding).map_err(|error| {
            let mut failure =
                Failure::from(error).within(format_args!("{name:?} cannot be added to the tensors before it"));
            failure.0.subject = name.to_owned();
            failure
        })?;
        self.steps += reading.used() + adding.used();
        if self.steps > MAX_STEPS {
            return Err(too_much_work(format!("by {name:?} the summary"), "give a longer prefix").subject("prefix"));
        }
        Ok(())
    }

    fn add(&mut self, tensor: &Descriptor, group: Option<&str>, budget: &Budget) -> Result<(), engine::Error> {
        let one = Totals::of(tensor, budget)?;
        self.total.merge(&one, budget)?;
        self.by_dtype.entry(tensor.dtype().name()).or_default().merge(&one, budget)?;
        group.map_or(Ok(()), |group| self.by_group.entry(group.to_owned()).or_default().merge(&one, budget))
    }

    /// The sums share one request's steps for their bounds, the widest first.
    fn tighten(&mut self) {
        let budget = Budget::new(MAX_STEPS);
        let sums = [&mut self.total].into_iter().chain(self.by_dtype.values_mut()).chain(self.by_group.values_mut());
        sums.take_while(|_| !budget.is_spent_for_good()).for_each(|totals| totals.tighten(&budget));
    }
}

pub(crate) async fn summarize_tensors(
    context: &Context,
    pb::SummarizeTensorsRequest { prefix, group_depth }: pb::SummarizeTensorsRequest,
) -> Result<pb::SummarizeTensorsResponse, Failure> {
    check_prefix(&prefix)?;
    let depth = usize::try_from(group_depth).map_err(|_| {
        let message = format!("group_depth is {group_depth}; give how many parts of a name to group by, or 0 for none");
        Failure::new(Reason::InvalidField, message).subject("group_depth")
    })?;
    let too_fine = move |what: String| {
        let message = format!("group_depth {depth} gives {what}; lower it, or give a longer prefix");
        Failure::new(Reason::LimitExceeded, message).subject("group_depth")
    };
    let names = NameRange::with_prefix(&prefix);
    let message = format!("no tensor is stored under `{prefix}`; leave it out to see what is");
    let nothing_stored = (!prefix.is_empty()).then(|| Diagnostic::new(DiagnosticCode::NothingStored, &prefix, message));
    let add = move |summary: &mut Summary, name: &str, value: &[u8]| {
        summary.add_row(name, value, name.strip_prefix(&prefix).and_then(|rest| first_parts(rest, depth)))?;
        if summary.by_group.len() > MAX_GROUPS {
            return Err(too_fine(format!("more than {MAX_GROUPS} groups")));
        }
        Ok(ControlFlow::Continue(()))
    };
    let mut summary = context.store.scan_tensors(names, None, Summary::default(), add).await?;
    summary.tighten();
    let response = pb::SummarizeTensorsResponse {
        total: Some(wire::encode_totals(&summary.total)),
        by_dtype: encode_each(summary.by_dtype),
        by_group: encode_each(summary.by_group),
        diagnostics: nothing_stored
            .filter(|_| summary.total.count == 0)
            .map(wire::encode_diagnostic)
            .into_iter()
            .collect(),
    };
    match response.encoded_len() {
        ..=MAX_RESPONSE_BYTES => Ok(response),
        bytes => Err(too_fine(format!("a summary of {bytes} bytes, and the limit is {MAX_RESPONSE_BYTES}"))),
    }
}

fn encode_each(totals: BTreeMap<impl Into<String>, Totals>) -> BTreeMap<String, pb::TensorTotals> {
    totals.into_iter().map(|(key, totals)| (key.into(), wire::encode_totals(&totals))).collect()
}

/// The first `count` parts of a name, or all if it has fewer. `None` if `count` is 0.
fn first_parts(name: &str, count: usize) -> Option<&str> {
    let end = name.match_indices(['.', '/']).nth(count.checked_sub(1)?);
    Some(end.map_or(name, |(end, _)| &name[..end]))
}
