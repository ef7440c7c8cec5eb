//! Counts with bounds, and their sums over many tensors.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::context::Context;
use super::descriptor::Descriptor;
use super::error::{Error, Reason, Result};
use super::symbolic::{Bounds, Declarations, Prover, Size, is_anonymous};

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
        let Some(size) = size else {
            (self.exact, self.bounds.upper) = (None, None);
            return Ok(());
        };
        let Bounds { lower, upper } = Self::of_count(prover, size.clone())?.bounds;
        // A lower bound stays one when it is cut to fit.
        self.bounds.lower = self.bounds.lower.map(|sum| sum.saturating_add(lower.unwrap_or(0)));
        self.bounds.upper = self.bounds.upper.zip(upper).and_then(|(sum, upper)| sum.checked_add(upper));
        let Some(sum) = &self.exact else { return Ok(()) };
        prover.budget.charge(sum.parts() + size.parts())?;
        self.exact = match sum.add(size).and_then(Size::fitted) {
            Ok(sum) => Some(sum),
            Err(error) if error.reason() == Reason::Overflow => return Err(Error::overflow("the total")),
            Err(_) => None,
        };
        Ok(())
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
    numel: Quantity,
    nbytes: Quantity,
    symbols: Declarations,
    anonymous: usize,
}

impl Totals {
    pub fn add(&mut self, Descriptor { tensor, scope }: &Descriptor) -> Result<()> {
        let budget = Budget::default();
        let mut cx = Context::over(scope.clone(), &budget);
        let (mut numel, mut nbytes) = (tensor.numel(&cx)?, tensor.nbytes(&cx)?);
        let mut new_names = BTreeMap::new();
        for name in tensor.symbols().into_iter().filter(|name| is_anonymous(name)) {
            new_names.insert(name, format!("_{}", self.anonymous).into());
            self.anonymous += 1;
        }
        if !new_names.is_empty() {
            let new_name = |name: &_| new_names.get(name).cloned();
            for size in nbytes.iter_mut().chain([&mut numel]) {
                *size = size.renamed(&new_name, &budget)?;
            }
            cx.scope = scope.iter().map(|(name, range)| (new_name(name).unwrap_or(name.clone()), *range)).collect();
        }
        self.count += 1;
        self.numel.add(cx.prover(), Some(&numel))?;
        self.nbytes.add(cx.prover(), nbytes.as_ref())?;
        if self.numel.exact.is_some() || self.nbytes.exact.is_some() {
            for name in numel.symbols() {
                let symbol = cx.scope[&name].declaration(name);
                self.symbols.declare(&symbol)?;
                self.symbols.range(&symbol)?;
            }
        }
        Ok(())
    }

    /// The elements and the bytes.
    pub fn sums(&self) -> [Quantity; 2] {
        let (scope, budget) = (self.symbols.scope().unwrap_or_default(), Budget::default());
        // The running bounds hold too, should the tighter ones be out of reach.
        [&self.numel, &self.nbytes]
            .map(|sum| sum.tightened(Prover { scope: &scope, budget: &budget }).unwrap_or(sum.clone()))
    }
}
