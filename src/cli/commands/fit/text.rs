//! What fits, for people.

use crate::api::fit::{FitReport, PartReport};
use crate::cli::error::Result;
use crate::cli::output::formulas::LONG_FORMULA;
use crate::cli::output::units::{bytes, count};
use crate::cli::output::{BAD, FAINT, GOOD, NOTICE, Output, Table};
use crate::engine::memory::{FitOutcome, Part};
use crate::engine::{Capacity, Limit, Name, Size};

pub(super) fn print(out: &mut Output, report: &FitReport) -> Result {
    print_parts(out, report)?;
    out.blank()?;
    out.labelled(FAINT, "runtime", report.runtime.name())?;
    print_verdict(out, report)?;
    for diagnostic in &report.diagnostics {
        out.labelled(FAINT, "note", &diagnostic.message)?;
    }
    Ok(())
}

fn print_parts(out: &mut Output, report: &FitReport) -> Result {
    let heading = match &report.outcome {
        Ok(FitOutcome::Largest { symbol, capacity: Capacity::Nothing, .. }) => format!(">at the smallest {symbol}"),
        Ok(FitOutcome::Largest { symbol, capacity, sizes: Some(_), .. }) => match capacity.largest() {
            Some(value) => format!(">at {symbol} = {value}"),
            None => ">at most".into(),
        },
        _ => ">size".into(),
    };
    let size = |number: Option<i64>| number.map(bytes).unwrap_or_default();
    // The first two columns: the longest name of a part, and a size or its heading.
    let indent = "activations  ".len() + (heading.len() - 1).max("1023.99 MiB".len()) + 2;
    let fitted = |formula: String| if out.has_room(indent, &formula) { formula } else { LONG_FORMULA.into() };
    let mut table = Table::new(&["part", &heading, "bytes"]);
    table.row(["weights", &bytes(report.weights), &report.weights.to_string()]);
    for (name, part) in report.growing_parts() {
        table.row([
            name,
            &size(part.bytes),
            &match part.part {
                Part::Bytes(_) => fitted(part_formula(part)),
                _ => part_formula(part),
            },
        ]);
    }
    table.row(["total", &size(report.total_bytes()), &fitted(total_formula(report))]);
    table.print(out)
}

fn part_formula(report: &PartReport) -> String {
    match &report.part {
        Part::Planned(_) => report.bytes.map_or("planned for each size".into(), |bytes| bytes.to_string()),
        Part::LeftOut(reason) => (*reason).into(),
        Part::Rest(_) => "the rest; it grows with the sizes".into(),
        Part::Bytes(_) | Part::Unknown(_) => report.formula().unwrap_or("unknown".into()),
    }
}

/// The sum of the parts. One that is not a single formula stands in it by name.
fn total_formula(report: &FitReport) -> String {
    let mut terms = Vec::new();
    let mut sum = Size::from(report.weights);
    for (name, PartReport { part, .. }) in report.growing_parts() {
        match part {
            Part::Unknown(_) => return "unknown".into(),
            Part::LeftOut(_) => {}
            Part::Planned(_) | Part::Rest(_) => terms.push(name.to_owned()),
            Part::Bytes(formulas) => match &formulas[..] {
                [only] if let Ok(grown) = sum.add(only) => sum = grown,
                _ => terms.push(name.to_owned()),
            },
        }
    }
    if sum != Size::ZERO || terms.is_empty() {
        terms.push(sum.to_string());
    }
    terms.join(" + ")
}

fn print_verdict(out: &mut Output, report: &FitReport) -> Result {
    let memory = bytes(report.memory);
    if report.weights > report.memory {
        return out.labelled(BAD, "does not fit", &format!("the weights alone take more than {memory}"));
    }
    match &report.outcome {
        Ok(FitOutcome::Verdict { bytes: needed, fits }) => {
            let margin = bytes((report.memory - report.weights).saturating_sub(*needed));
            if *fits {
                out.labelled(GOOD, "fits", &format!("{margin} of {memory} is left"))
            } else {
                out.labelled(BAD, "does not fit", &format!("it needs {margin} more than {memory}"))
            }
        }
        Ok(FitOutcome::Largest { symbol, capacity, limit, .. }) => {
            print_largest(out, symbol, *capacity, limit.as_ref(), &memory)
        }
        Ok(FitOutcome::Trade { symbol, rows, .. }) if rows.is_empty() => {
            print_largest(out, symbol, Capacity::Nothing, None, &memory)
        }
        Ok(FitOutcome::Trade { symbol, others, rows }) => {
            let others = others.join(" and ");
            let mut table = Table::new(&[&format!(">{others} up to"), &format!(">largest {symbol} in {memory}")]);
            for (most, capacity) in rows {
                table.row([count(*most), capacity.largest().map_or("any".into(), count)]);
            }
            table.print(out)?;
            out.blank()?;
            out.labelled(FAINT, "note", &format!("for one answer, set {others} with --bind"))
        }
        Ok(FitOutcome::Unbounded(_)) | Err(_) => out.labelled(NOTICE, "unknown", "whether it fits"),
    }
}

fn print_largest(out: &mut Output, symbol: &Name, capacity: Capacity, limit: Option<&Limit>, memory: &str) -> Result {
    match capacity {
        Capacity::Nothing => {
            out.labelled(BAD, "does not fit", &format!("even the smallest {symbol} needs more than {memory}"))
        }
        Capacity::Memory(value) => out.labelled(GOOD, "largest", &format!("{symbol} = {value} fits in {memory}")),
        Capacity::Model(value) => {
            let end = match limit {
                Some(Limit { is_required: true, text, .. }) => format!("the model takes no more: {text}"),
                Some(Limit { text, .. }) => format!("more is unchecked: {text}"),
                None => "its range ends there".into(),
            };
            out.labelled(GOOD, "largest", &format!("{symbol} = {value} fits in {memory}, and {end}"))
        }
        Capacity::Unlimited => {
            out.labelled(GOOD, "fits", &format!("what is counted stays within {memory} at any {symbol}"))
        }
    }
}
