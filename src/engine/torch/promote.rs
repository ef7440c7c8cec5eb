//! The dtype that an arithmetic op gives.

use super::argument::Operand;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::tensor::{Dtype, promoted};

fn no_common_dtype(a: Dtype, b: Dtype) -> Error {
    Error::argument(format!("PyTorch has no dtype that both {a} and {b} promote to; convert one with to()"))
}

pub(super) fn promote_types(_: &mut Context, a: Dtype, b: Dtype) -> Result<Dtype> {
    promoted(a, b).ok_or_else(|| no_common_dtype(a, b))
}

/// Combines the dtypes of two priorities. `weak` counts only if its category is higher, in the order bool, integer,
/// floating, complex.
fn outweighed(strong: Dtype, weak: Dtype) -> Option<Dtype> {
    match (strong.real_part(), weak.real_part()) {
        (Some(_), _) => Some(strong),
        (None, Some(_)) if strong.is_floating() => strong.complex_pair(),
        (None, Some(_)) => Some(weak),
        _ if !strong.is_floating() && (strong == Dtype::Bool || weak.is_floating()) => promoted(strong, weak),
        _ => Some(strong),
    }
}

/// The dtype that the operands promote to. A tensor with dimensions has priority over a scalar tensor, which has
/// priority over a Python number.
pub(super) fn common_dtype(operands: &[Operand]) -> Result<Dtype> {
    let join = |so_far: Option<Dtype>, next: Dtype, rule: fn(Dtype, Dtype) -> Option<Dtype>| {
        so_far.map_or(Ok(next), |so_far| rule(next, so_far).ok_or_else(|| no_common_dtype(so_far, next))).map(Some)
    };
    let mut by_say = [None; 3];
    for operand in operands {
        let say = operand.tensor().map_or(0, |tensor| 1 + usize::from(tensor.rank() > 0));
        by_say[say] = join(by_say[say], operand.dtype(), promoted)?;
    }
    let common = by_say.into_iter().flatten().try_fold(None, |weak, strong| join(weak, strong, outweighed))?;
    common.ok_or_else(|| Error::argument("it needs at least one tensor"))
}

pub(super) fn result_type(_: &mut Context, tensor: Operand, other: Operand) -> Result<Dtype> {
    common_dtype(&[tensor, other])
}
