//! The contract's tensors and signatures as text.

use super::units::{counted, exact_bytes, list, quantity};
use crate::engine::{Budget, Dtype, Error, Unchecked};
use crate::wire::{decode_unchecked, pb};

/// `float32`
pub(crate) fn dtype_name(dtype: pb::Dtype) -> String {
    dtype.as_str_name().trim_start_matches("DTYPE_").to_lowercase()
}

/// `f32`
pub(crate) fn short_dtype_name(dtype: pb::Dtype) -> String {
    let name = dtype_name(dtype);
    name.parse::<Dtype>().map_or(name, |dtype| dtype.short_name().into())
}

/// Each dimension's size.
pub(crate) fn shape_items(spec: &pb::TensorSpec) -> Vec<String> {
    items(&spec.shape, &spec.sym_shape)
}

pub(crate) fn stride_items(spec: &pb::TensorSpec) -> Vec<String> {
    items(&spec.strides, &spec.sym_strides)
}

fn items(numbers: &[i64], expressions: &[String]) -> Vec<String> {
    if expressions.is_empty() { numbers.iter().map(i64::to_string).collect() } else { expressions.into() }
}

pub(crate) fn shape(spec: &pb::TensorSpec) -> String {
    list(shape_items(spec))
}

pub(crate) fn strides(spec: &pb::TensorSpec) -> String {
    list(stride_items(spec))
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

pub(crate) fn tensor_of(value: &pb::Value) -> Option<&pb::TensorSpec> {
    if let Some(pb::value::Kind::Tensor(spec)) = &value.kind { Some(spec) } else { None }
}

pub(crate) fn value_text(value: &pb::Value) -> String {
    match &value.kind {
        Some(pb::value::Kind::Tensor(spec)) => brief(spec),
        Some(pb::value::Kind::Integer(integer)) => quantity(Some(integer), |number| number.to_string()),
        Some(pb::value::Kind::Truth(truth)) => match pb::Truth::try_from(*truth) {
            Ok(pb::Truth::Always) => "True".into(),
            Ok(pb::Truth::Never) => "False".into(),
            _ => "depends on the symbols".into(),
        },
        Some(pb::value::Kind::Dtype(dtype)) => dtype_name(pb::Dtype::try_from(*dtype).unwrap_or_default()),
        Some(pb::value::Kind::Real(real)) => format!("{real:?}"),
        None => "None".into(),
    }
}

/// The tensors that a port takes or gives.
pub(crate) fn port_form(port: &pb::Port) -> String {
    match &port.source {
        Some(pb::port::Source::Spec(spec)) => brief(spec),
        Some(pb::port::Source::Text(text)) => text.clone(),
        Some(pb::port::Source::Unranked(dtype @ 1..)) => {
            format!("{} of any shape", short_dtype_name(pb::Dtype::try_from(*dtype).unwrap_or_default()))
        }
        Some(pb::port::Source::Unranked(_)) | None => "any value".into(),
    }
}

/// What the analysis could not check, unless a value in its port's range settles it.
pub(crate) fn unsettled(signature: &pb::Signature) -> Result<Vec<Unchecked>, Error> {
    let mut entries = Vec::new();
    for entry in &signature.unchecked {
        let entry = decode_unchecked(entry, &Budget::default())?;
        let is_in_port = entry.values.as_ref().is_some_and(|limit| {
            let port = signature.inputs.iter().find(|port| port.name == limit.input);
            let ends = port.and_then(|port| port.min_value.zip(port.max_value));
            ends.zip(limit.min.as_int().zip(limit.max.as_int()))
                .is_some_and(|(own, (min, max))| own.0 >= min && own.1 <= max)
        });
        if !is_in_port {
            entries.push(entry);
        }
    }
    Ok(entries)
}
