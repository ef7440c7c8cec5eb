//! Follows a loop trip by trip, where there are few and the request's sizes decide which are made.

use std::rc::Rc;

use super::gathering::{gathered, nothing_gathered};
use super::operands::{Loop, condition_in, count_carried, note_odd_condition};
use crate::engine::context::Context;
use crate::engine::context::{defined_everywhere, indicator};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs};
use crate::engine::onnx::rules::branch::run_if;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dims;

/// The nodes that a loop of the main graph may be unrolled to. Each level of nesting gets an eighth as many.
const MOST_UNROLLED_NODES: usize = 512;
/// The trips of a loop whose count varies with the sizes. Each may add conditions to the signature.
const MOST_OPEN_TRIPS: usize = 8;

struct Trip {
    is_made: Condition,
    /// The values after it.
    carried: Vec<Value>,
    gathered: Outputs,
}

/// `None` if there are too many trips, or the data decides them.
pub(super) fn unrolled<'m>(call: &mut Call<'_, 'm>, this: &Loop<'m>) -> Result<Option<Outputs>> {
    let Some(trips) = trips(call, this)? else { return Ok(None) };
    let count = count(call.cx, this, &trips)?;
    let sure = trips.iter().take_while(|trip| trip.is_made == true.into()).count();
    let mut outputs = Outputs::new();
    for (index, before) in trips[..sure].last().map_or(&this.initial, |trip| &trip.carried).iter().enumerate() {
        let later: Vec<_> = trips[sure..].iter().map(|trip| (&trip.is_made, &trip.carried[index])).collect();
        let made = call.cx.sub(&count, &Size::count(sure))?;
        outputs.push(last_value(call, before, &later, &made)?);
    }
    let Some((first, later)) = trips.split_first() else {
        return Ok(Some(outputs.into_iter().chain(nothing_gathered(this)).collect()));
    };
    later.iter().try_for_each(|trip| require_as_many_elements(call, first, trip))?;
    outputs.extend(gathered(call, this, &first.gathered, &count, |_| true)?);
    Ok(Some(outputs))
}

/// Runs each trip under the condition that it is made.
fn trips<'m>(call: &mut Call<'_, 'm>, this: &Loop<'m>) -> Result<Option<Vec<Trip>>> {
    let most = (MOST_UNROLLED_NODES >> (3 * call.state.depth).min(16)) / this.body.nodes.len().max(8);
    let bounds = this.known_limit().map(|limit| call.cx.prover().bounds(limit)).transpose()?;
    let is_within = |most: usize| bounds.as_ref().map(|bounds| bounds.upper.is_some_and(|upper| upper <= most as i64));
    if is_within(most) == Some(false) {
        return Ok(None);
    }
    let may_be_open = is_within(MOST_OPEN_TRIPS) == Some(true) && this.initial.iter().all(|x| x.tensor().is_some());
    let mut goes_on = this.starts.clone();
    let mut trips = Vec::<Trip>::new();
    loop {
        let is_allowed = this.allows(call, trips.len())?;
        let known = Condition::all(is_allowed.iter().chain(&goes_on).cloned());
        let is_made = match call.cx.prover().truth(&known)? {
            Truth::Never => return Ok(Some(trips)),
            _ if is_allowed.is_none() || goes_on.is_none() || trips.len() == most => return Ok(None),
            Truth::Always => true.into(),
            Truth::Depends if may_be_open => known,
            Truth::Depends => return Ok(None),
        };
        let inputs = this.inputs(Size::count(trips.len()), trips.last().map_or(&this.initial, |trip| &trip.carried));
        let Some(mut outputs) = run_if(call, Some(is_made.clone()), this.body, &inputs)? else {
            return Ok(Some(trips));
        };
        if !trips.is_empty() {
            count_carried(call, &this.body.inputs[2..], &inputs[2..])?;
        }
        let going = outputs.remove(0);
        note_odd_condition(call, &going)?;
        let going = condition_in(&going).filter(|going| !call.state.is_about_data(going));
        goes_on = goes_on.zip(going).map(|(so_far, going)| so_far.and(going.clone()));
        trips.push(Trip { is_made, carried: outputs.drain(..this.initial.len()).collect(), gathered: outputs });
    }
}

fn count(cx: &Context, this: &Loop, trips: &[Trip]) -> Result<Size> {
    let made = trips.iter().try_fold(Size::ZERO, |sum, trip| cx.add(&sum, &indicator(cx, &trip.is_made)?))?;
    let Some(limit) = this.known_limit().filter(|_| made.as_int().is_none()) else { return Ok(made) };
    // The limit is the shorter formula, where nothing else stops the loop.
    let mut is_the_limit = Condition::at_least(&Size::count(trips.len()), limit)?;
    for (index, trip) in trips.iter().enumerate() {
        is_the_limit = is_the_limit.and(trip.is_made.clone().or(Condition::at_least(&Size::count(index), limit)?));
    }
    Ok(if cx.proves(&is_the_limit)? { limit.clone() } else { made })
}

/// A carried value after the last trip that is made. `later` has it after each trip that may be made, and `made` is
/// how many of those are.
fn last_value(call: &mut Call, before: &Value, later: &[(&Condition, &Value)], made: &Size) -> Result<Value> {
    let Some((&(is_first_made, after_first), rest)) = later.split_first() else { return Ok(before.clone()) };
    let values = std::iter::once(before).chain(later.iter().map(|&(_, value)| value));
    let tensors = match values.map(Value::as_tensor).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(tensors) => tensors,
        Err(reason) => return Ok(Value::Unknown(reason)),
    };
    let is_one_kind = |all: &[&Rc<Tensor>]| all.iter().all(|x| x.rank() == all[0].rank() && x.dtype == all[0].dtype);
    if tensors.iter().all(|tensor| *tensor == tensors[0]) {
        return Ok(before.clone());
    } else if !is_one_kind(&tensors) {
        if !(is_one_kind(&tensors[1..]) && call.assume(is_first_made.clone())?) {
            return Ok(Value::unknown("a loop changes the rank of a value"));
        }
        return last_value(call, after_first, rest, &call.cx.sub(made, &Size::ONE)?);
    }
    let cx = &*call.cx;
    let last_size = |axis: usize| {
        let sizes = tensors.iter().map(|x| defined_everywhere(cx, &x.shape[axis])).collect::<Result<Vec<_>>>()?;
        let changes = sizes.windows(2).map(|pair| cx.sub(&pair[1], &pair[0])).collect::<Result<Vec<_>>>()?;
        if changes.iter().all(|change| *change == changes[0]) {
            return cx.add(&sizes[0], &cx.mul(made, &changes[0])?);
        }
        later.iter().zip(&changes).try_fold(sizes[0].clone(), |size, ((is_made, _), change)| {
            cx.add(&size, &cx.mul(&indicator(cx, is_made)?, change)?)
        })
    };
    Ok(Tensor::new(tensors[0].dtype, (0..tensors[0].rank()).map(last_size).collect::<Result<Dims>>()?).into())
}

/// The runtime stacks what each trip gives under the first one's shape, and compares only their bytes.
fn require_as_many_elements(call: &mut Call, first: &Trip, trip: &Trip) -> Result<()> {
    for (first, later) in first.gathered.iter().zip(&trip.gathered) {
        let Some((first, later)) = first.tensor().zip(later.tensor()) else {
            return call.leave_unchecked("what its trips give may differ in shape");
        };
        let count = |x: &Tensor| defined_everywhere(call.cx, &call.cx.product(&x.shape)?);
        let is_same = Condition::equal(&count(first)?, &count(later)?)?;
        call.require(is_same.or(!trip.is_made.clone()), || "what its trips give differs in size".into())?;
    }
    Ok(())
}
