//! The queries, keys and values of an attention op, split into heads.

use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Step, dims, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

#[derive(Clone)]
pub(super) struct Heads {
    pub dtype: Dtype,
    pub batch: Size,
    /// The number of heads.
    pub count: Size,
    /// The number of tokens.
    pub length: Size,
    /// The number of elements in one head.
    pub size: Size,
}

impl Heads {
    /// Reads `[batch, heads, length, size]`, or `[batch, length, width]` with the attribute that counts the heads.
    /// Kernels differ on a width that does not divide evenly, so the caller must require what its own kernel does.
    pub fn of(call: &Call, x: &Tensor, attribute: &str) -> Step<Self> {
        let (batch, count, length, size) = match &x.shape[..] {
            [batch, count, length, size] => (batch, count.clone(), length, size.clone()),
            [batch, length, width] => {
                let count = call.positive(attribute)?;
                let size = call.cx.quotient(width, &count)?;
                (batch, count, length, size)
            }
            _ => return Err(wrong_rank(x, "3 or 4 dimensions")),
        };
        Ok(Self { dtype: x.dtype, batch: batch.clone(), count, length: length.clone(), size })
    }

    pub fn sizes(&self) -> [&Size; 4] {
        [&self.batch, &self.count, &self.length, &self.size]
    }

    /// The tensor `[batch, heads, length, size]`.
    pub fn split(&self) -> Tensor {
        Tensor::of(self.dtype, self.sizes())
    }

    pub fn width(&self, call: &Call) -> Result<Size> {
        call.cx.mul(&self.count, &self.size)
    }

    /// The tensor `[batch, length, heads*size]`.
    pub fn merged(&self, call: &Call) -> Result<Tensor> {
        Ok(Tensor::of(self.dtype, [&self.batch, &self.length, &self.width(call)?]))
    }

    /// The scores of these queries against a number of keys: `[batch, heads, length, keys]`.
    pub fn scores(&self, keys: &Size) -> Tensor {
        Self { size: keys.clone(), ..self.clone() }.split()
    }

    /// Requires the cache at this input to be like these heads in all but its length.
    pub fn require_cache(&self, call: &mut Call, index: usize, length: &Size) -> Step<()> {
        call.require_shape("the cache", index, &[&self.batch, &self.count, length, &self.size])
    }

    /// The heads with `past` more tokens, as a cache holds them after a step.
    pub fn after(&self, call: &Call, past: &Size) -> Result<Self> {
        Ok(Self { length: call.cx.add(past, &self.length)?, ..self.clone() })
    }

    /// A bias has a row for each of these queries and a column for each key. Batches and heads may share one.
    pub fn require_bias(&self, call: &mut Call, index: usize, keys: &Size) -> Step<()> {
        let Some(bias) = call.known(index) else { return Ok(()) };
        let [batch, heads, ..] = dims::<4>(bias)?;
        call.require_shape("the bias", index, &[batch, heads, &self.length, keys])?;
        self.require_shared_or_own(call, "the bias", bias)
    }

    /// Requires a mask or a bias to be shared by all heads or to have a matrix for each, and likewise for the batch.
    pub fn require_shared_or_own(&self, call: &mut Call, what: &str, tensor: &Tensor) -> Step<()> {
        for (own, (name, size)) in
            tensor.shape.iter().rev().skip(2).zip([("heads", &self.count), ("batch", &self.batch)])
        {
            let fits = Condition::equal(own, size)?.or(Condition::is(own, 1)?);
            call.require(fits, || format!("{what} has {own} for its {name}, but needs {size} or 1"))?;
        }
        Ok(())
    }
}

/// The number of tokens in the cache at this input, or 0 if the input is left out.
pub(super) fn cache_length<'c>(call: &Call<'c, '_>, index: usize) -> Step<&'c Size> {
    let Some(cache) = call.optional(index)? else { return Ok(&Size::ZERO) };
    let [_, _, length, _] = dims(cache)?;
    Ok(length)
}
