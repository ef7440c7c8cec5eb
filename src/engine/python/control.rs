//! Branches and loops.

use std::rc::Rc;

use super::interpreter::{Interpreter, State};
use crate::engine::context::{Context, Site};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size, Truth};
use crate::engine::syntax::{Clause, Comprehension, Expr, Kind, Statement};
use crate::engine::tensor::Tensor;
use crate::engine::torch::{Form, Value, check_items};

/// How some code ended.
#[derive(Clone, PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    /// Also carries the value of a conditional expression.
    Return(Value),
}

/// What one arm of a branch did.
struct Arm {
    condition: Condition,
    flow: Flow,
    state: State,
}

impl Interpreter<'_, '_> {
    /// Runs the arm that the condition picks. If the condition is open, both arms are tried. If one arm fails, the
    /// other arm's condition is required. If one arm's outcome is right for both, no condition is needed. Otherwise the
    /// arm that is taken at typical sizes is assumed.
    pub fn branch(&mut self, test: &Expr, arm: &dyn Fn(&mut Self, bool) -> Result<Flow>) -> Result<Flow> {
        let condition = self.test(test)?;
        match self.cx.prover().truth(&condition)? {
            Truth::Depends => self.deeper(|this| this.open_branch(condition, test.position.0, arm)),
            truth => arm(self, truth == Truth::Always),
        }
        .map_err(|error| error.at(test.position))
    }

    pub fn test(&mut self, test: &Expr) -> Result<Condition> {
        Self::truthiness(&self.evaluate(test)?).map_err(|error| error.at(test.position))
    }

    fn open_branch(
        &mut self,
        condition: Condition,
        line: u32,
        arm: &dyn Fn(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        let site = Site { op: "if", node: "", line };
        let mut arms = Vec::new();
        let steps = self.trace.as_ref().map_or((0, 0), |trace| (trace.steps.len(), trace.inputs.len()));
        // Try the `else` arm first, since it is most often empty.
        for is_taken in [false, true] {
            let reached = if is_taken { condition.clone() } else { !condition.clone() };
            self.cx.budget.charge(self.state.cost())?;
            let before = self.state.clone();
            let Some(entered) = self.cx.enter(reached.clone())? else { return self.after_trial(steps, !is_taken, arm) };
            let outcome = arm(self, is_taken);
            let state = std::mem::replace(&mut self.state, before);
            self.cx.site = site;
            match self.cx.run_checked(|cx| cx.leave(entered, outcome)) {
                Ok(Some(flow)) => arms.push(Some(Arm { condition: reached, flow, state })),
                Ok(None) => return self.after_trial(steps, !is_taken, arm),
                Err(error)
                    if error.is_failure_of_the_program()
                        || self.cx.budget.is_spent()
                        || !self.cx.finds_conditions() =>
                {
                    return Err(error.op("if"));
                }
                // This arm could not be analysed, which does not matter if the other arm ends up assumed.
                Err(_) => arms.push(None),
            }
        }
        if let [Some(a), Some(b)] = &arms[..] {
            for (general, special) in [(a, b), (b, a)] {
                if self.covers(general, special)? {
                    self.state = general.state.clone();
                    let ours = &general.state;
                    let theirs = &special.state;
                    if !(ours.last_holds == theirs.last_holds
                        && self.are_same(&special.condition, [(&ours.last.0, &theirs.last.0)])?)
                    {
                        self.state.last_holds = ours.last_holds.clone().and(general.condition.clone());
                    }
                    return Ok(general.flow.clone());
                }
            }
        }
        self.cx.site = site;
        let is_taken = self.assume_typical(condition).map_err(|error| error.op("if"))?;
        self.after_trial(steps, is_taken, arm)
    }

    /// Runs the chosen arm for real, after dropping what the trial runs added to the trace.
    fn after_trial(
        &mut self,
        (steps, inputs): (usize, usize),
        is_taken: bool,
        arm: &dyn Fn(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        if let Some(trace) = &mut self.trace {
            trace.steps.truncate(steps);
            trace.inputs.truncate(inputs);
        }
        arm(self, is_taken)
    }

    /// Decides the condition as it comes out at typical sizes, which are above 1 and differ. If the condition is open,
    /// that outcome is assumed.
    pub fn assume_typical(&mut self, condition: Condition) -> Result<bool> {
        let mut sizes = Vec::new();
        condition.visit_sizes(&mut |size| sizes.push(size));
        let holds = {
            let value = self.cx.prover().sample(sizes.into_iter())?;
            condition.map_sizes(|size| Ok(Size::wide(value(size))))? == true.into()
        };
        let assumed = if holds { condition } else { !condition };
        Ok(self.cx.run_checked(|cx| cx.assume(assumed))? == holds)
    }

    /// Whether the outcome of the `general` arm is also right where the `special` arm is taken.
    fn covers(&self, general: &Arm, special: &Arm) -> Result<bool> {
        let mut pairs = Vec::new();
        let ours = &general.state;
        let theirs = &special.state;
        match (&general.flow, &special.flow) {
            (Flow::Return(a), Flow::Return(b)) => pairs.push((a, b)),
            (a, b) if a == b => {}
            _ => return Ok(false),
        }
        for (a, b) in ours.scopes().zip(theirs.scopes()) {
            if !a.keys().eq(b.keys()) {
                return Ok(false);
            }
            pairs.extend(a.values().zip(b.values()));
        }
        Ok(ours.frames.len() == theirs.frames.len() && self.are_same(&special.condition, pairs)?)
    }

    fn are_same<'v>(&self, given: &Condition, pairs: impl IntoIterator<Item = (&'v Value, &'v Value)>) -> Result<bool> {
        let Some(mut there) = self.cx.supposing(given)? else { return Ok(true) };
        for (a, b) in pairs {
            if a.contents().zip(b.contents()).is_some_and(|(a, b)| Rc::ptr_eq(&a.items, &b.items)) {
                continue;
            }
            self.cx.budget.charge(a.complexity())?;
            if a != b && !essence(&mut there, a).is_ok_and(|a| Ok(a) == essence(&mut there, b)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn choice(&mut self, [test, yes, no]: &[Expr; 3]) -> Result<Value> {
        let flow =
            self.branch(test, &|this, is_taken| this.evaluate(if is_taken { yes } else { no }).map(Flow::Return))?;
        Ok(if let Flow::Return(value) = flow { value } else { Value::None })
    }

    pub fn conditional(&mut self, arms: &[(Expr, Vec<Statement>)], otherwise: &[Statement]) -> Result<Flow> {
        let [(test, body), rest @ ..] = arms else { return self.block(otherwise) };
        self.branch(test, &|this, is_taken| {
            if is_taken { this.block(body) } else { this.deeper(|this| this.conditional(rest, otherwise)) }
        })
    }

    /// The items that a loop over the value visits. There is a fixed number of them.
    pub fn items(&mut self, value: Value) -> Result<Vec<Value>> {
        let items = match value {
            Value::Tuple(tuple) => tuple.items.to_vec(),
            Value::Dict(pairs) => pairs.items.iter().step_by(2).cloned().collect(),
            Value::Object(container) if container.names.is_empty() => container.values.items.to_vec(),
            Value::Tensor(_) => self.run_op("unbind", Form::Method, &[value], &[])?.read::<&[Value]>()?.to_vec(),
            other => return Err(other.mismatch("a tuple, list, range or tensor").mark_unsupported()),
        };
        self.cx.budget.charge(items.len() as u64).map(|()| items)
    }

    pub fn repeat(&mut self, target: &Expr, items: &Expr, body: &[Statement], otherwise: &[Statement]) -> Result<Flow> {
        let looped = self.evaluate(items)?;
        let changes = self.state.changes.len();
        for mut item in self.items(looped.clone()).map_err(|error| error.at(items.position))? {
            self.follow_changes([&mut item], changes)?;
            self.assign(target, item)?;
            let before = self.state.changes.len();
            match self.block(body)? {
                Flow::Break => return Ok(Flow::Next),
                Flow::Next | Flow::Continue => {}
                returned => return Ok(returned),
            }
            if self.state.was_changed(&looped, before) {
                return Err(
                    Error::new(Reason::Syntax, "a loop over a list that it changes is not run").at(items.position)
                );
            }
        }
        self.block(otherwise)
    }

    pub fn comprehension(&mut self, Comprehension { element, clauses, is_dict }: &Comprehension) -> Result<Value> {
        let mut made = Vec::new();
        let since = self.state.changes.len();
        self.in_frame(self.frame, |this| this.clauses(element, clauses, &mut made))?;
        self.follow_changes(&mut made, since)?;
        if *is_dict { self.dict(made) } else { Value::sequence(made, true, self.cx.budget) }
    }

    fn clauses(&mut self, element: &Expr, clauses: &[Clause], made: &mut Vec<Value>) -> Result<()> {
        match clauses {
            [] => {
                made.push(if let Kind::Slice(_) = element.kind {
                    self.entry(element)?
                } else {
                    self.evaluate(element)?
                });
                check_items(made.len()).map(drop)
            }
            [Clause::If(test), rest @ ..] => {
                let condition = self.test(test)?;
                self.cx.site.op = "if";
                if self.assume_typical(condition)? {
                    self.deeper(|this| this.clauses(element, rest, made))
                } else {
                    Ok(())
                }
            }
            [Clause::For(target, items), rest @ ..] => {
                let items = self.evaluate(items)?;
                self.items(items)?.into_iter().try_for_each(|item| {
                    self.assign(target, item)?;
                    self.deeper(|this| this.clauses(element, rest, made))
                })
            }
        }
    }
}

/// The value in a form for comparing arms: simplified under the context's facts, and without the numbers of buffers
/// that the program allocated.
fn essence(cx: &mut Context, value: &Value) -> Result<Value> {
    value.map_sizes(cx, |cx, size| cx.simplify(size))?.map_leaves(&mut |leaf| match leaf {
        Value::Tensor(tensor) if tensor.aliases_input == Truth::Never => {
            Ok(Tensor { storage: 0, ..tensor.unchanged() }.into())
        }
        other => Ok(other.clone()),
    })
}
