//! What a signature asks of an input's elements. Each limit is on every element, so one symbol can stand for them all.

use crate::engine::error::Result;
use crate::engine::graph::ranges::integer_range;
use crate::engine::signature::definition::{Port, Signature, ValueRange};
use crate::engine::signature::unchecked::{Unchecked, ValueLimit};
use crate::engine::symbolic::{Condition, Name, Range, Size};
use crate::engine::tensor::Dtype;

/// No symbol of a model can have this name.
pub(super) const ELEMENT: &str = "an element";

/// Symbols are never negative, so an element is one of two sizes: each with the range of `ELEMENT` in it.
pub(super) fn elements_of(dtype: Option<Dtype>) -> Result<Vec<(Size, Range)>> {
    let (least, greatest) = dtype.and_then(integer_range).unwrap_or((i64::MIN, i64::MAX));
    let symbol = Size::symbol(Name::from(ELEMENT));
    let mut elements = vec![(symbol.clone(), Range { min: 0, max: Some(greatest) })];
    if least < 0 {
        elements.push((Size::from(-1).sub(&symbol)?, Range { min: 0, max: Some(-(least + 1)) }));
    }
    Ok(elements)
}

fn is_within(element: &Size, ValueRange { min, max }: ValueRange) -> Result<Condition> {
    let above = min.map(|min| Condition::at_least(element, &min.into()));
    let below = max.map(|max| Condition::at_least(&max.into(), element));
    Condition::try_all(above.into_iter().chain(below))
}

impl Unchecked {
    /// Where the entry is settled, for a request in which its input has only this element.
    pub(super) fn is_settled_by(&self, element: &Size) -> Result<Condition> {
        let Some(ValueLimit { min, max, .. }) = &self.values else { return Ok(self.unless.clone()) };
        let ends = [Condition::at_least(element, min), Condition::at_least(max, element)];
        Ok(self.unless.clone().or(Condition::try_all(ends)?))
    }

    /// Where it is settled for a request that leaves its input out, which a check takes to be in its port's range.
    pub(super) fn is_settled_without_input(&self, signature: &Signature) -> Result<Condition> {
        match self.values.as_ref().and_then(|limit| signature.input(&limit.input)).map(|port| port.values) {
            Some(ValueRange { min: Some(min), max: Some(max) }) => {
                Ok(self.is_settled_by(&min.into())?.and(self.is_settled_by(&max.into())?))
            }
            _ => Ok(self.unless.clone()),
        }
    }
}

impl Port {
    /// Where the port's own range does not refuse the element.
    pub(super) fn admits(&self, element: &Size) -> Result<Condition> {
        if self.is_range_assumed { Ok(true.into()) } else { is_within(element, self.values) }
    }
}

impl Signature {
    pub(super) fn entries_about<'s>(&'s self, port: &'s Port) -> impl Iterator<Item = &'s Unchecked> {
        self.unchecked
            .iter()
            .filter(|entry| entry.values.as_ref().is_some_and(|limit| limit.input == port.name.as_str()))
    }

    pub(super) fn limits_values_of(&self, port: &Port) -> bool {
        port.values != ValueRange::default() || self.entries_about(port).next().is_some()
    }

    /// Where no entry refuses the element. They refuse only where every finding holds.
    pub(super) fn entries_admit(&self, port: &Port, element: &Size) -> Result<Condition> {
        let narrow = ValueRange { min: Some(i32::MIN.into()), max: Some(i32::MAX.into()) };
        let required = self.entries_about(port).filter(|entry| entry.values.iter().any(|limit| limit.is_required));
        let are_settled = Condition::try_all(required.map(|entry| entry.is_settled_by(element)))?;
        Ok(are_settled.or(!is_within(element, narrow)?))
    }

    /// Where the model is known to run on the element.
    pub(super) fn is_known_to_take(&self, port: &Port, element: &Size) -> Result<Condition> {
        if self.entries_about(port).next().is_none() {
            return is_within(element, port.values);
        }
        let are_settled = Condition::try_all(self.entries_about(port).map(|entry| entry.is_settled_by(element)))?;
        Ok(port.admits(element)?.and(are_settled))
    }
}
