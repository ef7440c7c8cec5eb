//! Byte counts as sums of products of factors, where a factor is a size that is never negative.
//!
//! The peak adds and compares the live bytes at every node. As a `Size`, each addition would rebuild a normal form and
//! each comparison would take a proof. In this form both are a pass over a few pairs of integers.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::types::{TensorType, TensorTypeId, TensorTypes};
use crate::engine::context::Context;
use crate::engine::context::defined_everywhere;
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_TERMS;
use crate::engine::size::sizes_bytes;
use crate::engine::symbolic::{Bounds, Function, Prover, Size};
use crate::engine::tensor::{Dims, bytes_of};

/// Past this many terms, a tensor's sizes are not multiplied out.
const MOST_TERMS: usize = 16;
/// Comparing two sums takes the product of their lengths. One this long is far from being an expression anyway.
const MOST_COMPARED_TERMS: usize = 4 * MAX_TERMS;
/// Of the pairs whose order is remembered. There are as many pairs as the square of the sizes.
const MOST_REMEMBERED: usize = 1 << 15;
/// About what one term of a tensor's bytes keeps in memory, with its product.
const TERM_BYTES: usize = 256;

/// Indices of factors, in ascending order.
type Product = SmallVec<[usize; 6]>;

/// Pairs of a product's index and its positive coefficient, by ascending index.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Sum(SmallVec<[(usize, i128); 4]>);

impl Sum {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// That many ten-thousandths of the sum, with each coefficient rounded up.
    pub fn basis_points(&self, points: i128) -> Self {
        let scaled = |&(product, coefficient): &(usize, i128)| (product, (coefficient * points + 9999) / 10_000);
        Self(self.0.iter().map(scaled).collect())
    }

    fn coefficient(&self, product: usize) -> i128 {
        self.0.binary_search_by_key(&product, |term| term.0).map_or(0, |at| self.0[at].1)
    }

    /// Adds `times * other`. Coefficients have 64 bits, and a graph has too few buffers to overflow their sum.
    pub fn add(&mut self, other: &Self, times: i128) {
        for &(product, coefficient) in &other.0 {
            match self.0.binary_search_by_key(&product, |term| term.0) {
                Ok(at) if self.0[at].1 == -times * coefficient => drop(self.0.remove(at)),
                Ok(at) => self.0[at].1 += times * coefficient,
                Err(at) => self.0.insert(at, (product, times * coefficient)),
            }
        }
    }
}

/// How two products compare: `gain*small <= loss*large` at all sizes. Both numbers are positive.
#[derive(Clone, Copy)]
struct Ratio {
    gain: i128,
    loss: i128,
}

/// Gives each distinct item an index.
struct Interner<T> {
    items: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Interner<T> {
    fn new() -> Self {
        Self { items: Vec::new(), indices: HashMap::default() }
    }

    fn index(&mut self, item: T) -> usize {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// Whether the symbols' ranges alone show that `large >= small`. The other facts seldom help here, and cost much.
fn is_at_least(cx: &Context, large: &Size, small: &Size) -> Result<bool> {
    let holds_above_minimum_by = |step: i64| {
        let value = |name: &str| {
            cx.scope.get(name).map(|range| range.min.saturating_add(step).min(range.max.unwrap_or(i64::MAX)))
        };
        large.evaluate(&value) >= small.evaluate(&value)
    };
    // Two sample points rule out most pairs before any proof.
    if ![4096, 0].into_iter().all(holds_above_minimum_by) || large.symbols().is_disjoint(&small.symbols()) {
        return Ok(false);
    }
    Ok(Prover::over(&cx.scope, cx.budget).extremum(Function::Max, &[small.clone(), large.clone()])? == *large)
}

fn check_comparable(high: &Sum, low: &Sum) -> Result<()> {
    if high.len().max(low.len()) > MOST_COMPARED_TERMS {
        return Err(Error::limit("terms in a sum of live bytes", MOST_COMPARED_TERMS));
    }
    Ok(())
}

/// The factors and products that sums are made of, and what is known of how they compare.
pub(super) struct Basis<'c> {
    cx: &'c Context<'c>,
    types: &'c TensorTypes,
    factors: Interner<Size>,
    products: Interner<Product>,
    /// The bytes of each type, by whether its sizes may be negative.
    tensors: HashMap<(TensorTypeId, bool), Rc<Sum>>,
    /// By the indices of a small product and a large one.
    ratios: HashMap<(usize, usize), Option<Ratio>>,
    factor_bounds: RefCell<HashMap<usize, Bounds>>,
    /// Whether the second factor is known to be at least the first.
    is_at_least: HashMap<(usize, usize), bool>,
}

impl<'c> Basis<'c> {
    pub fn new(cx: &'c Context<'c>, types: &'c TensorTypes) -> Self {
        Self {
            cx,
            types,
            factors: Interner::new(),
            products: Interner::new(),
            tensors: HashMap::default(),
            ratios: HashMap::default(),
            factor_bounds: RefCell::default(),
            is_at_least: HashMap::default(),
        }
    }

    /// The bytes of these tensors, if they are known. A size in a branch `may_be_negative` where that is not taken.
    pub fn bytes(&mut self, tensors: Option<&[TensorTypeId]>, may_be_negative: bool) -> Result<Option<Rc<Sum>>> {
        let tensors = match tensors {
            None => return Ok(None),
            Some(&[only]) => return self.tensor_bytes(only, may_be_negative),
            Some(tensors) => tensors,
        };
        self.cx.budget.charge(4 * tensors.len() as u64)?;
        let mut total = Sum::default();
        for &tensor in tensors {
            let Some(bytes) = self.tensor_bytes(tensor, may_be_negative)? else { return Ok(None) };
            total.add(&bytes, 1);
        }
        Ok(Some(total.into()))
    }

    fn tensor_bytes(&mut self, id: TensorTypeId, may_be_negative: bool) -> Result<Option<Rc<Sum>>> {
        if let Some(sum) = self.tensors.get(&(id, may_be_negative)) {
            return Ok(Some(sum.clone()));
        }
        let TensorType { dtype, shape } = self.types.get(id);
        let Some(bits) = dtype.bits() else { return Ok(None) };
        let cx = self.cx;
        let simplified = |size| {
            if may_be_negative {
                cx.max(&cx.simplify(&defined_everywhere(cx, size)?)?, &Size::ZERO)
            } else {
                cx.simplify(size)
            }
        };
        let mut sizes: Dims = shape.iter().map(simplified).collect::<Result<_>>()?;
        if bits % 8 == 0 {
            sizes.push(i64::from(bits / 8).into());
        } else {
            // Packed elements round up to whole bytes, so their bytes are no product of the sizes.
            sizes = bytes_of(cx, &cx.product(&sizes)?, *dtype)?.into_iter().collect();
        }
        let sum = Rc::new(self.multiplied_out(&sizes)?);
        cx.budget.hold(TERM_BYTES * (1 + sum.len()) + sizes_bytes(&sizes))?;
        self.tensors.insert((id, may_be_negative), sum.clone());
        Ok(Some(sum))
    }

    /// The sum times a factor that is never negative.
    pub fn times(&mut self, sum: &Sum, factor: &Size) -> Result<Sum> {
        self.cx.budget.charge(factor.complexity() + 8 * sum.len() as u64)?;
        let factor = self.factors.index(factor.clone());
        let mut scaled = Sum::default();
        for &(product, coefficient) in &sum.0 {
            let mut product = self.products.items[product].clone();
            product.insert(product.partition_point(|&other| other < factor), factor);
            scaled.add(&Sum(smallvec![(self.products.index(product), coefficient)]), 1);
        }
        Ok(scaled)
    }

    /// The product of the sizes, as a sum.
    fn multiplied_out(&mut self, sizes: &[Size]) -> Result<Sum> {
        let mut terms: Vec<(Product, i64)> = vec![(Product::new(), 1)];
        for size in sizes {
            let parts = self.parts(size, MOST_TERMS / terms.len().max(1))?;
            let mut multiplied = Vec::new();
            for (product, coefficient) in &terms {
                for (factors, times) in &parts {
                    let wide = i128::from(*coefficient).checked_mul(*times);
                    let Some(coefficient) = wide.and_then(|wide| i64::try_from(wide).ok()) else {
                        return Err(Error::overflow("the size of a tensor"));
                    };
                    multiplied.push((product.iter().chain(factors).copied().collect(), coefficient));
                }
            }
            terms = multiplied;
        }
        let mut sum = Sum::default();
        for (mut product, coefficient) in terms {
            product.sort_unstable();
            sum.add(&Sum(smallvec![(self.products.index(product), coefficient.into())]), 1);
        }
        Ok(sum)
    }

    /// The size as its terms if there are at most `most` and none is negative, or else as one factor.
    fn parts(&mut self, size: &Size, most: usize) -> Result<SmallVec<[(Product, i128); 2]>> {
        self.cx.budget.charge(4 * size.complexity())?;
        let mut parts = SmallVec::new();
        for term in size.all_terms() {
            let mut product = Product::new();
            let mut is_nonnegative = term.coefficient > 0;
            for (atom, power) in term.factors {
                let factor = self.factors.index(atom.into());
                is_nonnegative &= self.bounds_of(factor)?.lower >= Some(0);
                product.extend(std::iter::repeat_n(factor, power as usize));
            }
            if !is_nonnegative || parts.len() == most {
                return Ok(smallvec![(smallvec![self.factors.index(size.clone())], 1)]);
            }
            parts.push((product, term.coefficient));
        }
        Ok(parts)
    }

    fn bounds_of(&self, factor: usize) -> Result<Bounds> {
        if let Some(&known) = self.factor_bounds.borrow().get(&factor) {
            return Ok(known);
        }
        let bounds = self.cx.prover().bounds(&self.factors.items[factor])?;
        self.factor_bounds.borrow_mut().insert(factor, bounds);
        Ok(bounds)
    }

    /// How the two products compare, if some multiple of `large` covers `small`.
    fn ratio(&mut self, small: usize, large: usize) -> Result<Option<Ratio>> {
        if let Some(&known) = self.ratios.get(&(small, large)) {
            return Ok(known);
        }
        if self.ratios.len() + self.is_at_least.len() > MOST_REMEMBERED {
            self.ratios.clear();
            self.is_at_least.clear();
        }
        let ratio = self.work_out_ratio(small, large)?;
        self.ratios.insert((small, large), ratio);
        Ok(ratio)
    }

    /// Pairs each factor of `small` with one of `large` that is at least as great. A factor of `small` with no partner
    /// counts at its upper bound, and a spare factor of `large` at its lower bound.
    fn work_out_ratio(&mut self, small: usize, large: usize) -> Result<Option<Ratio>> {
        let mut spare = self.products.items[large].clone();
        let mut unmatched = Product::new();
        for &factor in &self.products.items[small] {
            match spare.iter().position(|&other| other == factor) {
                Some(at) => drop(spare.remove(at)),
                None => unmatched.push(factor),
            }
        }
        let mut loss = 1_i64;
        for factor in unmatched {
            if let Some(at) = self.first_at_least(&spare, factor)? {
                spare.remove(at);
            } else if let Some(grown) = self.bounds_of(factor)?.upper.and_then(|most| loss.checked_mul(most.max(1))) {
                loss = grown;
            } else {
                return Ok(None);
            }
        }
        let mut gain = 1_i64;
        for factor in spare {
            let Some(least @ 1..) = self.bounds_of(factor)?.lower else { return Ok(None) };
            gain = gain.saturating_mul(least);
        }
        Ok(Some(Ratio { gain: gain.into(), loss: loss.into() }))
    }

    /// The place of the first candidate that is known to be at least the factor.
    fn first_at_least(&mut self, candidates: &[usize], factor: usize) -> Result<Option<usize>> {
        let size = &self.factors.items[factor];
        for (at, &other) in candidates.iter().enumerate() {
            let is_large_enough = match self.is_at_least.entry((factor, other)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let other = &self.factors.items[other];
                    *new.insert(is_at_least(self.cx, other, size)?)
                }
            };
            if is_large_enough {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// What must be added to `high` for it to be at least `low` at all sizes.
    pub fn shortfall(&mut self, high: &Sum, low: &Sum) -> Result<Sum> {
        self.unpaid_terms(high, low, usize::MAX)
    }

    /// The first `most_terms` terms of the shortfall. A term that `low` has more of is a debt, and one that `high` has
    /// more of is a credit. A credit pays a debt at the ratio between their products.
    fn unpaid_terms(&mut self, high: &Sum, low: &Sum, most_terms: usize) -> Result<Sum> {
        check_comparable(high, low)?;
        self.cx.budget.charge((high.len() + low.len()) as u64)?;
        let surplus = |of: &Sum, over: &Sum| -> SmallVec<[(usize, i128); 16]> {
            let gaps = of.0.iter().map(|&(product, coefficient)| (product, coefficient - over.coefficient(product)));
            gaps.filter(|&(_, gap)| gap > 0).collect()
        };
        let mut debts = surplus(low, high);
        let mut missing = Sum::default();
        if debts.is_empty() {
            return Ok(missing);
        }
        // The largest products are the hardest to pay for, so they choose first, and take the smallest that will do.
        let mut credits = surplus(high, low);
        debts.sort_by_key(|&(product, _)| std::cmp::Reverse(self.products.items[product].len()));
        credits.sort_by_key(|&(product, _)| self.products.items[product].len());
        for (product, mut debt) in debts {
            self.cx.budget.charge(credits.len() as u64)?;
            for (other, credit) in credits.iter_mut().filter(|(_, credit)| *credit > 0) {
                let Some(Ratio { gain, loss }) = self.ratio(product, *other)? else { continue };
                let paid = debt.min(credit.saturating_mul(gain) / loss);
                debt -= paid;
                // The credit that this takes is rounded up.
                *credit -= (paid * loss - 1).div_euclid(gain) + 1;
                if debt == 0 {
                    break;
                }
            }
            if debt > 0 {
                missing.add(&Sum(smallvec![(product, debt)]), 1);
                if missing.len() == most_terms {
                    break;
                }
            }
        }
        Ok(missing)
    }

    /// Whether some multiple of `high` covers `low`. Most pairs of sums fail this at their newest product.
    pub fn may_cover(&mut self, high: &Sum, low: &Sum) -> Result<bool> {
        check_comparable(high, low)?;
        'products: for &(product, _) in low.0.iter().rev().filter(|term| high.coefficient(term.0) == 0) {
            self.cx.budget.charge(high.len() as u64)?;
            for &(other, _) in high.0.iter().rev() {
                if self.ratio(product, other)?.is_some() {
                    continue 'products;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether `high >= low` is shown for all sizes.
    pub fn covers(&mut self, high: &Sum, low: &Sum) -> Result<bool> {
        Ok(self.may_cover(high, low)? && self.unpaid_terms(high, low, 1)?.is_empty())
    }

    pub fn expression(&self, sum: &Sum) -> Result<Size> {
        let mut total = Size::ZERO;
        for &(product, coefficient) in &sum.0 {
            let mut term = Size::wide(coefficient);
            for &factor in &self.products.items[product] {
                term = self.cx.mul(&term, &self.factors.items[factor])?;
            }
            total = self.cx.add(&total, &term)?;
        }
        Ok(total)
    }

    pub fn bounds(&self, sum: &Sum) -> Result<Bounds> {
        let mut lower = 0_i64;
        let mut upper = Some(0_i64);
        for &(product, coefficient) in &sum.0 {
            let mut most = i64::try_from(coefficient).ok();
            let mut least = most.unwrap_or(i64::MAX);
            for &factor in &self.products.items[product] {
                let bounds = self.bounds_of(factor)?;
                least = least.saturating_mul(bounds.lower.unwrap_or(0).max(0));
                most = most.zip(bounds.upper).and_then(|(product, factor)| product.checked_mul(factor));
            }
            lower = lower.saturating_add(least);
            upper = upper.zip(most).and_then(|(sum, term)| sum.checked_add(term));
        }
        Ok(Bounds { lower: Some(lower), upper })
    }
}
