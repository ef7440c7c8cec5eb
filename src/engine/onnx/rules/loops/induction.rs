//! Follows a loop of any number of trips, by running its body once on values that hold at every trip.
//!
//! A carried size or counter is first taken to stay as it is, then to grow by as much on each trip, and last to be
//! anything. The values hold once a run of the body gives the same ones for the next trip.

use std::collections::{BTreeMap, HashSet};

use super::gathering::gathered;
use super::operands::{Limit, Loop, condition_in, count_carried, note_odd_condition};
use crate::engine::context::Context;
use crate::engine::context::either;
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, unknown};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::rules::branch::run_if;
use crate::engine::onnx::value::{Sequence, Tensor, Value, common_item};
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Condition, Name, Relation, Size};
use crate::engine::tensor::Dims;

/// The trial runs in which a loop's values must settle.
const MOST_TRIALS: usize = 6;

pub(super) fn by_induction<'m>(call: &mut Call<'_, 'm>, this: &Loop<'m>) -> Step<Outputs> {
    let entries = call.state.unchecked.len();
    let mut induction = Induction::settled(call, this)?;
    let count = induction.count(call)?;
    if let Some(count) = count.as_ref().filter(|&count| this.known_limit() != Some(count)) {
        // The trips that the condition rules out need not run.
        call.state.unchecked.truncate(entries);
        let mut counted = this.clone();
        (counted.limit, counted.starts) = (Limit::Known(count.clone()), Some(true.into()));
        induction = Induction::settled(call, &counted)?;
    }
    induction.require_steady_outputs(call)?;
    if count.is_none() && matches!(this.limit, Limit::None) {
        call.leave_unchecked("it is not known to end")?;
    }
    if let Some(is_entered) = is_entered(call, &induction.this)? {
        for entry in &mut call.state.unchecked[entries..] {
            entry.unless = (!is_entered.clone()).or(entry.unless.clone());
        }
        // What an index or a growing size needs is most often hardest on the last trip.
        if let Some(count) = &count {
            let last = last_trip(call.cx, count)?;
            let carried = induction.carried.iter().map(|value| induction.value_at(call.cx, value, &last));
            let inputs = this.inputs(last.clone(), &carried.collect::<Result<Vec<_>>>()?);
            require_trip(call, this, &is_entered, &inputs)?;
        }
        require_trip(call, this, &is_entered, &this.inputs(Size::ZERO, &this.initial))?;
    }
    Ok(induction.outputs(call, count.as_ref())?)
}

/// Where the loop makes a trip at all, if the request's sizes decide that.
fn is_entered(call: &Call, this: &Loop) -> Result<Option<Condition>> {
    Ok(this.allows(call, 0)?.zip(this.starts.clone()).map(|(is_allowed, starts)| is_allowed.and(starts)))
}

fn last_trip(cx: &Context, count: &Size) -> Result<Size> {
    cx.max(&cx.sub(count, &Size::ONE)?, &Size::ZERO)
}

/// Runs one trip that is sure to be made if any is, for what it requires.
fn require_trip<'m>(call: &mut Call<'_, 'm>, this: &Loop<'m>, is_entered: &Condition, inputs: &[Value]) -> Result<()> {
    let runs = call.state.inner_runs.len();
    let entries = call.state.unchecked.len();
    run_if(call, Some(is_entered.clone()), this.body, inputs)?;
    call.state.inner_runs.truncate(runs);
    // The run of any trip has left these unchecked already. Only those that can refuse a value add to that.
    let cannot_refuse = |entry: &mut Unchecked| !entry.values.as_ref().is_some_and(|limit| limit.is_required);
    call.state.unchecked.extract_if(entries.., cannot_refuse).for_each(drop);
    Ok(())
}

/// The one integer that a tensor holds.
fn counter_in(tensor: &Tensor) -> Option<&Size> {
    if let [Element::Int(counter)] = tensor.elements()? { Some(counter) } else { None }
}

fn with_counter(tensor: Tensor, counter: Option<Size>) -> Value {
    tensor.filled(counter.map_or(Element::Unknown, Element::Int)).into()
}

/// The value without the elements that the induction does not follow.
fn first_guess(value: &Value) -> Value {
    match value {
        Value::Tensor(tensor) if counter_in(tensor).is_some() => value.clone(),
        Value::Tensor(tensor) => tensor.blank().into(),
        Value::Sequence(sequence) => match &**sequence {
            Sequence::Items(items) => Sequence::Items(items.iter().map(Tensor::blank).collect()).into(),
            Sequence::Alike { length, item } => Sequence::Alike { length: length.clone(), item: item.blank() }.into(),
            Sequence::Pieces { .. } => value.clone(),
        },
        Value::Unknown(_) => value.clone(),
        Value::Maybe(_) | Value::Nothing => Value::unknown("a loop carries an optional"),
    }
}

struct Induction<'m> {
    this: Loop<'m>,
    /// The symbols from before the loop. Any that is made later may differ from trip to trip.
    outer: HashSet<Name>,
    /// The index of any trip.
    trip: Size,
    /// The values that the trip takes.
    carried: Vec<Value>,
    /// What it gives: its condition, the carried values and the gathered ones.
    given: Outputs,
}

impl<'m> Induction<'m> {
    fn settled(call: &mut Call<'_, 'm>, this: &Loop<'m>) -> Step<Self> {
        call.cx.budget.charge(call.cx.scope.len() as u64)?;
        let outer = call.cx.scope.keys().cloned().collect();
        let last = this.known_limit().map(|limit| last_trip(call.cx, limit)).transpose()?;
        let trip = call.data_size(last.as_ref())?;
        let carried = this.initial.iter().map(first_guess).collect();
        let mut induction = Self { this: this.clone(), outer, trip, carried, given: Outputs::new() };
        let entries = call.state.unchecked.len();
        for _ in 0..MOST_TRIALS {
            call.state.inner_runs.clear();
            call.state.unchecked.truncate(entries);
            let inputs = this.inputs(induction.trip.clone(), &induction.carried);
            let Some(given) = run_if(call, None, this.body, &inputs)? else {
                if let Some(is_entered) = is_entered(call, this)? {
                    require_trip(call, this, &is_entered, &this.inputs(Size::ZERO, &this.initial))?;
                }
                return unknown("the body of a loop fails");
            };
            induction.given = given;
            if !induction.widen(call)? {
                count_carried(call, &this.body.inputs[2..], &induction.carried)?;
                return Ok(induction);
            }
        }
        unknown("the shapes in a loop do not settle")
    }

    /// Whether the size is the same on every trip.
    fn is_steady(&self, size: &Size) -> bool {
        size.symbols().iter().all(|name| self.outer.contains(name))
    }

    fn size_at(&self, cx: &Context, size: &Size, trip: &Size) -> Result<Size> {
        let values = self.trip.as_symbol().map(|name| (name.clone(), trip.clone()));
        size.substituted(&BTreeMap::from_iter(values), cx.budget)
    }

    fn value_at(&self, cx: &Context, value: &Value, trip: &Size) -> Result<Value> {
        let Value::Tensor(tensor) = value else { return Ok(value.clone()) };
        let shape = tensor.shape.iter().map(|size| self.size_at(cx, size, trip)).collect::<Result<Dims>>()?;
        let counter = counter_in(tensor).map(|counter| self.size_at(cx, counter, trip)).transpose()?;
        Ok(with_counter(Tensor::new(tensor.dtype, shape), counter))
    }

    /// Makes the carried values cover what the body made of them. Returns whether that changed any.
    fn widen(&mut self, call: &mut Call) -> Result<bool> {
        let mut has_changed = false;
        for index in 0..self.carried.len() {
            let wider = match (&self.carried[index], &self.given[1 + index], &self.this.initial[index]) {
                (Value::Sequence(now), next, _) => self.wider_sequence(call, now, next)?,
                (Value::Tensor(now), next, Value::Tensor(initial)) => self.wider_tensor(call, now, next, initial)?,
                _ => None,
            };
            if let Some(wider) = wider {
                (self.carried[index], has_changed) = (wider, true);
            }
        }
        Ok(has_changed)
    }

    /// What covers a carried sequence before and after a trip, unless `now` does already.
    fn wider_sequence(&self, call: &mut Call, now: &Sequence, next: &Value) -> Result<Option<Value>> {
        let ragged = || Ok(Some(Value::unknown("a loop carries a sequence whose items may differ in shape")));
        let Value::Sequence(next) = next else { return ragged() };
        let kinds = now.kinds().zip(next.kinds());
        let Some(item) = kinds.and_then(|(now, next)| common_item(now.iter().chain(next))) else { return ragged() };
        match now {
            _ if !item.shape.iter().all(|size| self.is_steady(size)) => ragged(),
            Sequence::Alike { length, .. } if !self.is_steady(length) => Ok(None),
            _ => Ok(Some(Sequence::Alike { length: call.data_size(None)?, item }.into())),
        }
    }

    /// The same for a tensor.
    fn wider_tensor(&self, call: &mut Call, now: &Tensor, next: &Value, initial: &Tensor) -> Result<Option<Value>> {
        let Some(next) = next.tensor().filter(|next| next.rank() == now.rank() && next.dtype == now.dtype) else {
            return Ok(Some(Value::unknown("a loop changes the rank of a value")));
        };
        let mut shape = now.shape.clone();
        for ((size, next), initial) in shape.iter_mut().zip(&next.shape).zip(&initial.shape) {
            // A symbol that stands for any size covers the next one too.
            if size.as_symbol().is_some() && *size != self.trip && !self.is_steady(size) {
                continue;
            }
            *size = match self.formula(call.cx, size, next, initial)? {
                Some(formula) if formula == *size || call.is_nonnegative(&formula)? => formula,
                _ => call.data_size(None)?,
            };
        }
        let counter = match (counter_in(now), counter_in(next), counter_in(initial)) {
            (Some(now), Some(next), Some(initial)) => self.formula(call.cx, now, next, initial)?,
            _ => None,
        };
        let is_same = shape == now.shape && counter.as_ref() == counter_in(now);
        Ok((!is_same).then(|| with_counter(Tensor::new(now.dtype, shape), counter)))
    }

    /// A formula in the trip's index for an integer that goes from `now` to `next`: `now` if that holds, or else a guess.
    fn formula(&self, cx: &Context, now: &Size, next: &Size, initial: &Size) -> Result<Option<Size>> {
        if cx.proves(&Condition::equal(&self.size_at(cx, now, &self.trip.add(&Size::ONE)?)?, next)?)? {
            return Ok(Some(now.clone()));
        }
        let growth = cx.sub(next, now)?;
        let may_guess = now == initial && self.trip.as_symbol().is_some() && self.is_steady(&growth);
        may_guess.then(|| cx.add(initial, &cx.mul(&self.trip, &growth)?)).transpose()
    }

    /// The number of trips, if neither the start nor the body's condition hangs on data.
    fn count(&self, call: &Call) -> Result<Option<Size>> {
        let cx = &*call.cx;
        let limit = self.this.known_limit();
        let (Some(starts), Some(going)) = (&self.this.starts, condition_in(&self.given[0])) else { return Ok(None) };
        let count = match going {
            _ if matches!(self.this.limit, Limit::Unknown) => None,
            _ if !call.state.is_about_data(going) => {
                limit.map(|limit| either(cx, going, limit, &cx.min(limit, &Size::ONE)?)).transpose()?
            }
            Condition::Compare(margin, Relation::NonNegative) => match self.trips_until_negative(cx, margin)? {
                Some(trips) => Some(limit.map_or(Ok(trips.clone()), |limit| cx.min(limit, &trips))?),
                None => None,
            },
            _ => None,
        };
        match count {
            Some(count) if *starts != true.into() => either(cx, starts, &count, &Size::ZERO).map(Some),
            count => Ok(count),
        }
    }

    /// The trips up to and with the first on which the integer is negative, if it falls by a fixed amount on each.
    fn trips_until_negative(&self, cx: &Context, margin: &Size) -> Result<Option<Size>> {
        let first = self.size_at(cx, margin, &Size::ZERO)?;
        let change = margin.sub(&first)?;
        let fall = match change.as_linear() {
            Some((name, slope @ ..0, 0)) if Some(name) == self.trip.as_symbol() && self.is_steady(&first) => {
                Size::wide(slope).neg()
            }
            _ => return Ok(None),
        };
        let going_trips = cx.quotient(&cx.max(&cx.add(&first, &fall)?, &Size::ZERO)?, &fall)?;
        cx.add(&going_trips, &Size::ONE).map(Some)
    }

    /// The runtime stacks what each trip gives, so that must have one shape.
    fn require_steady_outputs(&self, call: &mut Call) -> Result<()> {
        let has_one_shape =
            |value: &Value| value.tensor().is_some_and(|x| x.shape.iter().all(|size| self.is_steady(size)));
        if !self.given[1 + self.carried.len()..].iter().all(has_one_shape) {
            call.leave_unchecked("what its trips give may differ in shape")?;
        }
        note_odd_condition(call, &self.given[0])
    }

    /// An integer after the last trip, from what it was before the first and what any trip took and gave.
    fn last_integer(&self, call: &mut Call, count: Option<&Size>, sizes: [&Size; 3]) -> Result<Option<Size>> {
        let [initial, taken, given] = sizes;
        let growth = call.cx.sub(given, taken)?;
        Ok(match count {
            _ if taken == initial => Some(initial.clone()),
            Some(count) if self.is_steady(&growth) => Some(call.cx.add(initial, &call.cx.mul(count, &growth)?)?),
            Some(count) if self.is_steady(given) && call.assume_positive(count)? => Some(given.clone()),
            _ => None,
        })
    }

    fn last_size(&self, call: &mut Call, count: Option<&Size>, sizes: [&Size; 3]) -> Result<Size> {
        self.last_integer(call, count, sizes)?.map_or_else(|| call.data_size(None), Ok)
    }

    fn outputs(&self, call: &mut Call, count: Option<&Size>) -> Result<Outputs> {
        let mut outputs = Outputs::new();
        for ((initial, taken), given) in self.this.initial.iter().zip(&self.carried).zip(&self.given[1..]) {
            outputs.push(match (initial, taken, given) {
                (Value::Tensor(initial), Value::Tensor(taken), Value::Tensor(given)) => {
                    let tensors = [initial, taken, given];
                    let shape =
                        (0..taken.rank()).map(|axis| self.last_size(call, count, tensors.map(|x| &x.shape[axis])));
                    let result = Tensor::new(taken.dtype, shape.collect::<Result<Dims>>()?);
                    match tensors.map(|tensor| counter_in(tensor)) {
                        [Some(initial), Some(taken), Some(given)] => {
                            with_counter(result, self.last_integer(call, count, [initial, taken, given])?)
                        }
                        _ => result.into(),
                    }
                }
                (Value::Sequence(initial), Value::Sequence(taken), Value::Sequence(given))
                    if let Sequence::Alike { length, item } = &**taken =>
                {
                    let length = self.last_size(call, count, [&initial.length(), length, &given.length()])?;
                    Sequence::Alike { length, item: item.clone() }.into()
                }
                _ => taken.clone(),
            });
        }
        let given = &self.given[1 + self.carried.len()..];
        if !given.is_empty() {
            let count = count.cloned().map_or_else(|| call.data_size(self.this.known_limit()), Ok)?;
            outputs.extend(gathered(call, &self.this, given, &count, |size| self.is_steady(size))?);
        }
        Ok(outputs)
    }
}
