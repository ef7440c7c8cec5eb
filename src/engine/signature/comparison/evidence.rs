//! Looks for requests that show a change, and keeps only what the ordinary check of both signatures says of them.

use std::collections::{HashMap, HashSet};

use super::change::{Change, ChangeKind, Effect};
use super::example::{Acceptance, Example, ExampleInput, Verdict};
use super::matching::Absent;
use super::proof::{Gap, has_elements};
use super::region::Region;
use super::values::ELEMENT;
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::signature::definition::{Port, Signature};
use crate::engine::symbolic::{Condition, Point, Size};
use crate::engine::tensor::Dtype;
use crate::engine::wording::listed;

/// What tells one change from another: its kind, its port, and the dimension or condition at fault.
type Cause = (ChangeKind, String, String);

pub(super) struct Evidence<'a> {
    old: &'a Signature,
    new: &'a Signature,
    budget: &'a Budget,
    pub changes: Vec<Change>,
    places: HashMap<Cause, usize>,
}

impl<'a> Evidence<'a> {
    pub fn new(old: &'a Signature, new: &'a Signature, budget: &'a Budget) -> Self {
        Self { old, new, budget, changes: Vec::new(), places: HashMap::new() }
    }

    /// Keeps one change for each cause: the one that says most.
    fn add(&mut self, detail: &str, change: Change) {
        let weakness = |change: &Change| (change.effect, !change.is_refused, change.example.is_none());
        let place =
            *self.places.entry((change.kind, change.subject.clone(), detail.into())).or_insert(self.changes.len());
        match self.changes.get_mut(place) {
            None => self.changes.push(change),
            Some(known) if weakness(&change) < weakness(known) => *known = change,
            Some(_) => {}
        }
    }

    /// Notes the inputs' changes that no size bears on. Each is in doubt until a request shows it.
    pub fn compare_inputs(&mut self) {
        use ChangeKind::{InputAdded, InputDtype, InputRemoved, InputRequired, InputShape};
        let (old, new) = (self.old, self.new);
        for Port { name, .. } in old.inputs.iter().filter(|port| new.input(&port.name).is_none()) {
            self.add("", Change::undecided(InputRemoved, name, format!("the new model has no input {name}")));
        }
        if old.takes_other_inputs && !new.takes_other_inputs {
            self.add("other inputs", Change::unchecked("only the old model may take inputs that have no port"));
        }
        for is in &new.inputs {
            let (name, was) = (&is.name, old.input(&is.name));
            if !is.is_optional && was.is_none_or(|was| was.is_optional) {
                self.add(
                    "",
                    Change::undecided(InputRequired, name, format!("the new model requires the input {name}")),
                );
            }
            let Some(was) = was else {
                if is.is_optional {
                    self.add("", Change::harmless(InputAdded, name, format!("there is a new optional input {name}")));
                }
                continue;
            };
            if let Some(dtype) = is.dtype.filter(|_| is.dtype != was.dtype) {
                self.add(
                    "",
                    Change::undecided(InputDtype, name, format!("the new model takes {name} only as {dtype}")),
                );
            }
            if let Some(leeway) = &was.leeway
                && !is.leeway.as_ref().is_some_and(|now| leeway.is_within(now))
            {
                let message = format!("the old model may take {name} in dtypes or shapes that the new one refuses");
                self.add("", Change::undecided(ChangeKind::Unchecked, name, message));
            }
            let rank_of = |port: &Port| port.tensor.as_ref().map(|tensor| tensor.rank());
            if let Some(rank) = rank_of(is).filter(|_| rank_of(is) != rank_of(was)) {
                self.add(
                    "",
                    Change::undecided(InputShape, name, format!("the new model takes {name} only in rank {rank}")),
                );
            }
        }
    }

    /// Notes each rule that only one model has. No request can show it, since a check does not read these.
    pub fn compare_argument_rules(&mut self) {
        let (old, new) = (self.old, self.new);
        for (side, own, other) in [("old", old, new), ("new", new, old)] {
            let shared: HashSet<&String> = other.argument_rules.iter().collect();
            for rule in own.argument_rules.iter().filter(|rule| !shared.contains(rule)) {
                self.add(rule, Change::unchecked(format!("only in the {side} model, {rule}")));
            }
        }
    }

    /// Notes the outputs' changes that no size bears on. Any request that the old model accepts shows them.
    pub fn compare_outputs(&mut self, accepted: Option<&(Example, Effect)>) {
        use ChangeKind::{OutputAdded, OutputDtype, OutputRemoved};
        let (old, new) = (self.old, self.new);
        for (was, is) in old.paired_outputs(new) {
            let name = &was.name;
            let mut change = match is {
                None => Change::undecided(OutputRemoved, name, format!("the new model has no output {name}")),
                Some(is) if is.dtype == was.dtype || (was.dtype.is_none() && !old.is_analysed()) => continue,
                Some(is) => {
                    let shown = |dtype: Option<Dtype>| dtype.map_or("of no known dtype", Dtype::name);
                    let message = format!("the output {name} was {}, and is {}", shown(was.dtype), shown(is.dtype));
                    Change::undecided(OutputDtype, name, message)
                }
            };
            if let Some((example, effect)) = accepted
                && is.is_none_or(|is| is.dtype.is_some() && was.dtype.is_some())
            {
                change.effect = *effect;
                change.is_refused = is.is_none();
                change.example = Some(Example { output: Some(name.to_string()), ..example.clone() });
                // Each holds a copy of the request, and both models may have thousands of ports.
                if !self.budget.spend(16 * example.inputs.len() as u64) {
                    return self.add("", change);
                }
            }
            self.add("", change);
        }
        for (Port { name, .. }, _) in new.paired_outputs(old).filter(|(_, was)| was.is_none()) {
            self.add("", Change::harmless(OutputAdded, name, format!("there is a new output {name}")));
        }
    }

    /// Tries an ordinary request of the old model, with and without its optional inputs. Gives one that it accepts, and
    /// the effect of a change that this request shows.
    pub fn try_usual_requests(&mut self, stated: &Region) -> Result<Option<(Example, Effect)>> {
        let mut known = stated.fork()?;
        for finding in &self.old.findings {
            known.narrow(&finding.condition)?;
        }
        let mut accepted = None;
        for preference in self.preferences(None)? {
            let Some(point) = self.point_in(&known, &preference)? else { continue };
            let examples = [self.example(&point, None, |port| !port.is_optional), self.example(&point, None, |_| true)];
            for example in examples.into_iter().flatten() {
                let Verdict::Accepted(on_old) = example.verdict(self.old, self.budget)? else { continue };
                self.try_on_new(&example, &on_old)?;
                if accepted.as_ref().is_none_or(|(_, effect)| effect_of(&on_old) < *effect) {
                    accepted = Some((example, effect_of(&on_old)));
                }
            }
            if matches!(accepted, Some((_, Effect::Breaks))) {
                break;
            }
        }
        Ok(accepted)
    }

    /// Looks in a gap of the proof for a request that shows a change. If none does, the gap itself is the change.
    pub fn search(&mut self, Gap { region, absent, element, mut doubt }: Gap) -> Result<()> {
        let element = element.as_ref().map(|(input, element)| (input.as_str(), element));
        let mut is_shown = false;
        for preference in self.preferences(element)? {
            let Some(point) = self.point_in(&region, &preference)? else { continue };
            let Some(example) = self.example_without(&absent, &point, element) else { continue };
            let Verdict::Accepted(on_old) = example.verdict(self.old, self.budget)? else { continue };
            is_shown |= self.try_on_new(&example, &on_old)?;
            if is_shown && on_old.is_proved {
                break;
            }
            doubt.example.get_or_insert(example);
        }
        if !is_shown {
            self.add(&doubt.message.clone(), doubt);
        }
        Ok(())
    }

    /// What a request should meet to make a good example, from the most to the least: that it is proved on the old
    /// model, and that no input is empty.
    fn preferences(&self, element: Option<(&str, &Size)>) -> Result<Vec<Condition>> {
        let old = self.old;
        let is_filled = Condition::try_all(old.inputs.iter().map(has_elements))?;
        let about_sizes = old.unchecked.iter().filter(|entry| entry.values.is_none());
        let mut is_proved = Condition::all(about_sizes.map(|entry| entry.unless.clone()));
        if let Some((input, element)) = element
            && let Some(port) = old.input(input)
        {
            is_proved = is_proved.and(old.is_known_to_take(port, element)?);
        }
        let mut preferences = Vec::new();
        for preference in [is_proved.clone().and(is_filled.clone()), is_proved, is_filled, true.into()] {
            if !preferences.contains(&preference) {
                preferences.push(preference);
            }
        }
        Ok(preferences)
    }

    fn point_in(&self, region: &Region, preference: &Condition) -> Result<Option<Point>> {
        let Some(preferred) = region.part(preference)? else { return Ok(None) };
        let mut symbols = self.old.input_symbols();
        symbols.insert(ELEMENT.into());
        preferred.point(&symbols)
    }

    /// The request at a point, with those of the optional inputs that may bear on a limit of the new model.
    pub fn example_without(&self, absent: &Absent, point: &Point, element: Option<(&str, &Size)>) -> Option<Example> {
        let is_wanted = |was: &Port| {
            let varies = |port: &Port| port.tensor.as_ref().is_none_or(|tensor| !tensor.is_static());
            // With an input that waives a limit, no request would be refused for it.
            let matters = |is: &Port| !is.is_optional || (!is.waives_findings() && (varies(was) || varies(is)));
            let name = was.name.as_str();
            !was.is_optional
                || element.is_some_and(|(input, _)| input == name)
                || (!absent.contains(name) && self.new.input(name).is_some_and(matters))
        };
        self.example(point, element, is_wanted)
    }

    fn example(
        &self,
        point: &Point,
        element: Option<(&str, &Size)>,
        is_wanted: impl Fn(&Port) -> bool,
    ) -> Option<Example> {
        let mut inputs = Vec::new();
        for was in self.old.inputs.iter().filter(|port| is_wanted(port)) {
            let is = self.new.input(&was.name);
            let mut input = ExampleInput::at(was, is, point)?;
            let is_limited = self.old.limits_values_of(was) || is.is_some_and(|is| self.new.limits_values_of(is));
            input.value = match element {
                Some((name, element)) if name == input.name => {
                    Some(element.evaluate(&|name| point.get(name).copied())?.try_into().ok()?)
                }
                _ if is_limited && !input.shape.contains(&0) => Some(usual_value(was, is)),
                _ => None,
            };
            inputs.push(input);
        }
        Some(Example { inputs, output: None })
    }

    /// Notes what the new model does otherwise with a request that the old one accepts. False if there is nothing.
    fn try_on_new(&mut self, example: &Example, on_old: &Acceptance) -> Result<bool> {
        let mut found = Vec::new();
        match example.verdict(self.new, self.budget)? {
            Verdict::Refused(violations) => found.extend(violations.iter().map(|error| self.refusal(error))),
            Verdict::Accepted(on_new) => {
                for (name, was) in &on_old.outputs {
                    if let Some(is) = on_new.outputs.get(name).filter(|is| differ(was, is)) {
                        let message = format!("the output {name} was {}, and is {}", listed(was), listed(is));
                        found.push((String::new(), Change::undecided(ChangeKind::OutputShape, name, message)));
                    }
                }
            }
            Verdict::Unknown => {}
        }
        let is_shown = !found.is_empty();
        for (detail, change) in found {
            self.budget.charge(16 * example.inputs.len() as u64)?;
            self.add(&detail, Change { effect: effect_of(on_old), example: Some(example.clone()), ..change });
        }
        Ok(is_shown)
    }

    /// The change that a violation shows, with what tells it from others of its kind.
    fn refusal(&self, violation: &Error) -> (String, Change) {
        let details = violation.details();
        let input = Some(details.subject.as_str());
        let input = input.filter(|name| self.old.input(name).or(self.new.input(name)).is_some());
        let kind = match violation.reason() {
            Reason::MissingInput => ChangeKind::InputRequired,
            Reason::UnexpectedInput => ChangeKind::InputRemoved,
            Reason::DtypeMismatch => ChangeKind::InputDtype,
            Reason::RankMismatch | Reason::SizeMismatch | Reason::SymbolConflict => ChangeKind::InputShape,
            Reason::ConstraintViolated if input.is_some() && details.condition.is_empty() => ChangeKind::InputValues,
            _ => ChangeKind::SizeLimit,
        };
        let name = input.unwrap_or_default();
        let message = match kind {
            ChangeKind::InputRequired => format!("the new model requires the input {name}"),
            ChangeKind::InputRemoved => format!("the new model has no input {name}"),
            _ => violation.to_string(),
        };
        let detail = match details.dim {
            Some(dim) if details.condition.is_empty() => dim.to_string(),
            _ => details.condition.clone(),
        };
        (detail, Change { is_refused: true, ..Change::undecided(kind, name, message) })
    }
}

/// A request that is unchecked on the old model may never have run there.
fn effect_of(on_old: &Acceptance) -> Effect {
    if on_old.is_proved { Effect::Breaks } else { Effect::Undecided }
}

/// Whether two shapes differ in their rank, or in a size that is a number in both.
fn differ(was: &[Size], is: &[Size]) -> bool {
    let differs = |(was, is): (&Size, &Size)| was.as_int().zip(is.as_int()).is_some_and(|(was, is)| was != is);
    was.len() != is.len() || was.iter().zip(is).any(differs)
}

/// The value nearest to 0 that the old port takes, and the new one too if there is such a value.
fn usual_value(was: &Port, is: Option<&Port>) -> i64 {
    let nearest = |value: i64, port: &Port| {
        value.max(port.values.min.unwrap_or(i64::MIN)).min(port.values.max.unwrap_or(i64::MAX))
    };
    nearest(is.map_or(0, |is| nearest(0, is)), was)
}
