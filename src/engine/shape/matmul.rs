//! Matrix products, by NumPy's rule.

use super::broadcast::broadcast;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dims;
use crate::engine::wording::listed;

/// The shape of `left @ right`. A vector operand adds no dimension to the result, and batch dimensions broadcast.
pub(crate) fn matmul(cx: &mut Context, left: &[Size], right: &[Size]) -> Result<Dims> {
    let refuse = |fault: String| {
        Error::argument(format!("cannot multiply {} by {}: {fault}", listed(left), listed(right))).shapes(left, right)
    };
    let (left_batch, rows, width) = match left {
        [] => return Err(refuse("a scalar is not a matrix".into())),
        [width] => (&[][..], None, width),
        [batch @ .., rows, width] => (batch, Some(rows), width),
    };
    let (right_batch, height, columns) = match right {
        [] => return Err(refuse("a scalar is not a matrix".into())),
        [height] => (&[][..], height, None),
        [batch @ .., height, columns] => (batch, height, Some(columns)),
    };
    cx.require(Condition::equal(width, height)?, || {
        let columns = left.len() - 1;
        let rows = right_batch.len();
        let origins = format!("dimension {columns} of the first and dimension {rows} of the second");
        refuse(format!("the inner sizes are {width} and {height}, from {origins}"))
            .dim(columns)
            .expected(width)
            .actual(height)
    })?;
    let mut shape = broadcast(cx, left_batch, right_batch).map_err(|error| error.shapes(left, right))?;
    shape.extend(rows.into_iter().chain(columns).cloned());
    Ok(shape)
}
