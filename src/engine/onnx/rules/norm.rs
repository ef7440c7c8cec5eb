//! Normalisations, plain and fused with the addition that comes before them.

use super::broadcast::broadcasts_to;
use super::operands::{has_output, is_empty, is_multiple, is_one, require_like};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, one, several, unknown, wrong_rank};
use crate::engine::onnx::model::Attribute;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, resolve_dim};
use crate::engine::wording::listed;

/// In training, `BatchNormalization` also gives statistics, which have the shape of the mean.
pub(super) fn batch_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let each = match &x.shape[..] {
        [] => return Err(wrong_rank(x, "a dimension")),
        [_] => &[Size::ONE],
        [_, features @ ..] if !is_one(call, "spatial", 1)? => features,
        [_, channels, ..] => std::slice::from_ref(channels),
    };
    require_per_channel(call, each)?;
    let statistics = std::iter::repeat_n(Tensor::of(call.input(3)?.dtype, each), call.node.outputs.len());
    // In training, the kernel writes every statistic without checking that the node has an output for it.
    let written = if is_one(call, "training_mode", 0)? { 3 } else { call.node.outputs.len() };
    if (1..written).all(|index| has_output(call, index)) {
        call.mark_checked();
    }
    Ok([x.blank().into()].into_iter().chain(statistics.map(Value::from)).collect())
}

pub(super) fn instance_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [_, channels, _, ..] = &x.shape[..] else { return Err(wrong_rank(x, "3 or more dimensions")) };
    require_per_channel(call, std::slice::from_ref(channels))?;
    let has_means = !is_empty(&x.shape[2..])?;
    call.leave_unchecked_unless(has_means.or(is_empty(&x.shape[..2])?), "it may crash on the mean of no elements")?;
    call.mark_checked();
    one(x.blank())
}

/// Requires this shape of the scale, the bias and the statistics, which are all inputs but the first.
fn require_per_channel(call: &mut Call, shape: &[Size]) -> Step<()> {
    if let ([channels], Some([scales])) = (shape, call.known(1).map(|scale| &scale.shape[..])) {
        call.require_equal("the number of channels", channels, scales)?;
    }
    (1..call.inputs.len()).try_for_each(|index| require_like(call, "a list for each channel", index, shape))
}

/// The runtime has no kernel for `GroupNormalization`. It runs the op's function body, whose `Reshape` reads a size of
/// 0 as "keep this size".
pub(super) fn group_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let groups = call.positive("num_groups")?;
    let [batch, channels, rest @ ..] = &x.shape[..] else { return Err(wrong_rank(x, "2 or more dimensions")) };
    call.require_at_least("the batch", batch, &Size::ONE)?;
    let is_empty = is_empty(rest.iter().chain([channels]))?;
    call.require(is_multiple(call, channels, &groups)?.or(is_empty.clone()), || {
        format!("{channels} channels do not split into {groups} groups")
    })?;
    let needed = if call.opset() < 21 { &groups } else { channels };
    for factor in [call.input(1)?, call.input(2)?] {
        let count = call.cx.product(&factor.shape)?;
        let fits = Condition::any([Condition::equal(&count, needed)?, Condition::is(&count, 1)?, is_empty.clone()]);
        call.require(fits, || format!("a scale or bias has {count} elements, but needs {needed}"))?;
    }
    if !call.assume(!is_empty)? {
        return unknown("the runtime may fail on an empty tensor, or give it another shape");
    }
    call.mark_checked();
    one(x.blank())
}

/// Scales images, and adds a bias to each channel.
pub(super) fn image_scaler(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if x.rank() > 4 {
        return unknown("the runtime drops the dimensions of an image past the fourth");
    }
    let [_, channels, _, _] = dims(x)?;
    if let Some(Attribute::Floats(bias)) = call.attribute("bias") {
        call.require_equal("the number of channels", channels, &Size::count(bias.len()))?;
        call.mark_checked();
    }
    one(x.blank())
}

pub(super) fn lp_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    call.axis_or(-1, x.rank())?;
    call.mark_checked();
    one(x.blank())
}

pub(super) fn local_response_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    // The CPU kernel takes only images.
    if x.rank() == 4 {
        call.mark_checked();
    }
    one(x.blank())
}

pub(super) fn mean_variance_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    // The kernel skips axes that the input lacks, as long as one is left. Other dtypes run the op's function body.
    let axes = call.ints("axes")?.unwrap_or(&[0, 2, 3]);
    let has_an_axis = x.rank() > 0 && axes.iter().any(|&axis| resolve_dim(axis, x.rank()).is_ok());
    if has_an_axis && x.dtype == Dtype::Float32 && call.opset() >= 9 {
        call.mark_checked();
    }
    one(x.blank())
}

/// `LayerNormalization`, and the forms that scale by the root mean square. The result has the dtype of the scale.
pub(super) fn layer_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let scale = call.input(1)?;
    let axis = call.axis_or(-1, x.rank())?;
    for size in &x.shape[axis..] {
        call.require_at_least("a size that is normalised", size, &Size::ONE)?;
    }
    for (what, factor) in [("scale", Some(scale)), ("bias", call.known(2))] {
        let Some(factor) = factor else { continue };
        if x.shape.ends_with(&factor.shape) {
            continue;
        }
        let mut fits = broadcasts_to(&factor.shape, &x.shape)?.and((factor.rank() <= x.rank()).into());
        if what == "bias" {
            let is_empty = is_empty(&factor.shape)?;
            call.leave_unchecked_unless(!is_empty.clone(), "the kernel may ignore an empty bias, or fail on it")?;
            fits = fits.or(is_empty);
        }
        call.require(fits, || format!("the {what} {} does not fit {}", listed(&factor.shape), listed(&x.shape)))?;
    }
    call.mark_checked();
    let result = if scale.dtype == x.dtype { x.blank() } else { Tensor::of(scale.dtype, &x.shape).into() };
    if call.node.outputs.len() == 1 {
        return one(result);
    }
    let dtype = call.dtype("stash_type")?.unwrap_or(Dtype::Float32);
    let statistic = Tensor::new(dtype, reduced(&x.shape, |other| other >= axis, true));
    several([Tensor::clone(&result), statistic.clone(), statistic])
}

/// Adds a skip connection and normalises the sum. The outputs are the result, two statistics and the sum.
pub(super) fn skip_layer_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let skip = call.input(1)?;
    let ([length, width] | [_, length, width]) = &x.shape[..] else { return Err(wrong_rank(x, "2 or 3 dimensions")) };
    if !(2..=x.rank()).contains(&skip.rank()) {
        return Err(wrong_rank(skip, format_args!("the last 2 or all dimensions of {}", listed(&x.shape))));
    }
    for (own, size) in skip.shape.iter().rev().zip([width, length]) {
        call.require_equal("a size of the skip", own, size)?;
    }
    // The kernel repeats the skip for as long as the input lasts, whatever its batch.
    if let [batch, _, _] = &skip.shape[..]
        && *batch != x.shape[0]
    {
        let has_rows = Condition::at_least(batch, &Size::ONE)?;
        call.require(has_rows.or(is_empty(&x.shape[..2])?), || "the skip is empty, and the input is not".into())?;
    }
    call.require_at_least("the width", width, &Size::ONE)?;
    (2..call.inputs.len()).try_for_each(|index| call.require_shape("the scale or bias", index, &[width]))?;
    call.mark_checked();
    let statistic = Value::from(Tensor { dtype: Dtype::Float32, ..x.resized(x.rank() - 1, Size::ONE) });
    Ok([x.blank().into(), statistic.clone(), statistic, x.blank().into()].into_iter().collect())
}

/// `SkipGroupNorm` gives the result and the sum that it normalised. It has no CPU kernel.
pub(super) fn skip_group_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    Ok([x.blank().into(), x.blank().into()].into())
}

/// `GatedRMSNorm` cuts the last axis into groups as long as the scale, and normalises each group.
pub(super) fn gated_rms_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let run = call.cx.product(&call.input(1)?.shape)?;
    let Some(width) = x.shape.last() else { return Err(wrong_rank(x, "a dimension")) };
    require_like(call, "the gate", 2, &x.shape)?;
    call.require_at_least("the length of the scale", &run, &Size::ONE)?;
    call.divide_evenly("the width", width, &run)?;
    call.mark_checked();
    one(x.blank())
}
