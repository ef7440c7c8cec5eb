//! The order of dimensions in memory, as PyTorch derives it from strides.

use super::dims::{Order, indices, is_empty};
use super::layout::Layout;
use super::memory_format::MemoryFormat;
use super::strides::{channels_last_order, row_major_order};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Condition, Size};

impl Layout {
    /// The condition that dimension `a` lies outside `b` in memory: it has a larger stride, or a larger size at the
    /// same stride. A stride of 0 decides nothing.
    fn is_outside(&self, a: usize, b: usize) -> Result<Condition> {
        let first = &self.strides[a];
        let second = &self.strides[b];
        let by_size = Condition::equal(first, second)?.and(Condition::greater(&self.shape[a], &self.shape[b])?);
        Ok((!Condition::is(second, 0)?).and(Condition::greater(first, second)?.or(by_size)))
    }

    /// The dimensions as PyTorch sorts them at a typical point, and the condition that every comparison in the sort has
    /// the same outcome as there.
    fn sorted_dims(&self, cx: &Context) -> Result<(Order, Condition)> {
        cx.budget.charge(self.rank() as u64 * self.sizes().map(Size::complexity).sum::<u64>())?;
        let value = cx.prover().sample(self.sizes())?;
        let keys: Vec<_> =
            self.strides.iter().zip(&self.shape).map(|(stride, size)| (value(stride), value(size))).collect();
        let mut inner_first = row_major_order(self.rank());
        let mut course = Vec::new();
        inner_first.reverse();
        // PyTorch's insertion sort, which steps over dimensions of stride 0 and leaves them in place.
        for start in 1..self.rank() {
            let mut moving = start;
            for place in (0..start).rev() {
                let a = usize::from(inner_first[place]);
                let b = usize::from(inner_first[moving]);
                let swaps = keys[b].0 != 0 && keys[a] > keys[b];
                let condition = self.is_outside(a, b)?;
                course.push(if swaps { condition } else { !condition });
                if swaps {
                    inner_first.swap(place, moving);
                    moving = place;
                }
            }
        }
        inner_first.reverse();
        Ok((inner_first, Condition::all(course)))
    }

    /// The order of dimensions in a copy of this layout, and the condition under which the order is right.
    pub fn copy_order(&self, cx: &Context) -> Result<(Order, Condition)> {
        let (order, same_course) = self.sorted_dims(cx)?;
        if self.is_static() {
            return Ok((order, same_course));
        }
        // Without broadcasting the sort is total, so it does not matter where size-1 dimensions land.
        let is_unit = |dim: usize| Condition::is(&self.shape[dim], 1);
        let empty = is_empty(cx, &self.shape)?;
        let mut unproved = Vec::new();
        for (place, outer) in indices(&order).enumerate() {
            let mut facts = vec![!Condition::is(&self.strides[outer], 0)?];
            for inner in indices(&order[place + 1..]) {
                let in_order =
                    if outer < inner { !self.is_outside(inner, outer)? } else { self.is_outside(outer, inner)? };
                facts.push(is_unit(inner)?.or(in_order));
            }
            // Prove the facts one by one: many small proofs succeed where a proof of their conjunction runs out of
            // steps.
            for fact in facts {
                let fact = is_unit(outer)?.or(fact);
                if !cx.proves(&empty.clone().or(fact.clone()))? {
                    unproved.push(fact);
                }
            }
        }
        Ok((order, Condition::any([empty, Condition::all(unproved), same_course])))
    }

    /// The result of `Tensor.dim_order()` at a typical point, and the condition under which the result is the same.
    pub fn derived_order(&self, cx: &Context) -> Result<(Order, Condition)> {
        let rank = self.rank();
        let contiguous = self.is_contiguous(cx, MemoryFormat::Contiguous)?;
        let channels_last = self.is_contiguous(cx, MemoryFormat::ChannelsLast)?;
        let only_contiguous = contiguous.clone().and(!channels_last.clone());
        let only_channels_last = channels_last.and(!contiguous);
        let is_typical = |condition: &Condition| {
            let value = cx.prover().sample(self.sizes())?;
            condition.map_sizes(|size| Ok(Size::wide(value(size)))).map(|outcome| outcome == true.into())
        };
        if only_contiguous == true.into() {
            return Ok((row_major_order(rank), only_contiguous));
        }
        let (sorted, same_course) = self.sorted_dims(cx)?;
        let by_sorting = Condition::all([!only_contiguous.clone(), !only_channels_last.clone(), same_course]);
        let mut ways = vec![(sorted, by_sorting), (row_major_order(rank), only_contiguous)];
        ways.extend((rank == 4).then(|| (channels_last_order(rank), only_channels_last)));
        let mut order = ways[0].0.clone();
        for (shortcut, applies) in &ways[1..] {
            if is_typical(applies)? {
                order = shortcut.clone();
            }
        }
        let same = Condition::any(ways.into_iter().filter(|(other, _)| *other == order).map(|(_, applies)| applies));
        Ok((order, same))
    }

    /// The dimensions by falling stride at a typical point.
    pub fn typical_order(&self, cx: &Context) -> Result<Order> {
        let mut order = row_major_order(self.rank());
        let value = cx.prover().sample(self.sizes())?;
        order.sort_by_cached_key(|&dim| {
            let stride = &self.strides[usize::from(dim)];
            let size = &self.shape[usize::from(dim)];
            // Strides too large to tell apart by value still differ in their number of factors.
            std::cmp::Reverse((value(stride), stride.complexity(), value(size)))
        });
        Ok(order)
    }

    /// An order in which strides are proved never to increase, except perhaps where the tensor is empty.
    pub fn descending_order(&self, cx: &Context) -> Result<Option<Order>> {
        if self.follows(cx, 0..self.rank()) {
            return Ok(Some(row_major_order(self.rank())));
        }
        let order = self.typical_order(cx)?;
        if self.follows(cx, indices(&order)) {
            return Ok(Some(order));
        }
        let empty = is_empty(cx, &self.shape)?;
        for (outer, inner) in indices(&order).zip(indices(&order).skip(1)) {
            if !cx.proves(&empty.clone().or(Condition::at_least(&self.strides[outer], &self.strides[inner])?))? {
                return Ok(None);
            }
        }
        Ok(Some(order))
    }

    /// The condition that PyTorch treats the strides as channels-last. They may have gaps.
    pub fn looks_channels_last(&self, cx: &Context) -> Result<Condition> {
        if MemoryFormat::channels_last(self.rank()).is_none() {
            return Ok(false.into());
        }
        let mut facts = vec![!is_empty(cx, &self.shape)?, !Condition::is(&self.strides[1], 0)?];
        let mut reach = Size::ZERO;
        for dim in indices(&channels_last_order(self.rank())).rev() {
            facts.push(Condition::at_least(&self.strides[dim], &reach)?);
            if dim == 0 {
                // If every dimension but the batch has size 1, the layout is ambiguous, and PyTorch takes it for
                // row-major.
                facts.push(!Condition::equal(&reach, &self.strides[1])?);
            }
            reach = cx.wide_mul(&self.strides[dim], &self.shape[dim])?;
        }
        Ok(Condition::all(facts))
    }
}
