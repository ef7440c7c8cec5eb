//! How a new model differs from an old one, as `diff` and `import` show it.

use super::units::{bytes, counted};
use super::{BAD, FAINT, Folded, GOOD, NOTICE, Output, PLAIN, Table};
use crate::cli::error::Result;
use crate::wire::pb;

pub(crate) fn print_comparison(out: &mut Output, comparison: &pb::CompareModelsResponse) -> Result {
    print_verdict(out, comparison)?;
    print_changes(out, comparison)?;
    print_growth(out, comparison)
}

fn print_verdict(out: &mut Output, comparison: &pb::CompareModelsResponse) -> Result {
    match comparison.compatibility() {
        pb::Compatibility::Compatible => {
            out.labelled(GOOD, "compatible", "the new model takes every request that the old one did")?;
        }
        pb::Compatibility::Broken => {
            out.labelled(BAD, "not compatible", "the new model breaks requests that ran on the old one")?;
        }
        pb::Compatibility::Undecided | pb::Compatibility::Unspecified => {
            out.labelled(NOTICE, "not proved", "no request is known to break, but some may")?;
        }
    }
    Ok(())
}

fn print_changes(out: &mut Output, comparison: &pb::CompareModelsResponse) -> Result {
    let changes = &comparison.changes;
    if !changes.is_empty() {
        out.blank()?;
    }
    // One request often shows several changes, and is printed once, after the last of them.
    for run in changes.chunk_by(|a, b| a.request == b.request && a.effect == b.effect) {
        let (style, label) = match run[0].effect() {
            pb::Effect::Breaks => (BAD, "breaks"),
            pb::Effect::Harmless => (FAINT, "harmless"),
            pb::Effect::Undecided | pb::Effect::Unspecified => (NOTICE, "undecided"),
        };
        let rows = run.iter().map(|change| (change.subject.clone(), [described(change)]));
        for Folded { cells: [message], .. } in out.fold(rows) {
            out.labelled(style, label, &message)?;
        }
        if let Some(request) = &run[0].request {
            let arguments = if request.check_arguments.is_empty() { "no inputs" } else { &request.check_arguments };
            out.spans(&[(FAINT, "  request: "), (PLAIN, arguments)])?;
        }
    }
    if comparison.omitted_changes > 0 {
        out.line(FAINT, &format!("and {}", counted(comparison.omitted_changes.into(), "more change")))?;
    }
    Ok(())
}

fn described(change: &pb::Change) -> String {
    if change.is_refused && change.effect() != pb::Effect::Breaks {
        format!("{}; the old model accepts the request, but is not proved to run it", change.message)
    } else {
        change.message.clone()
    }
}

fn print_growth(out: &mut Output, comparison: &pb::CompareModelsResponse) -> Result {
    let working = comparison.working_memory.as_ref();
    let label = if working.is_some_and(|growth| growth.is_peak) { "peak" } else { "working" };
    let mut table = Table::new(&[]);
    let mut has_rows = false;
    for (label, growth) in [("weights", comparison.weights.as_ref()), (label, working)] {
        let Some(growth) = growth else { continue };
        let is_refused = growth.is_within_max_growth == Some(false);
        if growth.old_nbytes.or(growth.new_nbytes).is_none() && !is_refused {
            continue;
        }
        let [old, new] = [growth.old_nbytes, growth.new_nbytes].map(|known| known.map_or("unknown".into(), bytes));
        let both = growth.old_nbytes.zip(growth.new_nbytes);
        let mark = match (is_refused, both) {
            (false, _) => "",
            (true, Some(_)) => "past --max-growth",
            (true, None) => "not known to be within --max-growth",
        };
        let change = both.map(|(old, new)| relative_change(old, new)).unwrap_or_default();
        table.marked_row([label, &old, "->", &new, &change], BAD, mark);
        has_rows = true;
    }
    if has_rows {
        out.blank()?;
        table.print(out)?;
    }
    match working.and_then(|growth| growth.request.as_ref()).filter(|request| !request.inputs.is_empty()) {
        Some(request) => out.spans(&[(FAINT, "  request: "), (PLAIN, &request.check_arguments)]),
        None => Ok(()),
    }
}

/// As in `+12.5%`. A change that rounds to nothing is given in bytes, since a limit of 0% refuses it.
fn relative_change(old: i64, new: i64) -> String {
    let percent = 100.0 * (new - old) as f64 / old as f64;
    match new - old {
        0 => "unchanged".into(),
        gain if old == 0 || percent.abs() < 0.05 => format!("{}{}", if gain < 0 { '-' } else { '+' }, bytes(gain)),
        _ => format!("{percent:+.1}%"),
    }
}
