//! Runs statements.

use super::control::Flow;
use super::functions::Call;
use super::interpreter::Interpreter;
use super::names::MOST_PARTS;
use super::predefined::predefined;
use super::sequences::{position_in, span_in};
use crate::engine::context::Site;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Condition;
use crate::engine::syntax::{Expr, Kind, Position, Statement, Suffix, syntax_error};
use crate::engine::torch::Value;
use crate::engine::wording::{counted, quoted};

/// Accepts only the context managers that are ignored here: the gradient modes and `autocast`.
fn check_manager(manager: &Expr) -> Result<()> {
    let name = match &manager.kind {
        Kind::Postfix(base, suffixes) => match (&base.kind, suffixes.as_slice()) {
            (_, [.., Suffix::Attribute(_, name), Suffix::Call(..)]) | (Kind::Name(name), [Suffix::Call(..)]) => name,
            _ => "",
        },
        _ => "",
    };
    let is_idle = ["no_grad", "enable_grad", "set_grad_enabled", "inference_mode", "autocast"]
        .iter()
        .any(|known| name.ends_with(known));
    if is_idle {
        Ok(())
    } else {
        Err(syntax_error(manager.position, "\"with\" is run only around no_grad, inference_mode and autocast"))
    }
}

impl Interpreter<'_, '_> {
    /// Runs a program, and returns the value and position of the last statement that runs. If the program ends in a
    /// function's definition, the value is the result of calling the function.
    pub fn run(&mut self, statements: &[Statement]) -> Result<(Value, Position)> {
        match (self.block(statements)?, statements.last()) {
            (Flow::Return(value), _) => Ok((value, self.state.last.1)),
            (Flow::Next, Some(Statement::Define(index)))
                if let Value::Function(closure) = self.state.last.0.clone() =>
            {
                self.position = self.definitions[*index].position;
                let position = self.position;
                Ok((self.call_entry(&closure).map_err(|error| error.at(position))?, position))
            }
            (Flow::Next, _) => {
                let holds = self.state.last_holds.clone();
                let position = self.state.last.1;
                self.cx.site = Site { op: "if", node: "", line: position.0 };
                self.cx.run_checked(|cx| cx.assume_form(holds)).map_err(|error| error.op("if").at(position))?;
                Ok(self.state.last.clone())
            }
            _ => Err(syntax_error(self.state.last.1, "break and continue belong in a loop")),
        }
    }

    /// Gives a name from the request its value, before the program runs.
    pub fn define_constant(&mut self, name: &str, expression: &[Statement]) -> Result<()> {
        if self.variable(name).is_some() || self.constants.value(name).is_some() || self.cx.scope.contains_key(name) {
            return Err(Error::field(
                name,
                "an input, symbol or binding has the same name; a symbol takes only an integer",
            ));
        }
        self.block(expression)?;
        let (value, _) = std::mem::replace(&mut self.state.last, (Value::None, (1, 1)));
        self.set_variable(name, value);
        // The constant's ops are on no line of the program, so they get no position.
        self.trace.iter_mut().flat_map(|trace| &mut trace.steps).for_each(|step| step.position = (0, 0));
        Ok(())
    }

    pub fn block(&mut self, statements: &[Statement]) -> Result<Flow> {
        self.depth += 1;
        let mut flows =
            statements.iter().map(|statement| self.cx.budget.charge(1).and_then(|()| self.statement(statement)));
        let flow = flows.find(|flow| !matches!(flow, Ok(Flow::Next))).unwrap_or(Ok(Flow::Next));
        self.depth -= 1;
        flow
    }

    fn statement(&mut self, statement: &Statement) -> Result<Flow> {
        let last = match statement {
            Statement::If(arms, otherwise) => return self.conditional(arms, otherwise),
            Statement::For { target, items, body, otherwise } => return self.repeat(target, items, body, otherwise),
            Statement::With(managers, body) => {
                self.cx.budget.charge(managers.items().len() as u64)?;
                return managers.items().iter().try_for_each(check_manager).and_then(|()| self.block(body));
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Return(value) => (self.evaluate(value)?, value.position),
            Statement::Assign(targets, expression) => {
                let value = self.evaluate(expression)?;
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
                (value, expression.position)
            }
            other => match self.rare_statement(other)? {
                Some(last) => last,
                None => return Ok(Flow::Next),
            },
        };
        let flow = if let Statement::Return(_) = statement { Flow::Return(last.0.clone()) } else { Flow::Next };
        if self.frame.is_none() {
            (self.state.last, self.state.last_holds) = (last, true.into());
        }
        Ok(flow)
    }

    /// Runs one of the less common statements, and returns its value if it has one.
    fn rare_statement(&mut self, statement: &Statement) -> Result<Option<(Value, Position)>> {
        match statement {
            Statement::Update(target, operator, operand) => {
                let mut old = self.evaluate(target)?;
                let operand = self.keeping(&mut old, |this| this.evaluate(operand))?;
                self.position = target.position;
                let value = self.update(old, *operator, operand).map_err(|error| error.at(target.position))?;
                self.assign(target, value.clone())?;
                return Ok(Some((value, target.position)));
            }
            Statement::Assert(position, condition, message) => {
                self.assert(condition, message).map_err(|error| error.op("assert").at(*position))?;
                return Ok(Some((true.into(), *position)));
            }
            Statement::Define(index) => {
                let definition = &self.definitions[*index];
                let function = self.define(*index)?;
                self.set_variable(definition.name, function.clone());
                return Ok(Some((function, definition.position)));
            }
            Statement::Import(names) => {
                for (alias, path) in names {
                    self.cx.budget.charge(2 + path.len() as u64 / 16)?;
                    let mut parts = path.split('.');
                    let module = parts.next().filter(|module| matches!(*module, "torch" | "math")).and_then(predefined);
                    // An import that fails is ignored, and the name is refused where it is used.
                    if let Some(Ok(value)) =
                        module.map(|module| parts.try_fold(module, |owner, name| self.attribute(&owner, name)))
                    {
                        self.set_variable(alias, value);
                    }
                }
            }
            Statement::Delete(targets) => {
                for target in targets.items() {
                    self.delete(target).map_err(|error| error.at(target.position))?;
                }
            }
            Statement::Raise(position, class, message) => {
                let message = if message.is_empty() { String::new() } else { format!(": {}", quoted(message)) };
                return Err(Error::argument(format!("the code raises {class}{message}")).op("raise").at(*position));
            }
            Statement::Refused(position, word) => {
                let advice = match *word {
                    "while" => "write a for loop over a fixed count",
                    "class" => "paste its methods, and give its attributes as self.NAME",
                    "try" => "keep the statements under it",
                    _ => "leave it out",
                };
                return Err(syntax_error(*position, format!("\"{word}\" is not run here; {advice}")).mark_unsupported());
            }
            _ => {}
        }
        Ok(None)
    }

    fn delete(&mut self, target: &Expr) -> Result<()> {
        self.cx.budget.charge(4)?;
        match &target.kind {
            Kind::Name(name) => drop(self.innermost_scope().remove(*name)),
            Kind::Postfix(base, suffixes)
                if let (Kind::Name(name), [before @ .., Suffix::Index(_, index)]) = (&base.kind, &suffixes[..]) =>
            {
                let owner = self.postfix_on_name(name, before)?;
                let index = self.evaluate(index)?;
                self.collection_method(&owner, "pop", Call::of(vec![index]))?;
            }
            _ => return Err(syntax_error(target.position, "del is run only on names and items")),
        }
        Ok(())
    }

    pub fn require(&mut self, holds: Condition, failure: impl FnOnce() -> Error) -> Result<()> {
        self.cx.site = Site { op: "assert", node: "", line: self.position.0 };
        self.cx.run_checked(|cx| cx.require(holds, failure))
    }

    fn assert(&mut self, condition: &Expr, message: &str) -> Result<()> {
        let (holds, sides) = match &condition.kind {
            Kind::Comparison(left, rest) if rest.len() == 1 => {
                let (comparator, at, right) = &rest[0];
                let left = self.evaluate(left)?;
                let right = self.evaluate(right)?;
                (
                    self.compare(&left, *comparator, &right).map_err(|error| error.at(*at))?,
                    Some((left, comparator.sign(), right)),
                )
            }
            _ => (self.test(condition)?, None),
        };
        let failure = || {
            let message = if message.is_empty() { String::new() } else { format!(": {}", quoted(message)) };
            match sides {
                Some((left, sign, right)) => {
                    Error::argument(format!("the assertion {left} {sign} {right} fails{message}"))
                        .expected(right)
                        .actual(left)
                }
                None => Error::argument(format!("the assertion fails{message}")),
            }
        };
        self.position = condition.position;
        self.require(holds, failure)
    }

    /// `owner.name = value` or `owner[index] = value`.
    fn assign_part(&mut self, target: &Expr, value: Value) -> Result<()> {
        let refusal =
            || syntax_error(target.position, "only a name, an attribute of self or an item can be assigned to");
        let Kind::Postfix(base, suffixes) = &target.kind else { return Err(refusal()) };
        if let (Kind::Name(root), Some(mut path)) = (&base.kind, target.dotted_name()) {
            match self.variable(root) {
                Some(Value::Namespace(full)) => path.replace_range(..root.len(), full),
                // Another name for the same object would not see the change.
                Some(_) if self.frame.is_some() => return Err(refusal()),
                _ => {}
            }
            self.cx.budget.charge(path.len() as u64 / 8)?;
            for (end, _) in path.match_indices('.').take(MOST_PARTS) {
                let fault = match (self.state.globals.get(&path[..end]), &path[end..]) {
                    (Some(Value::Object(_)), _) => "a layer's attributes cannot be changed; give them when it is made",
                    (Some(Value::Tensor(_)), ".data") => "a tensor's data is not replaced; assign to its name",
                    (Some(Value::Namespace(full)), _) if **full != path[..end] => {
                        "this object has two names; assign through the first"
                    }
                    _ => continue,
                };
                return Err(syntax_error(target.position, fault));
            }
            self.state.globals.insert(path, value);
            return Ok(());
        }
        let [before @ .., Suffix::Index(at, index)] = suffixes.as_slice() else { return Err(refusal()) };
        let owner = match base.kind {
            Kind::Name(name) => self.postfix_on_name(name, before)?,
            _ => self.evaluate(base).and_then(|value| self.apply_suffixes(value, before))?,
        };
        let index = self.evaluate(index)?;
        self.position = *at;
        let mut items = owner.contents().map_or(Vec::new(), |own| own.items.to_vec());
        match &owner {
            Value::Tensor(_) => return self.index_tensor("setitem", vec![owner, value], index).map(drop),
            Value::Tuple(list) if let Value::Slice(ends) = &index => {
                items.splice(span_in(list, ends)?, self.items(value)?);
            }
            Value::Tuple(list) => items[position_in(list, &index)?] = value,
            Value::Dict(_) => self.set_key(&mut items, index, value)?,
            _ => return Err(refusal()),
        }
        self.change(&owner, items).map(drop)
    }

    pub fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        let targets = match &target.kind {
            Kind::Tuple(targets) | Kind::List(targets) => targets,
            Kind::Name(name) => {
                self.set_variable(name, value);
                return Ok(());
            }
            _ => return self.assign_part(target, value).map_err(|error| error.at(target.position)),
        };
        let values = self.items(value).map_err(|error| error.while_doing("unpacking").at(target.position))?;
        let starred = targets.iter().filter(|target| matches!(target.kind, Kind::Starred(_))).count();
        let plain = targets.len() - starred;
        if starred > 1 {
            return Err(syntax_error(target.position, "only one target can have a *"));
        }
        if values.len() < plain || (starred == 0 && values.len() > plain) {
            let message = format!("cannot unpack {} into {}", counted(values.len(), "value"), counted(plain, "name"));
            return Err(Error::argument(message).expected(plain).actual(values.len()).at(target.position));
        }
        let spare = values.len() - plain;
        let mut values = values.iter().cloned();
        targets.iter().try_for_each(|target| match &target.kind {
            Kind::Starred(rest) => {
                self.assign(rest, Value::sequence(values.by_ref().take(spare).collect(), true, self.cx.budget)?)
            }
            _ => self.assign(target, values.next().unwrap_or(Value::None)),
        })
    }
}
