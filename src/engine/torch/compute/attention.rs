//! `F.scaled_dot_product_attention`.

use super::dtypes::{FLOATING, check_dtype, same_dtype};
use super::layout::{like, row_major, typical};
use super::rules::{check_ranks, divided, require_at_least, require_expands, require_match};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::matmul;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Tensor, is_empty};

pub(crate) struct Attention<'a> {
    pub mask: Option<&'a Tensor>,
    pub dropout: f64,
    pub is_causal: bool,
    /// PyTorch's `enable_gqa`: several query heads may share one key and value head.
    pub groups_heads: bool,
}

impl Attention<'_> {
    pub fn attend(self, cx: &mut Context, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        let dtype = same_dtype(query, key).and(same_dtype(query, value))?;
        let all = [query, key, value];
        let what = "each of the query, key and value";
        all.iter().try_for_each(|x| check_ranks(what, x, 2..=usize::MAX))?;
        self.mask.map(|mask| check_dtype("the mask", mask, &[Dtype::Bool, Dtype::Float32, dtype])).transpose()?;
        FLOATING.check(dtype)?;
        // If the query, key or value is empty, PyTorch skips its other checks and its broadcasting.
        let is_filled = !Condition::try_any(all.iter().map(|x| is_empty(cx, x.shape())))?;
        let mut plain = query.layout.shape.clone();
        plain[query.rank() - 1] = value.shape()[value.rank() - 1].clone();
        let result = cx.under(is_filled.clone(), |cx| {
            all.iter().try_for_each(|x| check_ranks(what, x, 2 + usize::from(self.groups_heads)..=usize::MAX))?;
            self.weigh(cx, all, dtype)
        })?;
        match result {
            Some(result) if *result.shape() == *plain || cx.assume(is_filled.clone())? => Ok(result),
            _ => row_major(cx, dtype, plain),
        }
    }

    fn weigh(&self, cx: &mut Context, [query, key, value]: [&Tensor; 3], dtype: Dtype) -> Result<Tensor> {
        let mut keys = self.with_all_heads(cx, query, key)?;
        let values = self.with_all_heads(cx, query, value)?;
        require_match(cx, "their head size", [query, key], [&query.shape()[query.rank() - 1], &keys[key.rank() - 1]])?;
        keys.swap(key.rank() - 2, key.rank() - 1);
        let scores = matmul(cx, query.shape(), &keys)?;
        let is_fused = self.is_fused(cx, query, key, value)?;
        if let Some(mask) = self.mask {
            if (self.is_causal && !is_fused) || mask.rank() < 2 {
                return Err(
                    Error::unsupported("a mask needs two dimensions or more, and is_causal=False").shape(mask.shape())
                );
            }
            require_expands(cx, mask.shape(), &scores)?;
        }
        // The fused kernel does not compare the lengths of the key and the value, and reads past the shorter.
        let shape = matmul(cx, &scores, &values)?;
        if is_fused && *shape == *query.shape() { like(cx, query, dtype) } else { row_major(cx, dtype, shape) }
    }

    fn with_all_heads(&self, cx: &mut Context, query: &Tensor, x: &Tensor) -> Result<Dims> {
        let mut shape = x.layout.shape.clone();
        if self.groups_heads {
            let heads = &query.shape()[query.rank() - 3];
            let own = &mut shape[x.rank() - 3];
            require_at_least(cx, "the number of heads", own, 1)?;
            divided(cx, "the heads", query, heads, own)?;
            own.clone_from(heads);
        }
        Ok(shape)
    }

    /// Whether PyTorch takes its fused kernel, whose result is laid out like the query.
    fn is_fused(&self, cx: &Context, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<bool> {
        let layouts = typical(cx, &[&query.layout, &key.layout, &value.layout])?;
        let first = &layouts[0].shape;
        let rank = query.rank();
        Ok(self.dropout == 0.0
            && matches!(rank, 3 | 4)
            && self.mask.is_none_or(|mask| mask.rank() == 2 || mask.rank() == rank)
            && layouts.iter().all(|own| {
                own.rank() == rank
                    && own.strides[rank - 1] == Size::ONE
                    && (&own.shape[..rank - 3], &own.shape[rank - 1]) == (&first[..rank - 3], &first[rank - 1])
                    && (self.groups_heads || own.shape[rank - 3] == first[rank - 3])
            }))
    }
}
