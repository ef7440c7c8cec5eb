//! The part of the proof that is about outputs: each keeps its shape, and sizes that the model chooses keep their bounds.

use std::collections::{BTreeMap, BTreeSet};

use super::{Step, stated_output_sizes};
use crate::engine::error::Result;
use crate::engine::signature::comparison::change::{Change, ChangeKind};
use crate::engine::signature::comparison::region::Region;
use crate::engine::signature::definition::Port;
use crate::engine::signature::demands::Solution;
use crate::engine::symbolic::{Condition, Name, is_anonymous};
use crate::engine::wording::listed;

impl Step<'_, '_> {
    pub(super) fn check_outputs(&mut self, solution: &Solution, free_pairs: &BTreeMap<Name, Name>) -> Result<()> {
        let (old, new) = (self.old, self.new.signature);
        for (was, is) in old.paired_outputs(new) {
            let Some(is) = is else { continue };
            let is_kept = self.has_same_shape(was, is, solution, free_pairs)?;
            // The same graph gives the same shapes. Its ports may still differ, if someone has edited them.
            let Some(is_kept) = is_kept.or((!self.proof.is_same_graph).then_some(false.into())) else { continue };
            if let Some(region) = self.region.exception_to(&is_kept)? {
                let shape = |port: &Port| match &port.tensor {
                    Some(tensor) => listed(tensor.shape()).to_string(),
                    None => "unknown".into(),
                };
                let (name, was, is) = (&was.name, shape(was), shape(is));
                let message = if was == is {
                    format!(
                        "the output {name} is {is} in both models, but the request's inputs do not decide its sizes"
                    )
                } else {
                    format!("the shape of the output {name} was {was}, and is {is}, which may be another")
                };
                self.note(region, Change::undecided(ChangeKind::OutputShape, name, message));
            }
        }
        let added = new.paired_outputs(old).filter(|(_, was)| was.is_none()).map(|(is, _)| is);
        for size in stated_output_sizes(added) {
            if let Some(condition) = self.translated(&Condition::is_nonnegative(size)?, solution)? {
                let message = || format!("a new output has the size {size}, which may be negative");
                self.demand(&condition, || Change::undecided(ChangeKind::SizeLimit, "", message()))?;
            }
        }
        Ok(())
    }

    /// Where an output keeps its shape. `None` if no condition on the request says so.
    fn has_same_shape(
        &self,
        was: &Port,
        is: &Port,
        solution: &Solution,
        free_pairs: &BTreeMap<Name, Name>,
    ) -> Result<Option<Condition>> {
        let (old_shape, new_shape) = match (&was.tensor, &is.tensor) {
            (Some(was), Some(is)) => (was.shape(), is.shape()),
            // A signature that is written by hand promised no shape.
            (None, _) if !self.old.is_analysed() => return Ok(Some(true.into())),
            _ => return Ok(None),
        };
        let mut are_equal = vec![(old_shape.len() == new_shape.len()).into()];
        for (old_size, new_size) in old_shape.iter().zip(new_shape) {
            // A size that each model chooses for itself is kept only in that both declare it so.
            let is_chosen = new_size.symbols().iter().any(|name| free_pairs.contains_key(name));
            let is_known = new_size.symbols().iter().all(|name| solution.values.contains_key(name));
            if !is_known || (is_chosen && (was.is_inferred || is.is_inferred)) {
                return Ok(None);
            }
            self.proof.budget.start_question();
            are_equal.push(Condition::equal(old_size, &solution.size(new_size)?)?);
        }
        Ok(Some(Condition::all(are_equal)))
    }

    /// A request may bind a free symbol, so `check_limits` has asked that the new model takes all of its old values.
    /// The model may as well choose it, so this asks that it keeps to them.
    pub(super) fn check_free_symbols(&mut self, solution: &Solution, free_pairs: &BTreeMap<Name, Name>) -> Result<()> {
        let (old, new, budget) = (self.old, self.new.signature, self.proof.budget);
        let old_paired: BTreeSet<Name> = free_pairs.values().cloned().collect();
        budget.start_question();
        let lost = old.free_symbols(budget)?.into_iter().filter(|name| !old_paired.contains(name));
        let added = new.free_symbols(budget)?.into_iter().filter(|name| !free_pairs.contains_key(name));
        let mut unpaired = lost.map(|name| ("old", name)).chain(added.map(|name| ("new", name)));
        if let Some((side, name)) = unpaired.find(|(_, name)| !is_anonymous(name)) {
            let message =
                format!("no input decides the size {name} of the {side} model, and the other has none like it");
            return self.doubt_everywhere(Change::unchecked(message));
        }
        if free_pairs.is_empty() {
            return Ok(());
        }

        let mut chosen = Region::over(old.scope.clone(), budget);
        let mut bounds = Vec::new();
        for (is, was) in free_pairs {
            let Some((&range, old_range)) = new.scope.get(is).zip(old.scope.get(was)) else { continue };
            let symbol = chosen.declare(was, range);
            bounds.push(Condition::at_least(&symbol, &old_range.min.into())?);
            bounds.extend(old_range.max.map(|max| Condition::at_least(&max.into(), &symbol)).transpose()?);
        }
        let constraints = old.constraints.iter().flat_map(|constraint| constraint.condition.conjuncts());
        bounds.extend(constraints.filter(|part| !part.symbols().is_disjoint(&old_paired)).cloned());
        for constraint in &new.constraints {
            if let Some(condition) = self.translated(&constraint.condition, solution)? {
                chosen.narrow(&condition)?;
            }
        }
        for bound in bounds {
            if !chosen.proves(&bound)? {
                let message = format!("the old model kept to {bound}, and the new one is not known to");
                self.doubt_everywhere(Change::undecided(ChangeKind::OutputShape, "", message))?;
            }
        }
        Ok(())
    }
}
