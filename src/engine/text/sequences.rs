//! Indexing tuples and lists, and changing lists.

use std::rc::Rc;

use super::interpreter::Interpreter;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::ops::{Tuple, Value};
use crate::engine::symbolic::Size;
use crate::engine::wording::counted;

pub(super) fn position_in(tuple: &Tuple, index: &Value) -> Result<usize> {
    let (index, count) = (index.read::<i64>()?, tuple.items.len());
    usize::try_from(if index < 0 { index + count as i64 } else { index })
        .ok()
        .filter(|&position| position < count)
        .ok_or_else(|| {
            let message = format!("index {index} is out of range for {}", counted(count, "item"));
            Error::new(Reason::IndexOutOfRange, message).expected(count).actual(index)
        })
}

pub(super) fn sliced(tuple: &Tuple, ends: &[Option<Size>; 3]) -> Result<Vec<Value>> {
    let number = |end: &Option<Size>| end.clone().map(|end| Value::Int(end).read::<i64>().map(i128::from)).transpose();
    let (count, step) = (tuple.items.len() as i128, number(&ends[2])?.unwrap_or(1));
    if step == 0 {
        return Err(Error::argument("a slice's step cannot be 0"));
    }
    let (first, last) = if step > 0 { (0, count) } else { (-1, count - 1) };
    let clamped = |index: i128| (if index < 0 { index + count } else { index }).clamp(first, last);
    let start = number(&ends[0])?.map_or(if step > 0 { first } else { last }, clamped);
    let stop = number(&ends[1])?.map_or(if step > 0 { last } else { first }, clamped);
    let indices = (0..).map(|taken| start + taken * step).take_while(|index| (stop - index) * step.signum() > 0);
    Ok(indices.map(|index| tuple.items[index as usize].clone()).collect())
}

fn holds(value: &Value, list: &Tuple) -> bool {
    let Value::Tuple(outer) = value else { return false };
    Rc::ptr_eq(&outer.items, &list.items) || outer.items.iter().any(|item| holds(item, list))
}

impl Interpreter<'_, '_> {
    /// Gives a list new items under every name that it has, as changing it in place would.
    pub fn change_list(&mut self, list: &Tuple, items: Vec<Value>) -> Result<Value> {
        let changed = Value::sequence(items, true, self.cx.budget)?;
        for value in self.variables.values_mut() {
            self.cx.budget.charge(if let Value::Tuple(tuple) = value { 1 + tuple.total as u64 } else { 1 })?;
            if matches!(value, Value::Tuple(tuple) if Rc::ptr_eq(&tuple.items, &list.items)) {
                *value = changed.clone();
            } else if holds(value, list) {
                return Err(Error::argument(
                    "changing a list that is inside another is not run; build a new one with +",
                ));
            }
        }
        Ok(changed)
    }
}
