//! Sequences of tensors.

use std::rc::Rc;

use super::concat::joined;
use super::index::require_indices;
use super::operands::are_nonempty;
use super::split::pieces;
use super::subgraph::run;
use crate::engine::error::Error;
use crate::engine::onnx::call::{Call, Outputs, Step, Stop, fail, needed, one, unknown};
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Sequence, Tensor, Value, common_item};
use crate::engine::shape::{from_start, reduced};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, resolve_dim};

/// The longest sequence whose items are kept one by one.
const MOST_ITEMS: usize = 256;

fn sequence<'c>(call: &Call<'c, '_>, index: usize) -> Step<&'c Sequence> {
    match call.value(index)? {
        Value::Sequence(sequence) => Ok(sequence),
        Value::Unknown(reason) => Err(Stop::Unknown(reason.clone())),
        _ => unknown("an input is not known to be a sequence"),
    }
}

fn items<'c>(call: &Call<'c, '_>, index: usize) -> Step<&'c [Rc<Tensor>]> {
    match sequence(call, index)? {
        Sequence::Items(items) => {
            call.cx.budget.charge(items.len() as u64)?;
            Ok(items)
        }
        Sequence::Alike { .. } | Sequence::Pieces { .. } => unknown("the length of a sequence is not fixed"),
    }
}

fn of_items(items: Vec<Rc<Tensor>>) -> Step<Outputs> {
    if items.len() > MOST_ITEMS { unknown("a sequence is too long to follow") } else { one(Sequence::Items(items)) }
}

/// Reads the position that the input at `index` gives, or else `default`. A negative position counts back from
/// `length`. The result must be below `count`, which for an insertion is one more than the length.
fn position(call: &Call, index: usize, default: i64, length: usize, count: usize) -> Step<usize> {
    let position = if call.has_input(index) { call.scalar(index)?.as_int() } else { Some(default) };
    let Some(position) = position else { return unknown("a position in a sequence is not fixed") };
    match usize::try_from(if position < 0 { position + length as i64 } else { position }) {
        Ok(index) if index < count => Ok(index),
        _ => fail(format!("position {position} is outside a sequence of {length}")),
    }
}

pub(super) fn construct(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    of_items((0..call.inputs.len()).map(|index| call.input(index).cloned()).collect::<Step<_>>()?)
}

pub(super) fn length(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    let length = match sequence(call, 0) {
        Ok(sequence) => Element::Int(sequence.length()),
        Err(_) => Element::Unknown,
    };
    one(Tensor::scalar(Dtype::Int64, length))
}

pub(super) fn at(call: &mut Call) -> Step<Outputs> {
    let sequence = sequence(call, 0)?;
    let item = match sequence {
        Sequence::Alike { item, .. } => item.clone(),
        Sequence::Pieces { length, whole, axis, each } => {
            let size = match call.scalar(1)? {
                Element::Int(position) => {
                    let start = call.cx.mul(&from_start(call.cx, &position, length)?, each)?;
                    call.cx.min(each, &call.cx.max(&call.cx.sub(&whole.shape[*axis], &start)?, &Size::ZERO)?)?
                }
                _ => call.data_size(Some(each))?,
            };
            whole.resized(*axis, size).into()
        }
        Sequence::Items(items) => match position(call, 1, 0, items.len(), items.len()) {
            Err(Stop::Unknown(_)) if let Some(item) = common_item(items) => item,
            index => items[index?].clone(),
        },
    };
    // The runtime reads one element of the position, however many it has.
    if call.input(1)?.shape.iter().all(|size| *size == Size::ONE) {
        require_indices(call, call.input(1)?, &sequence.length())?;
        call.mark_checked();
    }
    one(item)
}

pub(super) fn insert(call: &mut Call) -> Step<Outputs> {
    if let Sequence::Alike { length, item } = sequence(call, 0)?
        && let Some(item) = common_item([item, call.input(1)?])
    {
        if !call.has_input(2) {
            call.mark_checked();
        }
        return one(Sequence::Alike { length: call.cx.add(length, &Size::ONE)?, item });
    }
    call.mark_checked();
    let mut items = items(call, 0)?.to_vec();
    items.insert(position(call, 2, items.len() as i64, items.len(), items.len() + 1)?, call.input(1)?.clone());
    of_items(items)
}

pub(super) fn erase(call: &mut Call) -> Step<Outputs> {
    call.mark_checked();
    let mut items = items(call, 0)?.to_vec();
    items.remove(position(call, 1, -1, items.len(), items.len())?);
    of_items(items)
}

pub(super) fn split(call: &mut Call) -> Step<Outputs> {
    let x = call.input(0)?;
    let axis = call.axis_or(0, x.rank())?;
    call.mark_checked();
    if call.optional(1)?.is_some_and(|lengths| lengths.rank() > 0) {
        let lengths = call.list(1)?;
        return of_items(pieces(call, x, axis, &lengths)?.into_iter().map(Rc::new).collect());
    }
    let each = if call.has_input(1) { call.scalar(1)?.size().cloned() } else { Some(Size::ONE) };
    let Some(each) = each.filter(|each| !call.state.is_on_data(each)) else {
        return unknown("the length of a piece depends on data");
    };
    call.require_at_least("the length of a piece", &each, &Size::ONE)?;
    let size = &x.shape[axis];
    let drops_axis = call.int_or("keepdims", 1)? == 0;
    let length = call.cx.ceiling(size, &each)?;
    if drops_axis && each != Size::ONE {
        // The runtime drops the axis by reshaping each piece, which works on a longer piece only if it is empty.
        let item = Tensor::new(x.dtype, reduced(&x.shape, |dim| dim == axis, false));
        let are_single = Condition::is(&each, 1)?.or(Condition::at_least(&Size::ONE, size)?);
        call.require(are_single.or(!are_nonempty(&item.shape)?), || {
            format!("pieces of {each} cannot drop their dimension")
        })?;
        return one(Sequence::Alike { length, item: item.into() });
    }
    let to_item =
        |piece: Tensor| Rc::new(piece.reshaped(reduced(&piece.shape, |dim| drops_axis && dim == axis, false)));
    if let Some(count @ 1..=MOST_ITEMS) = length.as_int().and_then(|count| count.try_into().ok()) {
        let last = call.cx.sub(size, &call.cx.mul(&each, &Size::count(count - 1))?)?;
        let lengths: Vec<_> = std::iter::repeat_n(each, count - 1).chain([last]).map(Element::Int).collect();
        return of_items(pieces(call, x, axis, &lengths)?.into_iter().map(to_item).collect());
    }
    if !call.cx.proves(&Condition::equal(&call.cx.mul(&length, &each)?, size)?)? {
        return one(Sequence::Pieces { length, whole: x.blank(), axis, each });
    }
    one(Sequence::Alike { length, item: to_item(x.resized(axis, each)) })
}

pub(super) fn concat(call: &mut Call) -> Step<Outputs> {
    let axis = needed("axis", call.int("axis")?)?;
    let is_stack = call.flag("new_axis")?;
    call.mark_checked();
    let with_new_axis = |item: &Rc<Tensor>| -> Step<_> {
        let mut shape = item.shape.clone();
        if is_stack {
            shape.insert(resolve_dim(axis, item.rank() + 1)?, Size::ONE);
        }
        Ok(Rc::new(item.reshaped(shape)))
    };
    let sequence = sequence(call, 0)?;
    call.require_at_least("the length of its sequence", &sequence.length(), &Size::ONE)?;
    let repeated = |call: &Call, item: &Rc<Tensor>| {
        let item = with_new_axis(item)?;
        let axis = resolve_dim(axis, item.rank())?;
        one(item.resized(axis, call.cx.mul(&sequence.length(), &item.shape[axis])?))
    };
    match sequence {
        Sequence::Alike { item, .. } => return repeated(call, item),
        Sequence::Pieces { whole, axis: cut, .. } if !is_stack && resolve_dim(axis, whole.rank())? == *cut => {
            return one(whole.clone());
        }
        Sequence::Pieces { length, whole, axis: cut, each } => {
            let first = whole.resized(*cut, call.cx.min(each, &whole.shape[*cut])?);
            let are_alike =
                Condition::equal(&call.cx.mul(length, each)?, &whole.shape[*cut])?.or(Condition::is(length, 1)?);
            let differ = || Error::argument("the last of its pieces is shorter than the others");
            // The runtime does not compare the sizes of empty tensors.
            let across = whole.resized(*cut, Size::ONE).shape;
            call.require_unless_empty(&across, are_alike, differ)?;
            return repeated(call, &first.into());
        }
        Sequence::Items(_) => {}
    }
    let items: Vec<_> = items(call, 0)?.iter().map(with_new_axis).collect::<Step<_>>()?;
    one(joined(call, &items.iter().collect::<Vec<_>>(), axis)?)
}

pub(super) fn map(call: &mut Call) -> Step<Outputs> {
    let body = call.graph("body")?;
    let mut results = vec![Vec::new(); body.outputs.len()];
    for position in 0..items(call, 0)?.len() {
        let input = |index| match call.value(index)? {
            Value::Sequence(_) => match items(call, index)?.get(position) {
                Some(item) => Ok(item.clone().into()),
                None => fail("its sequences differ in length"),
            },
            other => Ok(other.clone()),
        };
        let inputs: Vec<Value> = (0..call.inputs.len()).map(input).collect::<Step<_>>()?;
        let outputs = run(call, body, &inputs)?;
        for (items, output) in results.iter_mut().zip(&outputs) {
            items.push(output.as_tensor().map_err(Stop::Unknown)?.clone());
        }
    }
    call.mark_checked();
    Ok(results.into_iter().map(|items| Sequence::Items(items).into()).collect())
}
