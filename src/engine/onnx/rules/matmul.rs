//! Matrix products, plain and fused.

use super::broadcast::broadcasts_to;
use crate::engine::onnx::call::{Call, Outputs, Step, dims, fail, one, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::shape;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::listed;

/// Multiplies the first input by the input at the index `right`.
pub(super) fn product(call: &mut Call, right: usize, dtype: Dtype) -> Step<Outputs> {
    one(Tensor::new(dtype, shape::matmul(call.cx, &call.input(0)?.shape, &call.input(right)?.shape)?))
}

pub(super) fn matmul(call: &mut Call) -> Step<Outputs> {
    let left = call.input(0)?;
    if let (Dtype::Uint32 | Dtype::Uint64, Some(inner)) = (left.dtype, left.shape.last()) {
        let has_terms = Condition::at_least(inner, &Size::ONE)?;
        call.leave_unchecked_unless(has_terms, "the kernel for unsigned integers may fail on a sum of no terms")?;
    }
    call.mark_checked();
    product(call, 1, left.dtype)
}

/// `MatMulInteger16`.
pub(super) fn short_matmul(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    product(call, 1, Dtype::Int32)
}

pub(super) fn inverse(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [.., rows, columns] = &x.shape[..] else { return Err(wrong_rank(x, "2 dimensions or more")) };
    call.leave_unchecked_unless(Condition::equal(rows, columns)?, "it may crash on a matrix that is not square")?;
    call.mark_checked();
    one(x.blank())
}

/// An operand's shape after its transposes. `side` is the last letter of their attributes, as in `transA`.
fn operand(call: &Call, index: usize, side: char) -> Step<Dims> {
    let mut shape = call.input(index)?.shape.clone();
    let (matrix, batch) = if side == 'A' { ("transA", "transBatchA") } else { ("transB", "transBatchB") };
    if let rank @ 2.. = shape.len() {
        if call.flag(batch)? {
            shape[..rank - 1].rotate_left(1);
        }
        if call.flag(matrix)? {
            shape.swap(rank - 2, rank - 1);
        }
    }
    Ok(shape)
}

pub(super) fn fused_matmul(call: &mut Call) -> Step<Outputs> {
    let left = operand(call, 0, 'A')?;
    let right = operand(call, 1, 'B')?;
    if (call.flag("transBatchA")? || call.flag("transBatchB")?) && (left.len() < 3 || left.len() != right.len()) {
        return fail("to transpose a batch, its inputs need the same number of dimensions, and 3 or more");
    }
    call.mark_checked();
    one(Tensor::new(call.input(0)?.dtype, shape::matmul(call.cx, &left, &right)?))
}

/// Shapes a `Gemm`. `right` and `bias` are the indices of its second operand and its bias among the inputs.
pub(super) fn gemm(call: &mut Call, right: usize, bias: usize, dtype: Dtype) -> Step<Outputs> {
    let mut left = operand(call, 0, 'A')?;
    let right = operand(call, right, 'B')?;
    let takes_any_rank = call.node.domain.is_empty() && call.opset() >= 29;
    if left.len() == 1 && !takes_any_rank {
        left.insert(usize::from(call.flag("transA")?), Size::ONE);
    }
    if (left.len() != 2 && !takes_any_rank) || right.len() != 2 {
        return fail(format!("it multiplies matrices, but has {} and {}", listed(&left), listed(&right)));
    }
    let shape = shape::matmul(call.cx, &left, &right)?;
    if let Some(bias) = call.known(bias) {
        let fits = broadcasts_to(&bias.shape, &shape)?.and((bias.rank() <= shape.len()).into());
        call.require(fits, || format!("the bias {} does not broadcast to {}", listed(&bias.shape), listed(&shape)))?;
    }
    one(Tensor::new(dtype, shape))
}

/// `Gemm` of floats. The newest opset allows an input of any rank, but the runtime has a kernel only for matrices.
pub(super) fn float_gemm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if x.rank() == 2 {
        call.mark_checked();
    }
    gemm(call, 1, 2, x.dtype)
}

pub(super) fn grouped_matmul(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [_, first, second] = dims(call.input(1)?)?;
    let [rows, picks] = dims(call.input(2)?)?;
    let (inner, columns) = if call.flag("transB")? { (second, first) } else { (first, second) };
    call.require_shape("the input", 0, &[rows, inner])?;
    one(Tensor::of(x.dtype, [rows, picks, columns]))
}

/// `CDist`, which gives the distance from each point of one list to each point of another.
pub(super) fn distances(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [rows, width] = dims(call.input(0)?)?;
    let [columns, other] = dims(call.input(1)?)?;
    call.require_at_least("the number of a point's coordinates", width, &Size::ONE)?;
    call.require_equal("the number of the other points' coordinates", other, width)?;
    call.mark_checked();
    one(Tensor::of(x.dtype, [rows, columns]))
}
