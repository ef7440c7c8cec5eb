//! What fits, for people.

use crate::api::fit::{FitReport, GrowingPart};
use crate::cli::error::Result;
use crate::cli::output::formulas::{UNREADABLE, is_unreadable};
use crate::cli::output::units::{bytes, count};
use crate::cli::output::{BAD, FAINT, GOOD, NOTICE, Output, Table};
use crate::engine::memory::FitOutcome;
use crate::engine::{Capacity, Limit, Name};

pub(super) fn print(out: &mut Output, report: &FitReport) -> Result {
    print_parts(out, report)?;
    out.blank()?;
    print_verdict(out, report)?;
    for diagnostic in &report.diagnostics {
        out.labelled(FAINT, "note", &diagnostic.message)?;
    }
    Ok(())
}

fn print_parts(out: &mut Output, report: &FitReport) -> Result {
    let weights = report.weights;
    let is_hidden = report.formulas.iter().any(|formula| is_unreadable(&formula.to_string()));
    let formula = if is_hidden { Some(UNREADABLE.into()) } else { report.formula() };
    let heading = match &report.outcome {
        Ok(FitOutcome::Largest { symbol, capacity: Capacity::Nothing, .. }) => format!(">at the smallest {symbol}"),
        Ok(FitOutcome::Largest { symbol, capacity, bytes: Some(_), .. }) => match capacity.largest() {
            Some(value) => format!(">at {symbol} = {value}"),
            None => ">at most".into(),
        },
        _ => ">size".into(),
    };
    let size = |number: Option<i64>| number.map(bytes).unwrap_or_default();
    let mut table = Table::new(&["part", &heading, "bytes"]);
    table.row(["weights", &bytes(weights), &weights.to_string()]);
    let growing_size = size(report.growing_bytes());
    let growing_formula = formula.as_deref().unwrap_or("unknown");
    match report.part {
        GrowingPart::Cache => {
            table.row(["cache", &growing_size, growing_formula]);
            table.row(["activations", "", "not counted"]);
        }
        GrowingPart::Activations => {
            table.row(["cache", "", "among the activations"]);
            table.row(["activations", &growing_size, growing_formula]);
        }
    }
    let total = match (&report.formulas[..], formula) {
        ([only], _) if let Some(total) = only.as_int().and_then(|size| size.checked_add(weights)) => total.to_string(),
        (_, Some(formula)) if weights == 0 && !is_hidden => formula,
        ([_], Some(formula)) if !is_hidden => format!("{formula} + {weights}"),
        (_, Some(_)) => format!("activations + {weights}"),
        (_, None) => "unknown".into(),
    };
    table.row(["total", &size(report.total_bytes()), &total]);
    table.print(out)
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
