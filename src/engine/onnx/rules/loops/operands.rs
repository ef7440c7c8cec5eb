//! The operands of a `Loop`, and the inputs that its body gets on each trip.

use crate::engine::error::Result;
use crate::engine::graph::Storage;
use crate::engine::onnx::call::{Call, Step, fail};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::model::{Declared, Graph};
use crate::engine::onnx::rules::operands::require_one_element;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Dtype;

/// A limit this large is no limit. Exporters give a `while` loop the greatest integer, which no run reaches.
const ENDLESS: i64 = 1 << 62;

/// The most trips that a loop makes.
#[derive(Clone)]
pub(super) enum Limit {
    None,
    Unknown,
    Known(Size),
}

#[derive(Clone)]
pub(super) struct Loop<'m> {
    pub body: &'m Graph<'m>,
    pub limit: Limit,
    /// Where the loop's condition holds before the first trip. `None` if the data decides.
    pub starts: Option<Condition>,
    /// The values that it carries, before the first trip.
    pub initial: Vec<Value>,
}

/// The condition that a tensor holds, if it is known.
pub(super) fn condition_in(value: &Value) -> Option<&Condition> {
    if let Element::Bool(condition) = value.tensor()?.uniform()? { Some(condition) } else { None }
}

fn declared_rank(body: &Graph, input: usize) -> Option<usize> {
    Some(body.inputs.get(input)?.kind.element()?.1?.len())
}

impl<'m> Loop<'m> {
    pub fn of(call: &mut Call<'_, 'm>) -> Step<Self> {
        let body = call.graph("body")?;
        let carried = call.inputs.len().saturating_sub(2);
        if body.outputs.len() <= carried {
            return fail(format!("it carries {carried} values, but its body has only {} outputs", body.outputs.len()));
        }
        require_one_element(call, "its count of trips", 0)?;
        require_one_element(call, "its condition", 1)?;
        let stated_limit = if call.has_input(0) { Some(call.scalar(0)?) } else { None };
        let limit = match stated_limit {
            None => Limit::None,
            Some(Element::Int(limit)) if limit.as_int().is_some_and(|limit| limit >= ENDLESS) => Limit::None,
            Some(Element::Int(limit)) => Limit::Known(call.cx.max(&limit, &Size::ZERO)?),
            Some(_) => Limit::Unknown,
        };
        let starts = if call.has_input(1) { condition_in(call.value(1)?).cloned() } else { Some(true.into()) };
        if (0..2).any(|index| declared_rank(body, index).is_none()) {
            call.leave_unchecked("its body declares no shape for its counter or its condition")?;
        }
        Ok(Self {
            body,
            limit,
            starts: starts.filter(|starts| !call.state.is_about_data(starts)),
            initial: (2..call.inputs.len()).map(|index| call.value(index).cloned()).collect::<Step<_>>()?,
        })
    }

    pub fn known_limit(&self) -> Option<&Size> {
        if let Limit::Known(limit) = &self.limit { Some(limit) } else { None }
    }

    /// The condition that the limit allows the trip with this index. `None` if the data decides.
    pub fn allows(&self, call: &Call, trip: usize) -> Result<Option<Condition>> {
        match &self.limit {
            Limit::None => Ok(Some(true.into())),
            Limit::Known(limit) if !call.state.is_on_data(limit) => {
                Condition::greater(limit, &Size::count(trip)).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The body's inputs on a trip.
    pub fn inputs(&self, trip: Size, carried: &[Value]) -> Vec<Value> {
        // The runtime passes the counter and the condition as scalars, unless the body declares a dimension for them.
        let single = |index, dtype, element| {
            let tensor = match declared_rank(self.body, index) {
                Some(1..) => Tensor::of(dtype, [&Size::ONE]),
                _ => Tensor::of(dtype, []),
            };
            tensor.filled(element).into()
        };
        let own = [single(0, Dtype::Int64, Element::Int(trip)), single(1, Dtype::Bool, Element::Bool(true.into()))];
        own.into_iter().chain(carried.to_vec()).collect()
    }
}

/// The runtime reads one element of the condition that the body gives, and does not check how many it has.
pub(super) fn expect_single_condition(call: &mut Call, goes_on: &Value) -> Result<()> {
    if goes_on.tensor().is_some_and(|goes_on| goes_on.shape.iter().all(|size| *size == Size::ONE)) {
        return Ok(());
    }
    call.leave_unchecked("the condition that its body gives may not have one element")
}

/// Adds the carried values to the memory of the body's latest run. The previous trip left them, and they stay live
/// throughout the run.
pub(super) fn count_carried(call: &mut Call, ports: &[Declared], carried: &[Value]) -> Result<()> {
    for (port, value) in ports.iter().zip(carried) {
        let held = call.state.record(port.id, value.clone(), Storage::Own)?.recorded;
        if let Some(run) = call.state.inner_runs.last_mut() {
            run.inputs.push(held);
        }
    }
    Ok(())
}
