//! The contract's tensors and signatures as tables.

use std::cmp::Reverse;

use super::findings::{MOST_CONDITIONS, print_model_findings, print_rest, print_unchecked};
use super::formulas::{amount, condition, sizes};
use super::table::Table;
pub(crate) use super::units::list;
use super::units::{bytes, count, counted, quantity};
use super::{FAINT, Folded, Output};
use crate::cli::error::Result;
use crate::notation::tensors::port_form;
pub(crate) use crate::notation::tensors::{
    brief, dtype_name, offset, range, shape, short_dtype_name, strides, totals, truth,
};
use crate::wire::pb;

/// Rows for a table of labels and values.
pub(crate) fn add_layout(table: &mut Table, spec: &pb::TensorSpec) {
    table.row(["shape", &shape(spec)]);
    table.row(["strides", &strides(spec)]);
    table.row(["offset", &offset(spec)]);
    spec.symbols.iter().for_each(|symbol| table.row(["symbol", &range(symbol)]));
}

pub(crate) fn print_tensors(out: &mut Output, heading: &str, tensors: &[pb::NamedTensor]) -> Result {
    let mut table = Table::new(&[heading, "tensor", ">bytes"]);
    for pb::NamedTensor { name, spec, nbytes } in tensors {
        table.row([name, &spec.as_ref().map(brief).unwrap_or_default(), &quantity(nbytes.as_ref(), bytes)]);
    }
    table.print(out)
}

/// Like `print_tensors`, but short: it folds layers, and of many rows it keeps the largest.
pub(crate) fn print_folded_tensors(out: &mut Output, heading: &str, tensors: &[pb::NamedTensor]) -> Result {
    const MOST_ROWS: usize = 40;
    let mut rows = out.fold(tensors.iter().map(|pb::NamedTensor { name, spec, nbytes }| {
        let form = spec.as_ref().map(|spec| fitted(out, spec)).unwrap_or_default();
        let nbytes = amount(out, name.len() + form.len() + 4, nbytes.as_ref(), bytes);
        (name.clone(), [form, nbytes])
    }));
    rows.sort_by_key(|row| {
        let most = tensors[row.first].nbytes.as_ref().and_then(|nbytes| nbytes.upper_bound).unwrap_or(i64::MAX);
        Reverse(most.saturating_mul(row.count as i64))
    });
    let smaller = rows.split_off(rows.len().min(out.most_rows(MOST_ROWS)));
    rows.sort_by_key(|row| row.first);

    let mut table = Table::new(&[heading, "tensor", ">bytes"]);
    for Folded { name, cells: [form, nbytes], count, .. } in rows {
        table.row([name, form, times(count, &nbytes)]);
    }
    table.print(out)?;
    print_rest(out, smaller.iter().map(|row| row.count).sum(), "smaller tensor")
}

/// `30 × 4 KiB`, or for one only `4 KiB`.
pub(crate) fn times(copies: usize, each: &str) -> String {
    if copies == 1 { each.into() } else { format!("{} × {each}", count(copies as i64)) }
}

pub(crate) fn print_ports(out: &mut Output, signature: &pb::Signature) -> Result {
    let mut table = Table::new(&[]);
    for (role, ports) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        for row in out.fold(ports.iter().map(|port| (port.name.clone(), [form(out, port), remarks(port)]))) {
            let [form, remarks] = &row.cells;
            let total = if row.is_abridged() { counted(row.count as i64, role) } else { String::new() };
            let separator = if total.is_empty() || remarks.is_empty() { "" } else { ", " };
            table.marked_row([role, &row.name, form], FAINT, &format!("{total}{separator}{remarks}"));
        }
    }
    table.print(out)
}

fn remarks(port: &pb::Port) -> String {
    let values = port.min_value.zip(port.max_value).map(|(min, max)| format!("values from {min} to {max}"));
    port.is_optional.then(|| "optional".into()).into_iter().chain(values).collect::<Vec<_>>().join(", ")
}

/// Each symbol's `range`, with those of a model's layers folded.
pub(crate) fn ranges<'a>(out: &Output, symbols: impl IntoIterator<Item = &'a pb::SymbolRange>) -> Vec<String> {
    let rows = out.fold(symbols.into_iter().map(|symbol| (symbol.name.clone(), [range(symbol)])));
    rows.into_iter().map(|Folded { cells: [range], .. }| range).collect()
}

pub(crate) fn print_signature(out: &mut Output, signature: &pb::Signature) -> Result {
    print_ports(out, signature)?;
    let lists = [
        ("symbol", "more symbol", ranges(out, &signature.symbols)),
        ("assert", "more constraint", signature.constraints.clone()),
    ];
    for (label, noun, rules) in lists {
        let (shown, rest) = rules.split_at(rules.len().min(out.most_rows(MOST_CONDITIONS)));
        let mut table = Table::new(&[]);
        shown.iter().for_each(|rule| table.row([label, &condition(out, label.len() + 2, rule)]));
        table.print(out)?;
        print_rest(out, rest.len(), noun)?;
    }
    print_model_findings(out, &signature.findings)?;
    print_unchecked(out, signature)
}

/// Like `brief`, without the formulas that have no room.
fn fitted(out: &Output, spec: &pb::TensorSpec) -> String {
    if spec.sym_shape.is_empty() { brief(spec) } else { short_dtype_name(spec.dtype()) + &sizes(out, &spec.sym_shape) }
}

fn form(out: &Output, port: &pb::Port) -> String {
    if let Some(pb::port::Source::Spec(spec)) = &port.source { fitted(out, spec) } else { port_form(port) }
}
