//! Fourier transforms and their windows.

use super::operands::{are_nonempty, require_one_element, scalar_size};
use super::window::window_count;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one, unknown, wrong_rank};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::Tensor;
use crate::engine::shape::Window;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

/// The number of bins in the spectrum of a real signal, without the half that mirrors the other.
fn one_side(call: &Call, length: &Size) -> Result<Size> {
    call.cx.add(&call.cx.quotient(length, &2.into())?, &Size::ONE)
}

fn output_dtype(call: &Call) -> Step<Dtype> {
    Ok(call.dtype("output_datatype")?.unwrap_or(Dtype::Float32))
}

/// A signal's last axis has a size of 1 for real samples, or 2 for complex ones. `least` is 2 if they must be complex.
fn require_parts(call: &mut Call, parts: &Size, least: i64) -> Result<()> {
    call.require_at_least("the number of a sample's parts", parts, &least.into())?;
    call.require_at_most("the number of a sample's parts", parts, &2.into())
}

pub(super) fn window(call: &mut Call) -> Step<Outputs> {
    require_one_element(call, "the size", 0)?;
    call.mark_checked();
    one(Tensor::of(output_dtype(call)?, [&scalar_size(call, "the size", 0)?]))
}

pub(super) fn mel_weights(call: &mut Call) -> Step<Outputs> {
    let bands = scalar_size(call, "the number of bins", 0)?;
    let length = scalar_size(call, "the length", 1)?;
    (0..5).try_for_each(|index| require_one_element(call, "an operand", index))?;
    let number = |index| call.scalar(index).map(|element| element.as_number());
    if let (Some(length), Some(rate), Some(lower), Some(upper)) = (length.as_int(), number(2)?, number(3)?, number(4)?)
    {
        // The runtime finds the bin of each edge in float32.
        let bin = |hertz: f64| ((length as f32 + 1.0) * hertz as f32 / rate as f32).floor();
        if let Some(edge) = [lower, upper].into_iter().find(|&edge| !(0.0..=(length / 2) as f32).contains(&bin(edge))) {
            return fail(format!("an edge of {edge} Hz is outside the spectrum"));
        } else if 0.0 <= lower && lower < upper {
            call.mark_checked();
        }
    }
    one(Tensor::of(output_dtype(call)?, [&one_side(call, &length)?, &bands]))
}

pub(super) fn dft(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if x.rank() < 3 {
        return unknown("a signal for DFT has no axis of real and imaginary parts");
    }
    let default_axis = if call.opset() < 20 { 1 } else { -2 };
    let axis = if call.has_input(2) { call.scalar(2)?.as_int() } else { Some(call.int_or("axis", default_axis)?) };
    let Some(axis) = axis else { return unknown("the axis of DFT is not fixed") };
    let axis = resolve_dim(axis, x.rank())?;
    let is_one_sided = call.flag("onesided")?;
    let gives_reals = is_one_sided && call.flag("inverse")?;
    let last = x.rank() - 1;
    require_parts(call, &x.shape[last], if gives_reals { 2 } else { 1 })?;
    require_one_element(call, "the length", 1)?;
    let length = if call.has_input(1) {
        let length = scalar_size(call, "the length", 1)?;
        call.require_at_least("the length", &length, &Size::ONE)?;
        length
    } else if gives_reals {
        let doubled = call.cx.mul(&call.cx.sub(&x.shape[axis], &Size::ONE)?, &2.into())?;
        call.size_from("the length", &Element::Int(doubled))?
    } else {
        x.shape[axis].clone()
    };
    let length = if is_one_sided && !gives_reals { one_side(call, &length)? } else { length };
    let result = x.resized(axis, length).resized(last, Size::from(if gives_reals { 1 } else { 2 }));
    let has_samples = are_nonempty([&x.shape[axis]])?.or(!are_nonempty(&result.shape)?);
    call.require(has_samples, || "its signal has no samples".into())?;
    if axis != last && call.known(2).is_none_or(|axis| axis.elements().is_some_and(|all| all.len() == 1)) {
        call.mark_checked();
    }
    one(result)
}

pub(super) fn stft(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let ([batch, samples] | [batch, samples, _]) = &x.shape[..] else { return Err(wrong_rank(x, "2 or 3 dimensions")) };
    if let Some(parts) = x.shape.get(2) {
        require_parts(call, parts, 1)?;
    }
    require_one_element(call, "the frame step", 1)?;
    require_one_element(call, "the frame length", 3)?;
    if call.has_input(3)
        && let Element::Int(length) = call.scalar(3)?
        && !call.state.is_on_data(&length)
        && !call.assume_positive(&length)?
    {
        return unknown("the frame length of STFT is not positive");
    }
    let stated = if call.has_input(3) { Some(scalar_size(call, "the frame length", 3)?) } else { None };
    let frame = match (call.optional(2)?, &stated) {
        (Some(window), _) => window.shape.first().ok_or_else(|| wrong_rank(window, "1 dimension"))?.clone(),
        (None, Some(stated)) => stated.clone(),
        (None, None) => return fail("it has neither a window nor a frame length"),
    };
    if let Some(stated) = &stated {
        call.require_equal("the frame length", stated, &frame)?;
    }
    let window_sizes = call.known(2).into_iter().flat_map(|window| &window.shape);
    call.leave_unchecked_unless(are_nonempty(window_sizes.chain([&frame]))?, "it may crash on an empty frame")?;
    let frames = match call.scalar(1)? {
        Element::Int(step) if !call.state.is_on_data(&step) => {
            call.require_at_least("the frame step", &step, &Size::ONE)?;
            call.mark_checked();
            window_count(call, &Window::plain(frame.clone(), step), samples, 1)?
        }
        _ => call.data_size(None)?,
    };
    let bins = if call.int_or("onesided", 1)? != 0 { one_side(call, &frame)? } else { frame };
    one(Tensor::of(x.dtype, [batch, &frames, &bins, &2.into()]))
}
