//! Sums of elements and bytes over many tensors.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::descriptor::Descriptor;
use super::error::Result;
use super::size::Size;
use crate::engine::context::Context;
use crate::engine::symbolic::{Declaration, Declarations, Prover, is_anonymous};
use crate::engine::tensor::Quantity;

/// Sums over tensors whose symbols share one scope. It keeps two formulas, however many tensors are added.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub count: i64,
    pub numel: Quantity,
    pub nbytes: Quantity,
    symbols: Declarations,
    anonymous: usize,
}

impl Totals {
    /// The totals of one tensor. Its bounds are proved once here, however many sums it is then added to.
    pub fn of(Descriptor { tensor, scope }: &Descriptor, budget: &Budget) -> Result<Self> {
        let cx = Context::over(scope.clone(), budget);
        let numel = tensor.numel_quantity(&cx)?;
        let mut symbols = Declarations::default();
        for name in numel.exact.iter().flat_map(Size::symbols) {
            symbols.declare(&scope[&name].declaration(name))?;
        }
        Ok(Self { count: 1, nbytes: numel.in_bytes(&cx, tensor.dtype)?, numel, symbols, anonymous: 0 })
    }

    /// The totals of `count` static tensors.
    pub fn counted(count: i64, numel: i64, nbytes: Quantity) -> Self {
        Self { count, numel: numel.into(), nbytes, ..Self::default() }
    }

    pub fn add(&mut self, tensor: &Descriptor) -> Result<()> {
        let budget = Budget::default();
        self.merge(&Self::of(tensor, &budget)?, &budget)
    }

    /// Adds `other`. Its anonymous symbols are renamed, so that they stay distinct from those already here.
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

    /// Tightens the bounds from the whole sums' formulas. If the budget runs out, the summed bounds stay, and are still
    /// true.
    pub fn tighten(&mut self, budget: &Budget) {
        if self.count < 2 {
            return;
        }
        budget.start_question();
        let scope = self.symbols.scope().unwrap_or_default();
        for sum in [&mut self.numel, &mut self.nbytes] {
            if let Ok(tight) = sum.tightened(Prover::over(&scope, budget)) {
                *sum = tight;
            }
        }
    }
}
