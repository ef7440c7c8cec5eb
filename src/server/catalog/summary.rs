//! `SummarizeTensors`, which adds up rows as they stream by.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Instant;

use prost::Message;

use super::names::check_prefix;
use super::{MAX_RESPONSE_BYTES, decode_tensor};
use crate::engine::{self, Budget, Descriptor, Totals};
use crate::server::Context;
use crate::store::NameRange;
use crate::wire::pb::{self, Reason};
use crate::wire::{self, Failure};

pub(super) const MAX_GROUPS: usize = 10_000;

#[derive(Default)]
struct Summary {
    total: Totals,
    by_dtype: BTreeMap<&'static str, Totals>,
    by_group: BTreeMap<String, Totals>,
}

impl Summary {
    fn add(&mut self, tensor: &Descriptor, group: Option<&str>) -> Result<(), engine::Error> {
        self.total.add(tensor)?;
        self.by_dtype.entry(tensor.dtype().name()).or_default().add(tensor)?;
        group.map_or(Ok(()), |group| self.by_group.entry(group.to_owned()).or_default().add(tensor))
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
    let (names, deadline) = (NameRange::with_prefix(&prefix), context.deadline);
    let add = move |summary: &mut Summary, name: &str, value: &[u8]| {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Failure::new(Reason::DeadlineExceeded, "the deadline passed before the summary was complete"));
        }
        let group = name.strip_prefix(&prefix).and_then(|rest| first_parts(rest, depth));
        summary.add(&decode_tensor(name, value, &Budget::default())?, group).map_err(|error| {
            let mut failure = Failure::from(error);
            failure.0.message = format!("{name:?} cannot be added to the tensors before it: {failure}");
            failure.0.subject = name.to_owned();
            failure
        })?;
        if summary.by_group.len() > MAX_GROUPS {
            return Err(too_fine(format!("more than {MAX_GROUPS} groups")));
        }
        Ok(ControlFlow::Continue(()))
    };
    let summary = context.store.scan_tensors(names, None, Summary::default(), add).await?;
    let response = pb::SummarizeTensorsResponse {
        total: Some(wire::encode_totals(&summary.total)),
        by_dtype: encode_each(summary.by_dtype),
        by_group: encode_each(summary.by_group),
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
