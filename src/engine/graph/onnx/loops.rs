//! `Loop` and `Scan`.

use std::collections::HashSet;

use super::branch::{run, run_if};
use crate::engine::error::Result;
use crate::engine::graph::call::{Call, Outputs, Step, fail, unknown};
use crate::engine::graph::element::Element;
use crate::engine::graph::model::Graph;
use crate::engine::graph::value::{Sequence, Tensor, Value, common_item};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Name, Size};
use crate::engine::tensor::{Dims, Dtype, resolve_dim};

/// The nodes that a loop of the main graph may be unrolled to. Each level of nesting gets an eighth as many.
const MOST_UNROLLED_NODES: usize = 512;
/// The trial runs in which a loop's shapes must settle.
const MOST_TRIALS: usize = 4;

fn truth(value: &Value) -> Option<bool> {
    match value.tensor()?.uniform()? {
        Element::Bool(Condition::Constant(holds)) => Some(*holds),
        _ => None,
    }
}

fn blank(value: &Value) -> Value {
    match value {
        Value::Tensor(tensor) => tensor.blank().into(),
        Value::Sequence(sequence) => match &**sequence {
            Sequence::Items(items) => Sequence::Items(items.iter().map(Tensor::blank).collect()).into(),
            Sequence::Alike { length, item } => Sequence::Alike { length: length.clone(), item: item.blank() }.into(),
        },
        Value::Unknown(_) => value.clone(),
        Value::Maybe(_) | Value::Nothing => Value::unknown("a loop carries an optional"),
    }
}

/// Whether the size is the same on every trip. `outer` has the symbols from before the loop.
fn is_steady(size: &Size, outer: &HashSet<Name>) -> bool {
    size.symbols().iter().all(|name| outer.contains(name))
}

/// What covers a carried sequence before and after a trip, unless `now` does already.
fn widened_sequence(call: &mut Call, now: &Sequence, next: &Value, outer: &HashSet<Name>) -> Result<Option<Value>> {
    let ragged = || Ok(Some(Value::unknown("a loop carries a sequence whose items may differ in shape")));
    let Value::Sequence(next) = next else { return ragged() };
    let Some(item) = common_item(now.kinds().iter().chain(next.kinds())) else { return ragged() };
    match now {
        _ if !item.shape.iter().all(|size| is_steady(size, outer)) => ragged(),
        Sequence::Alike { length, .. } if !is_steady(length, outer) => Ok(None),
        _ => Ok(Some(Sequence::Alike { length: call.data_size(None)?, item }.into())),
    }
}

/// The value with one more axis, along which a loop gathers it.
fn stacked(value: &Value, axis: i64, count: &Size) -> Result<Value> {
    let tensor = match value.as_tensor() {
        Ok(tensor) => tensor,
        Err(reason) => return Ok(Value::Unknown(reason)),
    };
    let mut shape = tensor.shape.clone();
    shape.insert(resolve_dim(axis, shape.len() + 1)?, count.clone());
    Ok(Tensor::new(tensor.dtype, shape).into())
}

struct Loop<'m> {
    body: &'m Graph<'m>,
    /// The most trips, if that is stated and known.
    limit: Option<Size>,
    /// Whether its condition lets it start.
    starts: Option<bool>,
    /// The condition as the body sees it.
    going: Value,
    initial: Vec<Value>,
}

pub(super) fn repeat(call: &mut Call) -> Step<Outputs> {
    let (body, carried) = (call.graph("body")?, call.inputs.len().saturating_sub(2));
    if body.outputs.len() <= carried {
        return fail(format!("it carries {carried} values, but its body has only {} outputs", body.outputs.len()));
    }
    let limit = call.has_input(0).then(|| call.scalar(0)).transpose()?;
    let condition_shape = call.known(1).map_or_else(Dims::new, |condition| condition.shape.clone());
    let this = Loop {
        body,
        limit: limit.as_ref().and_then(Element::size).map(|limit| call.cx.max(limit, &Size::ZERO)).transpose()?,
        starts: if call.has_input(1) { truth(call.value(1)?) } else { Some(true) },
        going: Tensor::new(Dtype::Bool, condition_shape).filled(Element::Bool(true.into())).into(),
        initial: (2..call.inputs.len()).map(|index| call.value(index).cloned()).collect::<Step<_>>()?,
    };
    let is_counted = limit.is_none() || this.limit.as_ref().and_then(Size::as_int).is_some();
    match is_counted.then(|| this.unrolled(call)).transpose()?.flatten() {
        Some(outputs) => Ok(outputs),
        None => this.in_general(call),
    }
}

impl<'m> Loop<'m> {
    fn inputs(&self, trip: Size, carried: &[Value]) -> Vec<Value> {
        // The runtime gives the counter the rank that the body declares.
        let declared = self.body.inputs.first().and_then(|input| input.kind.element()?.1);
        let counter = Tensor::of(Dtype::Int64, declared.unwrap_or_default().iter().take(1).map(|_| &Size::ONE));
        [counter.filled(Element::Int(trip)).into(), self.going.clone()].into_iter().chain(carried.to_vec()).collect()
    }

    /// Runs every trip, if there are few and each one's condition is known.
    fn unrolled(&self, call: &mut Call<'_, 'm>) -> Result<Option<Outputs>> {
        let most = (MOST_UNROLLED_NODES >> (3 * call.state.depth).min(16)) / self.body.nodes.len().max(8);
        let limit = self.limit.as_ref().and_then(Size::as_int).map(|limit| limit as usize);
        let (mut carried, mut goes_on, mut trips) = (self.initial.clone(), self.starts, Vec::new());
        while goes_on != Some(false) && limit != Some(trips.len()) {
            if goes_on.is_none() || trips.len() == most || limit.is_some_and(|limit| limit > most) {
                return Ok(None);
            }
            let mut outputs = run(call, self.body, &self.inputs(Size::count(trips.len()), &carried))?;
            goes_on = truth(&outputs.remove(0));
            carried = outputs.drain(..carried.len()).collect();
            trips.push(outputs);
        }
        for first in trips.first().into_iter().flatten() {
            carried.push(stacked(first, 0, &Size::count(trips.len()))?);
        }
        Ok(Some(carried.into()))
    }

    /// Runs the body on shapes that hold at every trip: a size that it changes becomes a symbol.
    fn in_general(&self, call: &mut Call<'_, 'm>) -> Step<Outputs> {
        call.cx.budget.charge(call.cx.scope.len() as u64)?;
        let outer: HashSet<Name> = call.cx.scope.keys().cloned().collect();
        let last =
            self.limit.as_ref().map(|limit| call.cx.max(&call.cx.sub(limit, &Size::ONE)?, &Size::ZERO)).transpose()?;
        let (trip, mut carried) = (call.data_size(last.as_ref())?, self.initial.iter().map(blank).collect::<Vec<_>>());
        for trial in 0..MOST_TRIALS {
            call.state.inner_runs.clear();
            let Some(outputs) = run_if(call, None, self.body, &self.inputs(trip.clone(), &carried))? else {
                self.find_limits(call, &self.inputs(Size::ZERO, &self.initial))?;
                return unknown("the body of a loop fails");
            };
            if self.widen(call, &mut carried, &outputs[1..], &outer)? {
                continue;
            }
            let count = self.limit.as_ref().filter(|_| self.starts == Some(true) && truth(&outputs[0]) == Some(true));
            // The last trip has the largest index, and the first has the values that are known.
            self.find_limits(
                call,
                &match last.filter(|_| trial == 0 && count.is_some()) {
                    Some(last) => self.inputs(last, &carried),
                    None => self.inputs(Size::ZERO, &self.initial),
                },
            )?;
            return Ok(self.results(call, count, &carried, &outputs[1..], &outer)?);
        }
        unknown("the shapes in a loop do not settle")
    }

    /// Runs one trip that is sure to be made if any is, for what it requires.
    fn find_limits(&self, call: &mut Call<'_, 'm>, inputs: &[Value]) -> Result<()> {
        let runs = match &self.limit {
            Some(limit) if !call.state.is_on_data(limit) => Condition::at_least(limit, &Size::ONE)?,
            _ => (!call.has_input(0)).into(),
        };
        let known = call.state.inner_runs.len();
        if self.starts == Some(true) {
            run_if(call, Some(runs), self.body, inputs)?;
        }
        call.state.inner_runs.truncate(known);
        Ok(())
    }

    /// Makes the carried values cover what the body made of them. Returns whether that changed any.
    fn widen(&self, call: &mut Call, carried: &mut [Value], next: &[Value], outer: &HashSet<Name>) -> Result<bool> {
        let mut has_changed = false;
        for ((value, next), initial) in carried.iter_mut().zip(next).zip(&self.initial) {
            if let Value::Sequence(now) = value
                && let Some(wider) = widened_sequence(call, now, next, outer)?
            {
                (*value, has_changed) = (wider, true);
            }
            let Some((now, initial)) = value.tensor().zip(initial.tensor()) else { continue };
            let Some(next) = next.tensor().filter(|next| next.rank() == now.rank() && next.dtype == now.dtype) else {
                (*value, has_changed) = (Value::unknown("a loop changes the rank of a value"), true);
                continue;
            };
            let mut shape = now.shape.clone();
            for ((size, next), initial) in shape.iter_mut().zip(&next.shape).zip(&initial.shape) {
                if size == initial && !call.cx.proves(&Condition::equal(size, next)?)? {
                    (*size, has_changed) = (call.data_size(None)?, true);
                }
            }
            *value = Tensor::new(now.dtype, shape).into();
        }
        Ok(has_changed)
    }

    /// The loop's outputs, from what one trip took and gave. `outer` has the symbols that no trip changes.
    fn results(
        &self,
        call: &mut Call,
        count: Option<&Size>,
        taken: &[Value],
        given: &[Value],
        outer: &HashSet<Name>,
    ) -> Result<Outputs> {
        let is_steady = |size: &Size| is_steady(size, outer);
        let mut last = |taken: &Size, given: &Size, initial: &Size| {
            let growth = call.cx.sub(given, taken)?;
            match count {
                _ if taken == initial => Ok(initial.clone()),
                Some(count) if is_steady(&growth) => call.cx.add(initial, &call.cx.mul(count, &growth)?),
                Some(count) if is_steady(given) && call.assume_positive(count)? => Ok(given.clone()),
                _ => call.data_size(None),
            }
        };
        let mut outputs = Outputs::new();
        for ((taken, given), initial) in taken.iter().zip(given).zip(&self.initial) {
            outputs.push(match (taken, given, initial) {
                (Value::Tensor(taken), Value::Tensor(given), Value::Tensor(initial)) => {
                    let sizes = taken.shape.iter().zip(&given.shape).zip(&initial.shape);
                    let sizes = sizes.map(|((taken, given), initial)| last(taken, given, initial));
                    Tensor::new(taken.dtype, sizes.collect::<Result<Dims>>()?).into()
                }
                (Value::Sequence(taken), Value::Sequence(given), Value::Sequence(initial))
                    if let Sequence::Alike { length, item } = &**taken =>
                {
                    Sequence::Alike { length: last(length, &given.length(), &initial.length())?, item: item.clone() }
                        .into()
                }
                _ => taken.clone(),
            });
        }
        if given.len() == taken.len() {
            return Ok(outputs);
        }
        let count = count.cloned().map_or_else(|| call.data_size(self.limit.as_ref()), Ok)?;
        // With no trip, the runtime makes up the sizes that the body does not declare as numbers.
        let has_trips = call.assume_positive(&count)?;
        for (value, output) in given.iter().zip(&self.body.outputs[1..]).skip(taken.len()) {
            let declared = output.kind.element().and_then(|(_, dims)| dims);
            let each = match value.tensor() {
                Some(x) if has_trips || x.rank() == declared.map_or(0, <[_]>::len) => {
                    let size = |(axis, size): (usize, &Size)| {
                        let stated = declared.and_then(|dims| dims.get(axis)?.value).map(Size::from);
                        match (has_trips && is_steady(size)) || stated.as_ref() == Some(size) {
                            true => Ok(size.clone()),
                            false => call.data_size(Some(size).filter(|size| size.is_plain() && is_steady(size))),
                        }
                    };
                    Tensor::new(x.dtype, x.shape.iter().enumerate().map(size).collect::<Result<Dims>>()?).into()
                }
                Some(_) => Value::unknown("a loop may make no trip, and its body declares no shape for this"),
                None => value.clone(),
            };
            outputs.push(stacked(&each, 0, &count)?);
        }
        Ok(outputs)
    }
}

pub(super) fn scan(call: &mut Call) -> Step<Outputs> {
    // Opset 8 starts with a list of lengths, and has a batch before every other axis.
    let has_batch = call.opset() < 9;
    let (body, inputs) = (call.graph("body")?, call.inputs_from(usize::from(has_batch))?);
    let scanned = call.positive("num_scan_inputs")?.as_int().and_then(|count| usize::try_from(count).ok());
    let Some(carried) = scanned.and_then(|scanned| inputs.len().checked_sub(scanned)) else {
        return fail("its num_scan_inputs is more than it has inputs");
    };
    let batch = inputs[0].shape.first().filter(|_| has_batch);
    let axis_at = |axes: Option<&[i64]>, index: usize| axes.and_then(|axes| axes.get(index)).copied().unwrap_or(0);
    let (input_axes, output_axes) = (call.ints("scan_input_axes")?, call.ints("scan_output_axes")?);
    let (mut length, mut slices) = (None, Vec::new());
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
    let gathered = outputs.iter().skip(carried).enumerate().map(|(index, value)| {
        let value = stacked(value, axis_at(output_axes, index), &length)?;
        batch.map_or(Ok(value.clone()), |batch| stacked(&value, 0, batch))
    });
    Ok(inputs[..carried].iter().map(|state| Ok(state.blank().into())).chain(gathered).collect::<Result<_>>()?)
}
