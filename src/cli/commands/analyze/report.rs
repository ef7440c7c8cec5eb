//! An analysis as a person reads it.

use std::cmp::Reverse;

use crate::cli::ask::unexpected_answer;
use crate::cli::error::Result;
use crate::cli::output::findings::{print_model_findings, print_rest, print_unchecked};
use crate::cli::output::formulas::{MOST_SUMS, condition, is_anonymous, sizes, words};
use crate::cli::output::tensors::{list, print_ports, ranges, short_dtype_name, times};
use crate::cli::output::units::{bar, bytes, counted, exact_bytes, quantity};
use crate::cli::output::{ACCENT, FAINT, Folded, NOTICE, Output, PLAIN, Table};
use crate::wire::pb::{self, quantity::Kind};

/// The most of each list that the first screen shows.
const MOST_LIVE: usize = 6;
const MOST_RELATIONS: usize = 6;

/// The answer comes first: which inputs run, and how much memory they take.
pub(super) fn print(out: &mut Output, response: &pb::AnalyzeGraphResponse) -> Result {
    let signature = response.signature.as_ref().ok_or_else(unexpected_answer)?;
    print_conditions(out, signature)?;
    out.blank()?;
    print_totals(out, response, &signature.peak_nbytes)?;
    out.blank()?;
    print_ports(out, signature)?;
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
    values.iter().for_each(|value| table.row([&value.name, &value.op, &form(value, &list(&value.shape))]));
    table.print(out)
}

fn form(value: &pb::GraphValue, shape: &str) -> String {
    match value.unknown.as_str() {
        "" => short_dtype_name(value.dtype()) + shape,
        reason => format!("unknown: {reason}"),
    }
}

fn print_conditions(out: &mut Output, signature: &pb::Signature) -> Result {
    if !signature.findings.iter().any(|finding| finding.is_required)
        && signature.unchecked.iter().all(|entry| entry.unless.is_empty())
    {
        out.line(PLAIN, "no limit on the sizes was found")?;
    }
    print_model_findings(out, &signature.findings)?;
    print_unchecked(out, signature)?;
    // A bound symbol is a number in every shape already.
    let is_stated =
        |symbol: &&pb::SymbolRange| (symbol.min != Some(0) || symbol.max.is_some()) && symbol.min != symbol.max;
    let relations = ranges(out, signature.symbols.iter().filter(is_stated));
    let relations: Vec<_> =
        relations.iter().chain(&signature.constraints).filter(|relation| !is_anonymous(relation)).collect();
    let (shown, rest) = relations.split_at(relations.len().min(out.most_rows(MOST_RELATIONS)));
    for relation in shown {
        let relation = condition(out, "where ".len(), relation);
        out.spans(&[(NOTICE, "where "), (PLAIN, &relation)])?;
    }
    print_rest(out, rest.len(), "more relation")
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
        _ => {
            let figure = match (peak.upper_bound, &response.memory) {
                (Some(most), _) => format!("at most {}", exact_bytes(most)),
                (None, Some(memory)) if !memory.bindings.is_empty() => {
                    format!("unbounded; {} at {}", peak_figure(memory), sample_sizes(out, memory))
                }
                (None, _) => "unbounded".into(),
            };
            table.row(["peak", &figure]);
            peak_formula(out, sums).iter().for_each(|line| table.row(["", line]));
        }
    }
    table.print(out)
}

/// No lines if a sum has no room, since the others alone would mislead.
fn peak_formula(out: &Output, sums: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    if let [only] = sums {
        lines.push(format!("{only} bytes"));
    } else {
        let (shown, rest) = sums.split_at(sums.len().min(out.most_formulas(MOST_SUMS)));
        lines.push("the largest of these, in bytes:".into());
        lines.extend_from_slice(shown);
        if !rest.is_empty() {
            lines.push(format!("and {} more; --formulas lists them", rest.len()));
        }
    }
    if lines.iter().all(|line| out.has_room("weights  ".len(), line)) { lines } else { Vec::new() }
}

fn highest(memory: &pb::MemoryProfile) -> i64 {
    memory.live_nbytes.iter().copied().max().unwrap_or(0)
}

fn peak_figure(memory: &pb::MemoryProfile) -> String {
    format!("{}{}", if memory.is_lower_bound { "at least " } else { "" }, bytes(highest(memory)))
}

/// `batch=1, past_{0..29}=256`
fn sample_sizes(out: &Output, memory: &pb::MemoryProfile) -> String {
    let rows = out.fold(memory.bindings.iter().map(|(name, value)| (name.clone(), [value.to_string()])));
    rows.iter().map(|row| format!("{}={}", row.name, row.cells[0])).collect::<Vec<_>>().join(", ")
}

fn print_peak(out: &mut Output, memory: &pb::MemoryProfile) -> Result {
    let lead = if memory.bindings.is_empty() { String::new() } else { format!("at {} ", sample_sizes(out, memory)) };
    let place = format!("{} {}", memory.peak_op, memory.peak_node);
    out.line(PLAIN, &format!("{lead}the peak is {}, at {place}:", peak_figure(memory)))?;

    let live: Vec<_> =
        memory.live_at_peak.iter().filter_map(|live| Some((live.value.as_ref()?, live.nbytes))).collect();
    let mut rows = out.fold(
        live.iter()
            .map(|(value, nbytes)| (value.name.clone(), [form(value, &sizes(out, &value.shape)), nbytes.to_string()])),
    );
    let nbytes_of = |row: &Folded<2>| live[row.first].1.saturating_mul(row.count as i64);
    let sum = |rows: &[Folded<2>]| rows.iter().map(nbytes_of).fold(0, i64::saturating_add);
    rows.sort_by_key(|row| Reverse(nbytes_of(row)));
    let (shown, rest) = rows.split_at(rows.len().min(out.most_rows(MOST_LIVE)));

    let peak = highest(memory);
    let mut table = Table::new(&[]);
    let mut add_row = |name: &str, form: &str, nbytes: i64, is_known: bool| {
        let size = if is_known { bytes(nbytes) } else { "unknown".into() };
        table.marked_row([&format!("{size:>12}"), name, form], ACCENT, &bar(nbytes, peak));
    };
    for row in shown {
        let value = live[row.first].0;
        let is_known = value.unknown.is_empty() && value.dtype() != pb::Dtype::String;
        add_row(&row.name, &times(row.count, &row.cells[0]), nbytes_of(row), is_known);
    }
    if !rest.is_empty() {
        let count: usize = rest.iter().map(|row| row.count).sum();
        add_row(&counted(count as i64, "smaller tensor"), "", sum(rest), true);
    }
    if let inner @ 1.. = peak.saturating_sub(sum(&rows)) {
        add_row("inside the node", "", inner, true);
    }
    table.print(out)
}
