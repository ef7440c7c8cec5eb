//! The space of `scaled_dot_product_attention`, which runs in tiles if `use_flash_attention_cpp` allows that, and
//! otherwise as plain ops on the whole scores.

use super::kernel::{Kernel, Temporary, Tensor};
use crate::engine::Dtype;

pub(super) fn scratch(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let [query, key, value, ..] = &kernel.operands[..] else { return None };
    let result = kernel.results.first()?;
    let mask = kernel.operand("attn_mask");
    let dtype = query.wide_dtype();
    let (_, queries) = result.shape.split_last()?;
    let mut space = Vec::new();
    // A mask of truth values becomes one of floats.
    let is_copied = |mask: &&Tensor| mask.dtype != dtype || !mask.is_contiguous();
    space.extend(mask.filter(is_copied).map(|mask| mask.copy_as(dtype)));

    if is_tiled(kernel, [query, key, value], mask) {
        // The logarithm of each row's sum.
        space.push(Temporary::of(dtype, queries));
        if query.is_half() {
            // Keys and values are packed for the CPU's matrix instructions.
            space.extend([key, value].map(|operand| operand.copy_as(Dtype::Float32)));
        }
        return Some(space);
    }
    // Each operand is widened or has its heads repeated, is scaled, and is copied for the product.
    let (_, heads) = queries.split_last()?;
    for operand in [query, key, value] {
        let matrix = operand.shape.get(operand.shape.len().checked_sub(2)?..)?;
        space.extend(vec![Temporary::of(dtype, heads.iter().chain(matrix)); 3]);
    }
    // The scores, their softmax, and that with its empty rows cleared or in the result's dtype. The fourth is for the
    // masks of those rows, of causality and of dropout.
    let keys = key.shape.get(key.shape.len().checked_sub(2)?)?;
    space.extend(vec![Temporary::of(dtype, queries.iter().chain([keys])); 4]);
    space.push(result.copy_as(dtype));
    Some(space)
}

fn is_tiled(kernel: &Kernel, operands @ [query, key, value]: [&Tensor; 3], mask: Option<&Tensor>) -> bool {
    let node = kernel.call.node;
    let ([batch, heads, _, width], [key_batch, key_heads, _, key_width]) = (&query.shape[..], &key.shape[..]) else {
        return false;
    };
    let drops =
        node.argument("dropout_p").is_some_and(|share| share.as_float.as_ref().is_none_or(|share| share != 0.0));
    // A weight asks for its gradient even where none is recorded, and the tiled kernel has none for a mask.
    let takes_mask = mask.is_none_or(|mask| matches!(mask.shape.len(), 2 | 4) && !(kernel.is_weight)(mask.name));
    (batch, width) == (key_batch, key_width)
        && matches!(&value.shape[..], [a, b, _, c] if [a, b, c] == [batch, key_heads, width])
        && (heads == key_heads || node.flag("enable_gqa") == Some(true))
        && operands.iter().all(|operand| operand.has_contiguous_rows())
        && takes_mask
        && !drops
}
