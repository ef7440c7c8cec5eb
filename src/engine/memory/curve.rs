//! How the largest batch falls as the inputs grow.

use std::collections::BTreeMap;

use super::plan::FitProblem;
use crate::engine::{Capacity, Error, Footprint, Name};

const SHORTEST: i64 = 16;
/// Where a curve ends if neither the model nor the memory ends it.
const LONGEST: i64 = 1 << 20;
/// The length to answer for when none is given.
const USUAL_LENGTH: i64 = 4096;
/// The same where several sizes grow together, as an image's height and width do.
const USUAL_SIDE: i64 = 512;

pub(crate) struct Curve {
    pub symbol: Name,
    /// The sizes that grow along the curve. The first is the length.
    pub lengths: Vec<Name>,
    /// By rising length. Only the last may have room for `Nothing`.
    pub points: Vec<CurvePoint>,
}

pub(crate) struct CurvePoint {
    pub length: i64,
    /// A value for each of the curve's `lengths`.
    pub sizes: BTreeMap<String, i64>,
    pub capacity: Capacity,
}

impl Curve {
    /// The last point that fits and is no longer than usual, or else the first.
    pub fn usual_point(&self) -> Option<&CurvePoint> {
        let usual = if self.lengths.len() == 1 { USUAL_LENGTH } else { USUAL_SIDE };
        let fitting = self.points.iter().rfind(|point| point.length <= usual && point.capacity != Capacity::Nothing);
        fitting.or(self.points.first())
    }
}

impl FitProblem {
    /// The batch is the first size of the inputs that may vary, and the length is the next. Any `bindings` of those two
    /// are set aside. `None` if the model has no such pair, if its bytes have no bound, or if `may_go_on` says
    /// no before a point.
    pub fn curve(
        &self,
        footprint: &Footprint,
        bindings: &BTreeMap<String, i64>,
        may_go_on: impl Fn() -> bool,
    ) -> Result<Option<Curve>, Error> {
        let mut lengths = Vec::new();
        for name in &self.symbols {
            if !footprint.is_determined(name)? {
                lengths.push(name.clone());
            }
        }
        let Some(symbol) = self.largest.as_ref().or(lengths.first()).cloned() else { return Ok(None) };
        lengths.retain(|name| *name != symbol);
        let Some(length) = lengths.first().cloned() else { return Ok(None) };
        let mut footprint = footprint.clone();
        for (name, &value) in bindings.iter().filter(|(name, _)| **name != *symbol && **name != *length) {
            footprint = footprint.bound(&name.as_str().into(), value)?;
        }
        lengths.retain(|name| *name == length || !bindings.contains_key(&**name));

        let mut points = Vec::<CurvePoint>::new();
        for bound in self.bounds_on(&length, &footprint)? {
            if !may_go_on() {
                return Ok(None);
            }
            let Some((sized, sizes)) = at_largest(&footprint, &lengths, bound)? else { continue };
            let length = sizes[&*length];
            if length == 0 || points.last().is_some_and(|last| last.length >= length) {
                continue;
            }
            let capacity = sized.capacity(&symbol, self.room)?;
            points.push(CurvePoint { length, sizes, capacity });
            if capacity == Capacity::Nothing {
                // That nothing is proved to fit may only mean that a size which the data decides has no bound.
                if sized.lowered(&symbol)?.most_bytes()?.is_none() {
                    return Ok(None);
                }
                break;
            }
        }
        Ok(Some(Curve { symbol, lengths, points }))
    }

    /// Doublings, and then the longest that the model takes.
    fn bounds_on(&self, length: &Name, footprint: &Footprint) -> Result<impl Iterator<Item = i64> + use<>, Error> {
        let context = self.context_length.as_ref().filter(|context| context.symbol == *length);
        let longest = context.map_or(LONGEST, |context| context.tokens.min(LONGEST));
        let last = footprint.largest_valid(length, longest)?.unwrap_or(longest);
        let first = if last < 4 * SHORTEST { 1 } else { SHORTEST };
        Ok(std::iter::successors(
            Some(first),
            move |&bound| if bound < last { Some(last.min(2 * bound)) } else { None },
        ))
    }
}

/// The footprint with its sizes at these values.
type AtSizes = (Footprint, BTreeMap<String, i64>);

/// Gives each size in turn the largest value that lets all stay within `bound`. With `total == past + seq`, that is a
/// prompt of `bound` tokens and no past. `None` if the model does not run there.
fn at_largest(footprint: &Footprint, names: &[Name], bound: i64) -> Result<Option<AtSizes>, Error> {
    let mut sized = names.iter().fold(footprint.clone(), |footprint, name| footprint.capped(name, bound));
    let mut sizes = BTreeMap::new();
    for name in names {
        let Some(value) = sized.largest_valid(name, bound)? else { return Ok(None) };
        sized = sized.bound(name, value)?;
        sizes.insert(name.to_string(), value);
    }
    Ok(sized.can_run()?.then_some((sized, sizes)))
}
