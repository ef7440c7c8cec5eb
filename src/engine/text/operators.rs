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
        // A descriptor's divisors are checked when it is built, once their ranges are known.
        if matches!(self.names, Names::Declared) {
            let by_zero = || Error::argument(format!("{a} is divided by zero"));
            self.cx.concluded(|cx| cx.require(!Condition::is(b, 0)?, by_zero))?;
        }
        self.cx.prover().floor_div(a, b)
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

    pub fn comparison(&mut self, first: &Expr, rest: &[(Comparator, Position, Expr)]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        let holds = Condition::try_all(rest.iter().map(|(comparator, at, right)| {
            let right = self.evaluate(right)?;
            let holds = self.compare(&left, *comparator, &right).map_err(|error| error.at(*at));
            left = right;
            holds
        }))?;
        self.charged_condition(holds)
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
        let (mut open, mut last) = (Vec::new(), Value::None);
        for (index, member) in members.iter().enumerate() {
            last = self.evaluate(member)?;
            if index + 1 == members.len() {
                break;
            }
            let holds = match (&last, Self::truthiness(&last)?) {
                (Value::Truth(_), holds) => holds,
                // The value of `n or 1` is a size, which needs one form.
                (_, holds) => self.cx.concluded(|cx| cx.assume(holds))?.into(),
            };
            match holds {
                Condition::Constant(holds) if holds == is_and => {}
                Condition::Constant(_) => break,
                undecided => open.push(undecided),
            }
            self.cx.budget.charge(last.parts())?;
        }
        if open.is_empty() {
            return Ok(last);
        }
        open.push(last.read()?);
        self.charged_condition(if is_and { Condition::all(open) } else { Condition::any(open) })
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
