//! Events added up by op, input shapes and dtypes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::cli::error::Result;
use crate::cli::output::tensors::{brief, list};
use crate::cli::output::units::{count, counted};
use crate::cli::output::{Output, STRONG, Table};
use crate::wire::pb::{self, op_input};

/// Callers choose the shapes, so past this many groups an op's new ones count as one.
const MAX_GROUPS: usize = 50_000;

#[derive(Default)]
pub(super) struct Tally(BTreeMap<(String, String), Group>);

#[derive(Default)]
struct Group {
    calls: i64,
    failed: i64,
    time: Duration,
}

impl Tally {
    pub(super) fn add(&mut self, event: &pb::OpEvent) {
        let mut key = (event.op.clone(), event.inputs.iter().map(input_type).collect::<Vec<_>>().join(", "));
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&key) {
            key.1 = "(other shapes)".into();
        }
        let group = self.0.entry(key).or_default();
        group.calls += 1;
        group.failed += i64::from(event.reason != 0);
        group.time = group.time.saturating_add(elapsed(event));
    }

    pub(super) fn print(self, out: &mut Output, rows: usize) -> Result {
        let mut groups = Vec::from_iter(self.0);
        groups.sort_by_key(|(_, group)| Reverse(group.time));
        let mut table = Table::new(&["op", ">calls", ">failed", ">total", ">mean", "inputs"]);
        for ((op, inputs), Group { calls, failed, time }) in groups.iter().take(rows) {
            let total = format!("{time:.1?}");
            let mean = format!("{:.1?}", time.div_f64(*calls as f64));
            table.row([op, &count(*calls), &count(*failed), &total, &mean, inputs]);
        }
        if !groups.is_empty() {
            table.print(out)?;
            out.blank()?;
        }
        let events = counted(groups.iter().map(|(_, group)| group.calls).sum(), "event");
        let hidden = if groups.len() > rows { format!("; --rows {} shows all", groups.len()) } else { String::new() };
        out.line(STRONG, &format!("{events} in {}{hidden}", counted(groups.len() as i64, "group")))
    }
}

fn input_type(input: &pb::OpInput) -> String {
    match &input.kind {
        Some(op_input::Kind::Tensor(spec)) => brief(spec),
        Some(op_input::Kind::TensorList(tensors)) => list(tensors.tensors.iter().map(brief)),
        Some(op_input::Kind::Scalar(_)) => "scalar".into(),
        Some(op_input::Kind::ScalarList(_)) => "list".into(),
        None => "None".into(),
    }
}

pub(super) fn elapsed(event: &pb::OpEvent) -> Duration {
    event.duration.and_then(|duration| duration.try_into().ok()).unwrap_or_default()
}
