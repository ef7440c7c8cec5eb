//! The copies that matrix products make so that BLAS can read their operands.

use super::kernel::{Kernel, Temporary, Tensor};

pub(super) fn scratch(kernel: &Kernel) -> Option<Vec<Temporary>> {
    match (kernel.call.op, &kernel.operands[..]) {
        ("matmul" | "linear", [left, right, ..]) => general_product(left, right, kernel.results.first()?),
        (_, operands) => Some(operands.iter().filter_map(dense_copy).collect()),
    }
}

fn dense_copy(matrices: &Tensor) -> Option<Temporary> {
    (!matrices.is_dense_matrices()).then(|| matrices.copy())
}

/// `matmul` folds a batch into the rows of one product where it can, and otherwise broadcasts both operands.
fn general_product(left: &Tensor, right: &Tensor, result: &Tensor) -> Option<Vec<Temporary>> {
    let matrix_rank = |operand: &Tensor| operand.shape.len().min(2);
    let batch = result.shape.get(..(result.shape.len() + 2).checked_sub(matrix_rank(left) + matrix_rank(right))?)?;
    let broadcast = |operand: &Tensor| {
        let (own_batch, matrix) = operand.shape.split_at(operand.shape.len() - matrix_rank(operand));
        let is_ready = own_batch == batch && operand.is_dense_matrices();
        (!is_ready).then(|| Temporary::of(operand.dtype, batch.iter().chain(matrix)))
    };
    let copies = match (left.shape.len(), right.shape.len()) {
        (..=2, ..=2) => vec![dense_copy(left), dense_copy(right)],
        // If the rows do not fold, only oneDNN, which takes 16-bit floats, copies the matrix for each of the batch.
        (_, ..=2) if left.is_half() && !left.is_contiguous() => vec![Some(left.copy()), broadcast(right)],
        (_, ..=2) => vec![left.contiguous_copy(), dense_copy(right)],
        // This may run as the transposed product.
        (..=2, _) => vec![broadcast(left), Some(right.copy()), Some(result.copy())],
        _ => vec![broadcast(left), broadcast(right)],
    };
    Some(copies.into_iter().flatten().collect())
}
