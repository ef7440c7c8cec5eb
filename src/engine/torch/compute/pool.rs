//! Pooling.

use smallvec::smallvec;

use super::convolution::windows;
use super::dtypes::{FLOATING, REAL, is_half, no_kernel};
use super::layout::{exact_format, formatted, no_kernel_for_layout, row_major, suggested_format};
use super::rules::{check_ranks, require_at_least, require_filled};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor, is_empty};
use crate::engine::torch::argument::Sizes;
use crate::engine::torch::value::Value;
use crate::engine::torch::views::permute::unsqueeze;

/// Allocates the result of a pool over `count` dimensions. PyTorch runs a 1-D pool as 2-D with a height of 1.
fn pooled(cx: &mut Context, count: usize, x: &Tensor, dtype: Dtype, mut shape: Dims) -> Result<Tensor> {
    if (count, x.rank()) == (3, 4) {
        let batch = unsqueeze(cx, x, 0)?;
        if suggested_format(cx, &x.layout)? != MemoryFormat::Contiguous {
            return Err(no_kernel_for_layout(x));
        }
        shape.insert(0, Size::ONE);
        let mut result =
            formatted(cx, dtype, shape, exact_format(cx, &batch.layout)?.unwrap_or(MemoryFormat::Contiguous))?;
        result.layout.remove(0);
        return Ok(result);
    }
    if count > 1 {
        return formatted(cx, dtype, shape, suggested_format(cx, &x.layout)?);
    }
    let tall = unsqueeze(cx, x, -2)?;
    let height = x.rank() - 1;
    shape.insert(height, Size::ONE);
    let mut result = pooled(cx, 2, &tall, dtype, shape)?;
    result.layout.remove(height);
    Ok(result)
}

pub(crate) struct Pool {
    pub count: usize,
    pub kernel: Sizes,
    pub stride: Option<Sizes>,
    pub padding: Sizes,
    pub rounds_up: bool,
}

impl Pool {
    fn shape(&self, cx: &mut Context, x: &Tensor, dilation: &Sizes) -> Result<Dims> {
        check_ranks("the input", x, self.count + 1..=self.count + 2)?;
        let first = x.rank() - self.count;
        require_filled(cx, x, first - 1)?;
        let stride = self.stride.as_ref().filter(|stride| !stride.0.is_empty()).unwrap_or(&self.kernel);
        let mut shape = x.layout.shape.clone();
        for (dim, window) in (first..).zip(windows(cx, self.count, [&self.kernel, stride, &self.padding, dilation])?) {
            cx.require(Condition::at_least(&window.kernel, &cx.mul(&window.pad_before, &2.into())?)?, || {
                Error::argument("the padding can be at most half of the kernel size")
            })?;
            let count = match self.rounds_up {
                true => window
                    .count_rounded_up(cx, &shape[dim])
                    .and_then(|count| require_at_least(cx, "the output's size", &count, 1).map(|()| count)),
                false => window.count(cx, &shape[dim], dim),
            };
            shape[dim] = count.map_err(|error| error.shape(x.shape()))?;
        }
        Ok(shape)
    }

    pub fn max(self, cx: &mut Context, x: &Tensor, dilation: Sizes, has_indices: bool) -> Result<Value> {
        let shape = self.shape(cx, x, &dilation)?;
        if self.count == 1 && !has_indices {
            FLOATING.check_unless(cx, x.dtype, |cx| is_empty(cx, x.shape()))?;
            return row_major(cx, x.dtype, shape).map(Value::from);
        }
        maxima(x, has_indices, |dtype| pooled(cx, self.count, x, dtype, shape.clone()))
    }

    pub fn average(self, cx: &mut Context, x: &Tensor, divisor: Option<Size>) -> Result<Tensor> {
        if let Some(divisor) = divisor {
            cx.require(!Condition::is(&divisor, 0)?, || Error::argument("divisor_override must not be 0"))?;
        }
        if !FLOATING.has(x.dtype) && x.dtype != Dtype::Int64 {
            return Err(no_kernel(x.dtype));
        }
        let shape = self.shape(cx, x, &Sizes(smallvec![Size::ONE]))?;
        if self.count == 3 {
            // Unlike the other pools, `avg_pool3d` needs the kernel to fit without the padding.
            let kernels = self.kernel.0.iter().cycle().zip(&x.shape()[x.rank() - 3..]);
            cx.require(Condition::try_all(kernels.map(|(kernel, size)| Condition::at_least(size, kernel)))?, || {
                Error::argument("the input is smaller than the kernel").shapes(x.shape(), &self.kernel.0)
            })?;
            return if is_half(x.dtype) { Err(no_kernel(x.dtype)) } else { row_major(cx, x.dtype, shape) };
        }
        pooled(cx, self.count, x, x.dtype, shape)
    }
}

fn adapted_shape(cx: &mut Context, count: usize, x: &Tensor, sizes: &Value) -> Result<Dims> {
    check_ranks("the input", x, count + 1..=count + 2).map_err(Error::mark_unsupported)?;
    FLOATING.check(x.dtype).map_err(Error::mark_unsupported)?;
    let sizes = if let Value::Tuple(tuple) = sizes { tuple.items.to_vec() } else { vec![sizes.clone(); count] };
    if sizes.len() != count {
        return Err(Error::argument(format!("output_size needs {count} sizes")).expected(count).actual(sizes.len()));
    }
    let mut shape = x.layout.shape.clone();
    for (size, asked) in shape[x.rank() - count..].iter_mut().zip(&sizes) {
        if let Some(asked) = asked.read::<Option<Size>>()? {
            require_at_least(cx, "output_size", &asked, 0)?;
            *size = asked;
        }
    }
    Ok(shape)
}

pub(crate) fn adaptive(count: usize) -> impl Fn(&mut Context, &Tensor, &Value) -> Result<Tensor> {
    move |cx, x, sizes| {
        let shape = adapted_shape(cx, count, x, sizes)?;
        let first = x.rank() - count;
        // PyTorch computes an output size of 1 as a plain mean, which accepts an empty input.
        let is_mean = Condition::try_all(shape[first..].iter().map(|size| Condition::is(size, 1)))?;
        cx.require(is_mean.or(!is_empty(cx, &x.shape()[first..])?), || {
            Error::argument("a pooled dimension is empty").shape(x.shape())
        })?;
        if count == 3 { row_major(cx, x.dtype, shape) } else { pooled(cx, count, x, x.dtype, shape) }
    }
}

pub(crate) fn adaptive_max(count: usize) -> impl Fn(&mut Context, &Tensor, &Value, bool) -> Result<Value> {
    move |cx, x, sizes, has_indices| {
        let shape = adapted_shape(cx, count, x, sizes)?;
        require_filled(cx, x, 1)?;
        maxima(x, has_indices, |dtype| match count {
            3 => row_major(cx, dtype, shape.clone()),
            _ => pooled(cx, count, x, dtype, shape.clone()),
        })
    }
}

fn maxima(x: &Tensor, has_indices: bool, mut allocate: impl FnMut(Dtype) -> Result<Tensor>) -> Result<Value> {
    let values = allocate(REAL.check(x.dtype)?)?;
    Ok(if has_indices { vec![values, allocate(Dtype::Int64)?].into() } else { values.into() })
}
