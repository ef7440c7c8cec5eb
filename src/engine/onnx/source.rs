//! Traces a required range of a tensor's elements back to the graph's input that they are computed from.
//!
//! For `Gather(table, ids + 2)` and 10 rows, the indices must be from -10 to 9, so `ids` must be from -12 to 7. The
//! port of `ids` gets this range. For `ids[:, :1] + 2` the same range is enough, but no request is refused for leaving
//! it, since most elements are never read.

use super::derivation::{Arithmetic, Operation};
use super::element::{Element, is_index};
use super::value::{Contents, Tensor};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// An input, and the range of its values that keeps a tensor's elements in their required range.
pub(super) struct Source {
    pub input: usize,
    pub min: Size,
    pub max: Size,
    /// Whether the range is also necessary: any other value of up to 32 bits puts an element out of range, unless the
    /// tensor is empty.
    pub is_whole: bool,
    /// Whether the range is necessary at all sizes and values: the tensor is empty only if the input is, and no value
    /// can wrap on its way.
    pub is_direct: bool,
}

fn uniform_integer(tensor: &Tensor) -> Option<&Size> {
    tensor.uniform().and_then(Element::size)
}

impl Source {
    /// `None` unless each element comes from one element of one input, by steps that can be undone.
    pub fn of(cx: &Context, tensor: &Tensor, min: Size, max: Size) -> Result<Option<Self>> {
        if let Contents::Input(input) = tensor.contents {
            return Ok(Some(Self { input, min, max, is_whole: true, is_direct: true }));
        }
        let Some(derivation) = tensor.derivation().filter(|_| is_index(tensor.dtype)) else { return Ok(None) };
        let is_nonnegative = |size: &Size| cx.proves(&Condition::is_nonnegative(size)?);
        let factor = |x: &Tensor| uniform_integer(x).filter(|by| matches!(by.as_int(), Some(1..=0x7fff_ffff))).cloned();
        let operation = &derivation.operation;
        let mut operands = derivation.operands.clone();
        if matches!(operation, Operation::Arithmetic(Arithmetic::Add | Arithmetic::Mul))
            && uniform_integer(&operands[0]).is_some()
        {
            operands.reverse();
        }
        let (min, max) = match (operation, &operands[..]) {
            (Operation::Moved | Operation::Cast | Operation::Picked, [_]) => (min, max),
            (Operation::Neg, [_]) => (max.neg(), min.neg()),
            (Operation::Abs, [_]) if is_nonnegative(&min.neg())? => (max.neg(), max),
            (Operation::Arithmetic(Arithmetic::Add), [_, by]) if let Some(by) = uniform_integer(by) => {
                (cx.sub(&min, by)?, cx.sub(&max, by)?)
            }
            (Operation::Arithmetic(Arithmetic::Sub), [_, by]) if let Some(by) = uniform_integer(by) => {
                (cx.add(&min, by)?, cx.add(&max, by)?)
            }
            (Operation::Arithmetic(Arithmetic::Mul), [_, by]) if let Some(by) = factor(by) => {
                (cx.quotient(&min.neg(), &by)?.neg(), cx.quotient(&max, &by)?)
            }
            (Operation::Arithmetic(Arithmetic::Div), [_, by]) if let Some(by) = factor(by) => {
                (greatest_dividend(cx, &min.neg(), &by)?.neg(), greatest_dividend(cx, &max, &by)?)
            }
            _ => return Ok(None),
        };
        let Some(mut source) = Self::of(cx, &operands[0], min, max)? else { return Ok(None) };
        let is_shift = matches!(operation, Operation::Arithmetic(Arithmetic::Add | Arithmetic::Sub));
        source.is_direct &= is_shift && operands[0].shape == tensor.shape;
        source.is_whole &= *operation != Operation::Picked && !(tensor.dtype != Dtype::Int64 && is_scaled(tensor));
        Ok(Some(source))
    }
}

/// The greatest integer whose quotient, rounded toward zero, is at most `most`.
fn greatest_dividend(cx: &Context, most: &Size, divisor: &Size) -> Result<Size> {
    let spare = cx.mul(&cx.one_if_positive(&cx.add(most, &Size::ONE)?)?, &cx.sub(divisor, &Size::ONE)?)?;
    cx.add(&cx.mul(most, divisor)?, &spare)
}

/// Whether a multiplication leads to the tensor. In 32 bits, a product may wrap back into any range.
fn is_scaled(tensor: &Tensor) -> bool {
    tensor.derivation().is_some_and(|derivation| {
        let from = derivation.operands.iter().find(|operand| uniform_integer(operand).is_none());
        derivation.operation == Operation::Arithmetic(Arithmetic::Mul) || from.is_some_and(|operand| is_scaled(operand))
    })
}
