//! The losses. The runtime has no kernels for them, and runs their function bodies.

use super::operands::{are_nonempty, has_shape};
use super::partial_reads::expect_values_if;
use super::value_range::require_values;
use crate::engine::onnx::call::{Call, Outputs, Step, several, unknown, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;

pub(super) fn loss(call: &mut Call) -> Step<Outputs> {
    let scores = call.input(0)?;
    let labels = call.input(1)?;
    let [batch, classes, places @ ..] = &scores.shape[..] else {
        return Err(wrong_rank(scores, "2 dimensions or more"));
    };
    if labels.rank() != scores.rank() - 1 {
        return Err(wrong_rank(labels, "one dimension fewer than the scores"));
    }
    // The function body gathers by the labels, so it may also run with fewer labels, or another number of weights.
    let sizes: Vec<_> = [batch].into_iter().chain(places).collect();
    let mut is_usual = has_shape(labels, &sizes)?;
    if let Some(weights) = call.known(2) {
        if weights.rank() != 1 {
            return unknown("the weights of a loss are not a list");
        }
        is_usual = is_usual.and(has_shape(weights, &[classes])?);
    }
    call.leave_unchecked_unless(is_usual, "its labels or weights do not have the sizes of its scores")?;
    if call.node.op == "SoftmaxCrossEntropyLoss" {
        call.leave_unchecked_unless(are_nonempty([batch, classes])?, "it may not take an empty batch, or no classes")?;
    }
    let first = classes.neg();
    let last = call.cx.sub(classes, &Size::ONE)?;
    if call.int("ignore_index")?.is_some() {
        // A label that is out of range may be the one to ignore.
        expect_values_if(call, true.into(), labels, [&first, &last])?;
    } else {
        require_values(call, labels, &first, &last, &[])?;
    }
    call.mark_checked();
    let shape = if call.text_or("reduction", "mean")? == "none" { &labels.shape[..] } else { &[] };
    several([Tensor::of(scores.dtype, shape), Tensor::of(scores.dtype, &scores.shape)])
}
