//! Fourier transforms and their windows.

use super::create::scalar_size;
use super::window::count;
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, fail, one, unknown, wrong_rank};
use crate::engine::graph::element::Element;
use crate::engine::graph::value::Tensor;
use crate::engine::shape::Window;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dtype, resolve_dim};

/// The bins of a real signal that are not mirror images.
fn one_side(call: &Call, length: &Size) -> Result<Size> {
    call.cx.add(&call.cx.quotient(length, &2.into())?, &Size::ONE)
}

fn output_dtype(call: &Call) -> Step<Dtype> {
    Ok(call.dtype("output_datatype")?.unwrap_or(Dtype::Float32))
}

pub(super) fn window(call: &mut Call) -> Step<Outputs> {
    one(Tensor::of(output_dtype(call)?, [&scalar_size(call, "the size", 0)?]))
}

pub(super) fn mel_weights(call: &mut Call) -> Step<Outputs> {
    let (bands, length) = (scalar_size(call, "the number of bins", 0)?, scalar_size(call, "the length", 1)?);
    one(Tensor::of(output_dtype(call)?, [&one_side(call, &length)?, &bands]))
}

pub(super) fn dft(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if x.rank() < 3 {
        return unknown("a signal for DFT has no axis of real and imaginary parts");
    }
    let axis = match call.has_input(2) {
        true => call.scalar(2)?.as_int(),
        false => Some(call.int_or("axis", if call.opset() < 20 { 1 } else { -2 })?),
    };
    let Some(axis) = axis else { return unknown("the axis of DFT is not fixed") };
    let (axis, is_one_sided) = (resolve_dim(axis, x.rank())?, call.flag("onesided")?);
    let gives_reals = is_one_sided && call.flag("inverse")?;
    let length = match call.has_input(1) {
        true => scalar_size(call, "the length", 1)?,
        false if gives_reals => {
            let doubled = call.cx.mul(&call.cx.sub(&x.shape[axis], &Size::ONE)?, &2.into())?;
            call.size_from("the length", &Element::Int(doubled))?
        }
        false => x.shape[axis].clone(),
    };
    let length = if is_one_sided && !gives_reals { one_side(call, &length)? } else { length };
    one(x.resized(axis, length).resized(x.rank() - 1, Size::from(if gives_reals { 1 } else { 2 })))
}

pub(super) fn stft(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let ([batch, samples] | [batch, samples, _]) = &x.shape[..] else { return Err(wrong_rank(x, "2 or 3 dimensions")) };
    let frame = match call.optional(2)? {
        Some(window) => call.cx.product(&window.shape)?,
        None if call.has_input(3) => scalar_size(call, "the frame length", 3)?,
        None => return fail("it has neither a window nor a frame length"),
    };
    let frames = match call.scalar(1)? {
        Element::Int(step) if !call.state.is_on_data(&frame) && call.assume_positive(&step)? => {
            count(call, &Window::plain(frame.clone(), step), samples, 1)?
        }
        _ => call.data_size(None)?,
    };
    let bins = if call.int_or("onesided", 1)? != 0 { one_side(call, &frame)? } else { frame };
    one(Tensor::of(x.dtype, [batch, &frames, &bins, &2.into()]))
}
