//! Follows a loop trip by trip, if it makes few trips and the request's sizes decide which of them are made.

use std::rc::Rc;

use super::gathering::{gathered, nothing_gathered};
use super::operands::{Loop, condition_in, count_carried, expect_single_condition};
use crate::engine::context::{Context, defined_everywhere, indicator};
use crate::engine::error::Result;
use crate::engine::onnx::call::{Call, Outputs};
use crate::engine::onnx::rules::subgraph::run_if;
use crate::engine::onnx::value::{Tensor, Value};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::tensor::Dims;

/// The most nodes that a loop of the main graph is unrolled to. Each level of nesting gets an eighth as many.
const MOST_UNROLLED_NODES: usize = 512;
/// The most trips to unroll if their number varies with the sizes, since each may add conditions to the signature.
const MOST_OPEN_TRIPS: usize = 8;

struct Trip {
    is_made: Condition,
    /// The carried values after the trip.
    carried: Vec<Value>,
    gathered: Outputs,
}

/// The loop's outputs. `None` if it makes too many trips, or the data decides how many.
pub(super) fn unrolled<'m>(call: &mut Call<'_, 'm>, looped: &Loop<'m>) -> Result<Option<Outputs>> {
    let Some(trips) = trips(call, looped)? else { return Ok(None) };
    let count = count(call.cx, looped, &trips)?;
    // Every request makes the first `sure` trips.
    let sure = trips.iter().take_while(|trip| trip.is_made == true.into()).count();
    let mut outputs = Outputs::new();
    for (index, before) in carried_after(looped, &trips[..sure]).iter().enumerate() {
        let later: Vec<_> = trips[sure..].iter().map(|trip| (&trip.is_made, &trip.carried[index])).collect();
        let made = call.cx.sub(&count, &Size::count(sure))?;
        outputs.push(last_value(call, before, &later, &made)?);
    }
    let Some((first, later)) = trips.split_first() else {
        return Ok(Some(outputs.into_iter().chain(nothing_gathered(looped)).collect()));
    };
    later.iter().try_for_each(|trip| require_as_many_elements(call, first, trip))?;
    outputs.extend(gathered(call, looped, &first.gathered, &count, |_| true)?);
    Ok(Some(outputs))
}

fn carried_after<'t>(looped: &'t Loop, trips: &'t [Trip]) -> &'t [Value] {
    match trips.last() {
        Some(trip) => &trip.carried,
        None => &looped.initial,
    }
}

/// Runs each trip under the condition that it is made.
fn trips<'m>(call: &mut Call<'_, 'm>, looped: &Loop<'m>) -> Result<Option<Vec<Trip>>> {
    let most = (MOST_UNROLLED_NODES >> (3 * call.state.depth).min(16)) / looped.body.nodes.len().max(8);
    let mut may_be_open = false;
    if let Some(limit) = looped.known_limit() {
        let Some(upper) = call.cx.prover().bounds(limit)?.upper else { return Ok(None) };
        if upper > most as i64 {
            return Ok(None);
        }
        may_be_open = upper <= MOST_OPEN_TRIPS as i64 && looped.initial.iter().all(|x| x.tensor().is_some());
    }
    let mut goes_on = looped.starts.clone();
    let mut trips = Vec::<Trip>::new();
    loop {
        let is_allowed = looped.allows(call, trips.len())?;
        let known = Condition::all(is_allowed.iter().chain(&goes_on).cloned());
        let is_made = match call.cx.prover().truth(&known)? {
            Truth::Never => return Ok(Some(trips)),
            _ if is_allowed.is_none() || goes_on.is_none() || trips.len() == most => return Ok(None),
            Truth::Always => true.into(),
            Truth::Depends if may_be_open => known,
            Truth::Depends => return Ok(None),
        };
        let inputs = looped.inputs(Size::count(trips.len()), carried_after(looped, &trips));
        let Some(mut outputs) = run_if(call, Some(is_made.clone()), looped.body, &inputs)? else {
            return Ok(Some(trips));
        };
        if !trips.is_empty() {
            count_carried(call, &looped.body.inputs[2..], &inputs[2..])?;
        }
        let going = outputs.remove(0);
        expect_single_condition(call, &going)?;
        let going = condition_in(&going).filter(|going| !call.state.is_about_data(going));
        goes_on = goes_on.zip(going).map(|(so_far, going)| so_far.and(going.clone()));
        trips.push(Trip { is_made, carried: outputs.drain(..looped.initial.len()).collect(), gathered: outputs });
    }
}

/// The number of trips that are made, as a formula in the request's sizes.
fn count(cx: &Context, looped: &Loop, trips: &[Trip]) -> Result<Size> {
    let made = trips.iter().try_fold(Size::ZERO, |sum, trip| cx.add(&sum, &indicator(cx, &trip.is_made)?))?;
    let (Some(limit), None) = (looped.known_limit(), made.as_int()) else { return Ok(made) };
    // If nothing but the limit stops the loop, the limit is the same number in a shorter formula.
    let mut is_the_limit = Condition::at_least(&Size::count(trips.len()), limit)?;
    for (index, trip) in trips.iter().enumerate() {
        is_the_limit = is_the_limit.and(trip.is_made.clone().or(Condition::at_least(&Size::count(index), limit)?));
    }
    Ok(if cx.proves(&is_the_limit)? { limit.clone() } else { made })
}

/// A carried value after the last trip that is made.
///
/// `before` is its value after the trips that are sure to be made. `later` has each further trip's condition and the
/// value after it, and `made` is the number of further trips that are made.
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
    }
    if !is_one_kind(&tensors) {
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

/// The runtime stacks the trips' outputs under the shape of the first, and checks only that their numbers of bytes
/// agree.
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
