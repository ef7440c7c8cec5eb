//! Writing into a tensor, which keeps its metadata.

use super::dtypes::{BITS, category, holds_number, is_half, overflows};
use super::rules::{check_ranks, require_expands, same_shape};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::{Tensor, is_empty};
use crate::engine::torch::argument::Operand;
use crate::engine::torch::value::Value;
use crate::engine::wording::listed;

/// The in-place ops that do not check for elements that share memory.
const ALLOW_OVERLAP: [&str; 6] = ["detach_", "fill_", "zero_", "masked_fill_", "tril_", "triu_"];
/// The in-place ops that do nothing to an integer tensor, and so do not check it for overlap.
const IDLE_ON_INTEGERS: [&str; 1] = ["nan_to_num_"];

/// The in-place ops whose other tensors need not broadcast to the first.
const NOT_ELEMENTWISE: [&str; 6] = ["addmm_", "baddbmm_", "scatter_", "scatter_add_", "index_add_", "masked_scatter_"];

/// Requires the other tensors to broadcast to the target. `written_back` checks the same through the result, but this
/// condition is shorter, and once it is a fact the later proofs are easy.
pub(crate) fn require_operands_fit(cx: &mut Context, op: &str, arguments: &[Value]) -> Result<()> {
    let ([Value::Tensor(target), others @ ..], false) = (arguments, NOT_ELEMENTWISE.contains(&op)) else {
        return Ok(());
    };
    others.iter().filter_map(|other| other.read::<&Tensor>().ok()).try_for_each(|other| {
        require_expands(cx, other.shape(), target.shape()).map_err(|error| error.shapes(target.shape(), other.shape()))
    })
}

/// Checks that `result` can be written into the first argument, and returns the first argument.
pub(crate) fn written_back(cx: &mut Context, op: &str, arguments: &[Value], result: &Tensor) -> Result<Tensor> {
    let target: &Tensor = arguments[0].read()?;
    cx.copies = Truth::Never;
    cx.require(same_shape(result.shape(), target.shape())?, || {
        let message =
            format!("a result of {} does not fit in place in {}", listed(result.shape()), listed(target.shape()));
        Error::new(Reason::BroadcastMismatch, message).shapes(target.shape(), result.shape())
    })?;
    let is_exact = op == "abs_" || arguments.iter().any(|argument| matches!(argument, Value::Dtype(_)));
    if category(result.dtype) > category(target.dtype) || (is_exact && result.dtype != target.dtype) {
        let message = format!("a result of {} cannot be written in place into {}", result.dtype, target.dtype);
        return Err(Error::argument(message).expected(target.dtype).actual(result.dtype));
    }
    let is_idle = IDLE_ON_INTEGERS.contains(&op) && BITS.has(target.dtype);
    if !ALLOW_OVERLAP.contains(&op) && !is_idle {
        require_writable(cx, target, arguments[1..].iter().filter_map(|argument| argument.read().ok()))?;
    }
    Ok(target.unchanged())
}

/// Refuses the overlaps that PyTorch detects: an expanded target, and a dense source that covers part of a dense
/// target.
pub(super) fn require_writable<'t>(
    cx: &mut Context,
    target: &Tensor,
    sources: impl IntoIterator<Item = &'t Tensor>,
) -> Result<()> {
    let dims = target.shape().iter().zip(&target.layout.strides);
    let repeats = Condition::try_any(
        dims.map(|(size, stride)| Ok(Condition::is(stride, 0)?.and(Condition::greater(size, &Size::ONE)?))),
    )?;
    let empty = is_empty(cx, target.shape())?;
    cx.require((!repeats).or(empty.clone()), || {
        Error::argument("the tensor is expanded, so its elements share memory; clone() it before writing to it")
            .shape(target.shape())
    })?;
    for source in
        sources.into_iter().filter(|source| source.storage == target.storage && source.layout != target.layout)
    {
        let span = |x: &Tensor| {
            let width = x.dtype.item_size()?;
            Ok::<_, Error>([
                cx.wide_mul(&x.layout.offset, &width)?,
                cx.wide_mul(&cx.add(&x.layout.offset, &x.numel(cx)?)?, &width)?,
            ])
        };
        let written = span(target)?;
        let read = span(source)?;
        let is_fine = Condition::any([
            Condition::at_least(&written[0], &read[1])?,
            Condition::at_least(&read[0], &written[1])?,
            same_shape(&written, &read)?.and(same_shape(&target.layout.strides, &source.layout.strides)?),
            empty.clone().or(is_empty(cx, source.shape())?),
            !target.layout.is_dense(cx)?.and(source.layout.is_dense(cx)?),
        ]);
        cx.require(is_fine, || {
            Error::argument("the source overlaps the tensor that is written; clone() it first")
                .shapes(target.shape(), source.shape())
        })?;
    }
    Ok(())
}

pub(crate) fn copy(cx: &mut Context, x: &Tensor, source: Operand) -> Result<Tensor> {
    source.tensor().map(|source| require_expands(cx, source.shape(), x.shape())).transpose()?;
    Ok(x.unchanged())
}

pub(crate) fn fill(cx: &mut Context, x: &Tensor, value: Operand) -> Result<Tensor> {
    match value {
        Operand::Tensor(value) => check_ranks("the value", value, 0..=0)?,
        Operand::Number(number) => {
            let mut fits = holds_number(x.dtype, number)?;
            if fits != true.into() && is_half(x.dtype) {
                // PyTorch fills a tensor of one element without checking for overflow.
                fits = fits.or(Condition::is(&x.numel(cx)?, 1)?);
            }
            cx.require(fits, || overflows(x.dtype, number))?;
        }
    }
    Ok(x.unchanged())
}
