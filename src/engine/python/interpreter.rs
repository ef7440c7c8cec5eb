//! The interpreter's state, and how it evaluates an expression.

use std::collections::BTreeMap;
use std::mem::replace;
use std::rc::Rc;

use super::trace::Trace;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_CALL_DEPTH;
use crate::engine::symbolic::{Condition, Declarations, Facts, Name, Prover, Scope, Size};
use crate::engine::syntax::{Definition, Expr, Kind, Operator, Position, syntax_error};
use crate::engine::tensor::Tensor;
use crate::engine::torch::{Observer, Tuple, Value, check_items};

pub(super) type Variables = BTreeMap<String, Value>;

/// The variables of one call or comprehension.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub locals: Variables,
    pub parent: Option<usize>,
    /// Whether a function that was defined inside may still read this frame, which is then kept after its call ends.
    pub is_captured: bool,
}

/// Everything that running code changes, and that a branch must therefore be able to undo.
#[derive(Clone)]
pub(super) struct State {
    /// The top-level variables. Dotted names such as `self.weight` always go here, even inside a function.
    pub globals: Variables,
    pub frames: Vec<Frame>,
    /// The value of the last statement outside any function, and where it is written.
    pub last: (Value, Position),
    /// The condition under which `last` is right. If a branch's arms differ only in `last`, the condition need be
    /// assumed only if the program ends there.
    pub last_holds: Condition,
    /// The old items of each list or dict that was changed, and what it became.
    pub changes: Vec<(Tuple, Value)>,
}

impl State {
    pub fn scopes(&self) -> impl Iterator<Item = &Variables> {
        [&self.globals].into_iter().chain(self.frames.iter().map(|frame| &frame.locals))
    }

    /// The steps that cloning the state costs.
    pub fn cost(&self) -> u64 {
        let names = self.scopes().flat_map(Variables::keys).map(|name| 2 + name.len() / 16);
        (names.sum::<usize>() + self.frames.len() + self.changes.len()) as u64
    }

    pub fn was_changed(&self, value: &Value, since: usize) -> bool {
        let is_it = |(old, _): &(Tuple, Value)| value.contents().is_some_and(|own| Rc::ptr_eq(&old.items, &own.items));
        self.changes.iter().skip(since).any(is_it)
    }
}

/// How a name that is not a variable is resolved.
pub(super) enum Names {
    /// A symbol in scope, or its value if it has one; else a constant or a built-in.
    Declared,
    /// In a tensor literal: a symbol, even if it has a value. The map gives the new names of anonymous symbols.
    Literal(BTreeMap<Name, Name>),
    /// In an expression on its own: a symbol of unknown range. The list collects the conditions that no divisor is 0.
    Free(Vec<Condition>),
}

pub(super) struct Interpreter<'r, 'c> {
    pub cx: &'r mut Context<'c>,
    pub constants: &'r Declarations,
    pub definitions: &'r [Definition<'r>],
    pub state: State,
    /// The frame of the running code. There is none outside functions.
    pub frame: Option<usize>,
    /// Where the op that runs next is written.
    pub position: Position,
    pub depth: usize,
    pub names: Names,
    pub observer: Option<&'r dyn Observer>,
    /// The symbolic divisors met in literals and in expressions on their own.
    pub divisors: Vec<Size>,
    /// Present if a trace was asked for.
    pub trace: Option<Trace>,
    /// An empty set of facts, whose cache serves for simplifying the expressions of literals.
    pub no_facts: Facts,
}

impl<'r, 'c> Interpreter<'r, 'c> {
    pub fn new(cx: &'r mut Context<'c>, constants: &'r Declarations) -> Self {
        Self {
            cx,
            constants,
            definitions: &[],
            state: State {
                globals: Variables::new(),
                frames: Vec::new(),
                last: (Value::None, (1, 1)),
                last_holds: true.into(),
                changes: Vec::new(),
            },
            frame: None,
            position: (1, 1),
            depth: 0,
            no_facts: Facts::default(),
            names: Names::Declared,
            observer: None,
            divisors: Vec::new(),
            trace: None,
        }
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Result<Value> {
        self.cx.site.line = expression.position.0;
        let outer = replace(&mut self.position, expression.position);
        self.depth += 1;
        let value = self.cx.budget.charge(1).and_then(|()| match self.evaluate_kind(expression)? {
            // The size may predate the latest fact, so simplify it again.
            Value::Int(size) if self.cx.facts_version() > 0 => self.simplifier().simplify(&size).map(Value::Int),
            value => Ok(value),
        });
        (self.position, self.depth) = (outer, self.depth - 1);
        value.map_err(|error| error.at(expression.position))
    }

    fn evaluate_kind(&mut self, Expr { position, kind }: &Expr) -> Result<Value> {
        Ok(match kind {
            Kind::Int(value) => Size::wide(*value).into(),
            Kind::Float(value) => (*value).into(),
            Kind::Imaginary => Value::Complex,
            Kind::Text(text) => {
                self.cx.budget.charge(text.len() as u64 / 16).map(|()| Value::Text(text.as_str().into()))?
            }
            Kind::Formatted(text) => {
                self.cx.budget.charge(text.len() as u64 / 16).and_then(|()| self.formatted(text))?
            }
            Kind::OpaqueText => Value::UnknownText,
            Kind::Bool(holds) => Value::Truth((*holds).into()),
            Kind::None => Value::None,
            Kind::Ellipsis => Value::Ellipsis,
            Kind::Name(name) => self.postfix_on_name(name, &[])?,
            Kind::Unnamed => Err(syntax_error(
                *position,
                "? and a bare bound such as <=25 stand only for a whole size of a tensor, as in f32[?, 2]",
            ))?,
            Kind::Starred(_) | Kind::DoubleStarred(_) => {
                Err(syntax_error(*position, "a * unpacks only inside a call, a tuple or a list"))?
            }
            Kind::Tuple(items) => Value::sequence(self.unpacked(items)?, false, self.cx.budget)?,
            Kind::List(items) => Value::sequence(self.unpacked(items)?, true, self.cx.budget)?,
            Kind::Slice(ends) => self.slice(ends)?,
            Kind::Dict(entries) => self.dict_display(entries)?,
            Kind::Comprehension(inner) => self.comprehension(inner)?,
            Kind::Conditional(parts) => self.choice(parts)?,
            Kind::Lambda(index) => self.define(*index)?,
            Kind::Named(name, value) => self.evaluate(value).inspect(|value| self.set_variable(name, value.clone()))?,
            Kind::Negate(operand) => self.evaluate(operand).and_then(|operand| self.negated(operand))?,
            Kind::Invert(operand) => self.evaluate(operand).and_then(|operand| self.inverted(operand))?,
            Kind::Not(operand) => {
                let holds = Self::truthiness(&self.evaluate(operand)?)?;
                self.charged_condition(!holds)?
            }
            Kind::Arithmetic(first, rest) => self.chain(first, rest)?,
            Kind::Comparison(first, rest) => self.comparison(first, rest)?,
            Kind::And(members) => self.logic(true, members)?,
            Kind::Or(members) => self.logic(false, members)?,
            Kind::Postfix(base, suffixes) => match base.kind {
                Kind::Name(name) => self.postfix_on_name(name, suffixes)?,
                _ => self.evaluate(base).and_then(|value| self.apply_suffixes(value, suffixes))?,
            },
        })
    }

    fn slice(&mut self, ends: &[Option<Expr>; 3]) -> Result<Value> {
        let mut value = |end: &Option<Expr>| end.as_ref().map_or(Ok(Value::None), |end| self.evaluate(end));
        slice([&value(&ends[0])?, &value(&ends[1])?, &value(&ends[2])?])
    }

    fn chain(&mut self, first: &Expr, rest: &[(Operator, Position, Expr)]) -> Result<Value> {
        rest.iter().try_fold(self.evaluate(first)?, |mut left, (operator, at, right)| {
            let right = self.keeping(&mut left, |this| this.evaluate(right))?;
            self.position = *at;
            self.arithmetic(&left, *operator, &right).map_err(|error| error.at(*at))
        })
    }

    /// The values of some items, with the starred ones spread out.
    pub fn unpacked<'e, 't: 'e>(&mut self, items: impl IntoIterator<Item = &'e Expr<'t>>) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        let since = self.state.changes.len();
        items.into_iter().try_for_each(|item| self.unpack_into(item, &mut values))?;
        self.follow_changes(&mut values, since).map(|()| values)
    }

    pub fn unpack_into(&mut self, item: &Expr, values: &mut Vec<Value>) -> Result<()> {
        match &item.kind {
            Kind::Starred(inner) => {
                let spread = self.evaluate(inner)?;
                values.extend(self.items(spread).map_err(|error| error.at(item.position))?);
            }
            _ => values.push(self.evaluate(item)?),
        }
        check_items(values.len()).map(drop)
    }

    /// Runs code one level deeper, and fails at `MAX_CALL_DEPTH`. This bounds the stack for nesting that the parser
    /// cannot limit, such as calls.
    pub fn deeper<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_CALL_DEPTH {
            return Err(Error::limit("levels of calls, blocks and expressions inside each other", MAX_CALL_DEPTH));
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    /// Gives an input, literal or weight its buffer number, and counts it toward peak memory.
    pub fn input(&mut self, tensor: Tensor) -> Value {
        let storage = self.cx.new_storage();
        if let Some(trace) = &mut self.trace {
            // A tensor that is made in a branch may exist at some sizes only, and then the peak has no formula.
            trace.inputs.push((storage, tensor.buffer.clone().filter(|_| self.cx.reached() == true.into())));
        }
        Tensor { storage, ..tensor }.into()
    }

    /// The prover for arithmetic. Inside a literal it knows no ranges, because the literal's sizes must be simplified
    /// only when the tensor is built, as a spec's are. Substituting a value earlier could make strides look dense when
    /// they are not.
    pub fn simplifier(&self) -> Prover<'_> {
        static NO_RANGES: Scope = Scope::new();
        if matches!(self.names, Names::Literal(_)) {
            Prover { scope: &NO_RANGES, facts: Some(&self.no_facts), budget: self.cx.budget }
        } else {
            self.cx.prover()
        }
    }

    pub fn charged_condition(&self, condition: Condition) -> Result<Value> {
        self.cx.budget.charge(2 * condition.complexity())?;
        condition.within_limits().map(Value::Truth)
    }
}

pub(super) fn slice(ends: [&Value; 3]) -> Result<Value> {
    let [start, stop, step] = ends.map(|end| match end {
        Value::None => Ok(None),
        Value::Int(size) => Ok(Some(size.clone())),
        other => Err(other.mismatch("an integer in the slice")),
    });
    Ok(Value::Slice([start?, stop?, step?].into()))
}
