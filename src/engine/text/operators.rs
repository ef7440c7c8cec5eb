//! Python's operators on integers, tuples and conditions.

use super::interpreter::{Interpreter, Names};
use super::syntax::{Comparator, Expr, Operator, Position};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::ops::{Tuple, Value, check_items};
use crate::engine::symbolic::{Condition, Size};

impl Interpreter<'_, '_> {
    pub fn truthiness(value: &Value) -> Result<Condition> {
        match value {
            Value::Truth(condition) => Ok(condition.clone()),
            Value::Int(size) => Ok(!Condition::is(size, 0)?),
            Value::Tuple(tuple) => Ok((!tuple.items.is_empty()).into()),
            Value::Text(text) => Ok((!text.is_empty()).into()),
            Value::None => Ok(false.into()),
            other => Err(other.mismatch("a condition")),
        }
    }

    pub fn negated(&mut self, operand: &Expr) -> Result<Value> {
        let operand = self.evaluate(operand)?;
        self.arithmetic(&Size::ZERO.into(), Operator::Subtract, &operand)
    }

    pub fn arithmetic(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        let budget = self.cx.budget;
        match (left, operator, right) {
            (Value::Int(a), _, Value::Int(b)) => self.integer_arithmetic(a, operator, b).map(Value::Int),
            (Value::Int(_) | Value::Float, _, Value::Int(_) | Value::Float) => Ok(Value::Float),
            (Value::Tuple(a), Operator::Add, Value::Tuple(b)) => {
                Value::sequence([&*a.items, &*b.items].concat(), a.is_list, budget)
            }
            (Value::Tuple(tuple), Operator::Multiply, times @ Value::Int(_))
            | (times @ Value::Int(_), Operator::Multiply, Value::Tuple(tuple)) => {
                let count = check_items(i128::from(times.read::<i64>()?.max(0)) * tuple.items.len() as i128)?;
                Value::sequence(tuple.items.iter().cycle().take(count).cloned().collect(), tuple.is_list, budget)
            }
            (Value::Tensor(_), ..) | (.., Value::Tensor(_)) => Err(Error::argument(
                "arithmetic on a tensor needs its data, so it is not run; torch.broadcast_shapes and torch.result_type give the result's shape and dtype",
            )),
            _ => Err(Error::argument(format!("this operator does not work on {} and {}", left.kind(), right.kind()))),
        }
    }

    fn integer_arithmetic(&mut self, a: &Size, operator: Operator, b: &Size) -> Result<Size> {
        match operator {
            Operator::Add => self.cx.wide_add(a, b),
            Operator::Subtract => self.cx.wide_add(a, &b.neg()),
            Operator::Multiply => self.cx.wide_mul(a, b),
            Operator::FloorDivide => self.floor_div(a, b),
            Operator::Remainder => {
                let quotient = self.floor_div(a, b)?;
                self.cx.wide_add(a, &self.cx.wide_mul(&quotient, b)?.neg())
            }
            Operator::Power => self.power(a, b),
        }
    }

    fn floor_div(&mut self, a: &Size, b: &Size) -> Result<Size> {
        let is_defined = !Condition::is(b, 0)?;
        match &mut self.names {
            Names::Declared => {
                let by_zero = || Error::argument(format!("{a} is divided by zero"));
                self.cx.concluded(|cx| cx.require(is_defined, by_zero))?;
            }
            Names::Free(needs) if !self.cx.proves(&is_defined)? => {
                needs.push((!self.cx.reached.clone()).or(is_defined))
            }
            // A descriptor's divisors are checked when it is built.
            _ => {}
        }
        self.simplifier().floor_div(a, b)
    }

    fn power(&self, base: &Size, exponent: &Size) -> Result<Size> {
        let Some(mut exponent @ 0..) = exponent.as_wide() else {
            return Err(Error::argument(format!("the exponent must be a number that is 0 or more, not {exponent}")));
        };
        let (mut square, mut product) = (base.clone(), Size::ONE);
        while exponent > 0 {
            self.cx.budget.charge(1)?;
            if exponent % 2 == 1 {
                product = self.cx.wide_mul(&product, &square)?;
            }
            exponent /= 2;
            if exponent > 0 {
                square = self.cx.wide_mul(&square, &square)?;
            }
        }
        Ok(product)
    }

    /// Evaluates what Python reaches only where `reached` holds, so a fault in it counts only there.
    fn guarded<T>(&mut self, reached: Condition, evaluate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if reached == true.into() {
            return evaluate(self);
        }
        let (outer, inner) = (self.cx.reached.clone(), self.cx.reached.clone().and(reached.clone()));
        self.cx.budget.charge(inner.parts())?;
        self.cx.reached = inner;
        let outcome = evaluate(self);
        self.cx.reached = outer;
        outcome.map_err(|error| match error.reason() {
            Reason::DependsOnSymbols | Reason::LimitExceeded | Reason::Syntax | Reason::UnknownName => error,
            _ => self.cx.concluded(|cx| cx.require(!reached, || error.clone())).err().unwrap_or(error),
        })
    }

    /// Whether Python gets past these members of an `and` for any value.
    fn may_pass(&self, members: &[Condition]) -> Result<bool> {
        Ok(!self.cx.prover().refutes(&self.cx.reached.clone().and(Condition::all(members.iter().cloned())))?)
    }

    pub fn comparison(&mut self, first: &Expr, rest: &[(Comparator, Position, Expr)]) -> Result<Value> {
        let (mut left, mut links) = (self.evaluate(first)?, Vec::new());
        for (comparator, at, right) in rest {
            if !links.is_empty() && !self.may_pass(&links)? {
                break;
            }
            let right = self.guarded(Condition::all(links.iter().cloned()), |this| this.evaluate(right))?;
            let link = self.compare(&left, *comparator, &right).map_err(|error| error.at(*at))?;
            links.extend(Some(link).filter(|link| *link != true.into()));
            left = right;
        }
        self.charged_condition(Condition::all(links))
    }

    pub fn compare(&self, left: &Value, comparator: Comparator, right: &Value) -> Result<Condition> {
        self.cx.budget.charge(left.parts() + right.parts())?;
        match (comparator, left, right) {
            (Comparator::Is, Value::Tensor(_), Value::Tensor(_)) => {
                Err(Error::argument("`is` does not compare tensors here"))
            }
            (Comparator::Equal | Comparator::Is, ..) => equal(left, right),
            (Comparator::NotEqual, ..) => Ok(!equal(left, right)?),
            (Comparator::IsNot, ..) => Ok(!self.compare(left, Comparator::Is, right)?),
            (Comparator::NotIn, ..) => Ok(!self.compare(left, Comparator::In, right)?),
            (Comparator::In, ..) => Condition::try_any(right.read::<&[Value]>()?.iter().map(|item| {
                self.cx.budget.charge(left.parts())?;
                equal(left, item)
            })),
            (Comparator::Less, Value::Int(a), Value::Int(b)) => Condition::greater(b, a),
            (Comparator::AtMost, Value::Int(a), Value::Int(b)) => Condition::at_least(b, a),
            (Comparator::Greater, Value::Int(a), Value::Int(b)) => Condition::greater(a, b),
            (Comparator::AtLeast, Value::Int(a), Value::Int(b)) => Condition::at_least(a, b),
            (_, Value::Int(_), other) | (_, other, _) => Err(other.mismatch("an integer to compare")),
        }
    }

    /// `and` or `or`. As in Python, it stops at the first member that settles it, and gives that member.
    pub fn logic(&mut self, is_and: bool, members: &[Expr]) -> Result<Value> {
        // What must hold for Python to go on to the next member.
        let (mut passed, mut last) = (Vec::new(), Value::None);
        for (index, member) in members.iter().enumerate() {
            last = self.guarded(Condition::all(passed.iter().cloned()), |this| this.evaluate(member))?;
            if index + 1 == members.len() {
                break;
            }
            let holds = match (&last, Self::truthiness(&last)?) {
                (Value::Truth(_), holds) => holds,
                // The value of `n or 1` is a size, which needs one form.
                (_, holds) => self.cx.concluded(|cx| cx.assume(holds))?.into(),
            };
            match if is_and { holds } else { !holds } {
                Condition::Constant(true) => {}
                Condition::Constant(false) => break,
                open => {
                    passed.push(open);
                    if !self.may_pass(&passed)? {
                        break;
                    }
                }
            }
        }
        if passed.is_empty() {
            return Ok(last);
        }
        let (passed, last) = (Condition::all(passed), last.read()?);
        self.charged_condition(if is_and { passed.and(last) } else { (!passed).or(last) })
    }
}

fn equal(left: &Value, right: &Value) -> Result<Condition> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Condition::equal(a, b),
        (Value::Truth(a), Value::Truth(b)) => Ok(a.clone().and(b.clone()).or((!a.clone()).and(!b.clone()))),
        (Value::Truth(holds), Value::Int(size)) | (Value::Int(size), Value::Truth(holds)) => {
            Ok(holds.clone().and(Condition::is(size, 1)?).or((!holds.clone()).and(Condition::is(size, 0)?)))
        }
        (Value::Tuple(Tuple { items: a, is_list, .. }), Value::Tuple(b))
            if a.len() == b.items.len() && *is_list == b.is_list =>
        {
            Condition::try_all(a.iter().zip(b.items.iter()).map(|(a, b)| equal(a, b)))
        }
        (Value::None, _) | (_, Value::None) => Ok((left == right).into()),
        (Value::Tensor(_) | Value::Float, _) | (_, Value::Tensor(_) | Value::Float) => {
            let message = format!(
                "comparing {} with {} needs values that are not kept; compare shapes or dtypes",
                left.kind(),
                right.kind()
            );
            Err(Error::new(Reason::InvalidOpArgument, message))
        }
        _ => Ok((left == right).into()),
    }
}
