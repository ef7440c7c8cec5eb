//! `Scan`, which runs its body once for each slice of some inputs.

use std::collections::HashSet;

use super::gathering::stacked;
use super::operands::count_carried;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, unknown};
use crate::engine::onnx::declared_shapes::has_declared_numbers;
use crate::engine::onnx::model::Graph;
use crate::engine::onnx::rules::operands::are_nonempty;
use crate::engine::onnx::rules::subgraph::{run, run_if};
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::resolve_dim;

pub(in crate::engine::onnx::rules) fn scan(call: &mut Call) -> Step<Outputs> {
    // In opset 8 the first input is a list of lengths, and every other input starts with a batch axis.
    let has_batch = call.opset() < 9;
    let body = call.graph("body")?;
    let inputs = call.inputs_from(usize::from(has_batch))?;
    let scanned = call.positive("num_scan_inputs")?.as_int().and_then(|count| usize::try_from(count).ok());
    let Some(carried) = scanned.and_then(|scanned| inputs.len().checked_sub(scanned)) else {
        return fail("its num_scan_inputs is more than it has inputs");
    };
    let batch = inputs[0].shape.first().filter(|_| has_batch);
    let axis_at = |axes: Option<&[i64]>, index: usize| axes.and_then(|axes| axes.get(index)).copied().unwrap_or(0);
    let input_axes = call.ints("scan_input_axes")?;
    let output_axes = call.ints("scan_output_axes")?;
    let mut length = None;
    let mut slices = Vec::new();
    for (index, x) in inputs.iter().enumerate() {
        let mut shape = reduced(&x.shape, |axis| has_batch && axis == 0, false);
        if let Some(index) = index.checked_sub(carried) {
            let own = shape.remove(resolve_dim(axis_at(input_axes, index), shape.len())?);
            call.require_equal("the length of a scanned input", &own, length.get_or_insert(own.clone()))?;
        }
        slices.push(Tensor::new(x.dtype, shape).into());
    }
    let length = length.unwrap_or(Size::ZERO);
    let outputs = if call.assume_positive(&length)? {
        Some(run(call, body, &slices)?)
    } else {
        run_if(call, None, body, &slices)?
    };
    let Some(outputs) = outputs else { return unknown("the body of a scan fails") };
    count_carried(call, &body.inputs, &slices[..carried])?;
    let keeps_state =
        |(given, taken): (&Value, &Value)| given.tensor().map(|x| &x.shape) == taken.tensor().map(|x| &x.shape);
    let is_known =
        |value: &Value| value.tensor().is_some_and(|x| !x.shape.iter().any(|size| call.state.is_on_data(size)));
    if !has_batch && outputs.iter().zip(&slices).take(carried).all(keeps_state) && outputs.iter().all(is_known) {
        call.leave_unchecked_unless(Condition::at_least(&length, &Size::ONE)?, "it may have nothing to scan")?;
        expect_planned_outputs(call, body, &outputs)?;
        let moved = outputs.iter().skip(carried).enumerate().filter(|&(index, _)| axis_at(output_axes, index) != 0);
        let sizes = moved.filter_map(|(_, value)| value.tensor()).flat_map(|x| &x.shape);
        call.leave_unchecked_unless(are_nonempty(sizes)?, "it may crash when it transposes an empty output")?;
        call.mark_checked();
    }
    let gathered = outputs.iter().skip(carried).enumerate().map(|(index, value)| {
        let value = stacked(value, axis_at(output_axes, index), &length)?;
        match batch {
            Some(batch) => stacked(&value, 0, batch),
            None => Ok(value),
        }
    });
    Ok(inputs[..carried].iter().map(|state| Ok(state.blank().into())).chain(gathered).collect::<Result<_>>()?)
}

/// The runtime allocates the outputs beforehand, with the shapes that the body declares. A node of the body must write
/// each of them.
fn expect_planned_outputs(call: &mut Call, body: &Graph, outputs: &[Value]) -> Result<()> {
    let written: HashSet<_> = body.nodes.iter().flat_map(|node| &node.outputs).collect();
    let mut is_as_planned = Condition::from(!call.state.has_nonstandard_shape);
    for (value, port) in outputs.iter().zip(&body.outputs) {
        is_as_planned = is_as_planned.and(written.contains(&port.id).into());
        if let Some((tensor, dims)) = value.tensor().zip(port.kind.element().and_then(|(_, dims)| dims)) {
            is_as_planned = is_as_planned.and(has_declared_numbers(&tensor.shape, dims)?);
        }
    }
    call.leave_unchecked_unless(is_as_planned, "its body may give other outputs than the runtime expects")
}
