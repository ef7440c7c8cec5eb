//! Expressions on their own: a size, a condition or a symbol's range.

use std::str::FromStr;

use super::declarer::Declarer;
use super::interpreter::{Interpreter, Names};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{
    Condition, Declaration, Declarations, Name, Scope, Size, check_symbol_name, is_symbol_name,
};
use crate::engine::syntax::parse_expression;
use crate::engine::torch::Value;

/// Evaluates an expression in which each name is a constant, or else a symbol whose range is not known yet. Returns the
/// value, and the condition that evaluating it does not divide by zero. Its divisors are added to `divisors`.
fn free_value(
    text: &str,
    constants: &Declarations,
    divisors: &mut Vec<Size>,
    budget: &Budget,
) -> Result<(Value, Condition)> {
    let mut cx = Context::over(Scope::new(), budget);
    let mut interpreter = Interpreter { names: Names::Free(Vec::new()), ..Interpreter::new(&mut cx, constants) };
    let value = interpreter.evaluate(&parse_expression(text, budget)?)?;
    divisors.append(&mut interpreter.divisors);
    Ok((value, if let Names::Free(needs) = interpreter.names { Condition::all(needs) } else { true.into() }))
}

pub(crate) fn parse_size(text: &str, budget: &Budget) -> Result<Size> {
    parse_stated_size(text, &mut Vec::new(), budget)
}

/// Parses a size of a spec, and adds its divisors to `divisors`.
pub(crate) fn parse_stated_size(text: &str, divisors: &mut Vec<Size>, budget: &Budget) -> Result<Size> {
    // Stored descriptors are read on every request, and most of their sizes are one number or name.
    if let Ok(number) = text.parse::<i64>() {
        return Ok(number.into());
    }
    if is_symbol_name(text) {
        return budget.charge(2).map(|()| Size::symbol(text.into()));
    }
    free_value(text, &Declarations::EMPTY, divisors, budget)?.0.read()
}

/// A size as a literal may have it: an expression, or `?`, `<=25` or `n<=25`, which declares a symbol.
/// `unnamed` names the symbol if the text does not.
pub(crate) fn parse_dimension(
    text: &str,
    unnamed: impl FnOnce() -> Name,
    divisors: &mut Vec<Size>,
    budget: &Budget,
) -> Result<(Size, Option<Declaration>)> {
    if !text.contains(['?', '<', '>']) {
        return Ok((parse_stated_size(text, divisors, budget)?, None));
    }
    let expression = parse_expression(text, budget)?;
    let constants = Declarations::EMPTY;
    match (Declarer { constants: &constants, is_variable: &|_| false, budget }).bounded(&expression)? {
        Some(symbol) => {
            let name = if symbol.name.is_empty() { unnamed() } else { symbol.name };
            Ok((Size::symbol(name.clone()), Some(Declaration { name, ..symbol })))
        }
        None => Ok((parse_stated_size(text, divisors, budget)?, None)),
    }
}

/// A condition, which is false wherever it divides by zero.
pub(crate) fn parse_condition(text: &str, budget: &Budget) -> Result<Condition> {
    parse_condition_with(text, &Declarations::EMPTY, budget)
}

/// Like `parse_condition`, with the names in `constants` standing for numbers.
pub(super) fn parse_condition_with(text: &str, constants: &Declarations, budget: &Budget) -> Result<Condition> {
    let (value, is_defined) = free_value(text, constants, &mut Vec::new(), budget)?;
    let advice = "write a comparison, such as \"past + seq <= 1024\"";
    Ok(is_defined.and(value.read().map_err(|error| error.while_doing(advice))?))
}

/// An op's argument, whose names must be in scope.
pub(crate) fn size_argument(cx: &mut Context, text: &str) -> Result<Size> {
    let expression = parse_expression(text, cx.budget)?;
    let constants = cx.declarations;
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
        let budget = Budget::default();
        let constants = Declarations::EMPTY;
        let symbol = Declarer { constants: &constants, is_variable: &|_| false, budget: &budget }
            .named(&parse_expression(text, &budget)?)?;
        check_symbol_name(&symbol.name).map(|()| symbol)
    }
}
