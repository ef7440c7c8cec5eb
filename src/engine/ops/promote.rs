//! The dtype that an arithmetic op on two operands would give.

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::dtype::Dtype::{self, *};
use crate::engine::error::{Error, Result};

const COMPLEX_PAIRS: [(Dtype, Dtype); 4] =
    [(Float16, Complex32), (Bfloat16, Bcomplex32), (Float32, Complex64), (Float64, Complex128)];

impl Dtype {
    pub(super) fn real_part(self) -> Option<Self> {
        COMPLEX_PAIRS.into_iter().find_map(|(real, complex)| (complex == self).then_some(real))
    }

    pub(super) fn complex_pair(self) -> Option<Self> {
        COMPLEX_PAIRS.into_iter().find_map(|(real, complex)| (real == self).then_some(complex))
    }

    fn is_floating(self) -> bool {
        self.name().contains("float")
    }

    /// Its place in the one chain that the integers and then the floats promote along.
    fn promotion_rank(self) -> Option<u8> {
        Some(match self {
            Bool => 0,
            Uint8 | Int8 => 1,
            Int16 => 2,
            Int32 => 3,
            Int64 => 4,
            Float16 | Bfloat16 => 5,
            Float32 => 6,
            Float64 => 7,
            _ => return None,
        })
    }
}

fn no_common_dtype(a: Dtype, b: Dtype) -> Error {
    Error::argument(format!("PyTorch has no dtype that both {a} and {b} promote to; convert one with to()"))
}

fn promoted(a: Dtype, b: Dtype) -> Option<Dtype> {
    // PyTorch has no arithmetic on these, so they promote only to floats.
    let is_bare_unsigned = |dtype| matches!(dtype, Uint2 | Uint4 | Uint16 | Uint32 | Uint64);
    let absorbs_unsigned = |dtype: Dtype| dtype.complex_pair().is_some() || dtype == Float4E2m1fnX2;
    match (a, b) {
        _ if a == b => Some(a),
        _ if is_bare_unsigned(a) => absorbs_unsigned(b).then_some(b),
        _ if is_bare_unsigned(b) => promoted(b, a),
        _ if a.real_part().or(b.real_part()).is_some() => {
            promoted(a.real_part().unwrap_or(a), b.real_part().unwrap_or(b))?.complex_pair()
        }
        (Uint8, Int8) | (Int8, Uint8) => Some(Int16),
        (Float16, Bfloat16) | (Bfloat16, Float16) => Some(Float32),
        _ => Some(if a.promotion_rank()? > b.promotion_rank()? { a } else { b }),
    }
}

pub(super) fn promote_types(_: &mut Context, a: Dtype, b: Dtype) -> Result<Dtype> {
    promoted(a, b).ok_or_else(|| no_common_dtype(a, b))
}

/// An operand's dtype, and its say: a tensor with dimensions has more than a scalar one, and that more than a number.
fn operand(value: &Value) -> Result<(u8, Dtype)> {
    match value {
        Value::Tensor(tensor) => Ok((1 + u8::from(tensor.rank() > 0), tensor.dtype)),
        Value::Truth(_) => Ok((0, Bool)),
        Value::Int(_) => Ok((0, Int64)),
        Value::Float => Ok((0, Float32)),
        other => Err(other.mismatch("a tensor or a number")),
    }
}

pub(super) fn result_type(_: &mut Context, tensor: &Value, other: &Value) -> Result<Dtype> {
    let (a, b) = (operand(tensor)?, operand(other)?);
    let (strong, weak) = if a.0 >= b.0 { (a.1, b.1) } else { (b.1, a.1) };
    // The weak one counts only if it is of a higher category: bool, integer, floating, complex.
    let common = match (strong.real_part(), weak.real_part()) {
        _ if a.0 == b.0 => promoted(strong, weak),
        (Some(_), _) => Some(strong),
        (None, Some(_)) if strong.is_floating() => strong.complex_pair(),
        (None, Some(_)) => Some(weak),
        _ if !strong.is_floating() && (strong == Bool || weak.is_floating()) => promoted(strong, weak),
        _ => Some(strong),
    };
    common.ok_or_else(|| no_common_dtype(a.1, b.1))
}
