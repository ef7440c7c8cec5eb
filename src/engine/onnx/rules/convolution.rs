//! Convolutions: plain, quantised, deformable and transposed.

use super::operands::{are_nonempty, listed_shape, require_any_shape, require_like, require_per_tensor};
use super::quantize::zero_point_dtype;
use super::window::{Images, per_axis, window_count, windows};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, one, several, unknown, wrong_rank};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::listed;

/// An attribute that counts groups, of which there is one by default.
fn group_count(call: &Call, attribute: &str) -> Step<Size> {
    if call.int(attribute)?.is_some() { call.positive(attribute) } else { Ok(Size::ONE) }
}

/// Requires the attribute `kernel_shape`, if it is given, to agree with the weights.
fn require_stated_kernel(call: &mut Call, kernel: &[Size]) -> Step<()> {
    if call.ints("kernel_shape")?.is_some_and(|stated| !stated.is_empty()) {
        for (size, stated) in kernel.iter().zip(&per_axis(call, "kernel_shape", kernel.len(), 1, 1)?) {
            call.require_equal("a size of the weights' kernel", size, stated)?;
        }
    }
    Ok(())
}

/// The result of convolving the first input. `weights` and `bias` are indices of inputs.
fn convolve(call: &mut Call, weights: usize, bias: Option<usize>, dtype: Dtype) -> Step<Tensor> {
    let images = Images::of(call, call.input(0)?)?;
    let weights = call.input(weights)?;
    let (filters, depth, kernel) = match &weights.shape[..] {
        [filters, kernel @ .., depth] if call.node.op == "NhwcConv" => (filters, depth, kernel),
        [filters, depth, kernel @ ..] => (filters, depth, kernel),
        _ => return Err(wrong_rank(weights, "3 dimensions or more")),
    };
    let groups = group_count(call, "group")?;
    call.require_equal("the number of channels", images.channels, &call.cx.mul(depth, &groups)?)?;
    call.divide_evenly("the number of filters", filters, &groups)?;
    if let Some(bias) = bias {
        call.require_shape("the bias", bias, &[filters])?;
    }
    let (windows, has_same_padding) = windows(call, kernel, images.spatial.len())?;
    require_stated_kernel(call, kernel)?;
    if has_same_padding && windows.iter().any(|window| window.dilation != Size::ONE) {
        return fail("it has both dilations and SAME padding");
    }
    if !call.assume(are_nonempty(kernel)?)? {
        return unknown("a convolution's kernel may be empty, and then it may never return");
    }
    let shape = images.slide(&windows, |dim, size, window| {
        if !has_same_padding {
            return window_count(call, window, size, dim);
        }
        call.require_at_least("a size that it slides along", size, &Size::ONE)?;
        call.cx.ceiling(size, &window.stride)
    })?;
    Ok(images.resized(dtype, filters, shape))
}

/// `Conv`, and `FusedConv`, which may add a fourth input to the result.
pub(super) fn conv(call: &mut Call) -> Step<Outputs> {
    let result = convolve(call, 1, Some(2), call.input(0)?.dtype)?;
    require_like(call, "the tensor to add", 3, &result.shape)?;
    if let [_, _, image @ ..] = &call.input(0)?.shape[..]
        && image.len() > 3
    {
        call.leave_unchecked_unless(are_nonempty(image)?, "it may crash on an empty image of 4 dimensions or more")?;
    }
    call.mark_checked();
    one(result)
}

/// The forms with channels last have no CPU kernel, so they are only shaped.
pub(super) fn channels_last_conv(call: &mut Call) -> Step<Outputs> {
    one(convolve(call, 1, None, call.input(0)?.dtype)?)
}

pub(super) fn integer_conv(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [2, 3])?;
    call.mark_checked();
    one(convolve(call, 1, None, Dtype::Int32)?)
}

pub(super) fn quantized_conv(call: &mut Call) -> Step<Outputs> {
    let result = convolve(call, 3, Some(8), zero_point_dtype(call, 7)?)?;
    let filters = &call.input(3)?.shape[0];
    require_per_tensor(call, [1, 2, 6, 7])?;
    for (what, index) in [("the weights' scale", 4), ("the weights' zero point", 5)] {
        require_any_shape(call, what, index, &[&[], &[&Size::ONE], &[filters]])?;
    }
    call.leave_unchecked_unless(are_nonempty([filters])?, "with no filter, it may read a scale that is not there")?;
    call.mark_checked();
    one(result)
}

pub(super) fn deform_conv(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let weights = call.input(1)?;
    let (Ok([batch, channels, height, width]), Ok([filters, _, rows, columns])) = (dims(x), dims(weights)) else {
        // The specification allows other ranks than 4. The runtime has no kernel for them, so they are only shaped.
        return one(convolve(call, 1, Some(3), x.dtype)?);
    };
    call.require(are_nonempty(&weights.shape)?, || format!("its weights {} are empty", listed(&weights.shape)))?;
    let groups = group_count(call, "group")?;
    call.require_equal("the number of channels", channels, &call.cx.mul(&weights.shape[1], &groups)?)?;
    call.divide_evenly("the number of filters", filters, &groups)?;
    call.require_shape("the bias", 3, &[filters])?;
    let offset_groups = group_count(call, "offset_group")?;
    call.divide_evenly("the number of channels", channels, &offset_groups)?;
    require_stated_kernel(call, &weights.shape[2..])?;
    // The offsets have the result's sizes. Where the window overhangs, the runtime's rounding is not followed.
    let [_, _, out_height, out_width] = dims(call.input(2)?)?;
    let (windows, _) = windows(call, &weights.shape[2..], 2)?;
    for ((size, stated), window) in [(height, out_height), (width, out_width)].into_iter().zip(&windows) {
        let room = window.room(call.cx, size)?;
        let places = call.cx.add(&call.cx.quotient(&room, &window.stride)?, &Size::ONE)?;
        let fits = Condition::is_nonnegative(&room)?;
        let agrees = Condition::equal(stated, &places)?.or(!fits.clone());
        call.require(agrees, || format!("a size of the offsets is {stated}, but must be {places}"))?;
        call.leave_unchecked_unless(fits, "its window is larger than the image")?;
    }
    let taps = call.cx.product([&offset_groups, rows, columns])?;
    call.require_shape("the offsets", 2, &[batch, &call.cx.mul(&taps, &2.into())?, out_height, out_width])?;
    call.require_shape("the mask", 4, &[batch, &taps, out_height, out_width])?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [batch, filters, out_height, out_width]))
}

pub(super) fn conv_transpose(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let weights = call.input(1)?;
    let images = Images::of(call, x)?;
    let filters = Images::of(call, weights)?;
    let groups = group_count(call, "group")?;
    let rank = images.spatial.len();
    let channels = call.cx.mul(filters.channels, &groups)?;
    call.require_equal("the number of channels", images.channels, filters.batch)?;
    call.divide_evenly("the number of channels", images.channels, &groups)?;
    call.require_shape("the bias", 2, &[&channels])?;
    let (windows, has_same_padding) = windows(call, filters.spatial, rank)?;
    require_stated_kernel(call, filters.spatial)?;
    let extras = per_axis(call, "output_padding", rank, 0, 0)?;
    let stated = call.ints("output_shape")?.filter(|sizes| !sizes.is_empty());
    if stated.is_some_and(|sizes| sizes.len() != rank && sizes.len() != rank + 2) {
        return fail(format!("its output_shape needs {rank} or {} values", rank + 2));
    }
    // The runtime checks that a convolution of the result would give the input's sizes back.
    let shape = images.slide(&windows, |dim, size, window| {
        let extra = &extras[dim - 2];
        call.require_at_least("a size of the weights' kernel", &window.kernel, &Size::ONE)?;
        call.require_at_most("its output_padding", extra, &call.cx.sub(&window.stride, &Size::ONE)?)?;
        if has_same_padding || stated.is_some() || *extra != Size::ZERO {
            call.require_at_least("a size that it slides along", size, &Size::ONE)?;
        }
        let covered = call.cx.add(&window.covered(call.cx, size)?, extra)?;
        let spread = call.cx.mul(size, &window.stride)?;
        let result = match stated {
            Some(sizes) => {
                let wanted = sizes[sizes.len() - rank + dim - 2].into();
                let most = call.cx.sub(&call.cx.add(&spread, &window.extent(call.cx)?)?, &Size::ONE)?;
                call.require_at_most("a size in its output_shape", &wanted, &most)?;
                wanted
            }
            None if has_same_padding => call.cx.min(&covered, &spread)?,
            None => covered,
        };
        call.require_at_least("an output size", &result, &Size::ONE)?;
        call.clamped_if_on_data(&result)
    })?;
    call.mark_checked();
    one(images.resized(x.dtype, &channels, shape))
}

pub(super) fn col2im(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let image = listed_shape(call, 1)?;
    let block = listed_shape(call, 2)?;
    let [batch, depth, blocks] = dims(x)?;
    let (windows, _) = windows(call, &block, image.len())?;
    call.require(are_nonempty(image.iter().chain(&block).chain([depth]))?, || {
        format!("its image {}, its block {} and its depth {depth} must not be empty", listed(&image), listed(&block))
    })?;
    let channels = call.divide_evenly("the depth", depth, &call.cx.product(&block)?)?;
    let places = (2..).zip(&image).zip(&windows).map(|((dim, size), window)| window_count(call, window, size, dim));
    let places: Dims = places.collect::<Result<_, _>>()?;
    call.require_equal("the number of blocks", blocks, &call.cx.product(&places)?)?;
    if !image.is_empty() && call.input(1)?.rank() == 1 && call.input(2)?.rank() == 1 {
        call.mark_checked();
    }
    one(Tensor::of(x.dtype, [batch, &channels].into_iter().chain(&image)))
}

/// `CausalConvWithState`. Its second output has the last inputs, which the next step's windows still reach.
pub(super) fn causal_conv(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [_, _, kernel] = dims(call.input(1)?)?;
    let [batch, channels, _] = dims(x)?;
    let history = call.cx.mul(&call.cx.sub(kernel, &Size::ONE)?, &call.int_or("dilation", 1)?.into())?;
    let history = call.size_from("the length of the state", &Element::Int(history))?;
    several([Tensor::of(x.dtype, &x.shape), Tensor::of(x.dtype, [batch, channels, &history])])
}

/// ONNX Runtime's own `CausalConvWithState`, which has a kernel. Only its default layout is followed.
pub(super) fn contributed_causal_conv(call: &mut Call) -> Step<Outputs> {
    let mut is_plain = call.int_or("ndim", 1)? == 1 && call.inputs.len() <= 4 && call.node.outputs.len() == 2;
    for (name, _) in &call.node.attributes {
        if !matches!(*name, "ndim" | "dilation" | "activation") {
            is_plain &= !call.flag(name)?;
        }
    }
    if !is_plain {
        return unknown("only the plain layout of CausalConvWithState is followed");
    }
    let outputs = causal_conv(call)?;
    let [_, channels, _] = dims(call.input(0)?)?;
    let [_, _, kernel] = dims(call.input(1)?)?;
    call.require_shape("the weights", 1, &[channels, &Size::ONE, kernel])?;
    call.require_shape("the bias", 2, &[channels])?;
    if let Some(state) = outputs[1].tensor() {
        require_like(call, "the state", 3, &state.shape)?;
    }
    call.mark_checked();
    Ok(outputs)
}
