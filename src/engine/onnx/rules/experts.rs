//! Mixtures of experts.

use super::operands::{has_shape, is_multiple};
use crate::engine::onnx::call::{Call, Outputs, Step, dims, one, wrong_rank};
use crate::engine::symbolic::{Condition, Size};

/// Attributes that choose another router or another format of weights. A node that sets one is left unchecked.
const OTHER_MODES: [&str; 5] = [
    "use_sparse_mixer",
    "weights_prepacked",
    "fc1_expert_weight_bits",
    "fc2_expert_weight_bits",
    "fc3_expert_weight_bits",
];

/// `MoE` and `QMoE`.
pub(super) fn mixture(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let (tokens, width) = match &x.shape[..] {
        [tokens @ .., width] if matches!(tokens.len(), 1 | 2) => (call.cx.product(tokens)?, width),
        _ => return Err(wrong_rank(x, "2 or 3 dimensions")),
    };
    let [experts, ..] = dims::<3>(call.input(2)?)?;
    call.require_shape("the router's output", 1, &[&tokens, experts])?;
    call.require_at_least("the number of experts", experts, &call.int_or("k", 1)?.into())?;
    call.require_at_least("the width", width, &Size::ONE)?;
    let is_usual = has_usual_weights(call, experts, width)?;
    call.leave_unchecked_unless(is_usual, "the experts' weights are not two layers in the usual layout")?;
    call.mark_checked();
    one(x.blank())
}

/// The condition that each expert has two layers in the usual layout. From input 2 on, each layer has its weights
/// `[experts, outputs, inputs]`, then its scales if it is quantised, and then its bias.
fn has_usual_weights(call: &Call, experts: &Size, width: &Size) -> Step<Condition> {
    let is_quantised = call.node.op == "QMoE";
    let (bits, inputs_per_layer) = if is_quantised { (call.int_or("expert_weight_bits", 4)?, 3) } else { (8, 2) };
    let is_gated = call.text_or("activation_type", "relu")? == "swiglu";
    let block = call.int_or("block_size", 0)?;
    let modes = OTHER_MODES.iter().map(|name| call.flag(name)).collect::<Step<Vec<_>>>()?;
    if modes.contains(&true)
        || !matches!(bits, 4 | 8)
        || call.text_or("quant_type", "int")? != "int"
        || call.int_or("swiglu_fusion", 0)? != i64::from(is_gated)
        || (2 + 2 * inputs_per_layer..call.inputs.len()).any(|index| call.has_input(index))
    {
        return Ok(false.into());
    }
    let per_byte = (8 / bits).into();
    let inner = call.cx.mul(&dims::<3>(call.input(2 + inputs_per_layer)?)?[2], &per_byte)?;
    let projected = if is_gated { call.cx.add(&inner, &inner)? } else { inner.clone() };
    let fits = |index, shape: &[&Size]| match call.known(index) {
        Some(tensor) => has_shape(tensor, shape),
        None => Ok(true.into()),
    };
    let mut conditions = vec![Condition::at_least(&inner, &Size::ONE)?];
    for (first, outputs, inputs) in [(2, &projected, width), (2 + inputs_per_layer, width, &inner)] {
        conditions.push(is_multiple(call, inputs, &per_byte)?);
        conditions.push(fits(first, &[experts, outputs, &call.cx.quotient(inputs, &per_byte)?])?);
        conditions.push(fits(first + inputs_per_layer - 1, &[experts, outputs])?);
        if is_quantised && block > 0 {
            conditions.push(is_multiple(call, inputs, &block.into())?);
            conditions.push(fits(first + 1, &[experts, outputs, &call.cx.quotient(inputs, &block.into())?])?);
        } else if is_quantised {
            conditions.push(fits(first + 1, &[experts, outputs])?);
        }
    }
    Ok(Condition::all(conditions))
}
