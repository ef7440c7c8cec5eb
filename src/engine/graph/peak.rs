//! The most bytes of activations that are live at once, at every input size.
//!
//! The live bytes at a node are a formula in the sizes, and which node has the most depends on the sizes. So the peak
//! is the largest of a few sums: the *front* of those that no other sum is known to cover.

use super::liveness::lifetimes;
use super::structure::{Block, Graph, ValueId};
use super::sums::{Basis, Sum};
use crate::engine::context::{Context, defined_everywhere, indicator};
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_NODE_STEPS;
use crate::engine::symbolic::{Bounds, Condition, Size, Truth};

/// An exact peak of more sums than this is not given.
const MOST_EXACT_SUMS: usize = 64;
/// Past this many sums, some are merged however far apart they are.
const MOST_CLOSE_SUMS: usize = 32;
/// Fewer will do once the peak is only a bound.
const MOST_LOOSE_SUMS: usize = 8;
/// Merging near ties adds at most one part in this many.
const TIE: i128 = 25;

/// How far above the true peak the sums may be. Every check evaluates them, so fewer sums make checks cheaper.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    /// No sums are merged.
    Exact,
    /// Sums that nearly tie are merged. An ONNX graph has hundreds of ties that differ by a few scalars.
    Close,
    /// Likewise, but into fewer sums. It suits a graph with sizes that the data decides, whose peak is a bound anyway.
    Bound,
}

pub(crate) struct Peak {
    /// The peak is the largest of these. Empty if some value's size is not known.
    pub sums: Vec<Size>,
    pub bounds: Bounds,
    /// Whether merging may have added more than it does for near ties.
    pub is_loose: bool,
}

/// The live bytes at some node.
struct Candidate {
    sum: Sum,
    /// The part of the sum that merging has added.
    added: Sum,
}

struct Search<'c> {
    cx: &'c Context<'c>,
    graph: &'c Graph<'c>,
    basis: Basis<'c>,
    precision: Precision,
    /// How many times the buffer that a value owns counts.
    times: &'c dyn Fn(ValueId) -> i128,
    has_unknown_size: bool,
    is_loose: bool,
}

/// The sums hold wherever the context's facts do.
pub(crate) fn peak(cx: &Context, graph: &Graph, precision: Precision) -> Result<Peak> {
    let mut search = Search::new(cx, graph, precision);
    let mut front = search.front(&graph.main, false)?;
    cx.budget.start_share(MAX_NODE_STEPS);
    search.shorten(&mut front)?;

    let mut bounds = search.bounds(&front)?;
    let mut sums = Vec::new();
    if search.has_unknown_size {
        bounds.upper = None;
    } else {
        sums = search.expressions(&front)?;
    }
    sort_for_reading(&mut sums);
    Ok(Peak { sums, bounds, is_loose: search.is_loose })
}

/// A block's peak, with a multiple of each buffer.
pub(crate) struct Share<'b> {
    pub block: &'b Block<'b>,
    /// By the value that owns the buffer.
    pub percent: &'b dyn Fn(ValueId) -> i128,
}

/// Sums of which the largest bounds the share and the other block's peak together, once for each of `scales`, which
/// are percents of the share. `None` if some value's size is not known.
///
/// The other peak is first merged into one sum, so there are no more sums than the share alone has.
pub(crate) fn sum_of_peaks<const N: usize>(
    cx: &Context,
    graph: &Graph,
    share: Share,
    scales: [i128; N],
    other: &Block,
    precision: Precision,
) -> Result<Option<[Vec<Size>; N]>> {
    let mut search = Search { times: share.percent, ..Search::new(cx, graph, precision) };
    let mut front = search.front(share.block, false)?;
    cx.budget.start_share(MAX_NODE_STEPS);
    search.shorten(&mut front)?;
    search.times = &|_| 1;
    let mut rest = Sum::default();
    for candidate in search.front(other, false)? {
        let missing = search.basis.shortfall(&rest, &candidate.sum)?;
        rest.add(&missing, 1);
    }
    if search.has_unknown_size {
        return Ok(None);
    }
    let mut lists = [const { Vec::new() }; N];
    for (sums, scale) in lists.iter_mut().zip(scales) {
        cx.budget.start_share(MAX_NODE_STEPS);
        for candidate in &front {
            let mut sum = candidate.sum.basis_points(scale);
            sum.add(&rest, 1);
            sums.push(search.basis.expression(&sum)?);
        }
        sort_for_reading(sums);
    }
    Ok(Some(lists))
}

/// People read the first few, so those that win at large sizes lead.
fn sort_for_reading(sums: &mut [Size]) {
    sums.sort_by_cached_key(|sum| std::cmp::Reverse(sum.evaluate(&|_| Some(512))));
}

impl<'c> Search<'c> {
    fn new(cx: &'c Context<'c>, graph: &'c Graph<'c>, precision: Precision) -> Self {
        let basis = Basis::new(cx, &graph.types);
        Self { cx, graph, basis, precision, times: &|_| 1, has_unknown_size: false, is_loose: false }
    }

    /// Sweeps the block's steps, and offers the live bytes wherever they are about to fall.
    fn front(&mut self, block: &Block, is_subgraph: bool) -> Result<Vec<Candidate>> {
        let mut front = vec![Candidate { sum: Sum::default(), added: Sum::default() }];
        let mut unallocated = lifetimes(self.graph, block).into_iter().peekable();
        let mut freed_after = vec![Sum::default(); block.nodes.len() + 1];
        let mut live = Sum::default();
        let mut has_grown = false;
        for step in 0..=block.nodes.len() {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            let mut written = Sum::default();
            while let Some(buffer) = unallocated.next_if(|buffer| buffer.first_step() == step) {
                let Some(bytes) = self.basis.bytes(buffer.tensors(self.graph), is_subgraph)? else {
                    self.has_unknown_size = true;
                    continue;
                };
                let freed = &mut freed_after[buffer.last_step];
                self.cx.budget.charge(((live.len() + freed.len()) * bytes.len()) as u64 / 8)?;
                let times = (self.times)(buffer.owner);
                live.add(&bytes, times);
                freed.add(&bytes, times);
                if buffer.written_at.is_some() {
                    written.add(&bytes, times);
                }
                has_grown = true;
            }
            for subgraph in block.nodes.get(step).into_iter().flat_map(|node| &node.subgraphs) {
                for Candidate { mut sum, added } in self.front_where_taken(subgraph)? {
                    sum.add(&live, 1);
                    if subgraph.hands_over_outputs {
                        sum.add(&written, -1);
                    }
                    self.offer(&mut front, &sum, added)?;
                }
            }
            if has_grown && !freed_after[step].is_empty() {
                self.offer(&mut front, &live, Sum::default())?;
                has_grown = false;
            }
            live.add(&freed_after[step], -1);
        }
        Ok(front)
    }

    /// The front of a subgraph, made 0 at the sizes where it is a branch that is not taken.
    fn front_where_taken(&mut self, subgraph: &Block) -> Result<Vec<Candidate>> {
        let Some(taken_if) = &subgraph.taken_if else { return self.front(subgraph, true) };
        let is_taken = match self.cx.prover().truth(taken_if)? {
            Truth::Never => return Ok(Vec::new()),
            Truth::Always => return self.front(subgraph, true),
            Truth::Depends => defined_everywhere(self.cx, &indicator(self.cx, taken_if)?)?,
        };
        let mut front = self.front(subgraph, true)?;
        for candidate in &mut front {
            candidate.sum = self.basis.times(&candidate.sum, &is_taken)?;
            candidate.added = self.basis.times(&candidate.added, &is_taken)?;
        }
        Ok(front)
    }

    /// Adds a sum to the front unless one there covers it, and drops those that it covers.
    fn offer(&mut self, front: &mut Vec<Candidate>, sum: &Sum, added: Sum) -> Result<()> {
        for index in (0..front.len()).rev() {
            if self.basis.covers(&front[index].sum, sum)? {
                // A candidate that covers one sum tends to cover the next, so it moves to where it is tried first.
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
        // Shortening compares every pair, so the front may first grow to twice its limit. A loose one is merged blindly.
        let room = if self.is_loose { self.most_sums() } else { 2 * self.most_sums() };
        if front.len() > room {
            self.shorten(front)?;
        }
        Ok(())
    }

    fn most_sums(&self) -> usize {
        match self.precision {
            Precision::Exact => MOST_EXACT_SUMS,
            Precision::Close if !self.is_loose => MOST_CLOSE_SUMS,
            Precision::Close | Precision::Bound => MOST_LOOSE_SUMS,
        }
    }

    /// Brings the front within its limit.
    fn shorten(&mut self, front: &mut Vec<Candidate>) -> Result<()> {
        if self.precision == Precision::Exact {
            return self.drop_provably_covered(front);
        }
        if !self.is_loose {
            self.merge_near_ties(front)?;
        }
        while front.len() > self.most_sums() {
            let low = front.swap_remove(1);
            let missing = self.basis.shortfall(&front[0].sum, &low.sum)?;
            front[0].raise(&missing);
            self.is_loose = true;
        }
        Ok(())
    }

    /// The prover sees more than `Basis::covers` does, and costs far more, so it compares only the survivors.
    fn drop_provably_covered(&self, front: &mut Vec<Candidate>) -> Result<()> {
        let mut sums = self.expressions(front)?;
        for index in (0..front.len()).rev() {
            self.cx.budget.start_question();
            let low = sums.remove(index);
            if self.is_provably_covered(&low, &sums)? {
                front.remove(index);
            } else {
                sums.insert(index, low);
            }
        }
        if front.len() > MOST_EXACT_SUMS {
            return Err(Error::limit("nodes that may each have the peak", MOST_EXACT_SUMS));
        }
        Ok(())
    }

    fn is_provably_covered(&self, low: &Size, others: &[Size]) -> Result<bool> {
        for high in others {
            if self.cx.proves(&Condition::at_least(high, low)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn merge_near_ties(&mut self, front: &mut Vec<Candidate>) -> Result<()> {
        for index in (0..front.len()).rev() {
            self.cx.budget.start_share(MAX_NODE_STEPS);
            let low = front.remove(index);
            if !self.absorb(front, &low.sum)? {
                front.push(low);
            }
        }
        Ok(())
    }

    /// Raises the first candidate that nearly covers `low` until it does. False if there is none.
    fn absorb(&mut self, front: &mut [Candidate], low: &Sum) -> Result<bool> {
        for high in front {
            if !self.basis.may_cover(&high.sum, low)? {
                continue;
            }
            // All that is added must stay within one part in TIE of the true sum:
            // TIE*(added + missing) <= sum - added.
            let missing = self.basis.shortfall(&high.sum, low)?;
            let mut least_sum = Sum::default();
            least_sum.add(&high.added, TIE + 1);
            least_sum.add(&missing, TIE);
            if self.basis.covers(&high.sum, &least_sum)? {
                high.raise(&missing);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn expressions(&self, front: &[Candidate]) -> Result<Vec<Size>> {
        front.iter().map(|candidate| self.basis.expression(&candidate.sum)).collect()
    }

    /// The lower bound leaves out what merging has added, so that it bounds the true peak.
    fn bounds(&self, front: &[Candidate]) -> Result<Bounds> {
        let mut bounds = Bounds { lower: Some(0), upper: Some(0) };
        for Candidate { sum, added } in front {
            let mut exact = sum.clone();
            exact.add(added, -1);
            bounds.lower = bounds.lower.max(self.basis.bounds(&exact)?.lower);
            bounds.upper = bounds.upper.zip(self.basis.bounds(sum)?.upper).map(|(a, b)| a.max(b));
        }
        Ok(bounds)
    }
}

impl Candidate {
    fn raise(&mut self, missing: &Sum) {
        self.sum.add(missing, 1);
        self.added.add(missing, 1);
    }
}
