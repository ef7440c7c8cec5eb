//! Follows a loop of any number of trips, by running its body once on values that describe every trip.
//!
//! Each carried size or counter is first guessed to be constant. If the body changes it, it is guessed to grow by the
//! same amount on each trip, and failing that to be anything. The guesses are proved once a run of the body on the
//! values of trip `i` gives the values of trip `i + 1`.

use std::collections::{BTreeMap, HashSet};

use super::gathering::gathered;
use super::operands::{Limit, Loop, condition_in, count_carried, expect_single_condition};
use crate::engine::context::{Context, either};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs, Step, unknown};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::rules::subgraph::run_if;
use crate::engine::onnx::value::{Sequence, Tensor, Value, common_item};
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Condition, Name, Relation, Size};
use crate::engine::tensor::Dims;

/// The most runs of the body in which the guesses must settle.
const MOST_TRIALS: usize = 6;

pub(super) fn by_induction<'m>(call: &mut Call<'_, 'm>, looped: &Loop<'m>) -> Step<Outputs> {
    let unchecked_before = call.state.unchecked.len();
    let mut induction = Induction::settled(call, looped)?;
    let count = induction.count(call)?;
    if let Some(count) = count.as_ref().filter(|&count| looped.known_limit() != Some(count)) {
        // The condition stops the loop before its limit, so the induction is redone over only the trips that are made.
        call.state.unchecked.truncate(unchecked_before);
        let mut counted = looped.clone();
        counted.limit = Limit::Known(count.clone());
        counted.starts = Some(true.into());
        induction = Induction::settled(call, &counted)?;
    }
    induction.expect_steady_outputs(call)?;
    if count.is_none() && matches!(looped.limit, Limit::None) {
        call.leave_unchecked("it is not known to end")?;
    }
    if let Some(is_entered) = is_entered(call, &induction.looped)? {
        for entry in &mut call.state.unchecked[unchecked_before..] {
            entry.unless = (!is_entered.clone()).or(entry.unless.clone());
        }
        // The run for any trip refuses nothing, so the last and the first trip are run again for what they require. An
        // index or a growing size is most likely to be out of range on the last.
        if let Some(count) = &count {
            let last = last_trip(call.cx, count)?;
            let carried = induction.carried.iter().map(|value| induction.value_at(call.cx, value, &last));
            let inputs = looped.inputs(last.clone(), &carried.collect::<Result<Vec<_>>>()?);
            require_trip(call, looped, &is_entered, &inputs)?;
        }
        require_trip(call, looped, &is_entered, &looped.inputs(Size::ZERO, &looped.initial))?;
    }
    Ok(induction.outputs(call, count.as_ref())?)
}

/// The condition that the loop makes at least one trip. `None` if the data decides.
fn is_entered(call: &Call, looped: &Loop) -> Result<Option<Condition>> {
    match (looped.allows(call, 0)?, &looped.starts) {
        (Some(is_allowed), Some(starts)) => Ok(Some(is_allowed.and(starts.clone()))),
        _ => Ok(None),
    }
}

fn last_trip(cx: &Context, count: &Size) -> Result<Size> {
    cx.max(&cx.sub(count, &Size::ONE)?, &Size::ZERO)
}

/// Runs a trip that is made whenever the loop is entered, and keeps only what the trip requires.
fn require_trip<'m>(
    call: &mut Call<'_, 'm>,
    looped: &Loop<'m>,
    is_entered: &Condition,
    inputs: &[Value],
) -> Result<()> {
    let runs = call.state.inner_runs.len();
    let unchecked_before = call.state.unchecked.len();
    run_if(call, Some(is_entered.clone()), looped.body, inputs)?;
    call.state.inner_runs.truncate(runs);
    // The induction has already left the same nodes unchecked. Only the entries that can refuse an input's value are
    // new.
    let cannot_refuse = |entry: &mut Unchecked| !entry.values.as_ref().is_some_and(|limit| limit.is_required);
    call.state.unchecked.extract_if(unchecked_before.., cannot_refuse).for_each(drop);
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

/// What is known of an arbitrary trip of a loop.
struct Induction<'m> {
    looped: Loop<'m>,
    /// The symbols from before the loop. Any that is made later may differ from trip to trip.
    outer: HashSet<Name>,
    /// The index of any trip.
    trip: Size,
    /// The carried values before the trip.
    carried: Vec<Value>,
    /// The body's outputs on the trip: the condition, the carried values and the gathered ones.
    given: Outputs,
}

impl<'m> Induction<'m> {
    /// Runs the body, and widens the guesses until they hold for every trip.
    fn settled(call: &mut Call<'_, 'm>, looped: &Loop<'m>) -> Step<Self> {
        call.cx.budget.charge(call.cx.scope.len() as u64)?;
        let outer = call.cx.scope.keys().cloned().collect();
        let last = looped.known_limit().map(|limit| last_trip(call.cx, limit)).transpose()?;
        let trip = call.data_size(last.as_ref())?;
        let carried = looped.initial.iter().map(first_guess).collect();
        let mut induction = Self { looped: looped.clone(), outer, trip, carried, given: Outputs::new() };
        let unchecked_before = call.state.unchecked.len();
        for _ in 0..MOST_TRIALS {
            call.state.inner_runs.clear();
            call.state.unchecked.truncate(unchecked_before);
            let inputs = looped.inputs(induction.trip.clone(), &induction.carried);
            let Some(given) = run_if(call, None, looped.body, &inputs)? else {
                if let Some(is_entered) = is_entered(call, looped)? {
                    require_trip(call, looped, &is_entered, &looped.inputs(Size::ZERO, &looped.initial))?;
                }
                return unknown("the body of a loop fails");
            };
            induction.given = given;
            if !induction.widen(call)? {
                count_carried(call, &looped.body.inputs[2..], &induction.carried)?;
                return Ok(induction);
            }
        }
        unknown("the shapes in a loop do not settle")
    }

    /// Whether the size is the same on every trip.
    fn is_steady(&self, size: &Size) -> bool {
        size.symbols().iter().all(|name| self.outer.contains(name))
    }

    /// The size on one particular trip.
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

    /// Widens the carried values to cover what the body made of them. Returns whether any value changed.
    fn widen(&mut self, call: &mut Call) -> Result<bool> {
        let mut has_changed = false;
        for index in 0..self.carried.len() {
            let wider = match (&self.carried[index], &self.given[1 + index], &self.looped.initial[index]) {
                (Value::Sequence(now), next, _) => self.wider_sequence(call, now, next)?,
                (Value::Tensor(now), next, Value::Tensor(initial)) => self.wider_tensor(call, now, next, initial)?,
                _ => None,
            };
            if let Some(wider) = wider {
                self.carried[index] = wider;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// A value that covers a carried sequence both before and after a trip. `None` if `now` already does.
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

    /// A value that covers a carried tensor both before and after a trip. `None` if `now` already does.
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
        if is_same {
            return Ok(None);
        }
        Ok(Some(with_counter(Tensor::new(now.dtype, shape), counter)))
    }

    /// A formula in the trip's index for an integer that a trip takes from `now` to `next`. It is `now` if the guess
    /// holds, and otherwise a new guess of steady growth. `None` if there is nothing left to guess.
    fn formula(&self, cx: &Context, now: &Size, next: &Size, initial: &Size) -> Result<Option<Size>> {
        if cx.proves(&Condition::equal(&self.size_at(cx, now, &self.trip.add(&Size::ONE)?)?, next)?)? {
            return Ok(Some(now.clone()));
        }
        let growth = cx.sub(next, now)?;
        let may_guess = now == initial && self.trip.as_symbol().is_some() && self.is_steady(&growth);
        if !may_guess {
            return Ok(None);
        }
        cx.add(initial, &cx.mul(&self.trip, &growth)?).map(Some)
    }

    /// The number of trips, if it has a formula. It has none if the data decides the start or the body's condition.
    fn count(&self, call: &Call) -> Result<Option<Size>> {
        let cx = &*call.cx;
        let Some(starts) = &self.looped.starts else { return Ok(None) };
        let Some(goes_on) = condition_in(&self.given[0]) else { return Ok(None) };
        if matches!(self.looped.limit, Limit::Unknown) {
            return Ok(None);
        }
        let limit = self.looped.known_limit();
        let count = if !call.state.is_about_data(goes_on) {
            // The condition is the same on every trip, so the loop runs to its limit or stops after one trip.
            let Some(limit) = limit else { return Ok(None) };
            either(cx, goes_on, limit, &cx.min(limit, &Size::ONE)?)?
        } else if let Condition::Compare(margin, Relation::NonNegative) = goes_on
            && let Some(trips) = self.trips_until_negative(cx, margin)?
        {
            match limit {
                Some(limit) => cx.min(limit, &trips)?,
                None => trips,
            }
        } else {
            return Ok(None);
        };
        if *starts == true.into() { Ok(Some(count)) } else { either(cx, starts, &count, &Size::ZERO).map(Some) }
    }

    /// The number of trips up to and including the first on which `margin` is negative. `None` unless it falls by a
    /// fixed amount on each trip.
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

    /// The runtime stacks the trips' outputs, so they must have the same shape on every trip.
    fn expect_steady_outputs(&self, call: &mut Call) -> Result<()> {
        let has_one_shape =
            |value: &Value| value.tensor().is_some_and(|x| x.shape.iter().all(|size| self.is_steady(size)));
        if !self.given[1 + self.carried.len()..].iter().all(has_one_shape) {
            call.leave_unchecked("what its trips give may differ in shape")?;
        }
        expect_single_condition(call, &self.given[0])
    }

    /// An integer after the last trip. `sizes` has its value before the first trip, and before and after an arbitrary
    /// one.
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
        match self.last_integer(call, count, sizes)? {
            Some(size) => Ok(size),
            None => call.data_size(None),
        }
    }

    fn outputs(&self, call: &mut Call, count: Option<&Size>) -> Result<Outputs> {
        let mut outputs = Outputs::new();
        for ((initial, taken), given) in self.looped.initial.iter().zip(&self.carried).zip(&self.given[1..]) {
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
            let count = match count {
                Some(count) => count.clone(),
                None => call.data_size(self.looped.known_limit())?,
            };
            outputs.extend(gathered(call, &self.looped, given, &count, |size| self.is_steady(size))?);
        }
        Ok(outputs)
    }
}
