//! What fits, for people.

use crate::cli::error::Result;
use crate::cli::output::formulas::LONG_FORMULA;
use crate::cli::output::units::{bytes, count};
use crate::cli::output::{BAD, FAINT, GOOD, NOTICE, Output, Table};
use crate::wire::pb::{self, FitLimit};

pub(super) fn print(out: &mut Output, answer: &pb::FitModelResponse) -> Result {
    print_verdict(out, answer)?;
    out.blank()?;
    print_parts(out, answer)?;
    out.blank()?;
    out.labelled(FAINT, "runtime", &answer.runtime)?;
    for note in &answer.notes {
        out.labelled(FAINT, "note", &note.message)?;
    }
    Ok(())
}

fn print_parts(out: &mut Output, answer: &pb::FitModelResponse) -> Result {
    let symbol = &answer.symbol;
    let is_at_largest = !symbol.is_empty() && answer.traded_symbols.is_empty();
    let heading = match answer.largest {
        Some(_) if answer.fits == Some(false) => format!(">at the smallest {symbol}"),
        _ if !is_at_largest || answer.total_nbytes.is_none() => ">size".into(),
        Some(value) => format!(">at {symbol} = {value}"),
        None => ">at most".into(),
    };
    // The first two columns: the longest name of a part, and a size or its heading.
    let indent = "activations  ".len() + (heading.len() - 1).max("1023.99 MiB".len()) + 2;
    let mut table = Table::new(&["part", &heading, "bytes"]);
    match answer.weight_nbytes {
        Some(nbytes) => table.row(["weights", &bytes(nbytes), &nbytes.to_string()]),
        None => table.row(["weights", "", "unknown"]),
    }
    for (name, nbytes) in [
        ("cache", answer.cache_nbytes),
        ("activations", answer.activation_nbytes),
        ("overhead", answer.overhead_nbytes),
        ("total", answer.total_nbytes),
    ] {
        let explanation = match answer.formulas.get(name) {
            Some(formula) if out.has_room(indent, formula) => formula,
            Some(_) => LONG_FORMULA,
            None => answer.remarks.get(name).map_or("", String::as_str),
        };
        table.row([name, &nbytes.map(bytes).unwrap_or_default(), explanation]);
    }
    table.print(out)
}

fn print_verdict(out: &mut Output, answer: &pb::FitModelResponse) -> Result {
    let memory = bytes(answer.memory_nbytes);
    let symbol = &answer.symbol;
    if answer.weight_nbytes() > answer.memory_nbytes {
        return out.labelled(BAD, "does not fit", &format!("the weights alone take more than {memory}"));
    }
    match (answer.fits, answer.spare_nbytes.map(bytes), answer.largest) {
        (None, ..) => out.labelled(NOTICE, "unknown", "whether it fits"),
        (Some(true), Some(margin), _) => out.labelled(GOOD, "fits", &format!("{margin} of {memory} is left")),
        (Some(false), Some(margin), _) => {
            out.labelled(BAD, "does not fit", &format!("it needs {margin} more than {memory}"))
        }
        (Some(false), None, _) => {
            out.labelled(BAD, "does not fit", &format!("even the smallest {symbol} needs more than {memory}"))
        }
        (Some(true), None, Some(value)) => {
            out.labelled(GOOD, "largest", &format!("{symbol} = {value} fits in {memory}{}", about_limit(answer)))
        }
        (Some(true), None, None) if answer.trade.is_empty() => {
            out.labelled(GOOD, "fits", &format!("what is counted stays within {memory} at any {symbol}"))
        }
        (Some(true), None, None) => print_trade(out, answer, &memory),
    }
}

fn about_limit(answer: &pb::FitModelResponse) -> String {
    match (answer.limit(), answer.limit_cause.as_str()) {
        (FitLimit::Unspecified | FitLimit::Memory, _) => String::new(),
        (_, "") => ", and its range ends there".into(),
        (FitLimit::Refused, cause) => format!(", and the model takes no more: {cause}"),
        (FitLimit::Unchecked, cause) => format!(", and more is unchecked: {cause}"),
    }
}

fn print_trade(out: &mut Output, answer: &pb::FitModelResponse, memory: &str) -> Result {
    let others = answer.traded_symbols.join(" and ");
    let mut table = Table::new(&[&format!(">{others} up to"), &format!(">largest {} in {memory}", answer.symbol)]);
    for row in &answer.trade {
        table.row([count(row.bound), row.largest.map_or("any".into(), count)]);
    }
    table.print(out)?;
    out.labelled(FAINT, "note", &format!("for one answer, set {others} with --bind"))
}
