//! Adds up the tensors under a prefix, as their rows stream by.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::context::Context;
use super::limits::{MAX_GROUPS, MAX_RESPONSE_BYTES, TENSORS_PER_RUN, too_much_work};
use super::rows::read_tensor;
use crate::api::error::Error;
use crate::api::session::check_prefix;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{self, Budget, Descriptor, Diagnostic, DiagnosticCode, Totals};
use crate::store::NameRange;

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) total: Totals,
    pub(crate) by_dtype: BTreeMap<&'static str, Totals>,
    pub(crate) by_group: BTreeMap<String, Totals>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// What the current run of tensors has taken.
    steps: u64,
}

/// A group is the first `group_depth` parts of a name after the prefix. A depth of 0 makes no groups.
pub(crate) async fn summarize_tensors(context: &Context, prefix: &str, group_depth: i32) -> Result<Summary, Error> {
    check_prefix(prefix)?;
    let Ok(depth) = usize::try_from(group_depth) else {
        let message = format!("group_depth is {group_depth}; give how many parts of a name to group by, or 0 for none");
        return Err(Error::invalid(message).subject("group_depth"));
    };
    let owned_prefix = prefix.to_owned();
    let add = move |summary: &mut Summary, name: &str, row: &[u8]| {
        let group = name.strip_prefix(&owned_prefix).and_then(|rest| first_parts(rest, depth));
        summary.add_row(name, row, group)?;
        if summary.by_group.len() > MAX_GROUPS {
            return Err(too_fine(group_depth, format!("more than {MAX_GROUPS} groups")));
        }
        Ok(ControlFlow::Continue(()))
    };
    let mut summary = context.store.scan_tensors(NameRange::with_prefix(prefix), None, Summary::default(), add).await?;
    summary.tighten();
    // A mistyped name must not pass for a model that takes no memory.
    if summary.total.count == 0 && !prefix.is_empty() {
        let message = format!("no tensor is stored under `{prefix}`; leave it out to see what is");
        summary.diagnostics.push(Diagnostic::new(DiagnosticCode::NothingStored, prefix, message));
    }
    Ok(summary)
}

/// Refuses a summary that is too large to send.
pub(crate) fn check_summary_bytes(bytes: usize, group_depth: i32) -> Result<(), Error> {
    if bytes <= MAX_RESPONSE_BYTES {
        return Ok(());
    }
    Err(too_fine(group_depth, format!("a summary of {bytes} bytes, and the limit is {MAX_RESPONSE_BYTES}")))
}

fn too_fine(group_depth: i32, outcome: String) -> Error {
    let message = format!("group_depth {group_depth} gives {outcome}; lower it, or give a longer prefix");
    Error::past_limit(message).subject("group_depth")
}

impl Summary {
    fn add_row(&mut self, name: &str, row: &[u8], group: Option<&str>) -> Result<(), Error> {
        if self.total.count % TENSORS_PER_RUN as i64 == 0 {
            self.steps = 0;
        }
        let reading = Budget::default();
        let adding = Budget::default();
        self.add(&read_tensor(name, row, &reading)?, group, &adding).map_err(|error| {
            error.while_doing(format_args!("{name:?} cannot be added to the tensors before it")).subject(name)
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
        if let Some(group) = group {
            self.by_group.entry(group.to_owned()).or_default().merge(&one, budget)?;
        }
        Ok(())
    }

    /// Narrows the sums' bounds. They share one request's steps, so the total goes first and the groups last.
    fn tighten(&mut self) {
        let budget = Budget::new(MAX_STEPS);
        let sums = [&mut self.total].into_iter().chain(self.by_dtype.values_mut()).chain(self.by_group.values_mut());
        for totals in sums.take_while(|_| !budget.is_spent_for_good()) {
            totals.tighten(&budget);
        }
    }
}

/// The first `count` parts of a name, or all if it has fewer. `None` if `count` is 0.
fn first_parts(name: &str, count: usize) -> Option<&str> {
    match name.match_indices(['.', '/']).nth(count.checked_sub(1)?) {
        Some((end, _)) => Some(&name[..end]),
        None => Some(name),
    }
}
