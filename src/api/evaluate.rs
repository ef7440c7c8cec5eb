//! Runs a program on metadata alone.

use std::collections::BTreeMap;

use super::error::Error;
use super::session::Session;
use super::stated::{TensorRef, TensorSource};
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{
    self, Declaration, Declarations, Descriptor, Dtype, Evaluation, Finding, Prover, Quantity, RunOptions, TensorInput,
    Truth, Value, evaluate, quoted,
};

pub(crate) struct ProgramRequest<'a> {
    pub(crate) program: &'a str,
    /// The program's tensors by name. Their symbols share one scope.
    pub(crate) inputs: Vec<(&'a str, TensorRef<'a>)>,
    /// Symbols that the program uses and no tensor declares.
    pub(crate) symbols: Vec<Declaration>,
    pub(crate) bindings: &'a BTreeMap<String, i64>,
    /// Values other than integers, each as a Python expression.
    pub(crate) constants: &'a BTreeMap<String, String>,
    /// What the caller knows to hold.
    pub(crate) constraints: &'a [String],
    /// Whether to go on past an open condition as though it held, and list it.
    pub(crate) finds_conditions: bool,
    pub(crate) traces: bool,
    /// Whether a failure of the program itself is part of the result, with the steps up to it.
    pub(crate) returns_partial: bool,
}

#[derive(Default)]
pub(crate) struct ProgramResult {
    /// The value of the last statement. A tuple gives one entry for each item.
    pub(crate) values: Vec<ProgramValue>,
    pub(crate) is_tuple: bool,
    /// Only with `returns_partial`.
    pub(crate) error: Option<engine::Error>,
    pub(crate) findings: Vec<Finding>,
    /// Only with `traces`, as is the peak.
    pub(crate) steps: Vec<ProgramStep>,
    pub(crate) peak_nbytes: Option<Quantity>,
}

pub(crate) enum ProgramValue {
    Tensor {
        tensor: Box<Descriptor>,
        aliases_input: Truth,
    },
    Integer(Quantity),
    Truth(Truth),
    Real(f64),
    Dtype(Dtype),
    /// `None`, or any other value that only keeps its place.
    Other,
}

/// One op that the program ran.
pub(crate) struct ProgramStep {
    pub(crate) op: &'static str,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) inputs: Vec<ProgramValue>,
    pub(crate) outputs: Vec<ProgramValue>,
    /// Whether the op gave its result storage of its own.
    pub(crate) copies: Truth,
}

impl Session<'_> {
    pub(crate) fn evaluate(&self, request: &ProgramRequest) -> Result<ProgramResult, Error> {
        let shared = self.declarations(request)?;
        let inputs = self.program_inputs(&request.inputs)?;
        let constants: Vec<_> = request.constants.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        let options = RunOptions {
            constants: &constants,
            constraints: request.constraints,
            finds_conditions: request.finds_conditions,
            traces: request.traces,
            observer: self.observer(),
        };
        let Evaluation { scope, facts, value, steps, peak, findings } =
            evaluate(request.program, inputs, shared, options, &self.budget)?;

        let mut result = ProgramResult { peak_nbytes: peak, findings, ..Default::default() };
        match value {
            Ok(Value::None) => {}
            Ok(value) => {
                let prover = Prover { scope: &scope, facts: Some(&facts), budget: &self.budget };
                result.values = self.leaves([&value], prover)?;
                result.is_tuple = matches!(value, Value::Tuple(_));
            }
            // With no steps left, the trace could not be paid for.
            Err(error) if request.returns_partial && !self.budget.is_spent() => result.error = Some(error),
            Err(error) => return Err(error.into()),
        }
        for finding in &result.findings {
            self.reserve_parts(finding.condition.complexity() + 8 * finding.fails_at.len() as u64)?;
        }
        for step in steps {
            let prover = Prover::over(&step.scope, &self.budget);
            let (line, column) = step.position;
            result.steps.push(ProgramStep {
                op: step.op,
                line,
                column,
                inputs: self.leaves(&step.arguments, prover)?,
                outputs: self.leaves([&step.result], prover)?,
                copies: step.copies,
            });
        }
        Ok(result)
    }

    /// The request's own symbols and bindings, which all of its inputs share.
    fn declarations(&self, request: &ProgramRequest) -> Result<Declarations, engine::Error> {
        self.budget.charge(4 * (request.symbols.len() + request.bindings.len()) as u64)?;
        let mut shared = Declarations::default();
        for symbol in &request.symbols {
            shared.declare(symbol)?;
        }
        for (name, &value) in request.bindings {
            shared.bind(&name.as_str().into(), value)?;
        }
        Ok(shared)
    }

    fn program_inputs<'a>(&self, given: &[(&'a str, TensorRef<'a>)]) -> Result<Vec<(&'a str, TensorInput<'a>)>, Error> {
        if given.len() > MAX_SYMBOLS {
            return Err(engine::Error::limit("inputs to a program", MAX_SYMBOLS).subject("inputs").into());
        }
        let mut inputs = Vec::with_capacity(given.len());
        for &(name, tensor) in given {
            let input = self.input(tensor).map_err(|error| {
                let error = error.within(format_args!("input {}", quoted(name)));
                // A stored name that is at fault stays the subject.
                if matches!(tensor.source, TensorSource::Stored(_)) { error } else { error.blame(name) }
            })?;
            inputs.push((name, input));
        }
        Ok(inputs)
    }

    /// One entry for each value, or for each item of a tuple.
    fn leaves<'v>(
        &self,
        values: impl IntoIterator<Item = &'v Value>,
        prover: Prover,
    ) -> Result<Vec<ProgramValue>, engine::Error> {
        let mut leaves = Vec::new();
        for value in values {
            value.visit_leaves(&mut |leaf: &Value| self.leaf(leaf, prover).map(|leaf| leaves.push(leaf)))?;
        }
        Ok(leaves)
    }

    fn leaf(&self, value: &Value, prover: Prover) -> Result<ProgramValue, engine::Error> {
        if let Value::Tensor(tensor) = value {
            self.reserve_tensor(tensor)?;
            let descriptor = Descriptor::of(engine::Tensor::clone(tensor), prover.scope);
            return Ok(ProgramValue::Tensor { tensor: Box::new(descriptor), aliases_input: tensor.aliases_input });
        }
        self.reserve_parts(value.complexity())?;
        Ok(match value {
            Value::Int(size) => ProgramValue::Integer(Quantity::of(prover, size.clone())?),
            Value::Truth(condition) => ProgramValue::Truth(prover.truth(condition)?),
            Value::Float(_) => value.read().map_or(ProgramValue::Other, ProgramValue::Real),
            Value::Dtype(dtype) => ProgramValue::Dtype(*dtype),
            _ => ProgramValue::Other,
        })
    }
}
