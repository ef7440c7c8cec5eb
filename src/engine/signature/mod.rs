//! A model's inputs and outputs, whose symbols share one scope.

mod check;
mod solve;

use std::collections::BTreeSet;

pub(crate) use check::{GivenInput, InputCheck};

use super::budget::Budget;
use super::context::Context;
use super::draft::TensorDraft;
use super::dtype::Dtype;
use super::error::{Error, Reason, Result};
use super::source::Source;
use super::symbolic::{Condition, Declaration, Declarations, Scope};
use super::tensor::Tensor;
use super::text::parse_condition;
use super::wording::{hint, quoted};

pub(crate) struct PortDraft<'a> {
    pub name: String,
    pub is_optional: bool,
    pub form: PortForm<'a>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every port is ranked")]
pub(crate) enum PortForm<'a> {
    Ranked(Source<'a>),
    /// Any shape, and with no dtype any value at all.
    Unranked(Option<Dtype>),
}

/// A signature as its author states it.
#[derive(Default)]
pub(crate) struct SignatureDraft<'a> {
    pub inputs: Vec<PortDraft<'a>>,
    pub outputs: Vec<PortDraft<'a>>,
    pub symbols: Vec<Declaration>,
    pub constraints: Vec<String>,
}

pub(crate) struct Port {
    pub name: String,
    pub is_optional: bool,
    pub dtype: Option<Dtype>,
    /// Absent if the port is unranked. Unlike a descriptor, it may be valid for only some values, as a
    /// size of `seq - 1` is. `check` finds the others.
    pub tensor: Option<Tensor>,
    /// The same, ready for the symbols' values.
    draft: Option<TensorDraft>,
}

pub(crate) struct Constraint {
    pub text: String,
    condition: Condition,
}

pub(crate) struct Signature {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub scope: Scope,
    pub constraints: Vec<Constraint>,
}

impl SignatureDraft<'_> {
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
        let mut build = |side, ports: Vec<PortDraft>| {
            ports.into_iter().map(|port| port.build(&mut cx, side)).collect::<Result<_>>()
        };
        let (inputs, outputs) = (build("input", self.inputs)?, build("output", self.outputs)?);
        let constraints = self.constraints.iter().map(|text| Constraint::parse(&cx, text)).collect::<Result<_>>()?;
        Ok(Signature { inputs, outputs, scope: cx.scope, constraints })
    }
}

fn check_names(side: &str, ports: &[PortDraft]) -> Result<()> {
    let mut seen = BTreeSet::new();
    ports.iter().enumerate().try_for_each(|(index, port)| match port.name.as_str() {
        "" => Err(Error::field(&format!("{side}s[{index}].name"), format!("{side} {index} has no name"))),
        name if !seen.insert(name) => Err(Error::field(name, format!("two {side}s are named {}", quoted(name)))),
        _ => Ok(()),
    })
}

impl PortDraft<'_> {
    fn build(self, cx: &mut Context, side: &str) -> Result<Port> {
        cx.budget.charge(16)?;
        let (dtype, tensor) = match &self.form {
            PortForm::Unranked(dtype) => (*dtype, None),
            PortForm::Ranked(source) => {
                let tensor = source.resolve(cx).map_err(|error| error.within(side, &self.name))?;
                (Some(tensor.dtype), Some(tensor))
            }
        };
        let draft = tensor.as_ref().map(|tensor| TensorDraft::of(cx, tensor));
        Ok(Port { name: self.name, is_optional: self.is_optional, dtype, tensor, draft })
    }
}

impl Constraint {
    fn parse(cx: &Context, text: &str) -> Result<Self> {
        let condition = parse_condition(text, cx.budget).map_err(|error| error.within("constraint", text))?;
        let mut unknown = None;
        condition.visit_sizes(&mut |size| {
            size.visit_symbols(&mut |name| unknown = unknown.or((!cx.scope.contains_key(name)).then_some(name)))
        });
        if let Some(name) = unknown {
            let hint = hint(name, cx.scope.keys().map(|known| &**known));
            let message = format!("no port has the symbol {name}, and symbols does not list it{hint}");
            return Err(Error::new(Reason::UnknownName, message).within("constraint", text).subject(name));
        }
        Ok(Self { text: text.trim().to_owned(), condition })
    }
}

impl Signature {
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
