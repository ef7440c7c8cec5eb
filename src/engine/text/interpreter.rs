//! Runs statements and expressions.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::sequences::position_in;
use super::syntax::{Expr, Kind, Position, Statement, Suffix, syntax_error};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::ops::{Bound, Tuple, Value, check_items};
use crate::engine::symbolic::{Condition, Declarations, Name, Prover, Scope, Size, Truth};
use crate::engine::wording::{counted, quoted};

/// One op that a program ran.
pub(crate) struct Step {
    pub op: &'static str,
    pub position: (u32, u32),
    pub arguments: Bound,
    pub result: Value,
    pub copies: Truth,
}

/// What a name that is no variable means.
pub(super) enum Names {
    /// A symbol in scope, or its value if it has one; else a constant or a built-in.
    Declared,
    /// In a tensor literal: a symbol, value or not. The map has the new names of the anonymous ones.
    Literal(BTreeMap<Name, Name>),
    /// In an expression on its own: a symbol of unknown range. The list gathers what its divisions need.
    Free(Vec<Condition>),
}

pub(super) struct Interpreter<'r, 'c> {
    pub cx: &'r mut Context<'c>,
    pub constants: &'r Declarations,
    pub variables: BTreeMap<String, Value>,
    pub names: Names,
    /// Present if a trace was asked for.
    pub steps: Option<Vec<Step>>,
}

impl<'r, 'c> Interpreter<'r, 'c> {
    pub fn new(cx: &'r mut Context<'c>, constants: &'r Declarations) -> Self {
        Self { cx, constants, variables: BTreeMap::new(), names: Names::Declared, steps: None }
    }

    /// The value of the last statement that runs, and where that value is written.
    pub fn run(&mut self, statements: &[Statement]) -> Result<(Value, Position)> {
        let mut last = (Value::None, (1, 1));
        for statement in statements {
            last = match statement {
                Statement::Return(value) => return Ok((self.evaluate(value)?, value.position)),
                Statement::Assign(targets, expression) => {
                    let value = self.evaluate(expression)?;
                    targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
                    (value, expression.position)
                }
                Statement::Update(target, operator, operand) => {
                    let (old, operand) = (self.evaluate(target)?, self.evaluate(operand)?);
                    let value = self.arithmetic(&old, *operator, &operand).and_then(|value| match (&old, &value) {
                        (Value::Tuple(list), Value::Tuple(new)) if list.is_list => {
                            self.change_list(list, new.items.to_vec())
                        }
                        _ => Ok(value),
                    });
                    let value = value.map_err(|error| error.at(target.position))?;
                    self.assign(target, value.clone())?;
                    (value, target.position)
                }
                Statement::Assert(position, condition, message) => {
                    self.assert(condition, message.as_deref()).map_err(|error| error.op("assert").at(*position))?;
                    (Value::Truth(true.into()), *position)
                }
            };
        }
        Ok(last)
    }

    fn assert(&mut self, condition: &Expr, message: Option<&str>) -> Result<()> {
        let (holds, sides) = match &condition.kind {
            Kind::Comparison(left, rest) if rest.len() == 1 => {
                let (comparator, at, right) = &rest[0];
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                (
                    self.compare(&left, *comparator, &right).map_err(|error| error.at(*at))?,
                    Some((left, comparator.sign(), right)),
                )
            }
            _ => (Self::truthiness(&self.evaluate(condition)?)?, None),
        };
        let failure = || {
            let message = message.map_or(String::new(), |text| format!(": {}", quoted(text)));
            match sides {
                Some((left, sign, right)) => {
                    Error::argument(format!("the assertion {left} {sign} {right} fails{message}"))
                        .expected(right)
                        .actual(left)
                }
                None => Error::argument(format!("the assertion fails{message}")),
            }
        };
        self.cx.concluded(|cx| cx.require(holds, failure))
    }

    /// `name[index] = value`.
    fn assign_item(&mut self, target: &Expr, value: Value) -> Result<()> {
        if let Kind::Postfix(base, suffixes) = &target.kind
            && let [Suffix::Index(_, index)] = suffixes.as_slice()
            && let Value::Tuple(list @ Tuple { is_list: true, .. }) = self.evaluate(base)?
        {
            let mut items = list.items.to_vec();
            items[position_in(&list, &self.evaluate(index)?)?] = value;
            return self.change_list(&list, items).map(drop);
        }
        Err(syntax_error(target.position, "only a name or an item of a list can be assigned to"))
    }

    fn assign(&mut self, target: &Expr, value: Value) -> Result<()> {
        let (Kind::Tuple(targets) | Kind::List(targets)) = &target.kind else {
            let Some(name) = target.dotted_name() else {
                return self.assign_item(target, value).map_err(|error| error.at(target.position));
            };
            self.variables.insert(name, value);
            return Ok(());
        };
        let values: &[Value] = value.read().map_err(|error| error.while_doing("unpacking").at(target.position))?;
        let starred = targets.iter().filter(|target| matches!(target.kind, Kind::Starred(_))).count();
        let plain = targets.len() - starred;
        if starred > 1 {
            return Err(syntax_error(target.position, "only one target can have a *"));
        }
        if values.len() < plain || (starred == 0 && values.len() > plain) {
            let message = format!("cannot unpack {} into {}", counted(values.len(), "value"), counted(plain, "name"));
            return Err(Error::argument(message).expected(plain).actual(values.len()).at(target.position));
        }
        let (spare, mut values) = (values.len() - plain, values.iter().cloned());
        targets.iter().try_for_each(|target| match &target.kind {
            Kind::Starred(rest) => {
                self.assign(rest, Value::sequence(values.by_ref().take(spare).collect(), true, self.cx.budget)?)
            }
            _ => self.assign(target, values.next().unwrap_or(Value::None)),
        })
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Result<Value> {
        self.cx
            .budget
            .charge(1)
            .and_then(|()| self.evaluate_kind(expression))
            .map_err(|error| error.at(expression.position))
    }

    fn evaluate_kind(&mut self, Expr { position, kind }: &Expr) -> Result<Value> {
        Ok(match kind {
            Kind::Int(value) => Size::wide(*value).into(),
            Kind::Float => Value::Float,
            Kind::Text(text) => Value::Text(text.as_str().into()),
            Kind::Bool(holds) => Value::Truth((*holds).into()),
            Kind::None => Value::None,
            Kind::Ellipsis => Value::Ellipsis,
            Kind::Name(name) => self.postfix_on_name(*position, name, &[])?,
            Kind::Unnamed => Err(syntax_error(
                *position,
                "? and a bare bound such as <=25 stand only for a whole size of a tensor, as in f32[?, 2]",
            ))?,
            Kind::Starred(_) => Err(syntax_error(*position, "a * unpacks only inside a call, a tuple or a list"))?,
            Kind::Tuple(items) => Value::sequence(self.unpacked(items)?, false, self.cx.budget)?,
            Kind::List(items) => Value::sequence(self.unpacked(items)?, true, self.cx.budget)?,
            Kind::Slice(ends) => {
                Value::Slice(Rc::new([self.slice_end(&ends[0])?, self.slice_end(&ends[1])?, self.slice_end(&ends[2])?]))
            }
            Kind::Negate(operand) => self.negated(operand)?,
            Kind::Not(operand) => {
                let holds = Self::truthiness(&self.evaluate(operand)?)?;
                self.charged_condition(!holds)?
            }
            Kind::Arithmetic(first, rest) => {
                rest.iter().try_fold(self.evaluate(first)?, |left, (operator, at, right)| {
                    let right = self.evaluate(right)?;
                    self.arithmetic(&left, *operator, &right).map_err(|error| error.at(*at))
                })?
            }
            Kind::Comparison(first, rest) => self.comparison(first, rest)?,
            Kind::And(members) => self.logic(true, members)?,
            Kind::Or(members) => self.logic(false, members)?,
            Kind::Postfix(base, suffixes) => match base.kind {
                Kind::Name(name) => self.postfix_on_name(base.position, name, suffixes)?,
                _ => self.evaluate(base).and_then(|value| self.apply_suffixes(value, suffixes))?,
            },
        })
    }

    fn slice_end(&mut self, end: &Option<Expr>) -> Result<Option<Size>> {
        match end.as_ref().map(|end| self.evaluate(end)).transpose()? {
            None | Some(Value::None) => Ok(None),
            Some(Value::Int(size)) => Ok(Some(size)),
            Some(other) => Err(other.mismatch("an integer in the slice")),
        }
    }

    /// The values of some items, with the starred ones spread out.
    pub fn unpacked<'e, 't: 'e>(&mut self, items: impl IntoIterator<Item = &'e Expr<'t>>) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for item in items {
            match &item.kind {
                Kind::Starred(inner) => {
                    let spread = self.evaluate(inner)?;
                    let spread: &[Value] = spread.read().map_err(|error| error.at(item.position))?;
                    self.cx.budget.charge(spread.len() as u64)?;
                    values.extend_from_slice(spread);
                }
                _ => values.push(self.evaluate(item)?),
            }
            check_items(values.len())?;
        }
        Ok(values)
    }

    /// A literal's expressions are simplified for their ranges only when it is built, as a spec's are. Before
    /// that, a value could make strides look dense that are not.
    pub fn simplifier(&self) -> Prover<'_> {
        static NO_RANGES: Scope = Scope::new();
        let scope = if matches!(self.names, Names::Literal(_)) { &NO_RANGES } else { &self.cx.scope };
        Prover { scope, budget: self.cx.budget }
    }

    pub fn charged_condition(&self, condition: Condition) -> Result<Value> {
        self.cx.budget.charge(2 * condition.parts())?;
        condition.within_limits().map(Value::Truth)
    }
}
