//! Counts with bounds, and their sums over many tensors.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::bytes::bytes_of;
use super::context::Context;
use super::descriptor::Descriptor;
use super::dtype::Dtype;
use super::error::{Error, Reason, Result};
use super::symbolic::{Bounds, Declaration, Declarations, Prover, Size, is_anonymous};

/// A count. Its expression is absent if it is too long, or if part of the count is unknown.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Quantity {
    pub exact: Option<Size>,
    pub bounds: Bounds,
}

impl Default for Quantity {
    fn default() -> Self {
        Self { exact: Some(Size::ZERO), bounds: Bounds { lower: Some(0), upper: Some(0) } }
    }
}

impl Quantity {
    const UNKNOWN: Self = Self { exact: None, bounds: Bounds { lower: Some(0), upper: None } };

    #[inline]
    pub fn of(prover: Prover, size: Size) -> Result<Self> {
        Ok(Self { bounds: prover.bounds(&size)?, exact: Some(size) })
    }

    /// `of`, for elements or bytes. They are never negative, though their expanded form may hide that.
    #[inline]
    pub fn of_count(prover: Prover, count: Size) -> Result<Self> {
        let mut quantity = Self::of(prover, count)?;
        quantity.bounds.lower = quantity.bounds.lower.max(Some(0));
        Ok(quantity)
    }

    /// Adds a count, or for `None` one of which nothing is known.
    pub fn add(&mut self, prover: Prover, size: Option<&Size>) -> Result<()> {
        let other = size.map_or(Ok(Self::UNKNOWN), |size| Self::of_count(prover, size.clone()))?;
        self.merge(&other, prover.budget)
    }

    fn merge(&mut self, Self { exact, bounds }: &Self, budget: &Budget) -> Result<()> {
        // A lower bound stays one when it is cut to fit.
        self.bounds.lower = self.bounds.lower.map(|sum| sum.saturating_add(bounds.lower.unwrap_or(0)));
        self.bounds.upper = self.bounds.upper.zip(bounds.upper).and_then(|(sum, upper)| sum.checked_add(upper));
        let (Some(sum), Some(size)) = (&self.exact, exact) else {
            self.exact = None;
            return Ok(());
        };
        budget.charge(sum.parts() + size.parts())?;
        self.exact = match sum.add(size).and_then(Size::fitted) {
            Ok(sum) => Some(sum),
            Err(error) if error.reason() == Reason::Overflow => return Err(Error::overflow("the total")),
            Err(_) => None,
        };
        Ok(())
    }

    /// The bytes of this many elements. They never fall as the elements grow, so their bounds need no proof.
    fn in_bytes(&self, cx: &Context, dtype: Dtype) -> Result<Self> {
        let Some(elements) = &self.exact else { return Ok(Self::UNKNOWN) };
        let Some(exact) = bytes_of(cx, elements, dtype)? else { return Ok(Self::UNKNOWN) };
        let bytes = |count: Option<i64>| bytes_of(cx, &count?.into(), dtype).ok()??.as_int();
        let lower = bytes(self.bounds.lower).or(self.bounds.lower);
        Ok(Self { exact: Some(exact), bounds: Bounds { lower, upper: bytes(self.bounds.upper) } })
    }

    /// The same count, with bounds from its whole expression: they are tighter than the sum of its parts'.
    pub fn tightened(&self, prover: Prover) -> Result<Self> {
        self.exact
            .as_ref()
            .map_or_else(|| Ok(self.clone()), |sum| Self::of_count(prover, prover.settled(sum)?.fitted()?))
    }
}

/// Sums over tensors whose symbols share one scope. It holds no more than two expressions' worth.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub count: i64,
    pub numel: Quantity,
    pub nbytes: Quantity,
    symbols: Declarations,
    anonymous: usize,
}

impl Totals {
    /// The totals of one tensor. Its one proof is done here, however many sums it then joins.
    pub fn of(Descriptor { tensor, scope }: &Descriptor, budget: &Budget) -> Result<Self> {
        let cx = Context::over(scope.clone(), budget);
        let (elements, mut symbols) = (tensor.numel(&cx)?, Declarations::default());
        elements.symbols().into_iter().try_for_each(|name| symbols.declare(&scope[&name].declaration(name)))?;
        let numel = Quantity::of_count(cx.prover(), elements)?;
        Ok(Self { count: 1, nbytes: numel.in_bytes(&cx, tensor.dtype)?, numel, symbols, anonymous: 0 })
    }

    pub fn add(&mut self, tensor: &Descriptor) -> Result<()> {
        let budget = Budget::default();
        self.merge(&Self::of(tensor, &budget)?, &budget)
    }

    /// Adds `other`, whose anonymous symbols stay its own.
    pub fn merge(&mut self, other: &Self, budget: &Budget) -> Result<()> {
        let mut new_names = BTreeMap::new();
        for symbol in other.symbols.stated().filter(|symbol| is_anonymous(&symbol.name)) {
            new_names.insert(symbol.name.clone(), format!("_{}", self.anonymous).into());
            self.anonymous += 1;
        }
        let new_name = |name: &_| new_names.get(name).cloned();
        self.count += other.count;
        for (sum, part) in [(&mut self.numel, &other.numel), (&mut self.nbytes, &other.nbytes)] {
            let mut part = part.clone();
            if let Some(size) = part.exact.as_mut().filter(|_| sum.exact.is_some() && !new_names.is_empty()) {
                *size = size.renamed(&new_name, budget)?;
            }
            sum.merge(&part, budget)?;
        }
        if self.numel.exact.is_some() || self.nbytes.exact.is_some() {
            for symbol in other.symbols.stated() {
                let symbol = Declaration { name: new_name(&symbol.name).unwrap_or(symbol.name.clone()), ..*symbol };
                self.symbols.declare(&symbol)?;
                self.symbols.range(&symbol)?;
            }
        }
        Ok(())
    }

    /// Takes bounds from the whole sums, as far as the budget goes. Those from their parts hold too.
    pub fn tighten(&mut self, budget: &Budget) {
        if self.count < 2 {
            return;
        }
        budget.start_question();
        let scope = self.symbols.scope().unwrap_or_default();
        for sum in [&mut self.numel, &mut self.nbytes] {
            if let Ok(tight) = sum.tightened(Prover { scope: &scope, budget }) {
                *sum = tight;
            }
        }
    }
}
