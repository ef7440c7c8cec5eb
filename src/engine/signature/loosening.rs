//! Which limits are lost when one signature replaces another.

use super::definition::{Signature, ValueRange};
use super::demands::Demand;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::symbolic::{Prover, Size};

impl Signature {
    /// Our limits that some request which `newer` accepts is found to break.
    pub fn limits_lost_in(&self, newer: &Self, budget: &Budget) -> Result<Vec<String>> {
        // No input says what a size that the model decides is called now, so it goes by its name.
        let kept = self.model_symbols.intersection(&newer.model_symbols);
        let solution =
            self.solve_for(newer, kept.map(|name| (name.clone(), Size::symbol(name.clone()))).collect(), budget)?;
        let (mut demands, _) = self.demands(newer, &solution)?;
        let mut assumed = Vec::new();
        for finding in &self.findings {
            match solution.condition(&finding.condition)? {
                Some(condition) if finding.is_required => {
                    let condition = assumed.iter().cloned().fold(condition, |condition, excuse| condition.or(excuse));
                    demands.push(Demand { text: finding.condition.to_string(), condition });
                }
                condition => assumed.extend(condition.map(|condition| !condition)),
            }
        }
        let prover = Prover::over(&newer.scope, budget);
        let accepted = newer.validity();
        let mut lost = Vec::new();
        for Demand { text, condition } in demands {
            budget.start_question();
            if !prover.proves(&condition)? && prover.example(&(!condition).and(accepted.clone()))?.is_some() {
                lost.push(text);
            }
        }
        for (old, new) in self.inputs.iter().filter_map(|old| Some((old, newer.input(&old.name)?))) {
            // A range that is only assumed refuses nothing by itself, so it is no limit to lose.
            let was = if old.is_range_assumed { ValueRange::default() } else { old.values };
            let name = &old.name;
            let is = new.values;
            let min = was.min.filter(|&min| is.min.is_none_or(|now| now < min));
            let max = was.max.filter(|&max| is.max.is_none_or(|now| now > max));
            lost.extend(min.map(|min| format!("the values of {name} are at least {min}")));
            lost.extend(max.map(|max| format!("the values of {name} are at most {max}")));
            lost.extend((old.tensor.is_some() && new.tensor.is_none()).then(|| format!("{name} has a stated shape")));
            lost.extend((new.is_optional && !old.is_optional).then(|| format!("{name} is given")));
        }
        Ok(lost)
    }
}
