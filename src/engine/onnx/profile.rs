//! Live bytes node by node, at one choice of sizes.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::model::ValueId;
use super::timeline::Timeline;
use super::value::{Sequence, Tensor, Value};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Name, Point, Prover, Range, Size};

/// A size that nothing fixes is shown at its limit if that is at most this, and else at the first size that runs.
const LARGEST_SHOWN: i64 = 8192;
const USUAL_SIZES: [i64; 3] = [256, 16, 1];

pub(super) struct Profile {
    pub sizes: Point,
    /// At each node.
    pub live_nbytes: Vec<i64>,
    /// Whether some value has no bound on its size, and so counts as less than it may take.
    pub is_lower_bound: bool,
    pub peak_step: usize,
    /// What is live there with its bytes, the largest first.
    pub at_peak: Vec<(ValueId, Value, i64)>,
}

/// Sizes that meet what is `known`. Those in `batches` are as small as they can be, and the others of a usual size.
pub(super) fn usual_sizes(
    cx: &Context,
    known: Condition,
    symbols: &BTreeSet<Name>,
    batches: &BTreeSet<Name>,
) -> Result<Point> {
    let first_choice = |name: &Name| {
        let Range { min, max } = *cx.scope.get(name)?;
        let size = if batches.contains(name) {
            1
        } else {
            max.filter(|&most| most <= LARGEST_SHOWN).unwrap_or(USUAL_SIZES[0])
        };
        Some((name.to_string(), size.max(min).min(max.unwrap_or(i64::MAX))))
    };
    if let Some(sizes) = symbols.iter().map(first_choice).collect::<Option<Point>>()
        && known.evaluate(&|name| sizes.get(name).copied()) == Some(true)
    {
        return Ok(sizes);
    }
    // The context's own facts bound every size that depends on data too, which makes an example hard to find.
    let prover = Prover::over(&cx.scope, cx.budget);
    let mut chosen = known;
    let mut sizes = Point::new();
    for name in symbols {
        let symbol = Size::symbol(name.clone());
        let most = cx.prover().bounds(&symbol)?.upper.filter(|&most| most <= LARGEST_SHOWN);
        let usual = most.into_iter().chain(USUAL_SIZES).filter(|_| !batches.contains(name));
        for least in usual.chain([1, 0]) {
            // Naming every symbol makes the example give each a value, and so shows that all can have one.
            let others = symbols.iter().filter(|other| !sizes.contains_key(&***other)).take(16);
            let named = others.map(|other| Condition::greater(&Size::symbol(other.clone()), &Size::ZERO));
            let wish = chosen.clone().and(Condition::at_least(&symbol, &least.into())?);
            let wish = if least > 0 { wish.and(Condition::try_all(named)?) } else { wish };
            if let Some(&value) = prover.example(&wish)?.as_ref().and_then(|example| example.get(&**name)) {
                chosen = chosen.and(Condition::is(&symbol, value)?);
                sizes.insert(name.to_string(), value);
                break;
            }
        }
    }
    Ok(sizes)
}

/// The profile where the inputs have these sizes. A size that depends on data is at its bound, or else counts as 0.
pub(super) fn profile(cx: &Context, timeline: &Timeline, sizes: Point) -> Result<Profile> {
    let fixed = sizes.iter().map(|(name, value)| Condition::is(&Size::symbol(name.as_str().into()), *value));
    let fixed = cx.supposing(&Condition::try_all(fixed)?)?;
    let cx = fixed.as_ref().unwrap_or(cx);
    let counter = Counter { cx, has_unbounded: Cell::new(false) };
    let mut live_nbytes = counter.live_bytes(timeline)?;
    let peak_step = (0..live_nbytes.len()).rev().max_by_key(|&step| live_nbytes[step]).unwrap_or(0);
    live_nbytes.truncate(timeline.steps);
    let live = timeline.buffers.iter().filter(|buffer| (buffer.first..=buffer.last).contains(&peak_step));
    let live = live.map(|buffer| Ok((buffer.id, buffer.value.clone(), counter.bytes(&buffer.value)?)));
    let mut at_peak = live.collect::<Result<Vec<_>>>()?;
    at_peak.sort_by_key(|&(_, _, nbytes)| std::cmp::Reverse(nbytes));
    Ok(Profile { sizes, live_nbytes, is_lower_bound: counter.has_unbounded.get(), peak_step, at_peak })
}

struct Counter<'c> {
    cx: &'c Context<'c>,
    has_unbounded: Cell<bool>,
}

impl Counter<'_> {
    /// One count for each step, and one for the end.
    fn live_bytes(&self, timeline: &Timeline) -> Result<Vec<i64>> {
        let cx = self.cx;
        let mut changes = vec![0_i128; timeline.steps + 2];
        for buffer in &timeline.buffers {
            cx.budget.start_question();
            let nbytes = i128::from(self.bytes(&buffer.value)?);
            changes[buffer.first] += nbytes;
            changes[buffer.last + 1] -= nbytes;
        }
        let mut inner = vec![0; timeline.steps + 1];
        for (step, run) in &timeline.inner {
            if run.taken_if.as_ref().map(|taken_if| cx.prover().refutes(taken_if)).transpose()? == Some(true) {
                continue;
            }
            inner[*step] = self.live_bytes(run)?.into_iter().fold(inner[*step], i64::max);
        }
        let mut live = 0;
        let at_step = |(change, inner): (i128, i64)| {
            live += change;
            i64::try_from(live + i128::from(inner)).unwrap_or(i64::MAX)
        };
        Ok(changes.into_iter().zip(inner).map(at_step).collect())
    }

    fn bytes(&self, value: &Value) -> Result<i64> {
        let most = |size: &Size| {
            let most = self.cx.prover().bounds(&self.cx.simplify(size)?)?.upper;
            self.has_unbounded.update(|has| has || most.is_none());
            Ok(most.unwrap_or(0).max(0))
        };
        let of_tensor = |tensor: &Tensor| -> Result<i64> {
            // The bytes of strings are not known.
            self.has_unbounded.update(|has| has || tensor.dtype.bits().is_none());
            let mut bits = i64::from(tensor.dtype.bits().unwrap_or(0));
            for size in &tensor.shape {
                bits = bits.saturating_mul(most(size)?);
            }
            Ok(bits.saturating_add(7) / 8)
        };
        match value {
            Value::Tensor(tensor) => of_tensor(tensor),
            Value::Maybe(inner) => self.bytes(inner),
            Value::Nothing => Ok(0),
            Value::Unknown(_) => {
                self.has_unbounded.set(true);
                Ok(0)
            }
            Value::Sequence(sequence) => match &**sequence {
                Sequence::Alike { length, item } => Ok(of_tensor(item)?.saturating_mul(most(length)?)),
                Sequence::Pieces { whole, .. } => of_tensor(whole),
                Sequence::Items(items) => {
                    items.iter().try_fold(0_i64, |sum, item| Ok(sum.saturating_add(of_tensor(item)?)))
                }
            },
        }
    }
}
