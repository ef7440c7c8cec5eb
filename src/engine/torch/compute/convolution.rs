//! Convolutions, and `F.unfold`, which cuts out the same windows.

use smallvec::smallvec;

use super::dtypes::{BITS, NUMERIC, no_kernel, same_dtype};
use super::layout::{formatted, row_major, suggested_format};
use super::rules::{
    check_ranks, divided, per_dimension, require_at_least, require_filled, require_match, require_shape,
};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::Window;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor, is_empty};
use crate::engine::torch::argument::Sizes;
use crate::engine::torch::value::Value;
use crate::engine::torch::views::permute::unsqueeze;

/// One window for each of `count` dimensions, from its kernel size, stride, padding and dilation.
pub(super) fn windows(
    cx: &mut Context,
    count: usize,
    [kernel, stride, padding, dilation]: [&Sizes; 4],
) -> Result<Vec<Window>> {
    let kernel = per_dimension(cx, "the kernel size", kernel, count, 1)?;
    let stride = per_dimension(cx, "the stride", stride, count, 1)?;
    let padding = per_dimension(cx, "the padding", padding, count, 0)?;
    let dilation = per_dimension(cx, "the dilation", dilation, count, 1)?;
    let settings = kernel.into_iter().zip(stride).zip(padding).zip(dilation);
    let window = |(((kernel, stride), pad), dilation): (((_, _), Size), _)| Window {
        kernel,
        stride,
        dilation,
        pad_before: pad.clone(),
        pad_after: pad,
    };
    Ok(settings.map(window).collect())
}

/// The tensors of a convolution over `count` dimensions.
pub(crate) struct Convolution<'a> {
    pub count: usize,
    pub x: &'a Tensor,
    pub weight: &'a Tensor,
    pub bias: Option<&'a Tensor>,
    pub groups: Size,
}

impl Convolution<'_> {
    /// Checks the arguments, and returns the index of the channel dimension and the windows.
    fn prepare(&self, cx: &mut Context, [stride, padding, dilation]: [&Sizes; 3]) -> Result<(usize, Vec<Window>)> {
        let &Self { count, x, weight, .. } = self;
        check_ranks("the input", x, count + 1..=count + 2)?;
        check_ranks("the weight", weight, count + 2..=count + 2)?;
        same_dtype(x, weight)?;
        require_at_least(cx, "groups", &self.groups, 1)?;
        require_at_least(cx, "the weight's first size", &weight.shape()[0], 1)?;
        // With no input channels, PyTorch's result has no channels either, whatever the weight. We do not model that
        // case.
        let channels = x.rank() - count - 1;
        if !cx.assume(Condition::greater(&weight.shape()[1], &Size::ZERO)?)? {
            return Err(Error::unsupported("a convolution with no channels is not run").shape(weight.shape()));
        }
        let has_no_batch = is_empty(cx, &x.shape()[..channels])?;
        cx.require((!is_empty(cx, &x.shape()[channels + 1..])?).or(has_no_batch), || {
            Error::argument("only the batch of a convolution can be empty").shape(x.shape())
        })?;
        Ok((channels, windows(cx, count, [&Sizes(weight.shape()[2..].into()), stride, padding, dilation])?))
    }

    /// Whether PyTorch runs this 3-D convolution, of one small sample, on its fallback kernel, whose result is
    /// row-major.
    fn is_small(&self, batch: &Tensor) -> bool {
        let count = batch.shape()[..4].iter().try_fold(1_i64, |count, size| count.checked_mul(size.as_int()?));
        let is_narrow = self.weight.shape()[3..].iter().any(|size| size.as_int().is_some_and(|size| size <= 3));
        is_narrow
            && self.groups == Size::ONE
            && batch.shape()[0] == Size::ONE
            && count.is_some_and(|count| count <= 20480)
    }

    fn finish(&self, cx: &mut Context, channels: usize, shape: Dims) -> Result<Tensor> {
        self.bias.map(|bias| require_shape(cx, "the bias", bias.shape(), &shape[channels..=channels])).transpose()?;
        // PyTorch adds a batch dimension if there is none, and runs a 1-D convolution as 2-D with a height of 1.
        let mut x = if channels == 0 { unsqueeze(cx, self.x, 0)? } else { self.x.unchanged() };
        let mut weight = self.weight.unchanged();
        if self.count == 1 {
            (x, weight) = (x.bare_view(), unsqueeze(cx, &weight, 2)?);
        }
        let formats = [suggested_format(cx, &x.layout)?, suggested_format(cx, &weight.layout)?];
        let has_kernel = self.count < 3 || (x.dtype == Dtype::Float32 && !self.is_small(&x));
        let format = formats.into_iter().find(|format| *format != MemoryFormat::Contiguous).filter(|_| has_kernel);
        let Some(format) = format.filter(|_| !shape.contains(&Size::ZERO)) else {
            return row_major(cx, self.x.dtype, shape);
        };
        let mut full = shape;
        let added: Vec<usize> =
            [(channels == 0).then_some(0), (self.count == 1).then_some(2)].into_iter().flatten().collect();
        added.iter().for_each(|&dim| full.insert(dim, Size::ONE));
        let result = formatted(cx, self.x.dtype, full, format)?;
        result.view(result.layout.select_dims((0..result.rank()).filter(|dim| !added.contains(dim))))
    }

    pub fn forward(self, cx: &mut Context, stride: Sizes, padding: &Value, dilation: Sizes) -> Result<Tensor> {
        let x = self.x;
        let weight = self.weight;
        let (is_same, padding) = match padding {
            Value::Text(name) if matches!(&**name, "same" | "valid") => {
                (&**name == "same", Sizes(smallvec![Size::ZERO]))
            }
            sizes => (false, sizes.read()?),
        };
        let (channels, windows) = self.prepare(cx, [&stride, &padding, &dilation])?;
        self.bias.map(|bias| same_dtype(x, bias)).transpose()?;
        NUMERIC.check_unless(cx, x.dtype, |cx| is_empty(cx, x.shape()))?;
        if BITS.has(x.dtype) && x.dtype != Dtype::Int64 && windows.iter().any(|window| window.dilation != Size::ONE) {
            return Err(no_kernel(x.dtype).mark_unsupported());
        }
        divided(cx, "the output channels", weight, &weight.shape()[0], &self.groups)?;
        let taken = cx.mul(&weight.shape()[1], &self.groups)?;
        require_match(cx, "their input channels", [x, weight], [&x.shape()[channels], &taken])?;
        let mut shape = x.layout.shape.clone();
        shape[channels] = weight.shape()[0].clone();
        for (dim, window) in (channels + 1..).zip(&windows) {
            if is_same {
                cx.require(Condition::is(&window.stride, 1)?, || {
                    Error::argument("padding=\"same\" needs a stride of 1")
                })?;
            } else {
                shape[dim] =
                    window.count(cx, &shape[dim], dim).map_err(|error| error.shapes(x.shape(), weight.shape()))?;
            }
        }
        self.finish(cx, channels, shape)
    }

    pub fn transposed(self, cx: &mut Context, [stride, padding, extra, dilation]: [Sizes; 4]) -> Result<Tensor> {
        let x = self.x;
        let weight = self.weight;
        let (channels, windows) = self.prepare(cx, [&stride, &padding, &dilation])?;
        if BITS.has(x.dtype) && x.dtype != Dtype::Int64 {
            cx.require(is_empty(cx, x.shape())?, || no_kernel(x.dtype))?;
        }
        // PyTorch's choice of kernel depends on the machine. Some kernels convert the bias, and some allow an empty
        // output, so both errors are marked as unsupported.
        self.bias.map(|bias| same_dtype(x, bias)).transpose().map_err(Error::mark_unsupported)?;
        let has_no_batch = is_empty(cx, &x.shape()[..channels])?;
        let extra = per_dimension(cx, "output_padding", &extra, self.count, 0)?;
        divided(cx, "the input channels", weight, &weight.shape()[0], &self.groups)?;
        require_match(cx, "their input channels", [x, weight], [&x.shape()[channels], &weight.shape()[0]])?;
        let mut shape = x.layout.shape.clone();
        shape[channels] = cx.mul(&weight.shape()[1], &self.groups)?;
        for ((size, window), extra) in shape[channels + 1..].iter_mut().zip(&windows).zip(&extra) {
            let is_small = Condition::greater(&window.stride, extra)?.or(Condition::greater(&window.dilation, extra)?);
            cx.require(is_small.or(has_no_batch.clone()), || {
                Error::argument("output_padding must be less than the stride or the dilation")
            })?;
            *size = cx.add(&window.covered(cx, size)?, extra)?;
            require_at_least(cx, "the output's size", size, 1)
                .map_err(|error| if *size == Size::ZERO { error.mark_unsupported() } else { error })
                .map_err(|error| error.shapes(x.shape(), weight.shape()))?;
        }
        self.finish(cx, channels, shape)
    }
}

pub(crate) fn unfold(
    cx: &mut Context,
    x: &Tensor,
    kernel: Sizes,
    dilation: Sizes,
    padding: Sizes,
    stride: Sizes,
) -> Result<Tensor> {
    check_ranks("the input", x, 3..=4)?;
    if BITS.has(x.dtype) && x.dtype != Dtype::Bool {
        return Err(no_kernel(x.dtype));
    }
    let channels = x.rank() - 3;
    require_filled(cx, x, channels)?;
    let mut shape = Dims::from(&x.shape()[..=channels]);
    let mut places = Size::ONE;
    for (dim, window) in (channels + 1..).zip(windows(cx, 2, [&kernel, &stride, &padding, &dilation])?) {
        let count = window.count(cx, &x.shape()[dim], dim).map_err(|error| error.shape(x.shape()))?;
        (shape[channels], places) = (cx.mul(&shape[channels], &window.kernel)?, cx.mul(&places, &count)?);
    }
    shape.push(places);
    row_major(cx, x.dtype, shape)
}
