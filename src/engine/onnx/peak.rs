//! The most bytes of activations that are live at once, as the largest of a few sums.

use super::sums::{Basis, Sum};
use super::timeline::Timeline;
use crate::engine::context::Context;
use crate::engine::context::{defined_everywhere, indicator};
use crate::engine::error::Result;
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::symbolic::{Bounds, Size, Truth};

/// Past this many sums, some are merged however far apart they are.
const MOST_SUMS: usize = 32;
/// Fewer will do from then on, or where sizes depend on data, since the peak is then only a bound.
const MOST_LOOSE_SUMS: usize = 8;
/// Merging near ties adds at most one part in this many.
const TIE: i128 = 25;

pub(super) struct Peak {
    /// Empty if some value's size is not known.
    pub sums: Vec<Size>,
    pub bounds: Bounds,
    /// Whether merging may have added more than it does for near ties.
    pub is_loose: bool,
}

/// The live bytes at some node, and how much of that merging has added.
struct Candidate {
    sum: Sum,
    added: Sum,
}

struct Search<'c> {
    cx: &'c Context<'c>,
    basis: Basis<'c>,
    has_unknown_size: bool,
    is_loose: bool,
    most_sums: usize,
}

pub(super) fn peak(cx: &Context, timeline: &Timeline, is_on_data: bool) -> Result<Peak> {
    let most_sums = if is_on_data { MOST_LOOSE_SUMS } else { MOST_SUMS };
    let mut search = Search { cx, basis: Basis::new(cx), has_unknown_size: false, is_loose: false, most_sums };
    let mut front = search.front(timeline, false)?;
    cx.budget.start_share(MAX_NODE_STEPS);
    search.merge_ties(&mut front)?;
    let mut bounds = Bounds { lower: Some(0), upper: Some(0).filter(|_| !search.has_unknown_size) };
    for Candidate { sum, added } in &front {
        let mut exact = sum.clone();
        exact.add(added, -1);
        bounds.lower = bounds.lower.max(search.basis.bounds(&exact)?.lower);
        bounds.upper = bounds.upper.zip(search.basis.bounds(sum)?.upper).map(|(a, b)| a.max(b));
    }
    let known = front.iter().filter(|_| !search.has_unknown_size);
    let mut sums = known.map(|candidate| search.basis.expression(&candidate.sum)).collect::<Result<Vec<_>>>()?;
    // People read the first few, so those that win at large sizes lead.
    sums.sort_by_cached_key(|sum| std::cmp::Reverse(sum.evaluate(&|_| Some(512))));
    Ok(Peak { sums, bounds, is_loose: search.is_loose })
}

impl Search<'_> {
    /// The sums of live bytes that no other is known to cover.
    fn front(&mut self, timeline: &Timeline, is_nested: bool) -> Result<Vec<Candidate>> {
        let mut front = vec![Candidate { sum: Sum::default(), added: Sum::default() }];
        let mut born = timeline.buffers.iter().peekable();
        let mut inner = timeline.inner.iter().peekable();
        let mut live = Sum::default();
        let mut has_grown = false;
        let mut dying = vec![Sum::default(); timeline.steps + 1];
        for step in 0..=timeline.steps {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            while let Some(buffer) = born.next_if(|buffer| buffer.first == step) {
                let Some(bytes) = self.basis.bytes(&buffer.value, is_nested)? else {
                    self.has_unknown_size = true;
                    continue;
                };
                self.cx.budget.charge(((live.len() + dying[buffer.last].len()) * bytes.len()) as u64 / 8)?;
                live.add(&bytes, 1);
                dying[buffer.last].add(&bytes, 1);
                has_grown = true;
            }
            while let Some((_, run)) = inner.next_if(|(at, _)| *at == step) {
                for mut candidate in self.front_where_taken(run)? {
                    candidate.sum.add(&live, 1);
                    self.offer(&mut front, &candidate.sum, candidate.added)?;
                }
            }
            // Only a sum that is about to fall can be a peak.
            if !dying[step].is_empty() && std::mem::take(&mut has_grown) {
                self.offer(&mut front, &live, Sum::default())?;
            }
            live.add(&dying[step], -1);
        }
        Ok(front)
    }

    /// The sums of a subgraph's run, made 0 at the sizes where it is a branch that is not taken.
    fn front_where_taken(&mut self, run: &Timeline) -> Result<Vec<Candidate>> {
        let Some(taken_if) = &run.taken_if else { return self.front(run, true) };
        let is_taken = match self.cx.prover().truth(taken_if)? {
            Truth::Never => return Ok(Vec::new()),
            Truth::Always => return self.front(run, true),
            Truth::Depends => defined_everywhere(self.cx, &indicator(self.cx, taken_if)?)?,
        };
        let front = self.front(run, true)?;
        let mut scaled = |sum: &Sum| self.basis.times(sum, &is_taken);
        front
            .iter()
            .map(|Candidate { sum, added }| Ok(Candidate { sum: scaled(sum)?, added: scaled(added)? }))
            .collect()
    }

    fn offer(&mut self, front: &mut Vec<Candidate>, sum: &Sum, added: Sum) -> Result<()> {
        // Those that cover most move to the end, where they are tried first.
        for index in (0..front.len()).rev() {
            if self.basis.covers(&front[index].sum, sum)? {
                front[index..].rotate_left(1);
                return Ok(());
            }
        }
        for index in (0..front.len()).rev() {
            if self.basis.covers(sum, &front[index].sum)? {
                front.remove(index);
            }
        }
        front.push(Candidate { sum: sum.clone(), added });
        if front.len() > if self.is_loose { MOST_LOOSE_SUMS } else { 2 * self.most_sums } {
            self.merge_ties(front)?;
        }
        Ok(())
    }

    fn merge_ties(&mut self, front: &mut Vec<Candidate>) -> Result<()> {
        let compared = if self.is_loose { 0 } else { front.len() };
        for index in (0..compared).rev() {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            let low = front.remove(index);
            if !self.absorb(front, &low.sum)? {
                front.push(low);
            }
        }
        while front.len() > if self.is_loose { MOST_LOOSE_SUMS } else { self.most_sums } {
            let low = front.swap_remove(1);
            let missing = self.basis.shortfall(&front[0].sum, &low.sum, false)?;
            front[0].raise(&missing);
            self.is_loose = true;
        }
        Ok(())
    }

    /// Raises the first candidate that nearly covers `low` until it does. False if there is none.
    fn absorb(&mut self, front: &mut [Candidate], low: &Sum) -> Result<bool> {
        for high in front {
            if !self.basis.may_cover(&high.sum, low)? {
                continue;
            }
            let missing = self.basis.shortfall(&high.sum, low, false)?;
            let mut allowance = Sum::default();
            allowance.add(&high.added, TIE + 1);
            allowance.add(&missing, TIE);
            if self.basis.covers(&high.sum, &allowance)? {
                high.raise(&missing);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Candidate {
    fn raise(&mut self, missing: &Sum) {
        self.sum.add(missing, 1);
        self.added.add(missing, 1);
    }
}
