//! Substitution, and the part of the normal form that depends on the symbols' ranges.

use super::region::Region;
use super::sign::Signs;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::size::{Atom, Function, Name, Size};

impl Signs<'_> {
    /// `min` or `max` in normal form.
    pub fn extremum(&self, function: Function, arguments: Vec<Size>) -> Result<Size> {
        let nested = self.pruned_extremum(function, arguments)?;
        self.unnested(&nested).unwrap_or(nested).within_limits()
    }

    /// `min` or `max` that is flat, sorted, and without arguments that never win.
    pub fn pruned_extremum(&self, function: Function, arguments: Vec<Size>) -> Result<Size> {
        let mut flat = Vec::new();
        for argument in arguments {
            match argument.as_atom() {
                Some(Atom::Call(inner, nested)) if *inner == function => flat.extend(nested.iter().cloned()),
                _ => flat.push(argument),
            }
        }
        flat.sort_by(Size::structural_order);
        flat.dedup();
        let beats = |winner: &Size, loser: &Size| match (winner.as_wide(), loser.as_wide(), function) {
            (Some(winner), Some(loser), _) => (winner < loser) == (function == Function::Min),
            (_, _, Function::Min) => self.at_least(loser, winner),
            _ => self.at_least(winner, loser),
        };
        let mut kept: Vec<Size> = Vec::new();
        for argument in flat {
            let rivals = if self.fuel.is_spent() { kept.len().saturating_sub(1) } else { 0 };
            if !kept[rivals..].iter().any(|rival| beats(rival, &argument)) {
                let survivors: Vec<_> = kept.drain(rivals..).filter(|rival| !beats(&argument, rival)).collect();
                kept.extend(survivors.into_iter().chain([argument]));
            }
        }
        match <[Size; 1]>::try_from(kept) {
            Ok([only]) => Ok(only),
            Err(several) => Ok(Atom::Call(function, several.into()).into()),
        }
    }

    /// `//` in normal form, as a number if it has just one value.
    pub fn floor_div(&self, dividend: &Size, divisor: &Size, work: &Budget) -> Result<Size> {
        if divisor.as_wide().is_none()
            && self.at_least(divisor, &dividend.add(&Size::ONE)?)
            && self.is_nonnegative(dividend)
        {
            return Ok(Size::ZERO);
        }
        let quotient = dividend.floor_div(divisor, work)?;
        self.replace_atoms(&quotient, work, &mut |atom| Ok(self.region.atom_interval(atom).as_point().map(Size::wide)))
    }

    /// The size with atoms replaced at every depth, and simplified for the region, which must contain the replacements'
    /// symbols. Optional proofs spend `self.fuel`. The steps that cannot be skipped are charged to `work`.
    pub fn rewritten(&self, size: &Size, work: &Budget, replace: &dyn Fn(&Atom) -> Option<Size>) -> Result<Size> {
        self.replace_atoms(size, work, &mut |atom| match (replace(atom), atom) {
            (Some(replacement), _) => Ok(Some(replacement)),
            (None, Atom::Symbol(_)) => Ok(self.region.atom_interval(atom).as_point().map(Size::wide)),
            (None, Atom::Call(function, arguments)) => {
                self.call(*function, arguments, work, |argument| self.rewritten(argument, work, replace)).map(Some)
            }
        })
    }

    /// The size with `change` applied to each polynomial in it, the inner ones first.
    pub fn map_polynomials(&self, size: &Size, work: &Budget, change: &dyn Fn(Size) -> Result<Size>) -> Result<Size> {
        change(self.replace_atoms(size, work, &mut |atom| {
            let Atom::Call(function, arguments) = atom else { return Ok(None) };
            self.call(*function, arguments, work, |argument| self.map_polynomials(argument, work, change)).map(Some)
        })?)
    }

    /// A call in normal form, after `change` is applied to each argument.
    fn call(
        &self,
        function: Function,
        arguments: &[Size],
        work: &Budget,
        change: impl Fn(&Size) -> Result<Size>,
    ) -> Result<Size> {
        let arguments = arguments.iter().map(change).collect::<Result<Vec<_>>>()?;
        match function {
            Function::Floor => self.floor_div(&arguments[0], &arguments[1], work),
            _ => self.extremum(function, arguments),
        }
    }

    fn replace_atoms(
        &self,
        size: &Size,
        work: &Budget,
        replace: &mut dyn FnMut(&Atom) -> Result<Option<Size>>,
    ) -> Result<Size> {
        work.charge(size.complexity())?;
        let mut terms = Vec::new();
        let mut is_changed = false;
        for mut term in size.all_terms() {
            let mut product = Size::ONE;
            let mut kept = term.factors.clone();
            for (atom, power) in std::mem::take(&mut term.factors) {
                let Some(value) = replace(&atom)?.filter(|value| value.as_atom() != Some(&atom)) else { continue };
                kept.retain(|(other, _)| *other != atom);
                is_changed = true;
                for _ in 0..power {
                    work.charge(product.product_cost(&value))?;
                    product = product.mul(&value)?;
                }
            }
            term.factors = kept;
            match product.as_int() {
                Some(1) => terms.push(term),
                _ => terms.extend(Size::from_terms([term])?.mul(&product)?.all_terms()),
            }
        }
        if is_changed { Size::from_terms(terms) } else { Ok(size.clone()) }
    }
}

impl Size {
    /// The size with some symbols under other names.
    pub(crate) fn renamed(&self, new_name: &dyn Fn(&Name) -> Option<Name>, budget: &Budget) -> Result<Self> {
        self.replaced(
            &|atom| if let Atom::Symbol(name) = atom { new_name(name).map(Self::symbol) } else { None },
            budget,
        )
    }

    /// The size with some atoms replaced, at every depth. It makes no use of ranges.
    pub(crate) fn replaced(&self, replace: &dyn Fn(&Atom) -> Option<Self>, budget: &Budget) -> Result<Self> {
        Signs::new(&Region(Default::default()), budget).rewritten(self, budget, replace)
    }
}
