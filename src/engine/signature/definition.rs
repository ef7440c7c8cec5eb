//! A model's inputs and outputs, whose symbols share one scope.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arcstr::{ArcStr, Substr};

use super::unchecked::Unchecked;
use crate::engine::budget::Budget;
use crate::engine::context::{Context, Finding};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::python::{TensorInput, parse_condition};
use crate::engine::symbolic::{Condition, Declaration, Declarations, Name, Scope, Size, check_declared, is_anonymous};
use crate::engine::tensor::{Dtype, Tensor, TensorSpec};
use crate::engine::wording::quoted;

pub(crate) struct PortSpec<'a> {
    pub name: String,
    pub is_optional: bool,
    pub form: PortForm<'a>,
    pub values: ValueRange,
    pub is_range_assumed: bool,
    pub is_inferred: bool,
    pub leeway: Option<Box<Leeway>>,
}

/// How an input may differ from its port without being refused.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Leeway {
    /// The model is known to run on these too.
    pub other_dtypes: Vec<Dtype>,
    /// Whether any further dtype is only unchecked.
    pub is_dtype_assumed: bool,
    /// Likewise for any other shape.
    pub is_shape_assumed: bool,
    /// Likewise for another rank, and for another size where one of the two is 1.
    pub may_broadcast: bool,
    /// Inputs with no port that can take this one's place. They also waive the findings.
    pub stand_ins: Vec<String>,
    /// Whether a request with this input is only unchecked where a finding fails.
    pub waives_findings: bool,
}

/// The least and greatest element of an integer tensor, as far as they are stated.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ValueRange {
    pub min: Option<i64>,
    pub max: Option<i64>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every port is ranked")]
pub(crate) enum PortForm<'a> {
    Ranked(TensorInput<'a>),
    /// Any shape, and with no dtype any value at all.
    Unranked(Option<Dtype>),
}

/// A signature as its author states it.
#[derive(Default)]
pub(crate) struct SignatureSpec<'a> {
    pub inputs: Vec<PortSpec<'a>>,
    pub outputs: Vec<PortSpec<'a>>,
    pub symbols: Vec<Declaration>,
    pub constraints: Vec<String>,
    pub findings: Vec<Finding>,
    pub findings_by_node: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub peak_nbytes: Vec<Size>,
    pub working_nbytes: Vec<Size>,
    pub graph_digest: String,
    pub argument_rules: Vec<String>,
    pub takes_other_inputs: bool,
}

#[derive(Clone)]
pub(crate) struct Port {
    pub name: Substr,
    pub is_optional: bool,
    pub dtype: Option<Dtype>,
    pub values: ValueRange,
    /// Whether a value outside `values` is only unchecked. Otherwise it is refused.
    pub is_range_assumed: bool,
    /// An output that holds only where the assumed findings do.
    pub is_inferred: bool,
    pub leeway: Option<Box<Leeway>>,
    /// Absent if the port is unranked. Unlike a descriptor, it may be valid for only some values, as a
    /// size of `seq - 1` is. `check` finds the others.
    pub tensor: Option<Arc<Tensor>>,
    /// The same, ready for the symbols' values.
    pub(super) spec: Option<Arc<TensorSpec>>,
}

/// Equal ports share a tensor. A decoder's hundreds of copies would push other models out of the CPU's caches.
type SharedTensors = HashMap<Arc<Tensor>, Arc<TensorSpec>>;

#[derive(Clone)]
pub(crate) struct Constraint {
    pub text: String,
    pub(super) condition: Condition,
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub scope: Scope,
    pub constraints: Vec<Constraint>,
    pub findings: Vec<Finding>,
    /// The required findings before any was left out or merged. They only name the node that fails first.
    pub findings_by_node: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// The peak of activations is the largest of these. Empty if it is not known.
    pub peak_nbytes: Vec<Size>,
    /// Likewise for what a request adds to the loaded model in its runtime.
    pub working_nbytes: Vec<Size>,
    /// What a `GraphDigest` of the model gave. Empty if it has none.
    pub graph_digest: String,
    /// What a caller must pass that no port can say, as sentences. Only a comparison reads them.
    pub argument_rules: Vec<String>,
    /// Whether an input with no port is only unchecked. Otherwise it is refused.
    pub takes_other_inputs: bool,
    /// The symbols that the model decides and no input has, such as the length of its speech.
    pub(super) model_symbols: BTreeSet<Name>,
    /// Where each name is among the inputs.
    pub(super) input_places: HashMap<Substr, usize>,
}

impl SignatureSpec<'_> {
    pub fn build(self, budget: &Budget) -> Result<Signature> {
        let signature = self.resolve(budget)?;
        signature.check_constraints_can_hold(budget).map(|()| signature)
    }

    /// `build`, for a signature whose constraints were found to be satisfiable before it was stored.
    pub fn resolve(mut self, budget: &Budget) -> Result<Signature> {
        let mut declarations = Declarations::default();
        self.symbols.iter().try_for_each(|symbol| declarations.declare(symbol))?;
        for (side, ports) in [("input", &mut self.inputs), ("output", &mut self.outputs)] {
            check_names(side, ports)?;
            for port in ports {
                if let PortForm::Ranked(source) = &mut port.form {
                    source.declare(&mut declarations, budget).map_err(|error| error.within(side, &port.name))?;
                }
            }
        }
        let mut cx = Context::new(&declarations, budget)?;
        cx.is_tolerant = true;
        let mut needs = Vec::new();
        let mut shared = SharedTensors::new();
        let mut build = |side, ports: Vec<PortSpec>| {
            let ports = packed_names(&ports).into_iter().zip(ports);
            let ports = ports.map(|(name, port)| port.build(name, &mut cx, side, &mut needs, &mut shared));
            // With no spare room, since a signature may be kept for long.
            ports.collect::<Result<Box<[_]>>>().map(Vec::from)
        };
        let inputs = build("input", self.inputs)?;
        let outputs = build("output", self.outputs)?;
        let mut constraints =
            self.constraints.iter().map(|text| Constraint::parse(&cx, text)).collect::<Result<Vec<_>>>()?;
        let mut stated: HashSet<_> = constraints.iter().map(|constraint| constraint.condition.clone()).collect();
        needs.retain(|need| stated.insert(need.clone()));
        constraints.extend(needs.into_iter().map(|condition| Constraint { text: condition.to_string(), condition }));

        let mut model_symbols: BTreeSet<Name> = symbols_of(&outputs).cloned().collect();
        let stated = self.findings.iter().map(|finding| ("findings", finding.condition.symbols()));
        let stated = stated.chain(self.unchecked.iter().map(|entry| ("unchecked", entry.symbols())));
        let stated = stated.chain(self.peak_nbytes.iter().map(|size| ("peak_nbytes", size.symbols())));
        let stated = stated.chain(self.working_nbytes.iter().map(|size| ("working_nbytes", size.symbols())));
        for (field, symbols) in stated {
            check_declared(&cx.scope, symbols.iter().cloned(), "the signature")
                .map_err(|error| error.while_doing(field))?;
            model_symbols.extend(symbols);
        }
        model_symbols.extend(cx.scope.keys().filter(|name| is_anonymous(name)).cloned());
        symbols_of(&inputs).for_each(|name| drop(model_symbols.take(name)));
        let findings = self.findings;
        let unchecked = self.unchecked;
        let peak_nbytes = self.peak_nbytes;
        let input_places = inputs.iter().enumerate().map(|(place, port)| (port.name.clone(), place)).collect();
        Ok(Signature {
            inputs,
            outputs,
            scope: cx.scope,
            constraints,
            findings,
            findings_by_node: self.findings_by_node,
            unchecked,
            peak_nbytes,
            working_nbytes: self.working_nbytes,
            graph_digest: self.graph_digest,
            argument_rules: self.argument_rules,
            takes_other_inputs: self.takes_other_inputs,
            model_symbols,
            input_places,
        })
    }
}

/// The names, side by side in one allocation. A check reads them all, and would miss the CPU's caches on each.
fn packed_names(ports: &[PortSpec]) -> Vec<Substr> {
    let all = ArcStr::from(ports.iter().map(|port| port.name.as_str()).collect::<String>());
    let mut end = 0;
    let next_name = |port: &PortSpec| {
        let start = end;
        end += port.name.len();
        all.substr(start..end)
    };
    ports.iter().map(next_name).collect()
}

fn symbols_of(ports: &[Port]) -> impl Iterator<Item = &Name> {
    ports.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.symbols())
}

fn check_names(side: &str, ports: &[PortSpec]) -> Result<()> {
    let mut seen = BTreeSet::new();
    ports.iter().enumerate().try_for_each(|(index, port)| match port.name.as_str() {
        "" => Err(Error::field(&format!("{side}s[{index}].name"), format!("{side} {index} has no name"))),
        name if !seen.insert(name) => Err(Error::field(name, format!("two {side}s are named {}", quoted(name)))),
        _ => Ok(()),
    })
}

impl<'a> PortSpec<'a> {
    /// A required port whose elements may have any value.
    pub fn new(name: String, form: PortForm<'a>) -> Self {
        Self {
            name,
            is_optional: false,
            form,
            values: ValueRange::default(),
            is_range_assumed: false,
            is_inferred: false,
            leeway: None,
        }
    }

    /// Adds to `needs` that a divisor is not 0, where the port's normal form no longer shows the division.
    fn build(
        self,
        name: Substr,
        cx: &mut Context,
        side: &str,
        needs: &mut Vec<Condition>,
        shared: &mut SharedTensors,
    ) -> Result<Port> {
        cx.budget.charge(16)?;
        let Self { is_optional, form, values, is_range_assumed, is_inferred, leeway, .. } = self;
        values.check().map_err(|error| error.within(side, &name))?;
        let (dtype, entry) = match &form {
            PortForm::Unranked(dtype) => (*dtype, None),
            PortForm::Ranked(input) => {
                let (tensor, divisors) = input.resolve_port(cx).map_err(|error| error.within(side, &name))?;
                for divisor in divisors {
                    let need = !Condition::is(&cx.simplify(&divisor)?, 0)?;
                    let shown = tensor.sizes().map(Size::is_defined);
                    if !cx.proves(&(!Condition::try_all(shown)?).or(need.clone()))? {
                        needs.push(need);
                    }
                }
                (Some(tensor.dtype), Some(shared.entry(Arc::new(tensor))))
            }
        };
        let tensor = entry.as_ref().map(|entry| entry.key().clone());
        let spec = entry.map(|entry| entry.or_insert_with_key(|tensor| Arc::new(TensorSpec::of(cx, tensor))).clone());
        Ok(Port { name, is_optional, dtype, values, is_range_assumed, is_inferred, leeway, tensor, spec })
    }
}

impl ValueRange {
    /// The part of it from `min` to `max`.
    pub fn within(self, min: i64, max: i64) -> Self {
        Self {
            min: Some(self.min.map_or(min, |own| own.max(min))),
            max: Some(self.max.map_or(max, |own| own.min(max))),
        }
    }

    pub(super) fn check(self) -> Result<()> {
        match self.min.zip(self.max) {
            Some((min, max)) if min > max => {
                Err(Error::field("min_value", format!("min_value is {min}, which is above max_value, {max}")))
            }
            _ => Ok(()),
        }
    }
}

impl Constraint {
    fn parse(cx: &Context, text: &str) -> Result<Self> {
        let condition = parse_condition(text, cx.budget).map_err(|error| error.within("constraint", text))?;
        check_declared(&cx.scope, condition.symbols(), "the signature")
            .map_err(|error| error.while_doing(format_args!("constraint {}", quoted(text))))?;
        Ok(Self { text: text.trim().to_owned(), condition })
    }
}

impl Signature {
    pub fn input(&self, name: &str) -> Option<&Port> {
        self.input_places.get(name).map(|&place| &self.inputs[place])
    }

    /// The signature as it could be stated, to build another from.
    pub fn to_spec(&self) -> SignatureSpec<'static> {
        let declaration = |name: &Name| Some(self.scope.get(name)?.declaration(name.clone()));
        let stated = |port: &Port| {
            let form = match port.spec.as_deref().cloned().zip(port.tensor.as_ref()) {
                Some((spec, tensor)) => {
                    let symbols = tensor.symbols().into_iter().filter_map(declaration).collect();
                    PortForm::Ranked(TensorInput::from_spec(spec, symbols))
                }
                None => PortForm::Unranked(port.dtype),
            };
            let Port { is_optional, values, is_range_assumed, is_inferred, .. } = *port;
            let leeway = port.leeway.clone();
            PortSpec { name: port.name.to_string(), is_optional, form, values, is_range_assumed, is_inferred, leeway }
        };
        SignatureSpec {
            inputs: self.inputs.iter().map(stated).collect(),
            outputs: self.outputs.iter().map(stated).collect(),
            symbols: self.scope.keys().filter_map(declaration).collect(),
            constraints: self.constraints.iter().map(|constraint| constraint.text.clone()).collect(),
            findings: self.findings.clone(),
            findings_by_node: self.findings_by_node.clone(),
            unchecked: self.unchecked.clone(),
            peak_nbytes: self.peak_nbytes.clone(),
            working_nbytes: self.working_nbytes.clone(),
            graph_digest: self.graph_digest.clone(),
            argument_rules: self.argument_rules.clone(),
            takes_other_inputs: self.takes_other_inputs,
        }
    }

    /// About how much memory it takes, apart from its names and texts.
    pub fn estimated_bytes(&self) -> u64 {
        const BYTES_PER_PART: u64 = 32;
        let ports = || self.inputs.iter().chain(&self.outputs);
        let conditions = self.constraints.iter().map(|constraint| &constraint.condition);
        let conditions =
            conditions.chain(self.findings.iter().chain(&self.findings_by_node).map(|finding| &finding.condition));
        let tensors: HashSet<_> = ports().flat_map(|port| &port.tensor).collect();
        let parts = (tensors.iter().map(|tensor| tensor.complexity()))
            .chain(conditions.map(|condition| 4 + condition.complexity()))
            .chain(self.unchecked.iter().map(Unchecked::complexity))
            .chain(ports().flat_map(|port| &port.leeway).map(|leeway| 4 + leeway.stand_ins.len() as u64))
            .chain(self.peak_nbytes.iter().chain(&self.working_nbytes).map(Size::complexity));
        let fixed =
            size_of::<Self>() + ports().count() * size_of::<Port>() + tensors.len() * size_of::<(Tensor, TensorSpec)>();
        fixed as u64 + BYTES_PER_PART * (parts.sum::<u64>() + 4 * self.scope.len() as u64)
    }

    fn check_constraints_can_hold(&self, budget: &Budget) -> Result<()> {
        let cx = Context::over(self.scope.clone(), budget);
        for Constraint { text, condition } in &self.constraints {
            if cx.prover().refutes(condition)? {
                let error = Error::new(Reason::ConstraintViolated, "it holds for no values in the symbols' ranges");
                return Err(error.within("constraint", text));
            }
        }
        let together = Condition::all(self.constraints.iter().map(|constraint| constraint.condition.clone()));
        if self.constraints.len() > 1 && cx.prover().refutes(&together)? {
            return Err(Error::new(Reason::ConstraintViolated, "no values meet all of the constraints at once")
                .subject("constraints"));
        }
        Ok(())
    }
}
