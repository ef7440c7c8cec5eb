//! Restates the signatures of an ensemble's steps in the symbols of its own inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::tensors::Passed;
use crate::engine::error::Result;
use crate::engine::limits::MAX_STEPS;
use crate::engine::triton::config::{Config, PortConfig, Step, invalid};
use crate::engine::triton::ports::{BATCH, FreshSymbols, ranked};
use crate::engine::{
    Budget, Condition, Finding, Name, Port, PortSpec, Prover, Range, Scope, Signature, SignatureSpec, Size, Unchecked,
    ValueLimit, ValueRange, hint, listed, parse_condition, quoted,
};

/// Stands for the op in what a step itself asks.
const STEP: &str = "the ensemble's step";

/// The model that a step calls.
pub(crate) struct Callee {
    pub signature: Signature,
    pub is_batched: bool,
}

pub(super) struct Composition<'c> {
    config: &'c Config,
    spec: SignatureSpec<'static>,
    symbols: FreshSymbols,
    scope: Scope,
    /// Those whose shape is known, by the ensemble's names for them.
    tensors: HashMap<&'c str, Passed>,
    /// What the steps say of the sizes that they decide.
    facts: Vec<Condition>,
    /// The findings so far. Later steps often repeat them.
    asked: HashSet<Condition>,
    budget: Budget,
}

/// One step, while it is added.
struct Call<'s> {
    step: &'s Step,
    callee: &'s Callee,
    /// If not, a request that breaks its limits may run all the same, and so is not refused.
    always_runs: bool,
    /// The callee's symbols, as the ensemble's sizes.
    values: BTreeMap<Name, Size>,
    /// Those of them that no input sets.
    own_symbols: BTreeSet<Name>,
}

impl<'c> Composition<'c> {
    pub(super) fn new(config: &'c Config) -> Result<Self> {
        let mut symbols = FreshSymbols::beside([BATCH.into()]);
        let mut spec = SignatureSpec::default();
        let mut tensors = HashMap::new();
        for (place, port) in config.inputs.iter().enumerate() {
            let sizes = symbols.sizes(config, port)?;
            let dtype = Some(port.dtype);
            let is_batched = config.batches(port);
            let reshaped = config.after_reshape(port, &sizes)?;
            tensors.insert(
                &*port.name,
                Passed { dtype, sizes: reshaped, is_batched, is_inferred: false, input: Some(place) },
            );
            spec.inputs.push(PortSpec { is_optional: port.is_optional, ..ranked(port, sizes) });
        }
        let declared = symbols.declared.drain(..).chain(config.batch_range());
        let scope =
            declared.map(|symbol| (symbol.name, Range { min: symbol.min.unwrap_or(0), max: symbol.max })).collect();
        let budget = Budget::new(MAX_STEPS);
        Ok(Self { config, spec, symbols, scope, tensors, facts: Vec::new(), asked: HashSet::new(), budget })
    }

    pub(super) fn call(&mut self, step: &'c Step, callee: Option<&Callee>, always_runs: bool) -> Result<()> {
        let Some(callee) = callee else {
            self.doubt(step, "its model could not be read".into());
            return Ok(());
        };
        let Signature { inputs, outputs, .. } = &callee.signature;
        self.budget.charge(16 * (inputs.len() + outputs.len() + callee.signature.scope.len()) as u64)?;
        check_mapped(step, "input", &step.inputs, inputs)?;
        check_mapped(step, "output", &step.outputs, outputs)?;
        let mut call = Call { step, callee, always_runs, values: BTreeMap::new(), own_symbols: BTreeSet::new() };
        self.take_sizes(&mut call)?;
        self.take_conditions(&call)?;
        self.take_values(&call)?;

        let mut given = step.inputs.values().filter_map(|name| self.tensors.get(name.as_str()));
        let is_inferred = !always_runs || given.any(|tensor| tensor.is_inferred);
        for port in outputs {
            let Some((name, tensor)) = step.outputs.get(port.name.as_str()).zip(port.tensor.as_ref()) else { continue };
            let sizes = tensor.shape().iter().map(|size| self.size(&call, size)).collect::<Result<_>>()?;
            let is_batched = callee.is_batched;
            let is_inferred = is_inferred || port.is_inferred;
            self.tensors.insert(name, Passed { dtype: port.dtype, sizes, is_batched, is_inferred, input: None });
        }
        Ok(())
    }

    /// Gives each of the callee's symbols its value, and asks that the inputs have the callee's sizes.
    fn take_sizes(&mut self, call: &mut Call) -> Result<()> {
        let signature = &call.callee.signature;
        let mut pairs = Vec::new();
        for port in &signature.inputs {
            let given = self.given_sizes(call, port)?;
            pairs.extend(port.tensor.iter().flat_map(|tensor| tensor.shape()).zip(given));
        }
        for (stated, given) in &pairs {
            if let Some(name) = stated.as_symbol() {
                call.values.entry(name.clone()).or_insert_with(|| given.clone());
            }
        }
        for (name, range) in &signature.scope {
            if let Some(value) = call.values.get(name) {
                self.require(call, Condition::at_least(value, &range.min.into())?)?;
                if let Some(max) = range.max {
                    self.require(call, Condition::at_least(&max.into(), value)?)?;
                }
            } else {
                let own = self.symbols.like(name, &call.step.model)?;
                self.scope.insert(own.clone(), *range);
                call.values.insert(name.clone(), Size::symbol(own));
                call.own_symbols.insert(name.clone());
            }
        }
        for (stated, given) in &pairs {
            self.require(call, Condition::equal(&self.size(call, stated)?, given)?)?;
        }
        Ok(())
    }

    /// The sizes that the step hands to this input. Empty if it has none, or they are not known.
    fn given_sizes(&mut self, call: &Call, port: &Port) -> Result<Vec<Size>> {
        let model = &call.step.model;
        let input = &port.name;
        let Some(name) = call.step.inputs.get(input.as_str()) else {
            return if port.is_optional {
                Ok(Vec::new())
            } else {
                invalid(format!("the step `{model}` is given no `{input}`"))
            };
        };
        let Some(tensor) = self.tensors.get(name.as_str()).cloned() else {
            self.doubt(call.step, format!("the shape of {} is not known", quoted(name)));
            return Ok(Vec::new());
        };
        if let Some((given, stated)) = tensor.dtype.zip(port.dtype).filter(|(given, stated)| given != stated) {
            return invalid(format!("`{name}` is {given}, but the step `{model}` takes {stated} as `{input}`"));
        }
        if let Some(place) = tensor.input.filter(|&place| self.spec.inputs[place].is_optional && !port.is_optional) {
            if call.always_runs {
                self.spec.inputs[place].is_optional = false;
            } else {
                self.doubt(call.step, format!("it needs {}, which is optional", quoted(name)));
            }
        }
        let Some(stated) = &port.tensor else { return Ok(Vec::new()) };
        let Some((sizes, need)) = tensor.fitted(stated.rank(), call.callee.is_batched)? else {
            let given = listed(&tensor.sizes);
            let stated = listed(stated.shape());
            return invalid(format!(
                "`{name}` has the shape {given}, but the step `{model}` takes {stated} as `{input}`"
            ));
        };
        self.require(call, need)?;
        Ok(sizes)
    }

    fn take_conditions(&mut self, call: &Call) -> Result<()> {
        let signature = &call.callee.signature;
        for constraint in &signature.constraints {
            let stated = parse_condition(&constraint.text, &self.budget)?;
            let condition = self.condition(call, &stated)?;
            if stated.symbols().is_disjoint(&call.own_symbols) {
                self.require(call, condition)?;
            } else {
                self.facts.push(condition);
            }
        }
        for finding in &signature.findings {
            let condition = self.condition(call, &finding.condition)?;
            let node = call.node(&finding.node);
            let is_required = finding.is_required && call.always_runs;
            self.ask(Finding { condition, is_required, node, fails_at: BTreeMap::new(), ..finding.clone() })?;
        }
        Ok(())
    }

    /// Carries over the callee's ranges of values, and its entries, which may have such a range too.
    fn take_values(&mut self, call: &Call) -> Result<()> {
        let signature = &call.callee.signature;
        for port in
            signature.inputs.iter().filter(|port| !port.is_range_assumed && port.values != ValueRange::default())
        {
            let Some(name) = call.step.inputs.get(port.name.as_str()) else { continue };
            let min = port.values.min.unwrap_or(i64::MIN);
            let max = port.values.max.unwrap_or(i64::MAX);
            match self.request_input(call, &port.name) {
                Some(place) if call.always_runs => {
                    self.spec.inputs[place].values = self.spec.inputs[place].values.within(min, max);
                }
                Some(_) => {
                    let limit =
                        ValueLimit { input: name.clone(), min: min.into(), max: max.into(), is_required: false };
                    let entry = Unchecked::new(STEP, &call.step.model, "it fails on other values, if it is asked for");
                    self.spec.unchecked.push(Unchecked { values: Some(limit), ..entry });
                }
                None => self.doubt(
                    call.step,
                    format!("{} comes from another step, and must be from {min} to {max}", quoted(name)),
                ),
            }
        }
        for entry in &signature.unchecked {
            self.budget.charge(64)?;
            let mut values = None;
            if let Some(limit) = &entry.values
                && let Some(place) = self.request_input(call, &limit.input)
            {
                let min = self.size(call, &limit.min)?;
                let max = self.size(call, &limit.max)?;
                let input = self.spec.inputs[place].name.clone();
                values = Some(ValueLimit { input, min, max, is_required: limit.is_required && call.always_runs });
            }
            let op = if entry.op.is_empty() && entry.node.is_empty() { STEP } else { &entry.op }.into();
            let node = call.node(&entry.node);
            let unless = self.condition(call, &entry.unless)?;
            self.spec.unchecked.push(Unchecked { op, node, unless, values, ..entry.clone() });
        }
        Ok(())
    }

    /// Which of the ensemble's inputs the step hands to the callee's input of this name.
    fn request_input(&self, call: &Call, input: &str) -> Option<usize> {
        self.tensors.get(call.step.inputs.get(input)?.as_str())?.input
    }

    fn size(&self, call: &Call, size: &Size) -> Result<Size> {
        self.budget.charge(size.complexity())?;
        size.substituted(&call.values, &self.budget)
    }

    fn condition(&self, call: &Call, condition: &Condition) -> Result<Condition> {
        condition.map_sizes(|size| self.size(call, size))
    }

    /// A finding, unlike a constraint, counts only where what earlier steps assumed holds.
    fn require(&mut self, call: &Call, condition: Condition) -> Result<()> {
        let op = STEP.into();
        let node = call.step.model.clone();
        if condition == false.into() && self.spec.findings.iter().all(|finding| finding.is_required) {
            return invalid(format!("the step `{node}` never takes the sizes that the ensemble gives it"));
        }
        self.ask(Finding { condition, is_required: call.always_runs, op, node, line: 0, fails_at: BTreeMap::new() })
    }

    fn ask(&mut self, finding: Finding) -> Result<()> {
        self.budget.charge(64)?;
        if self.asked.insert(finding.condition.clone())
            && !Prover::over(&self.scope, &self.budget).proves(&finding.condition)?
        {
            self.spec.findings.push(finding);
        }
        Ok(())
    }

    fn doubt(&mut self, step: &Step, cause: String) {
        self.spec.unchecked.push(Unchecked::new(STEP, &step.model, cause));
    }

    pub(super) fn finish(mut self) -> Result<Signature> {
        let mut used = BTreeSet::new();
        for port in &self.config.outputs {
            let (sizes, is_inferred) = self.output_sizes(port)?;
            used.extend(sizes.iter().flat_map(Size::symbols));
            self.spec.outputs.push(PortSpec { is_inferred, ..ranked(port, sizes) });
        }
        let inputs = self.tensors.values().filter(|tensor| tensor.input.is_some());
        used.extend(inputs.flat_map(|tensor| &tensor.sizes).flat_map(Size::symbols));
        used.extend(self.spec.findings.iter().flat_map(|finding| finding.condition.symbols()));
        used.extend(self.spec.unchecked.iter().flat_map(Unchecked::symbols));
        // A named symbol that only constraints have would be one for the request to set.
        self.facts.retain(|fact| fact.symbols().iter().all(|name| used.contains(name) || name.starts_with('_')));
        used.extend(self.facts.iter().flat_map(Condition::symbols));
        self.spec.constraints.extend(self.facts.iter().map(ToString::to_string));
        let declared = self.scope.into_iter().filter(|(name, _)| used.contains(name));
        self.spec.symbols.extend(declared.map(|(name, range)| range.declaration(name)).chain(self.symbols.declared));
        self.spec.assume_value_limits();
        self.spec.build(&self.budget)
    }

    /// An output's sizes, and whether they are inferred. Those that cannot be traced are as the config states them.
    fn output_sizes(&mut self, port: &PortConfig) -> Result<(Vec<Size>, bool)> {
        let config = self.config;
        let name = &port.name;
        let Some(tensor) = self.tensors.get(name.as_str()) else {
            return Ok((self.symbols.sizes(config, port)?, false));
        };
        if let Some(dtype) = tensor.dtype.filter(|dtype| *dtype != port.dtype) {
            return invalid(format!("the ensemble's output `{name}` is {}, but its step gives {dtype}", port.dtype));
        }
        let rank = usize::from(config.batches(port)) + port.model_dims().len();
        match tensor.fitted(rank, config.batches(port))? {
            Some((sizes, need)) if need == true.into() => {
                Ok((config.before_reshape(port, &sizes)?, tensor.is_inferred))
            }
            // Triton drops the batch only if it is 1, so even the rank varies.
            Some(_) => {
                let cause = format!("the rank of the output {} hangs on its step's batch", quoted(name));
                self.spec.unchecked.push(Unchecked::new("", "", cause));
                Ok((self.symbols.sizes(config, port)?, false))
            }
            None => invalid(format!(
                "the ensemble's output `{name}` does not have the rank of {}, which its step gives",
                listed(&tensor.sizes)
            )),
        }
    }
}

impl Call<'_> {
    /// A node of the callee, named so that it says which model it is in.
    fn node(&self, node: &str) -> String {
        if node.is_empty() { self.step.model.clone() } else { format!("{}: {node}", self.step.model) }
    }
}

fn check_mapped(step: &Step, side: &str, map: &BTreeMap<String, String>, ports: &[Port]) -> Result<()> {
    let known: BTreeSet<_> = ports.iter().map(|port| port.name.as_str()).collect();
    match map.keys().find(|name| !known.contains(name.as_str())) {
        Some(name) => invalid(format!("the step `{}` has no {side} `{name}`{}", step.model, hint(name, known))),
        None => Ok(()),
    }
}
