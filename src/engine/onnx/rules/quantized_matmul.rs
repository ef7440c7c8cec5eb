//! Matrix products of integers, with their scales and zero points, and of packed weights.

use super::matmul::product;
use super::operands::{has_shape, is_single, require_per_tensor};
use super::quantize::zero_point_dtype;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, one};
use crate::engine::onnx::value::Tensor;
use crate::engine::shape;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;
use crate::engine::wording::listed;

const OTHER_LAYOUT: &str = "its packed weights, scales or zero points do not have the shapes that its attributes give";

/// The condition that a scale or zero point is one number, or has one for each column of each matrix of the weights.
fn fits_weights(parameter: &Tensor, weights: &Tensor) -> Result<Condition> {
    let mut fits = is_single(parameter)?;
    if let [batch @ .., _, columns] = &weights.shape[..] {
        fits = fits.or(has_shape(parameter, &batch.iter().chain([&Size::ONE, columns]).collect::<Vec<_>>())?);
        if batch.is_empty() {
            fits = fits.or(has_shape(parameter, &[columns])?);
        }
    }
    Ok(fits)
}

fn require_fitting(call: &mut Call, what: &str, index: usize, weights: &Tensor) -> Result<()> {
    let Some(parameter) = call.known(index) else { return Ok(()) };
    call.require(fits_weights(parameter, weights)?, || {
        let shape = listed(&parameter.shape);
        let weights = listed(&weights.shape);
        format!("the weights' {what} has the shape {shape}, but needs one number, or one per column of {weights}")
    })
}

pub(super) fn integer_matmul(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [2])?;
    require_fitting(call, "zero point", 3, call.input(1)?)?;
    call.mark_checked();
    product(call, 1, Dtype::Int32)
}

pub(super) fn linear_matmul(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [1, 2, 6, 7])?;
    require_fitting(call, "scale", 4, call.input(3)?)?;
    require_fitting(call, "zero point", 5, call.input(3)?)?;
    call.mark_checked();
    product(call, 3, zero_point_dtype(call, 7)?)
}

/// A product of integers that gives floats. The array has the input indices of the weights' scale, their zero point and
/// the bias.
fn to_floats(call: &mut Call, [scale, zero_point, bias]: [usize; 3]) -> Step<Outputs> {
    let weights = call.input(1)?;
    let scale = call.input(scale)?;
    let columns = if let [.., _, columns] = &weights.shape[..] { columns } else { &Size::ONE };
    // The kernel multiplies the result by a scale of any other shape, which this rule does not follow.
    let mut is_usual = fits_weights(scale, weights)?;
    if let Some(zero_point) = call.known(zero_point) {
        is_usual = is_usual.and(fits_weights(zero_point, weights)?);
    }
    if let Some(bias) = call.known(bias) {
        is_usual = is_usual.and(Condition::equal(&call.cx.product(&bias.shape)?, columns)?);
    }
    call.leave_unchecked_unless(is_usual, "its scale, zero point or bias does not fit the columns of its weights")?;
    call.mark_checked();
    product(call, 1, scale.dtype)
}

pub(super) fn dynamic_matmul(call: &mut Call) -> Step<Outputs> {
    to_floats(call, [2, 3, 4])
}

pub(super) fn integer_to_float_matmul(call: &mut Call) -> Step<Outputs> {
    require_per_tensor(call, [4])?;
    call.leave_unchecked_unless(is_single(call.input(2)?)?, "its input's scale is not one number")?;
    to_floats(call, [3, 5, 6])
}

/// A product with packed weights, whose sizes are the attributes `K` and `N`.
fn packed_product(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let mut weights = [call.positive("K")?, call.positive("N")?];
    if call.int_or("transB", 1)? == 0 {
        weights.reverse();
    }
    one(Tensor::new(x.dtype, shape::matmul(call.cx, &x.shape, &weights)?))
}

/// `MatMulNBits`, whose weights have a scale and a zero point for each block of each column.
pub(super) fn blockwise_matmul(call: &mut Call) -> Step<Outputs> {
    let columns = call.positive("N")?;
    let block = call.positive("block_size")?;
    let bits = call.int_or("bits", 4)?;
    let cx = &*call.cx;
    let x = call.input(0)?;
    let bytes = |count: &Size| cx.ceiling(&cx.mul(count, &bits.into())?, &8.into());
    let per_column = |tensor: &Tensor, count: &Size| -> Result<Condition> {
        Ok(has_shape(tensor, &[&columns, count])?.or(has_shape(tensor, &[&cx.mul(&columns, count)?])?))
    };
    let blocks = cx.ceiling(&call.positive("K")?, &block)?;
    let mut fits = has_shape(call.input(1)?, &[&columns, &blocks, &bytes(&block)?])?;
    fits = fits.and(per_column(call.input(2)?, &blocks)?);
    if let Some(zero_points) = call.known(3) {
        let is_packed = zero_points.dtype == Dtype::Uint8;
        fits = fits.and(per_column(zero_points, &if is_packed { bytes(&blocks)? } else { blocks.clone() })?);
        if !is_packed && bits != 4 {
            call.leave_unchecked("it may not take zero points that are floats at this number of bits")?;
        }
    }
    call.leave_unchecked_unless(fits, OTHER_LAYOUT)?;
    call.require_shape("the bias", 5, &[&columns])?;
    // With the input `g_idx`, the data says which block each row is in, so the node is not checked.
    if !call.has_input(4) && matches!(x.dtype, Dtype::Float32 | Dtype::Float16) {
        call.mark_checked();
    }
    packed_product(call)
}

/// `MatMulBnb4`. Its kernel reads two weights from each byte and one maximum for each block, and does not check that
/// they are there.
pub(super) fn four_bit_matmul(call: &mut Call) -> Step<Outputs> {
    let count = call.cx.mul(&call.positive("K")?, &call.positive("N")?)?;
    for (index, per_element) in [(1, 2.into()), (2, call.positive("block_size")?)] {
        let fits = has_shape(call.input(index)?, &[&call.cx.ceiling(&count, &per_element)?])?;
        call.leave_unchecked_unless(fits, OTHER_LAYOUT)?;
    }
    if call.int_or("transB", 1)? != 0 {
        call.mark_checked();
    }
    packed_product(call)
}
