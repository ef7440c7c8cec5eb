//! An analysis as a person reads it.

use crate::cli::ask::unexpected_answer;
use crate::cli::error::Result;
use crate::cli::output::findings::{print_findings, print_unchecked};
use crate::cli::output::formulas::{UNREADABLE, is_anonymous, is_unreadable, words};
use crate::cli::output::tensors::{list, print_ports, range, short_dtype_name};
use crate::cli::output::units::{bar, bytes, counted, exact_bytes, quantity};
use crate::cli::output::{ACCENT, FAINT, NOTICE, Output, PLAIN, Table};
use crate::engine::assignments;
use crate::wire::pb::{self, quantity::Kind};

/// The most of each list that the first screen shows.
const MOST_LIVE: usize = 6;
const MOST_SUMS: usize = 4;
const MOST_RELATIONS: usize = 6;

pub(super) fn print(out: &mut Output, response: &pb::AnalyzeGraphResponse) -> Result {
    let signature = response.signature.as_ref().ok_or_else(unexpected_answer)?;
    print_ports(out, signature)?;
    out.blank()?;
    print_conditions(out, signature)?;
    out.blank()?;
    print_totals(out, response, &signature.peak_nbytes)?;
    if let Some(memory) = response.memory.as_ref().filter(|memory| !memory.live_nbytes.is_empty()) {
        out.blank()?;
        print_peak(out, memory)?;
        let is_on_data = |symbol: &pb::SymbolRange| {
            let in_peak = signature.peak_nbytes.iter().flat_map(|sum| words(sum)).any(|word| word == symbol.name);
            in_peak && !memory.bindings.contains_key(&symbol.name)
        };
        if signature.symbols.iter().any(is_on_data) {
            out.line(FAINT, "a size that depends on data counts at its bound there, and as 0 if it has none")?;
        }
    }
    if response.values.is_empty() {
        return Ok(());
    }
    out.blank()?;
    print_values(out, &response.values)
}

pub(super) fn print_values(out: &mut Output, values: &[pb::GraphValue]) -> Result {
    let mut table = Table::new(&["value", "op", "tensor"]);
    values.iter().for_each(|value| table.row([&value.name, &value.op, &form(value)]));
    table.print(out)
}

fn form(value: &pb::GraphValue) -> String {
    match value.unknown.as_str() {
        "" => short_dtype_name(value.dtype()) + &list(&value.shape),
        reason => format!("unknown: {reason}"),
    }
}

fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("and {} more; --json has all", count - shown))
}

fn print_conditions(out: &mut Output, signature: &pb::Signature) -> Result {
    if !signature.findings.iter().any(|finding| finding.is_required)
        && signature.unchecked.iter().all(|entry| entry.unless.is_empty())
    {
        out.line(PLAIN, "no limit on the sizes was found")?;
    }
    print_findings(out, &signature.findings)?;
    print_unchecked(out, signature)?;
    // A bound symbol is a number in every shape already.
    let is_stated =
        |symbol: &&pb::SymbolRange| (symbol.min != Some(0) || symbol.max.is_some()) && symbol.min != symbol.max;
    let relations = signature.symbols.iter().filter(is_stated).map(range).chain(signature.constraints.clone());
    let relations: Vec<_> = relations.filter(|relation| !is_anonymous(relation)).collect();
    relations
        .iter()
        .take(MOST_RELATIONS)
        .try_for_each(|relation| out.spans(&[(NOTICE, "where "), (PLAIN, relation)]))?;
    more(relations.len(), MOST_RELATIONS).map_or(Ok(()), |rest| out.line(FAINT, &rest))
}

fn print_totals(out: &mut Output, response: &pb::AnalyzeGraphResponse, sums: &[String]) -> Result {
    let mut table = Table::new(&[]);
    let peak = response.peak_nbytes.clone().unwrap_or_default();
    table.row(["weights", &quantity(response.weight_nbytes.as_ref(), exact_bytes)]);
    match (sums, &peak.kind) {
        ([], _) => {
            table.marked_row(["peak", &quantity(Some(&peak), exact_bytes)], FAINT, "some value has no known size")
        }
        (_, Some(Kind::Value(nbytes))) => table.row(["peak", &exact_bytes(*nbytes)]),
        _ if sums.iter().any(|sum| is_unreadable(sum)) => table.row(["peak", UNREADABLE]),
        ([only], _) => table.row(["peak", &format!("{only} bytes")]),
        _ => {
            table.row(["peak", "the largest of these, in bytes:"]);
            sums.iter()
                .take(MOST_SUMS)
                .cloned()
                .chain(more(sums.len(), MOST_SUMS))
                .for_each(|sum| table.row(["", &sum]));
        }
    }
    if let (Some(most), Some(Kind::Expr(_))) = (peak.upper_bound, &peak.kind) {
        table.row(["", &format!("at most {}", exact_bytes(most))]);
    }
    table.print(out)
}

fn print_peak(out: &mut Output, memory: &pb::MemoryProfile) -> Result {
    let peak = memory.live_nbytes.iter().copied().max().unwrap_or(0);
    let lead =
        if memory.bindings.is_empty() { String::new() } else { format!("at {} ", assignments(&memory.bindings)) };
    let amount = format!("{}{}", if memory.is_lower_bound { "at least " } else { "" }, bytes(peak));
    let place = format!("{} {}", memory.peak_op, memory.peak_node);
    out.line(PLAIN, &format!("{lead}the peak is {amount}, at {place}:"))?;
    let mut table = Table::new(&[]);
    let (shown, rest) = memory.live_at_peak.split_at(memory.live_at_peak.len().min(MOST_LIVE));
    let mut row = |name: &str, form: &str, nbytes: i64, is_known: bool| {
        let size = if is_known { bytes(nbytes) } else { "unknown".into() };
        table.marked_row([&format!("{size:>12}"), name, form], ACCENT, &bar(nbytes, peak));
    };
    for (value, nbytes) in shown.iter().filter_map(|live| Some((live.value.as_ref()?, live.nbytes))) {
        row(&value.name, &form(value), nbytes, value.unknown.is_empty() && value.dtype() != pb::Dtype::String);
    }
    let sum = |values: &[pb::LiveValue]| values.iter().fold(0_i64, |sum, live| sum.saturating_add(live.nbytes));
    if !rest.is_empty() {
        row(&counted(rest.len() as i64, "smaller tensor"), "", sum(rest), true);
    }
    if let inner @ 1.. = peak.saturating_sub(sum(&memory.live_at_peak)) {
        row("inside the node", "", inner, true);
    }
    table.print(out)
}
