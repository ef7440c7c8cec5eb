//! Picks sizes at which to show a graph's memory, where the user gives none.

use std::collections::BTreeSet;

use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Name, Point, Prover, Range, Size};

/// A size is shown at its limit if that is at most this.
const LARGEST_SHOWN: i64 = 8192;
/// Any other size is shown at the first of these from which the model runs.
const USUAL_SIZES: [i64; 3] = [256, 16, 1];
/// The symbols that one search keeps positive beside the one that it chooses.
const MOST_OTHERS: usize = 16;

/// Sizes that meet what is `known`. Those in `batches` are as small as they can be, and the others of a usual size.
pub(crate) fn usual_sizes(
    cx: &Context,
    known: Condition,
    symbols: &BTreeSet<Name>,
    batches: &BTreeSet<Name>,
) -> Result<Point> {
    let first_choice = |name: &Name| {
        let Range { min, max } = *cx.scope.get(name)?;
        let size = match max {
            _ if batches.contains(name) => 1,
            Some(limit @ ..=LARGEST_SHOWN) => limit,
            _ => USUAL_SIZES[0],
        };
        Some((name.to_string(), size.max(min).min(max.unwrap_or(i64::MAX))))
    };
    if let Some(sizes) = symbols.iter().map(first_choice).collect::<Option<Point>>()
        && known.evaluate(&|name| sizes.get(name).copied()) == Some(true)
    {
        return Ok(sizes);
    }
    searched_sizes(cx, known, symbols, batches)
}

/// Chooses the symbols one at a time, each with an example that shows that the rest can still have values.
fn searched_sizes(
    cx: &Context,
    mut chosen: Condition,
    symbols: &BTreeSet<Name>,
    batches: &BTreeSet<Name>,
) -> Result<Point> {
    // The context's own facts bound every size that depends on data too, which makes an example hard to find.
    let prover = Prover::over(&cx.scope, cx.budget);
    let mut sizes = Point::new();
    for name in symbols {
        let symbol = Size::symbol(name.clone());
        let limit = cx.prover().bounds(&symbol)?.upper.filter(|&limit| limit <= LARGEST_SHOWN);
        let usual = limit.into_iter().chain(USUAL_SIZES).filter(|_| !batches.contains(name));
        for least in usual.chain([1, 0]) {
            let mut wish = chosen.clone().and(Condition::at_least(&symbol, &least.into())?);
            if least > 0 {
                let others = symbols.iter().filter(|other| !sizes.contains_key(&***other)).take(MOST_OTHERS);
                let are_positive = others.map(|other| Condition::greater(&Size::symbol(other.clone()), &Size::ZERO));
                wish = wish.and(Condition::try_all(are_positive)?);
            }
            if let Some(&value) = prover.example(&wish)?.as_ref().and_then(|example| example.get(&**name)) {
                chosen = chosen.and(Condition::is(&symbol, value)?);
                sizes.insert(name.to_string(), value);
                break;
            }
        }
    }
    Ok(sizes)
}
