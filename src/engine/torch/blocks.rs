//! Stops ops from splitting the blocks of a block type, such as `q4_0`.

use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Truth;
use crate::engine::tensor::{Tensor, whole_block_rules};

/// The ops that can fill new storage a whole block at a time. Any other op that copies would have to unpack the blocks.
#[rustfmt::skip]
const BLOCKWISE: &[&str] = &[
    "cat", "clone", "concat", "concatenate", "contiguous", "embedding", "empty", "empty_like", "flatten", "new_empty", "ravel", "repeat",
    "reshape", "reshape_as", "stack", "to", "type_as",
];

/// Requires each tensor of a block type in an op's result to consist of whole blocks.
#[inline]
pub(super) fn require_whole_blocks(cx: &mut Context, op: &str, result: &Value) -> Result<()> {
    match result {
        Value::Tensor(tensor) if tensor.dtype.block().is_some() => require_of(cx, op, tensor),
        Value::Tuple(tuple) => tuple.items.iter().try_for_each(|item| require_whole_blocks(cx, op, item)),
        _ => Ok(()),
    }
}

#[cold]
fn require_of(cx: &mut Context, op: &str, tensor: &Tensor) -> Result<()> {
    if cx.copies != Truth::Never && !BLOCKWISE.contains(&op) {
        let message =
            format!("{op} would cut the blocks of {}; convert the tensor first, as with float()", tensor.dtype);
        return Err(Error::argument(message).shape(tensor.shape()));
    }
    for (rule, fault) in whole_block_rules(cx, tensor.dtype, &tensor.layout)? {
        cx.require(rule, || Error::argument(fault).shape(tensor.shape()))?;
    }
    Ok(())
}
