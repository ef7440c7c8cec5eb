//! The ways into the language: a program, a tensor, a size, a condition or a symbol's range.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::interpreter::{Interpreter, Names, Step};
use super::literal::{Declarer, Literal};
use super::names::literal_start;
use super::parser::{parse_expression, parse_program};
use super::syntax::{Expr, Kind, Statement, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::context::{Context, Observer};
use crate::engine::error::{Error, Result};
use crate::engine::ops::Value;
use crate::engine::source::Source;
use crate::engine::symbolic::{
    Condition, Declaration, Declarations, Name, Scope, Size, check_symbol_name, is_anonymous, is_symbol_name,
};
use crate::engine::tensor::Tensor;

pub(crate) struct Program<'a>(Vec<Statement<'a>>);

impl<'a> Program<'a> {
    pub fn parse(text: &'a str, budget: &Budget) -> Result<Self> {
        let statements = parse_program(text, budget)?;
        if statements.is_empty() {
            return Err(syntax_error(
                (1, 1),
                "there is nothing to evaluate; write a tensor such as f32[3, 1], or an op on one",
            ));
        }
        Ok(Self(statements))
    }

    /// The named symbols of its literals. They are gathered before it runs, since a range that is stated on
    /// a later line holds on an earlier one too.
    pub fn declarations(
        &self,
        constants: &Declarations,
        is_input: &dyn Fn(&str) -> bool,
        budget: &Budget,
    ) -> Result<Vec<Declaration>> {
        let (mut found, mut assigned) = (Vec::new(), BTreeSet::new());
        for statement in &self.0 {
            let (targets, value) = match statement {
                Statement::Assign(targets, value) => (targets.as_slice(), value),
                Statement::Update(_, _, value) | Statement::Assert(_, value, _) | Statement::Return(value) => {
                    (&[][..], value)
                }
            };
            let is_variable = |name: &str| assigned.contains(name) || is_input(name);
            declare_literals(&Declarer { constants, is_variable: &is_variable, budget }, value, &mut found)?;
            targets.iter().for_each(|target| add_targets(target, &mut assigned));
            if matches!(statement, Statement::Return(_)) {
                break;
            }
        }
        found.retain(|symbol| !symbol.name.is_empty() && !is_anonymous(&symbol.name));
        Ok(found)
    }

    /// Its value, which must be one tensor.
    pub fn tensor(&self, cx: &mut Context, constants: &Declarations) -> Result<Tensor> {
        let (value, position) = Interpreter::new(cx, constants).run(&self.0)?;
        value.into_only_tensor().map_err(|error| error.at(position))
    }
}

fn add_targets(target: &Expr, names: &mut BTreeSet<String>) {
    match target.dotted_name() {
        Some(name) => names.extend([name]),
        // Assigning to an item binds no name.
        None if matches!(target.kind, Kind::Postfix(..)) => {}
        None => target.children().into_iter().for_each(|inner| add_targets(inner, names)),
    }
}

fn declare_literals(declarer: &Declarer, expression: &Expr, found: &mut Vec<Declaration>) -> Result<()> {
    if let Kind::Postfix(base, suffixes) = &expression.kind
        && let Kind::Name(name) = base.kind
        && !(declarer.is_variable)(name)
        && let Some((path, _, rest)) = literal_start(name, suffixes)
        && !(declarer.is_variable)(&path)
    {
        for symbol in declarer.declarations(&Literal::split(rest).0)? {
            if !symbol.name.is_empty() {
                check_symbol_name(&symbol.name).map_err(|error| error.at(expression.position))?;
            }
            if symbol.min.is_some() && !symbol.name.is_empty() {
                Declarations::EMPTY.range(&symbol).map_err(|error| error.at(expression.position))?;
            }
            found.push(symbol);
        }
    }
    expression.children().into_iter().try_for_each(|child| declare_literals(declarer, child, found))
}

/// How a program ended. Its values are over `scope`.
pub(crate) struct Evaluation {
    pub scope: Scope,
    pub value: Result<Value>,
    pub steps: Vec<Step>,
}

/// Runs a program on its inputs. `shared` has the request's own symbols and bindings. A fault in those or
/// in an input is an `Err`, and one in the program is the evaluation's `value`.
pub(crate) fn evaluate(
    text: &str,
    mut inputs: Vec<(&str, Source)>,
    mut shared: Declarations,
    trace: bool,
    budget: &Budget,
    observer: Option<&dyn Observer>,
) -> Result<Evaluation> {
    for (name, source) in &inputs {
        source.bind(&mut shared).map_err(|error| error.within("input", name))?;
    }
    for (name, source) in &mut inputs {
        source.declare(&mut shared, budget).map_err(|error| error.within("input", name))?;
    }
    let names: BTreeSet<&str> = inputs.iter().map(|(name, _)| *name).collect();
    let program = Program::parse(text, budget).and_then(|program| {
        let symbols = program.declarations(&shared, &|name| names.contains(name), budget)?;
        symbols.iter().try_for_each(|symbol| shared.declare(symbol)).map(|()| program)
    });
    let program = match program {
        Ok(program) => program,
        Err(error) => return Ok(Evaluation { scope: Scope::new(), value: Err(error), steps: Vec::new() }),
    };
    let mut cx = Context::new(&shared, budget)?;
    cx.observer = observer.map(|observer| observer as _);
    let mut interpreter = Interpreter::new(&mut cx, &shared);
    interpreter.steps = trace.then(Vec::new);
    for (name, source) in &inputs {
        if shared.value(name).is_some() || interpreter.cx.scope.contains_key(*name) {
            return Err(
                Error::field(name, "a symbol or binding has the same name; rename one of them").within("input", name)
            );
        }
        let tensor = source.resolve(interpreter.cx).map_err(|error| error.within("input", name))?;
        interpreter.variables.insert((*name).to_owned(), tensor.into());
    }
    let value = interpreter.run(&program.0).and_then(|(value, position)| {
        let fits = |leaf: &Value| if let Value::Int(_) = leaf { leaf.read::<Size>().map(drop) } else { Ok(()) };
        value.visit_leaves(&mut { fits }).map_err(|error| error.at(position)).map(|()| value)
    });
    let steps = interpreter.steps.unwrap_or_default();
    Ok(Evaluation { scope: cx.scope, value, steps })
}

/// An expression in which every name is a symbol, of a range that is not known yet, and where it can be evaluated.
fn free_value(text: &str, budget: &Budget) -> Result<(Value, Condition)> {
    let (mut cx, constants) = (Context::over(Scope::new(), budget), Declarations::EMPTY);
    let mut interpreter = Interpreter { names: Names::Free(Vec::new()), ..Interpreter::new(&mut cx, &constants) };
    let value = interpreter.evaluate(&parse_expression(text, budget)?)?;
    Ok((value, if let Names::Free(needs) = interpreter.names { Condition::all(needs) } else { true.into() }))
}

pub(crate) fn parse_size(text: &str, budget: &Budget) -> Result<Size> {
    // Stored descriptors are read on every request, and most of their sizes are one number or name.
    if let Ok(number) = text.parse::<i64>() {
        return Ok(number.into());
    }
    if is_symbol_name(text) {
        return budget.charge(2).map(|()| Size::symbol(text.into()));
    }
    free_value(text, budget)?.0.read()
}

/// A size as a literal may have it: an expression, or `?`, `<=25` or `n<=25`, which declares a symbol.
/// `unnamed` names the symbol if the text does not.
pub(crate) fn parse_dimension(
    text: &str,
    unnamed: impl FnOnce() -> Name,
    budget: &Budget,
) -> Result<(Size, Option<Declaration>)> {
    if !text.contains(['?', '<', '>']) {
        return Ok((parse_size(text, budget)?, None));
    }
    let (expression, constants) = (parse_expression(text, budget)?, Declarations::EMPTY);
    match (Declarer { constants: &constants, is_variable: &|_| false, budget }).bounded(&expression)? {
        Some(symbol) => {
            let name = if symbol.name.is_empty() { unnamed() } else { symbol.name };
            Ok((Size::symbol(name.clone()), Some(Declaration { name, ..symbol })))
        }
        None => Ok((parse_size(text, budget)?, None)),
    }
}

/// A condition, which is false wherever it divides by zero.
pub(crate) fn parse_condition(text: &str, budget: &Budget) -> Result<Condition> {
    let (value, is_defined) = free_value(text, budget)?;
    let advice = "write a comparison, such as \"past + seq <= 1024\"";
    Ok(is_defined.and(value.read().map_err(|error| error.while_doing(advice))?))
}

/// An op's argument, whose names must be in scope.
pub(crate) fn size_argument(cx: &mut Context, text: &str) -> Result<Size> {
    let (expression, constants) = (parse_expression(text, cx.budget)?, cx.declarations);
    Interpreter::new(cx, constants).evaluate(&expression)?.read()
}

impl FromStr for Size {
    type Err = Error;

    /// Reads an expression such as `past + seq`, in which every name is a symbol.
    fn from_str(text: &str) -> Result<Self> {
        parse_size(text, &Budget::default())
    }
}

impl FromStr for Declaration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (budget, constants) = (Budget::default(), Declarations::EMPTY);
        let symbol = Declarer { constants: &constants, is_variable: &|_| false, budget: &budget }
            .named(&parse_expression(text, &budget)?)?;
        check_symbol_name(&symbol.name).map(|()| symbol)
    }
}
