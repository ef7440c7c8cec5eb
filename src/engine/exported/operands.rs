//! How an op's operands must fit each other, where its kernel checks the fit and tracing does not.
//!
//! `conformance/exported/operand_sweep.py` finds such ops.

use super::call::{Call, all_at_least, axis};
use super::ledger::Demand::{self, Assumed, Required};
use crate::engine::{Condition, Dtype, Size};

/// `None` if a size or an argument cannot be read, or the ranks do not fit.
pub(super) fn demands(call: &Call) -> Option<Vec<Demand>> {
    let shape = |name| call.shape(call.node.tensor(name)?);
    let without_dim = |sizes| without(sizes, call.dim(0)?);
    Some(match call.op {
        "index_put" => written_by_index(call, &shape("values")?)?,
        "index_add" => vec![Required(same(&without_dim(call.input()?)?, &without_dim(shape("source")?)?)?)],
        "slice_scatter" => vec![Required(same(&without_dim(call.input()?)?, &without_dim(shape("src")?)?)?)],
        "select_scatter" => vec![Required(same(&without_dim(call.input()?)?, &shape("src")?)?)],
        "masked_select" => vec![Required(broadcast_together(&call.input()?, &shape("mask")?)?)],
        // Tracing does not look at the addend if `beta` is 0.
        "addmm" | "baddbmm" => vec![Assumed(broadcasts_to(&call.input()?, &call.output()?)?)],
        "nll_loss_nd" | "cross_entropy_loss" => match (call.input()?, shape("target")?) {
            (scores, target) if scores.len() > target.len().max(1) => {
                vec![Required(same(&without(scores, 1)?, &target)?)]
            }
            _ => Vec::new(),
        },
        // If the keys and the values differ in length, the fused kernel may read past the shorter instead of failing.
        "scaled_dot_product_attention" => {
            let key = without(shape("key")?, -1)?;
            let value = without(shape("value")?, -1)?;
            vec![Assumed(each_pair(&key, &value, |key, value| Condition::equal(key, value).ok())?)]
        }
        _ => Vec::new(),
    })
}

/// What `index_put` demands: its indices broadcast together, and its values broadcast to the shape that they pick.
fn written_by_index(call: &Call, values: &[Size]) -> Option<Vec<Demand>> {
    let table = call.input()?;
    let places = call.node.argument("indices")?.places();
    let first = places.iter().position(Option::is_some)?;
    let last = places.iter().rposition(Option::is_some)?;
    let indices: Vec<_> = places.iter().flatten().copied().collect();
    let is_mask = |index: &&str| matches!(call.dtype(index), Some(Dtype::Bool | Dtype::Uint8));
    // The file `indices` handles whatever depends on the number of elements that a mask picks.
    if let Some(mask) = indices.iter().copied().find(is_mask) {
        if indices.len() > 1 {
            return Some(Vec::new());
        }
        let row = table.get(first + call.shape(mask)?.len()..)?;
        if values.len() > first + 1 + row.len() {
            return None;
        }
        return Some(vec![Required(each_pair(values, row, stretches_to)?)]);
    }

    let mut demands = Vec::new();
    let mut common = Vec::new();
    for index in &indices {
        let shape = call.shape(index)?;
        demands.extend([Assumed(all_at_least(&shape, 1)?), Required(broadcast_together(&shape, &common)?)]);
        common = longest_sizes(call, shape, common)?;
    }
    let is_kept = |dim: &usize| places.get(*dim).is_none_or(Option::is_none);
    let mut picked: Vec<_> = (0..table.len()).filter(is_kept).map(|dim| table[dim].clone()).collect();
    // The indices' dimensions come first if there is a gap among them.
    let place = if last - first < indices.len() { first } else { 0 };
    if last >= table.len() {
        return None;
    }
    picked.splice(place..place, common);
    demands.push(Required(broadcasts_to(values, &picked)?));
    Some(demands)
}

/// The shape that two broadcast to, if neither is empty.
fn longest_sizes(call: &Call, a: Vec<Size>, b: Vec<Size>) -> Option<Vec<Size>> {
    let (mut longer, shorter) = if a.len() < b.len() { (b, a) } else { (a, b) };
    for (size, other) in longer.iter_mut().rev().zip(shorter.iter().rev()) {
        *size = call.cx.max(size, other).ok()?;
    }
    Some(longer)
}

fn without(mut sizes: Vec<Size>, dim: i64) -> Option<Vec<Size>> {
    sizes.remove(axis(dim, sizes.len())?);
    Some(sizes)
}

/// The condition that `fit` holds of each pair of sizes, with the shapes aligned at their last axis.
fn each_pair(a: &[Size], b: &[Size], fit: impl Fn(&Size, &Size) -> Option<Condition>) -> Option<Condition> {
    let pairs = a.iter().rev().zip(b.iter().rev());
    pairs.map(|(a, b)| fit(a, b)).collect::<Option<Vec<_>>>().map(Condition::all)
}

fn same(a: &[Size], b: &[Size]) -> Option<Condition> {
    each_pair(a, b, |a, b| Condition::equal(a, b).ok()).filter(|_| a.len() == b.len())
}

pub(super) fn stretches_to(size: &Size, whole: &Size) -> Option<Condition> {
    Some(Condition::equal(size, whole).ok()?.or(Condition::is(size, 1).ok()?))
}

fn broadcasts_to(shape: &[Size], whole: &[Size]) -> Option<Condition> {
    each_pair(shape, whole, stretches_to).filter(|_| shape.len() <= whole.len())
}

fn broadcast_together(a: &[Size], b: &[Size]) -> Option<Condition> {
    each_pair(a, b, |a, b| Some(stretches_to(a, b)?.or(Condition::is(b, 1).ok()?)))
}
