//! The contract's tensors and signatures as text.

use std::fmt::Display;

use super::findings::{print_findings, print_unchecked};
use super::table::Table;
use super::units::{bytes, counted, exact_bytes, quantity};
use super::{FAINT, Output};
use crate::cli::error::Result;
use crate::engine::Dtype;
use crate::wire::pb;

/// `float32`
pub(crate) fn dtype_name(dtype: pb::Dtype) -> String {
    dtype.as_str_name().trim_start_matches("DTYPE_").to_lowercase()
}

/// `f32`
pub(crate) fn short_dtype_name(dtype: pb::Dtype) -> String {
    let name = dtype_name(dtype);
    name.parse::<Dtype>().map_or(name, |dtype| dtype.short_name().into())
}

/// `[2, 3]`
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

pub(crate) fn shape(spec: &pb::TensorSpec) -> String {
    if spec.sym_shape.is_empty() { list(&spec.shape) } else { list(&spec.sym_shape) }
}

pub(crate) fn strides(spec: &pb::TensorSpec) -> String {
    if spec.sym_strides.is_empty() { list(&spec.strides) } else { list(&spec.sym_strides) }
}

pub(crate) fn offset(spec: &pb::TensorSpec) -> String {
    if spec.sym_storage_offset.is_empty() { spec.storage_offset.to_string() } else { spec.sym_storage_offset.clone() }
}

/// `f32[batch, 3]`, without the layout and the ranges.
pub(crate) fn brief(spec: &pb::TensorSpec) -> String {
    short_dtype_name(spec.dtype()) + &shape(spec)
}

/// `0 <= seq <= 512`
pub(crate) fn range(symbol: &pb::SymbolRange) -> String {
    let name = &symbol.name;
    let min = symbol.min.unwrap_or(1);
    symbol.max.map_or_else(|| format!("{name} >= {min}"), |max| format!("{min} <= {name} <= {max}"))
}

pub(crate) fn truth(truth: pb::Truth) -> &'static str {
    match truth {
        pb::Truth::Always => "yes",
        pb::Truth::Never => "no",
        pb::Truth::Depends | pb::Truth::Unspecified => "depends on the symbols",
    }
}

/// `82 tensors, 88,204,032 elements, 352,816,128 bytes (336.47 MiB)`
pub(crate) fn totals(totals: &pb::TensorTotals) -> String {
    let elements = quantity(totals.numel.as_ref(), |number| counted(number, "element"));
    format!("{}, {elements}, {}", counted(totals.count, "tensor"), quantity(totals.nbytes.as_ref(), exact_bytes))
}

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

pub(crate) fn print_ports(out: &mut Output, signature: &pb::Signature) -> Result {
    let mut ports = Table::new(&[]);
    for (role, list) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        for port in list {
            let values = port.min_value.zip(port.max_value).map(|(min, max)| format!("values from {min} to {max}"));
            let marks: Vec<_> = port.is_optional.then(|| "optional".into()).into_iter().chain(values).collect();
            ports.marked_row([role, &port.name, &form(port)], FAINT, &marks.join(", "));
        }
    }
    ports.print(out)
}

pub(crate) fn print_signature(out: &mut Output, signature: &pb::Signature) -> Result {
    print_ports(out, signature)?;
    let mut rules = Table::new(&[]);
    signature.symbols.iter().for_each(|symbol| rules.row(["symbol", &range(symbol)]));
    signature.constraints.iter().for_each(|constraint| rules.row(["assert", constraint]));
    rules.print(out)?;
    print_findings(out, &signature.findings)?;
    print_unchecked(out, signature)
}

fn form(port: &pb::Port) -> String {
    match &port.source {
        Some(pb::port::Source::Spec(spec)) => brief(spec),
        Some(pb::port::Source::Text(text)) => text.clone(),
        Some(pb::port::Source::Unranked(dtype @ 1..)) => {
            format!("{} of any shape", short_dtype_name(pb::Dtype::try_from(*dtype).unwrap_or_default()))
        }
        Some(pb::port::Source::Unranked(_)) | None => "any value".into(),
    }
}
