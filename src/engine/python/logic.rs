//! `and`, `or` and chains of comparisons, whose later parts Python reaches for some values only.

use super::interpreter::{Interpreter, Names};
use super::operators::needs_data;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Condition;
use crate::engine::syntax::{Comparator, Expr, Position};
use crate::engine::torch::Value;

impl Interpreter<'_, '_> {
    pub fn truthiness(value: &Value) -> Result<Condition> {
        match value {
            Value::Truth(condition) => Ok(condition.clone()),
            Value::Int(size) => Ok(!Condition::is(size, 0)?),
            Value::Float(_) => Ok((value.read::<f64>()? != 0.0).into()),
            Value::Tuple(tuple) => Ok((!tuple.items.is_empty()).into()),
            Value::Text(text) => Ok((!text.is_empty()).into()),
            Value::None => Ok(false.into()),
            Value::Dict(pairs) => Ok((!pairs.items.is_empty()).into()),
            Value::Object(object) => Ok((!object.values.items.is_empty()).into()),
            Value::Function(_) | Value::Builtin(_) | Value::Dtype(_) | Value::Device => Ok(true.into()),
            Value::Tensor(_) => Err(needs_data()),
            other => Err(other.mismatch("a condition").mark_unsupported()),
        }
    }

    /// Evaluates `member` on the premise that all of `reached` holds. `None` if the member is never reached, or always
    /// fails and so is required not to be reached.
    fn guarded<T>(
        &mut self,
        reached: &[Condition],
        member: &Expr,
        evaluate: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        // A shortcut for the many conditions of stored signatures. Only a division can fail in them, so a member
        // without one needs no branch.
        let cannot_fail = matches!(self.names, Names::Free(_)) && !member.may_divide_by_zero();
        if reached.is_empty() || cannot_fail {
            return evaluate(self).map(Some);
        }
        let Some(entered) = self.cx.enter(Condition::all(reached.iter().cloned()))? else { return Ok(None) };
        let outcome = evaluate(self);
        self.cx.run_checked(|cx| cx.leave(entered, outcome))
    }

    pub fn comparison(&mut self, first: &Expr, rest: &[(Comparator, Position, Expr)]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        let mut links = Vec::new();
        for (comparator, at, right) in rest {
            let reached = self.keeping(&mut left, |this| this.guarded(&links, right, |this| this.evaluate(right)))?;
            let Some(right) = reached else {
                return Ok(Value::Truth(false.into()));
            };
            self.position = *at;
            if let Some(mask) = self.compare_tensors(&left, *comparator, &right).map_err(|error| error.at(*at))? {
                return if rest.len() == 1 { Ok(mask) } else { Err(needs_data()) };
            }
            match self.compare(&left, *comparator, &right).map_err(|error| error.at(*at))? {
                Condition::Constant(true) => {}
                never @ Condition::Constant(false) => return Ok(Value::Truth(never)),
                open => links.push(open),
            }
            left = right;
        }
        self.charged_condition(Condition::all(links))
    }

    /// `and` or `or`. As in Python, it stops at the first member that settles it, and gives that member.
    pub fn logic(&mut self, is_and: bool, members: &[Expr]) -> Result<Value> {
        // What must hold for Python to go on to the next member.
        let mut passed = Vec::new();
        let mut last = Value::None;
        for (index, member) in members.iter().enumerate() {
            let is_last = index + 1 == members.len();
            let tested = self.guarded(&passed, member, |this| {
                let value = this.evaluate(member)?;
                let holds = if is_last { None } else { Some(this.outcome_of(&value)?) };
                Ok((value, holds))
            })?;
            let Some((value, holds)) = tested else { return Ok(Value::Truth((!is_and).into())) };
            last = value;
            match holds.map(|holds| if is_and { holds } else { !holds }) {
                Some(Condition::Constant(true)) => {}
                Some(Condition::Constant(false)) | None => break,
                Some(open) if self.cx.finds_conditions() && self.cx.proves(&open)? => {}
                Some(open) => passed.push(open),
            }
        }
        if passed.is_empty() {
            return Ok(last);
        }
        let passed = Condition::all(passed);
        let last = last.read().map_err(Error::mark_unsupported)?;
        self.charged_condition(if is_and { passed.and(last) } else { (!passed).or(last) })
    }

    /// Whether a member counts as true. A member that is not a bool can be the result, as in `n or 1`, so its truth
    /// must be decided or assumed.
    fn outcome_of(&mut self, member: &Value) -> Result<Condition> {
        let holds = Self::truthiness(member)?;
        if matches!(member, Value::Truth(_)) {
            return Ok(holds);
        }
        self.cx.site.op = "bool";
        self.cx.run_checked(|cx| cx.assume(holds)).map(Condition::from)
    }
}
