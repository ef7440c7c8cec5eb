//! Normalisations, plain and fused with what comes before them.

use super::broadcast::broadcasts_to;
use super::index::{Negatives, require_indices};
use crate::engine::error::Error;
use crate::engine::graph::call::{Call, Outputs, Step, dims, one, several, wrong_rank};
use crate::engine::graph::value::{Tensor, Value};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;
use crate::engine::wording::listed;

/// A norm with one scale for each channel. In training, it also gives statistics that are shaped like the mean.
pub(super) fn channel_norm(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let (Some(channels), Some([scales])) = (x.shape.get(1), call.known(1).map(|scale| &scale.shape[..])) {
        call.require_equal("the number of channels", channels, scales)?;
    }
    let statistics =
        call.known(3).into_iter().flat_map(|mean| std::iter::repeat_n(mean.blank(), call.node.outputs.len()));
    Ok([x.blank()].into_iter().chain(statistics).map(Value::from).collect())
}

/// The layer norms. Those that scale by the root mean square give the dtype of their scale.
pub(super) fn layer_norm(call: &mut Call) -> Step<Outputs> {
    let (x, scale) = (call.input(0)?, call.input(1)?);
    let axis = call.axis_or(-1, x.rank())?;
    if !x.shape.ends_with(&scale.shape) {
        let broadcasts = broadcasts_to(&scale.shape, &x.shape)?;
        let is_as_long = Condition::equal(&call.cx.product(&scale.shape)?, &call.cx.product(&x.shape[axis..])?)?;
        call.require_unless_empty(&x.shape, broadcasts.or(is_as_long), || {
            Error::argument(format!("the scale {} does not fit {}", listed(&scale.shape), listed(&x.shape)))
        })?;
    }
    let result = if scale.dtype == x.dtype { x.blank() } else { Tensor::of(scale.dtype, &x.shape).into() };
    if call.node.outputs.len() == 1 {
        return one(result);
    }
    let dtype = call.dtype("stash_type")?.unwrap_or(Dtype::Float32);
    let statistic = Tensor::new(dtype, reduced(&x.shape, |other| other >= axis, true));
    several([Tensor::clone(&result), statistic.clone(), statistic])
}

pub(super) fn skip_layer_norm(call: &mut Call) -> Step<Outputs> {
    let (x, skip) = (call.input(0)?, call.input(1)?);
    if !(2..=3).contains(&x.rank()) {
        return Err(wrong_rank(x, "2 or 3 dimensions"));
    }
    for (own, size) in skip.shape.iter().rev().zip(x.shape.iter().rev()).take(2) {
        call.require_equal("a size of the skip", own, size)?;
    }
    let statistic = Value::from(Tensor { dtype: Dtype::Float32, ..x.resized(x.rank() - 1, Size::ONE) });
    Ok([x.blank().into(), statistic.clone(), statistic, x.blank().into()].into_iter().collect())
}

/// An op that adds a bias along the last axis, and keeps the shape.
pub(super) fn biased(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    if let Some(width) = x.shape.last() {
        call.require_shape("the bias", 1, &[width])?;
    }
    one(x.blank())
}

pub(super) fn bias_split_gelu(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let [batch, length, width] = dims(x)?;
    one(Tensor::of(x.dtype, [batch, length, &call.divide_evenly("the width", width, &2.into())?]))
}

/// Looks up words, positions and segments, and normalises their sum.
pub(super) fn embed_layer_norm(call: &mut Call) -> Step<Outputs> {
    let is_quantised = call.node.op.starts_with('Q');
    let (ids, table) = (call.input(0)?, call.input(2)?);
    let ([batch, length], [words, width], [positions, _]) = (dims(ids)?, dims(table)?, dims(call.input(3)?)?);
    require_indices(call, ids, words, Negatives::Fail)?;
    if let Some((segments, table)) = call.known(1).zip(call.known(4)) {
        call.require_shape("the segment ids", 1, &[batch, length])?;
        require_indices(call, segments, &dims::<2>(table)?[0], Negatives::Fail)?;
    }
    call.require_shape("the mask", 7, &[batch, length])?;
    if is_quantised || !call.has_input(8) {
        call.require_unless_empty(&ids.shape, Condition::at_least(positions, length)?, || {
            Error::argument(format!("there are {length} tokens, but only {positions} positions"))
        })?;
    } else if let Some(ids) = call.known(8) {
        require_indices(call, ids, positions, Negatives::Fail)?;
    }
    let sum = Tensor::of(if is_quantised { Dtype::Float32 } else { table.dtype }, [batch, length, width]);
    several([sum.clone(), Tensor::of(Dtype::Int32, [batch]), sum])
}
