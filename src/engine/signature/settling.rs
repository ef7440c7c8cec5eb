//! Which of a signature's unchecked entries a request settles, by its sizes or by its values.

use std::collections::{BTreeSet, HashMap};

use super::definition::{Port, Signature, SignatureSpec, ValueRange};
use super::inputs::{GivenInput, stray_value};
use super::solve::Solver;
use super::unchecked::{Unchecked, ValueLimit};
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Truth;

impl SignatureSpec<'_> {
    /// Narrows each input's range to the values that settle the entries about it, as far as those are numbers.
    /// A question about shapes then takes the values to be in that range.
    pub fn assume_value_limits(&mut self) {
        let mut ports: HashMap<_, _> = self.inputs.iter_mut().map(|port| (port.name.clone(), port)).collect();
        let mut still_required = Vec::new();
        for limit in self.unchecked.iter().filter_map(|entry| entry.values.as_ref()) {
            let (Some(port), Some(min), Some(max)) =
                (ports.get_mut(&limit.input), limit.min.as_int(), limit.max.as_int())
            else {
                continue;
            };
            let narrowed = port.values.within(min, max);
            if narrowed == port.values || narrowed.check().is_err() {
                continue;
            }
            // A port has one range. Once that is only assumed, an entry keeps what was required.
            if let (false, Some(min), Some(max)) = (port.is_range_assumed, port.values.min, port.values.max) {
                let limit =
                    ValueLimit { input: port.name.clone(), min: min.into(), max: max.into(), is_required: true };
                still_required
                    .push(Unchecked { values: Some(limit), ..Unchecked::new("", "", "an input is an index") });
            }
            (port.values, port.is_range_assumed) = (narrowed, true);
        }
        self.unchecked.append(&mut still_required);
    }
}

/// The inputs of a request, each with its port.
type Pairs<'p> = [(&'p Port, &'p GivenInput<'p>)];

impl Signature {
    /// Describes each entry that the request does not settle. Unless `may_refuse`, none becomes a violation.
    pub(super) fn unsettled(&self, pairs: &Pairs, solver: &mut Solver, may_refuse: bool) -> Result<Vec<String>> {
        let mut unsettled = Vec::new();
        for entry in &self.unchecked {
            solver.cx.budget.charge(entry.complexity())?;
            let sizes_settle = solver.truth(&entry.unless)?;
            if sizes_settle == Truth::Always {
                continue;
            }
            if let Some(limit) = &entry.values
                && let Some(port) = self.input(&limit.input)
                && let (Some(min), Some(max)) = (solver.number(&limit.min), solver.number(&limit.max))
            {
                solver.cx.budget.charge(pairs.len() as u64)?;
                let given = pairs.iter().map(|(_, input)| *input).find(|input| input.name == limit.input);
                if port.values_of(given).is_none_or(|values| values.within(min, max) == values) {
                    continue;
                }
                let is_certain = may_refuse && limit.is_required && sizes_settle == Truth::Never;
                let range = ValueRange { min: Some(min), max: Some(max) };
                let strays = given.into_iter().flat_map(|input| input.values_outside(range));
                if let Some(value) = strays.filter(|_| is_certain).find(|&value| i32::try_from(value).is_ok()) {
                    // Several nodes may index with one input, which is one fault of the request.
                    let is_reported =
                        |error: &Error| error.0.subject == limit.input && error.0.actual == value.to_string();
                    if !solver.violations.iter().any(is_reported) {
                        solver.violations.push(stray_value(&limit.input, value, range));
                    }
                    continue;
                }
            }
            unsettled.push(entry.to_string());
        }
        unsettled.extend(self.outside_assumed_ranges(pairs));
        Ok(unsettled)
    }

    /// Describes each value outside an assumed range that no entry is about, as in a signature written by hand.
    pub(super) fn outside_assumed_ranges(&self, pairs: &Pairs) -> Vec<String> {
        let limited = self.limited_inputs();
        let describe = |(port, input): &(&Port, &GivenInput)| {
            let name = input.name.escape_debug();
            let value = input.values_outside(port.values).next()?;
            Some(format!("{name} holds the value {value}, with which the model is not known to run"))
        };
        let unexplained = pairs.iter().filter(|(port, input)| port.is_range_assumed && !limited.contains(input.name));
        unexplained.filter_map(describe).collect()
    }

    fn limited_inputs(&self) -> BTreeSet<&str> {
        self.unchecked.iter().flat_map(|entry| &entry.values).map(|limit| limit.input.as_str()).collect()
    }

    /// The inputs whose values matter to the model, and of which the request gives only the shape.
    pub(super) fn inputs_without_values(&self, pairs: &Pairs) -> Vec<String> {
        let limited = self.limited_inputs();
        let lacks_values = |(port, input): &&(&Port, &GivenInput)| {
            let is_limited = limited.contains(input.name);
            let lacks = |needed: Option<i64>, given: Option<i64>| (is_limited || needed.is_some()) && given.is_none();
            !input.shape.contains(&0)
                && (lacks(port.values.min, input.values.min) || lacks(port.values.max, input.values.max))
        };
        pairs.iter().filter(lacks_values).map(|(_, input)| input.name.to_owned()).collect()
    }
}

impl Port {
    /// The range of an input's elements: what the request states, or else this port's. `None` if it has no elements.
    pub(super) fn values_of(&self, given: Option<&GivenInput>) -> Option<ValueRange> {
        let Some(input) = given else { return Some(self.values) };
        let ValueRange { min, max } = input.values;
        (!input.shape.contains(&0)).then_some(ValueRange { min: min.or(self.values.min), max: max.or(self.values.max) })
    }
}
