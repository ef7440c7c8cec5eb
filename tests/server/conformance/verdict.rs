//! Reads responses into the terms of the recorded cases, and says how they differ.

use std::fmt::Debug;

use tonic::{Code, Response, Status};

use super::case::{Layout, Point};
use super::python::evaluate;
use crate::support::{detail, pb};

/// An error says what the server got wrong.
pub type Checked<T = ()> = Result<T, String>;
/// A response, or the details of a refusal.
pub type Reply<T> = Result<T, Box<pb::ErrorDetail>>;

const OP_REASONS: &[&str] = &[
    "INVALID_OP_ARGUMENT",
    "NEGATIVE_SIZE",
    "DIM_OUT_OF_RANGE",
    "INDEX_OUT_OF_RANGE",
    "OVERFLOW",
    "EXPAND_RANK",
    "EXPAND_SIZE_MISMATCH",
    "EXPAND_INFERRED_NEW_DIM",
    "BROADCAST_MISMATCH",
    "NUMEL_MISMATCH",
    "VIEW_NEEDS_COPY",
    "OUT_OF_BUFFER",
];

pub fn same<T: Debug + PartialEq>(what: &str, got: T, want: T) -> Checked {
    if got == want { Ok(()) } else { Err(format!("{what}: got {got:?}, want {want:?}")) }
}

pub fn reason(error: &pb::ErrorDetail) -> &'static str {
    error.reason().as_str_name().trim_start_matches("REASON_")
}

pub fn reply<T>(result: Result<Response<T>, Status>) -> Reply<T> {
    result.map(Response::into_inner).map_err(|status| {
        assert!(!status.message().is_empty(), "no message in {status:?}");
        Box::new(detail(&status))
    })
}

pub fn succeeded<T>(reply: Reply<T>) -> Checked<T> {
    reply.map_err(|error| format!("refused with {}: {}", reason(&error), error.message))
}

/// The refusal, if it has one of `reasons`, or any reason that an op can give if there are none.
pub fn refused<'a, T: Debug>(reply: &'a Reply<T>, reasons: &[String]) -> Checked<&'a pb::ErrorDetail> {
    let error = match reply {
        Ok(response) => return Err(format!("accepted, but PyTorch refuses: {response:?}")),
        Err(error) => error,
    };
    let found = reason(error);
    let code = if found == "OVERFLOW" { Code::OutOfRange } else { Code::InvalidArgument };
    let fits = if reasons.is_empty() { OP_REASONS.contains(&found) } else { reasons.iter().any(|want| want == found) };
    if !fits || error.code != code as i32 {
        return Err(format!("refused with {found}, code {}, want {reasons:?}: {}", error.code, error.message));
    }
    Ok(error)
}

pub fn truth(found: i32) -> Option<bool> {
    match pb::Truth::try_from(found) {
        Ok(pb::Truth::Always) => Some(true),
        Ok(pb::Truth::Never) => Some(false),
        _ => None,
    }
}

pub fn dtype_name(dtype: i32) -> String {
    pb::Dtype::try_from(dtype).unwrap_or_default().as_str_name().trim_start_matches("DTYPE_").to_lowercase()
}

pub fn layout_at(spec: &pb::TensorSpec, point: &Point) -> Checked<Layout> {
    let numbers = |expressions: &[String], numbers: &[i64]| -> Checked<Vec<i64>> {
        match expressions {
            [] => Ok(numbers.to_vec()),
            _ => expressions.iter().map(|text| evaluate(text, point)).collect(),
        }
    };
    Ok(Layout {
        dtype: dtype_name(spec.dtype),
        shape: numbers(&spec.sym_shape, &spec.shape)?,
        strides: numbers(&spec.sym_strides, &spec.strides)?,
        offset: match &*spec.sym_storage_offset {
            "" => spec.storage_offset,
            text => evaluate(text, point)?,
        },
    })
}

pub fn static_layout(spec: &pb::TensorSpec) -> Checked<Layout> {
    let lists = spec.sym_shape.len() + spec.sym_strides.len() + spec.symbols.len();
    if lists + spec.sym_storage_offset.len() + spec.sym_buffer_nbytes.len() > 0 {
        return Err(format!("a static tensor has sym_ fields: {spec:?}"));
    }
    layout_at(spec, &Point::new())
}

pub fn quantity_at(found: &pb::Quantity, point: &Point) -> Checked<i64> {
    let value = match found.kind.as_ref().ok_or("a quantity with no value")? {
        pb::quantity::Kind::Value(value) => *value,
        pb::quantity::Kind::Expr(text) => evaluate(text, point)?,
    };
    if !(found.lower_bound.unwrap_or(value)..=found.upper_bound.unwrap_or(value)).contains(&value) {
        return Err(format!("{found:?} is outside its own bounds at {point:?}"));
    }
    Ok(value)
}

pub fn static_quantity(found: Option<&pb::Quantity>) -> Checked<i64> {
    match found {
        Some(&pb::Quantity { kind: Some(pb::quantity::Kind::Value(value)), lower_bound, upper_bound }) => {
            same("bounds of a static quantity", [lower_bound, upper_bound], [Some(value); 2]).map(|()| value)
        }
        _ => Err(format!("not a static quantity: {found:?}")),
    }
}
