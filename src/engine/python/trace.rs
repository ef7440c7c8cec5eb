//! The ops that a program ran, and the most bytes that its tensors held at once.

use std::collections::BTreeMap;

use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Scope, Size, Truth};
use crate::engine::tensor::{Quantity, Tensor};
use crate::engine::torch::{BoundArguments, Value};

/// The most moments that are compared, none of which always holds more than another.
const MOST_CANDIDATES: usize = 24;

/// One op that a program ran.
pub(crate) struct Step {
    pub op: &'static str,
    pub position: (u32, u32),
    pub arguments: BoundArguments,
    pub result: Value,
    pub copies: Truth,
    /// The ranges of its values' symbols when it ran. A branch or a finding may have narrowed them.
    pub scope: Scope,
    /// It ran in a branch that is taken for some values only.
    is_conditional: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    pub steps: Vec<Step>,
    /// The storage and bytes of each input, literal and weight, in the order that they were made.
    pub inputs: Vec<(u32, Option<Size>)>,
}

impl Step {
    pub(super) fn new(
        cx: &mut Context,
        op: &'static str,
        position: (u32, u32),
        arguments: &[Value],
        (result, copies): &(Value, Truth),
    ) -> Result<Self> {
        let arguments: BoundArguments = arguments.iter().map(|value| value.standalone(cx)).collect::<Result<_>>()?;
        let result = result.standalone(cx)?;
        let mut scope = Scope::new();
        for value in arguments.iter().chain([&result]) {
            scope
                .extend(value.symbols().into_iter().filter_map(|name| cx.scope.get(&name).map(|range| (name, *range))));
        }
        Ok(Self {
            op,
            position,
            arguments,
            result,
            copies: *copies,
            scope,
            is_conditional: cx.reached() != true.into(),
        })
    }
}

fn visit_tensors(value: &Value, mut visit: impl FnMut(&Tensor)) -> Result<()> {
    value.visit_leaves(&mut |leaf| {
        if let Value::Tensor(tensor) = leaf {
            visit(tensor);
        }
        Ok::<_, Error>(())
    })
}

impl Trace {
    /// A buffer is live from the op that makes it to the last op that reads it. Inputs and results are live to the end.
    pub fn peak(&self, cx: &Context, result: &Value) -> Result<Quantity> {
        let peak = cx.budget.unless_too_long(self.peak_bytes(cx, result))?.flatten();
        peak.map_or(Ok(Quantity::UNKNOWN), |peak| Quantity::of_count(cx.prover(), peak))
    }

    fn peak_bytes(&self, cx: &Context, result: &Value) -> Result<Option<Size>> {
        // For each buffer that an op made: its bytes, that step and the last one that needs it.
        let mut buffers = BTreeMap::new();
        for (index, step) in self.steps.iter().enumerate() {
            if step.copies != Truth::Never {
                visit_tensors(&step.result, |tensor| {
                    buffers.entry(tensor.storage).or_insert((
                        tensor.buffer.clone().filter(|_| !step.is_conditional),
                        index,
                        index,
                    ));
                })?;
            }
            for argument in &step.arguments {
                visit_tensors(argument, |tensor| {
                    buffers.get_mut(&tensor.storage).into_iter().for_each(|buffer| buffer.2 = index)
                })?;
            }
        }
        visit_tensors(result, |tensor| {
            buffers.get_mut(&tensor.storage).into_iter().for_each(|buffer| buffer.2 = self.steps.len())
        })?;
        // How the live bytes change as each step begins.
        let mut changes = vec![Size::ZERO; self.steps.len() + 2];
        for (bytes, first, last) in buffers.into_values() {
            let Some(bytes) = bytes.map(|bytes| cx.simplify(&bytes)).transpose()? else { return Ok(None) };
            changes[first] = cx.wide_add(&changes[first], &bytes)?;
            changes[last + 1] = cx.wide_add(&changes[last + 1], &bytes.neg())?;
        }
        let mut live = Size::ZERO;
        let mut candidates = vec![Size::ZERO];
        let exceeds = |a: &Size, b: &Size| cx.proves(&Condition::at_least(a, b)?);
        for change in changes.iter().filter(|change| **change != Size::ZERO) {
            live = cx.wide_add(&live, change)?;
            if change.neg().is_plain() || candidates.iter().any(|other| exceeds(other, &live) == Ok(true)) {
                continue;
            }
            candidates.retain(|other| exceeds(&live, other) != Ok(true));
            candidates.push(live.clone());
            if candidates.len() > MOST_CANDIDATES {
                return Ok(None);
            }
        }
        let mut peak = candidates.iter().try_fold(Size::ZERO, |most, bytes| cx.max(&most, bytes))?;
        for (_, bytes) in &self.inputs {
            let Some(bytes) = bytes else { return Ok(None) };
            peak = cx.wide_add(&peak, &cx.simplify(bytes)?)?;
        }
        Ok(peak.check_i64().ok())
    }
}
