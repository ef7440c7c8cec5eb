//! The sizes that the data decides, and how a condition on them becomes a condition on a request's own sizes.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::engine::context::{Context, Site};
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Name, Relation, Size, Trend};

/// The deepest recursion in which the symbols of one condition are eliminated, since each level takes stack.
const MOST_DEPTH: usize = 24;

pub(super) struct DataSize<'m> {
    pub name: Name,
    /// The node that makes it.
    pub site: Site<'m>,
    /// The size is from `least` to `most`. Both are stated in older symbols.
    pub least: Size,
    pub most: Option<Size>,
    pub choice: Option<Choice>,
}

/// A size that has one of two values, depending on the branch that an `If` takes.
pub(super) struct Choice {
    /// The same for all sizes that one run of an `If` chooses.
    pub id: usize,
    pub sides: [Size; 2],
}

#[derive(Default)]
pub(super) struct DataSizes<'m> {
    in_order: Vec<DataSize<'m>>,
    places: HashMap<Name, usize>,
}

impl<'m> DataSizes<'m> {
    pub fn push(&mut self, size: DataSize<'m>) {
        self.places.insert(size.name.clone(), self.in_order.len());
        self.in_order.push(size);
    }

    pub fn in_order(&self) -> &[DataSize<'m>] {
        &self.in_order
    }

    fn get(&self, name: &Name) -> Option<&DataSize<'m>> {
        self.in_order.get(*self.places.get(name)?)
    }

    pub fn get_mut(&mut self, size: &Size) -> Option<&mut DataSize<'m>> {
        self.in_order.get_mut(*self.places.get(size.as_symbol()?)?)
    }

    /// A condition on the request's sizes that implies this one, whatever the data. False if none is found.
    pub fn for_all_data(&self, cx: &Context, is_on_data: &dyn Fn(&Name) -> bool, condition: &Condition) -> Condition {
        let elimination = Elimination { cx, sizes: self, is_on_data };
        elimination.of(condition, 0).and_then(Condition::within_limits).unwrap_or(false.into())
    }
}

/// Removes the data's symbols from a condition, newest first, by substituting the worst value of each.
struct Elimination<'e> {
    cx: &'e Context<'e>,
    sizes: &'e DataSizes<'e>,
    is_on_data: &'e dyn Fn(&Name) -> bool,
}

impl Elimination<'_> {
    fn of(&self, condition: &Condition, depth: usize) -> Result<Condition> {
        self.cx.budget.charge(condition.complexity())?;
        let on_data = condition.symbols().into_iter().filter(|name| (self.is_on_data)(name));
        let Some(name) = on_data.max_by_key(|name| self.sizes.places.get(name)) else { return Ok(condition.clone()) };
        if depth == MOST_DEPTH {
            return Ok(false.into());
        }
        let known = self.sizes.get(&name);
        let (least, most) = match known {
            Some(size) => (&size.least, size.most.as_ref()),
            None => (&Size::ZERO, None),
        };
        let next = |condition: &Condition| self.of(condition, depth + 1);
        let at = |value: &Size| next(&condition.map_sizes(|size| self.substituted(size, &name, value))?);
        if let Some(choice) = known.and_then(|size| size.choice.as_ref()) {
            let side = |side| next(&self.on_side(condition, choice.id, side)?);
            return Ok(side(0)?.and(side(1)?));
        }
        if most == Some(&Size::ONE) {
            return Ok(at(least)?.and(at(&Size::ONE)?));
        }
        match condition {
            Condition::Constant(_) => Ok(condition.clone()),
            Condition::All(members) => Condition::try_all(members.iter().map(next)),
            Condition::Any(members) => Condition::try_any(members.iter().map(next)),
            Condition::Compare(size, Relation::Zero) => {
                Ok(next(&Condition::is_nonnegative(size)?)?.and(next(&Condition::is_nonnegative(&size.neg())?)?))
            }
            Condition::Compare(size, Relation::NonZero) => {
                Ok(next(&Condition::greater(size, &Size::ZERO)?)?.or(next(&Condition::greater(&Size::ZERO, size)?)?))
            }
            Condition::Compare(size, Relation::NonNegative) => match self.worst_value(size, &name, least, most)? {
                Some(worst) => at(worst),
                None => Ok(false.into()),
            },
        }
    }

    /// The bound of a symbol at which the size is least, if the size only rises or only falls with the symbol.
    fn worst_value<'s>(
        &self,
        size: &Size,
        name: &Name,
        least: &'s Size,
        most: Option<&'s Size>,
    ) -> Result<Option<&'s Size>> {
        match size.trend(name) {
            Trend::Constant | Trend::NeverFalls => return Ok(Some(least)),
            Trend::NeverRises if most.is_some() => return Ok(most),
            Trend::NeverRises | Trend::Unknown => {}
        }
        let one_later = self.substituted(size, name, &Size::symbol(name.clone()).add(&Size::ONE)?)?;
        if self.cx.proves(&Condition::at_least(&one_later, size)?)? {
            Ok(Some(least))
        } else if most.is_some() && self.cx.proves(&Condition::at_least(size, &one_later)?)? {
            Ok(most)
        } else {
            Ok(None)
        }
    }

    /// The condition where one side of a choice is taken.
    fn on_side(&self, condition: &Condition, id: usize, side: usize) -> Result<Condition> {
        let chosen = |name: Name| {
            let choice = self.sizes.get(&name)?.choice.as_ref().filter(|choice| choice.id == id)?;
            Some((name, choice.sides[side].clone()))
        };
        let values = condition.symbols().into_iter().filter_map(chosen).collect();
        condition.map_sizes(|size| size.substituted(&values, self.cx.budget))
    }

    fn substituted(&self, size: &Size, name: &Name, value: &Size) -> Result<Size> {
        size.substituted(&BTreeMap::from([(name.clone(), value.clone())]), self.cx.budget)
    }
}
