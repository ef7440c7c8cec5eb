//! Runs a program on a request's inputs.

use std::collections::BTreeSet;

use super::expression::parse_condition_with;
use super::input::TensorInput;
use super::interpreter::Interpreter;
use super::program::Program;
use super::trace::{Step, Trace};
use crate::engine::budget::Budget;
use crate::engine::context::{Context, Finding};
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Declarations, Facts, Scope, Size, check_declared, is_anonymous};
use crate::engine::tensor::{Quantity, Tensor};
use crate::engine::torch::{Observer, Value};

/// The most times that a program is run again to learn whether its failure depends on an assumption.
const MOST_RERUNS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct RunOptions<'a> {
    /// Names, each with the expression that gives its value.
    pub constants: &'a [(&'a str, &'a str)],
    /// What the caller knows to hold.
    pub constraints: &'a [String],
    pub finds_conditions: bool,
    pub traces: bool,
    pub observer: Option<&'a dyn Observer>,
}

/// How a program ended. The sizes in `value` are to be read under `scope` and `facts`.
pub(crate) struct Evaluation {
    pub scope: Scope,
    pub facts: Facts,
    pub value: Result<Value>,
    pub steps: Vec<Step>,
    /// With a trace: the most bytes that the program's tensors hold at once.
    pub peak: Option<Quantity>,
    pub findings: Vec<Finding>,
}

/// Runs a program on its inputs. `shared` has the request's own symbols and bindings. An error in `shared`, a
/// constraint or an input is returned as `Err`. An error in the program goes in the evaluation's `value`.
pub(crate) fn evaluate(
    text: &str,
    mut inputs: Vec<(&str, TensorInput)>,
    mut shared: Declarations,
    options: RunOptions,
    budget: &Budget,
) -> Result<Evaluation> {
    for (name, input) in &inputs {
        input.bind(&mut shared).map_err(|error| error.within("input", name))?;
    }
    for (name, input) in &mut inputs {
        input.declare(&mut shared, budget).map_err(|error| error.within("input", name))?;
    }
    let mut names: BTreeSet<&str> = inputs.iter().map(|(name, _)| *name).collect();
    let mut constants = Vec::new();
    for &(name, text) in options.constants {
        let declared = budget.charge(16 + name.len() as u64).and_then(|()| {
            let constant = Program::expression(text, budget)?;
            let symbols = constant.declarations(&shared, &|name| names.contains(name), budget)?;
            symbols.iter().try_for_each(|symbol| shared.declare(symbol)).map(|()| constant)
        });
        constants.push((name, declared.map_err(|error| error.within("constant", name))?));
        names.insert(name);
    }
    let program = Program::parse(text, budget).and_then(|program| {
        let symbols = program.declarations(&shared, &|name| names.contains(name), budget)?;
        symbols.iter().try_for_each(|symbol| shared.declare(symbol)).map(|()| program)
    });
    let program = match program {
        Ok(program) => program,
        Err(error) => {
            let (scope, facts) = Default::default();
            return Ok(Evaluation {
                scope,
                facts,
                value: Err(error),
                steps: Vec::new(),
                peak: None,
                findings: Vec::new(),
            });
        }
    };
    let request = Request { program, inputs, constants, shared, options, budget };
    let Some(Run { cx, mut value, trace }) = request.run(options, &true.into())? else {
        return Err(Error::field("constraints", "no values meet them"));
    };
    if let Err(error) = &value
        && error.is_failure_of_the_program()
        && !request.fails_whatever_was_assumed(&cx, &true.into(), &mut { MOST_RERUNS })?
    {
        value = Err(resting_on_assumptions(&cx, error)?);
    }
    let findings = if budget.is_spent() { Vec::new() } else { cx.findings_and_definitions()? };
    let peak = trace.as_ref().zip(value.as_ref().ok()).map(|(trace, value)| trace.peak(&cx, value)).transpose()?;
    let steps = trace.unwrap_or_default().steps;
    Ok(Evaluation { scope: cx.scope, facts: cx.facts, value, steps, peak, findings })
}

struct Request<'a> {
    program: Program<'a>,
    inputs: Vec<(&'a str, TensorInput<'a>)>,
    constants: Vec<(&'a str, Program<'a>)>,
    shared: Declarations,
    options: RunOptions<'a>,
    budget: &'a Budget,
}

struct Run<'a> {
    cx: Context<'a>,
    value: Result<Value>,
    trace: Option<Trace>,
}

impl Request<'_> {
    /// Runs the program with `case` as a fact. `None` if no values meet `case`.
    fn run(&self, options: RunOptions, case: &Condition) -> Result<Option<Run<'_>>> {
        let mut cx = Context::new(&self.shared, self.budget)?;
        let variables = self.resolve_inputs(&mut cx, options)?;
        if *case != true.into() && (cx.prover().refutes(case)? || !cx.try_learn(case)?) {
            return Ok(None);
        }
        if options.finds_conditions {
            cx.find_conditions();
        }
        let mut interpreter = Interpreter::new(&mut cx, &self.shared);
        interpreter.definitions = &self.program.module.definitions;
        interpreter.observer = options.observer.map(|observer| observer as _);
        interpreter.trace = options.traces.then(Trace::default);
        for (name, tensor) in variables {
            let input = interpreter.input(tensor);
            interpreter.set_variable(&name, input);
        }
        for (name, constant) in &self.constants {
            interpreter
                .define_constant(name, &constant.module.statements)
                .map_err(|error| error.within("constant", name))?;
        }
        let value = interpreter.run(&self.program.module.statements).and_then(|(value, position)| {
            let answer = returned(value, interpreter.cx.budget)?.standalone(interpreter.cx);
            answer
                .and_then(|answer| answer.visit_leaves(&mut check_number).map(|()| answer))
                .map_err(|error| error.at(position))
        });
        let trace = interpreter.trace;
        Ok(Some(Run { cx, value, trace }))
    }

    /// Learns the constraints and builds the inputs. Most constraints go first, since an input may be valid only under
    /// them. A constraint that names an input's anonymous symbol goes last, when the symbol exists.
    fn resolve_inputs(&self, cx: &mut Context, options: RunOptions) -> Result<Vec<(String, Tensor)>> {
        let parse = |text: &String| {
            parse_condition_with(text, &self.shared, self.budget).map_err(|error| error.within("constraint", text))
        };
        let conditions = options.constraints.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let constrain = |cx: &mut Context, has_anonymous: bool| {
            for (text, condition) in options.constraints.iter().zip(&conditions) {
                let symbols = condition.symbols();
                if symbols.iter().any(|name| is_anonymous(name)) == has_anonymous {
                    let learned = check_declared(&cx.scope, symbols, "the request")
                        .and_then(|()| cx.constrain(condition.clone()));
                    learned.map_err(|error| error.within("constraint", text))?;
                }
            }
            Ok::<_, Error>(())
        };
        constrain(cx, false)?;
        let mut variables = Vec::new();
        for (name, input) in &self.inputs {
            let tensor = if self.shared.value(name).is_some() || cx.scope.contains_key(*name) {
                Err(Error::field(name, "a symbol or binding has the same name; rename one of them"))
            } else {
                input.resolve(cx, options.observer)
            };
            variables.push(((*name).to_owned(), tensor.map_err(|error| error.within("input", name))?));
        }
        constrain(cx, true).map(|()| variables)
    }

    /// Whether a run that failed under `case` is proved to fail even where its assumptions are false. The program is
    /// run again with each assumption negated in turn.
    fn fails_whatever_was_assumed(&self, failed: &Context, case: &Condition, reruns: &mut usize) -> Result<bool> {
        let mut so_far = case.clone();
        for Finding { condition, is_required, .. } in failed.raw_findings() {
            if !is_required {
                let otherwise = so_far.clone().and(!condition.clone());
                if *reruns == 0 || otherwise.symbols().iter().any(|name| failed.facts.is_derived(name)) {
                    return Ok(false);
                }
                *reruns -= 1;
                let quietly = RunOptions { traces: false, observer: None, ..self.options };
                if let Some(Run { cx, value, .. }) = self.run(quietly, &otherwise)? {
                    let fails = value.is_err_and(|error| error.is_failure_of_the_program());
                    if !fails || !self.fails_whatever_was_assumed(&cx, &otherwise, reruns)? {
                        return Ok(false);
                    }
                }
            }
            so_far = so_far.and(condition.clone());
        }
        Ok(true)
    }
}

/// An answer cannot hold a dict, so a dict is returned as a tuple of its values.
fn returned(value: Value, budget: &Budget) -> Result<Value> {
    match value {
        Value::Dict(pairs) => Value::sequence(pairs.items.iter().skip(1).step_by(2).cloned().collect(), false, budget),
        other => Ok(other),
    }
}

/// Checks that a number can go in an answer: an integer must fit in 64 bits, and a float must have a known value.
fn check_number(leaf: &Value) -> Result<()> {
    match leaf {
        Value::Int(_) => leaf.read::<Size>().map(drop),
        Value::Float(_) | Value::Complex => leaf.read::<f64>().map(drop),
        _ => Ok(()),
    }
}

/// `DEPENDS_ON_SYMBOLS`, for a failure that was met only in the case that was assumed.
fn resting_on_assumptions(cx: &Context, failure: &Error) -> Result<Error> {
    let mut findings: Vec<_> = cx.raw_findings().collect();
    findings.truncate(findings.iter().rposition(|finding| !finding.is_required).map_or(0, |last| last + 1));
    let assumed = Condition::all(findings.into_iter().map(|finding| finding.condition.clone()));
    let mut error = cx
        .before_findings()
        .depends(&format!("{failure}; that is so in the case that was assumed, in which"), &assumed)?;
    (error.0.op, error.0.position) = (failure.0.op, failure.0.position);
    Ok(error.shapes(&failure.0.shape, &failure.0.target_shape))
}
