//! A parsed program, and the symbols that its tensor literals declare.

use std::collections::BTreeSet;

use super::declarer::{Declarer, Literal};
use super::interpreter::Interpreter;
use super::names::literal_start;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::symbolic::{Declaration, Declarations, Size, check_symbol_name, is_anonymous};
use crate::engine::syntax::{Expr, Kind, Module, Statement, parse_expression, parse_program, syntax_error};
use crate::engine::tensor::Tensor;
use crate::engine::torch::Observer;

pub(crate) struct Program<'a> {
    pub(super) module: Module<'a>,
}

impl<'a> Program<'a> {
    pub fn parse(text: &'a str, budget: &Budget) -> Result<Self> {
        let module = parse_program(text, budget)?;
        if module.statements.is_empty() {
            return Err(syntax_error(
                (1, 1),
                "there is nothing to evaluate; write a tensor such as f32[3, 1], or an op on one",
            ));
        }
        Ok(Self { module })
    }

    /// A program of one expression.
    pub fn expression(text: &'a str, budget: &Budget) -> Result<Self> {
        let statements = vec![Statement::Assign(Vec::new(), parse_expression(text, budget)?)];
        Ok(Self { module: Module { statements, definitions: Vec::new() } })
    }

    /// The named symbols of the program's literals. They are gathered before the program runs, since a range that is
    /// stated on a later line holds on earlier lines too.
    pub fn declarations(
        &self,
        constants: &Declarations,
        is_input: &dyn Fn(&str) -> bool,
        budget: &Budget,
    ) -> Result<Vec<Declaration>> {
        let mut search =
            Search { module: &self.module, constants, is_input, budget, assigned: BTreeSet::new(), found: Vec::new() };
        search.block(&self.module.statements)?;
        let mut found = search.found;
        found.retain(|symbol| !symbol.name.is_empty() && !is_anonymous(&symbol.name));
        Ok(found)
    }

    /// Runs the program, whose value must be one tensor. In a tolerant context, it also returns the literals' divisors.
    pub fn tensor(
        &self,
        cx: &mut Context,
        constants: &Declarations,
        observer: Option<&dyn Observer>,
    ) -> Result<(Tensor, Vec<Size>)> {
        let mut interpreter = Interpreter {
            definitions: &self.module.definitions,
            observer: observer.map(|observer| observer as _),
            ..Interpreter::new(cx, constants)
        };
        let (value, position) = interpreter.run(&self.module.statements)?;
        let tensor = value.into_only_tensor().and_then(|tensor| tensor.standalone(interpreter.cx));
        Ok((tensor.map_err(|error| error.at(position))?, interpreter.divisors))
    }
}

/// Looks for literals in the order of the text, because a variable hides a dtype of the same name from its assignment
/// on.
struct Search<'s> {
    module: &'s Module<'s>,
    constants: &'s Declarations,
    is_input: &'s dyn Fn(&str) -> bool,
    budget: &'s Budget,
    assigned: BTreeSet<String>,
    found: Vec<Declaration>,
}

impl Search<'_> {
    fn expression(&mut self, expression: &Expr) -> Result<()> {
        let is_variable = |name: &str| self.assigned.contains(name) || (self.is_input)(name);
        declare_literals(
            &Declarer { constants: self.constants, is_variable: &is_variable, budget: self.budget },
            expression,
            &mut self.found,
        )
    }

    fn block(&mut self, statements: &[Statement]) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Assign(targets, value) => {
                    self.expression(value)?;
                    targets.iter().for_each(|target| add_targets(target, &mut self.assigned));
                }
                Statement::Update(_, _, value) | Statement::Assert(_, value, _) => self.expression(value)?,
                Statement::Return(value) => return self.expression(value),
                Statement::If(arms, otherwise) => {
                    arms.iter().try_for_each(|(test, body)| self.expression(test).and_then(|()| self.block(body)))?;
                    self.block(otherwise)?;
                }
                Statement::For { target, items, body, otherwise } => {
                    self.expression(items)?;
                    add_targets(target, &mut self.assigned);
                    self.block(body).and_then(|()| self.block(otherwise))?;
                }
                Statement::With(_, body) => self.block(body)?,
                Statement::Define(index) => {
                    let definition = &self.module.definitions[*index];
                    self.budget.charge(self.assigned.len() as u64)?;
                    let outer = self.assigned.clone();
                    self.assigned.extend(definition.parameters.iter().map(|parameter| parameter.name.to_owned()));
                    self.block(&definition.body)?;
                    self.assigned = outer;
                }
                _ => {}
            }
        }
        Ok(())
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
