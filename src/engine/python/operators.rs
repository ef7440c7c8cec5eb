//! Python's operators on numbers and tuples.

use std::mem::discriminant;

use super::floats::float_at_least;
use super::interpreter::{Interpreter, Names};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::syntax::Comparator;
use crate::engine::syntax::Operator::{self, *};
use crate::engine::torch::{Float, Form, Tuple, Value, check_items};

fn op_name(operator: Operator) -> &'static str {
    match operator {
        Add => "add",
        Subtract => "sub",
        Multiply => "mul",
        Divide => "div",
        FloorDivide => "floor_divide",
        Remainder => "remainder",
        Power => "pow",
        MatrixMultiply => "matmul",
        BitAnd => "bitwise_and",
        BitOr => "bitwise_or",
        BitXor => "bitwise_xor",
        ShiftLeft => "bitwise_left_shift",
        ShiftRight => "bitwise_right_shift",
    }
}

pub(super) fn needs_data() -> Error {
    Error::unsupported(
        "a branch on a tensor's data, or a number that is read from it, is not run: only metadata is kept",
    )
}

impl Interpreter<'_, '_> {
    pub fn negated(&mut self, operand: Value) -> Result<Value> {
        match operand {
            Value::Tensor(_) => self.run_op("neg", Form::Method, &[operand], &[]),
            Value::Float(Float::Known(value)) => Ok((-value).into()),
            _ => self.arithmetic(&Size::ZERO.into(), Subtract, &operand),
        }
    }

    pub fn inverted(&mut self, operand: Value) -> Result<Value> {
        match operand {
            Value::Tensor(_) => self.run_op("bitwise_not", Form::Method, &[operand], &[]),
            Value::Float(_) => Err(operand.mismatch("an integer")),
            _ => self.arithmetic(&Size::from(-1).into(), Subtract, &operand),
        }
    }

    /// A bool as the integer that it is in arithmetic.
    pub fn as_number(&mut self, value: &Value) -> Result<Value> {
        match value {
            Value::Truth(holds) => {
                self.cx.site.op = "int";
                Ok(Size::from(i64::from(self.cx.run_checked(|cx| cx.assume(holds.clone()))?)).into())
            }
            Value::Tensor(_) => Err(needs_data()),
            other => Ok(other.clone()),
        }
    }

    /// `target += operand` and the other augmented assignments, which change a tensor or a list in place.
    pub fn update(&mut self, target: Value, operator: Operator, operand: Value) -> Result<Value> {
        match (&target, operator) {
            (Value::Tensor(_), _) if operator != MatrixMultiply => {
                self.run_op(&format!("{}_", op_name(operator)), Form::Method, &[target, operand], &[])
            }
            (Value::Tuple(list), _) if list.is_list => {
                let changed = self.arithmetic(&target, operator, &operand)?;
                self.change(&target, changed.read::<&[Value]>()?.to_vec())
            }
            _ => self.arithmetic(&target, operator, &operand),
        }
    }

    pub fn arithmetic(&mut self, left: &Value, operator: Operator, right: &Value) -> Result<Value> {
        let budget = self.cx.budget;
        match (left, operator, right) {
            (Value::Tensor(_), ..) | (.., Value::Tensor(_)) => {
                self.run_op(op_name(operator), Form::Function, &[left.clone(), right.clone()], &[])
            }
            (Value::Truth(a), BitAnd, Value::Truth(b)) => self.charged_condition(a.clone().and(b.clone())),
            (Value::Truth(a), BitOr, Value::Truth(b)) => self.charged_condition(a.clone().or(b.clone())),
            (Value::Truth(_), BitXor, Value::Truth(_)) => self.charged_condition(!equal(left, right)?),
            (Value::Truth(_), ..) | (.., Value::Truth(_)) => {
                let left = self.as_number(left)?;
                let right = self.as_number(right)?;
                self.arithmetic(&left, operator, &right)
            }
            (Value::Int(_), Divide, Value::Int(_)) if !matches!(self.names, Names::Declared) => {
                Err(Error::new(Reason::Syntax, "/ gives a float, and a size is whole; write //"))
            }
            (Value::Int(_), Power, Value::Int(b)) if b.as_wide().is_some_and(i128::is_negative) => {
                self.float_arithmetic(left, operator, right)
            }
            (Value::Int(a), _, Value::Int(b)) if !matches!(operator, Divide | MatrixMultiply) => {
                self.abbreviating_arithmetic(a, operator, b).map(Value::Int)
            }
            (
                Value::Int(_) | Value::Float(_),
                Add | Subtract | Multiply | Divide | FloorDivide | Remainder | Power,
                Value::Int(_) | Value::Float(_),
            ) => self.float_arithmetic(left, operator, right),
            (
                Value::Int(_) | Value::Float(_) | Value::Complex,
                Add | Subtract | Multiply,
                Value::Int(_) | Value::Float(_) | Value::Complex,
            ) => Ok(Value::Complex),
            (Value::Tuple(a), Add, Value::Tuple(b)) => {
                Value::sequence([&*a.items, &*b.items].concat(), a.is_list, budget)
            }
            (Value::Tuple(tuple), Multiply, times @ Value::Int(_))
            | (times @ Value::Int(_), Multiply, Value::Tuple(tuple)) => {
                let count = check_items(i128::from(times.read::<i64>()?.max(0)) * tuple.items.len() as i128)?;
                Value::sequence(tuple.items.iter().cycle().take(count).cloned().collect(), tuple.is_list, budget)
            }
            (Value::Text(a), Add, Value::Text(b)) => {
                budget.charge((a.len() + b.len()) as u64).map(|()| Value::Text(format!("{a}{b}").into()))
            }
            (Value::Text(_) | Value::UnknownText, Add | Remainder, _) => Ok(Value::UnknownText),
            (Value::Builtin(_) | Value::Tuple(_), BitOr, Value::Builtin(_)) => {
                Value::sequence(vec![left.clone(), right.clone()], false, budget)
            }
            _ => {
                Err(Error::unsupported(format!("this operator does not work on {} and {}", left.kind(), right.kind())))
            }
        }
    }

    /// An elementwise comparison, if either side is a tensor. `None` for any other comparison.
    pub fn compare_tensors(&mut self, left: &Value, comparator: Comparator, right: &Value) -> Result<Option<Value>> {
        let (op, mirrored) = match comparator {
            Comparator::Equal => ("eq", "eq"),
            Comparator::NotEqual => ("ne", "ne"),
            Comparator::Less => ("lt", "gt"),
            Comparator::AtMost => ("le", "ge"),
            Comparator::Greater => ("gt", "lt"),
            Comparator::AtLeast => ("ge", "le"),
            _ => return Ok(None),
        };
        match (left, right) {
            (Value::None, _) | (_, Value::None) => Ok(None),
            (Value::Tensor(_), _) => self.run_op(op, Form::Method, &[left.clone(), right.clone()], &[]).map(Some),
            (_, Value::Tensor(_)) => self.run_op(mirrored, Form::Method, &[right.clone(), left.clone()], &[]).map(Some),
            _ => Ok(None),
        }
    }

    /// Integer arithmetic that retries with symbols for its operands if the result is too long. This needs findings,
    /// since they carry the symbols' definitions.
    fn abbreviating_arithmetic(&mut self, a: &Size, operator: Operator, b: &Size) -> Result<Size> {
        let outcome = self.integer_arithmetic(a, operator, b);
        if !self.cx.finds_conditions() {
            return outcome;
        }
        if let Some(size) = self.cx.budget.unless_too_long(outcome)? {
            return Ok(size);
        }
        let a = self.cx.name(a.clone())?;
        let b = self.cx.name(b.clone())?;
        self.integer_arithmetic(&a, operator, &b)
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
            ShiftLeft => self.cx.wide_mul(a, &self.power(&2.into(), b)?),
            ShiftRight => self.floor_div(a, &self.power(&2.into(), b)?),
            _ => {
                let a = Value::Int(a.clone()).read::<i64>()?;
                let b = Value::Int(b.clone()).read::<i64>()?;
                Ok(Size::from(if operator == BitAnd {
                    a & b
                } else if operator == BitOr {
                    a | b
                } else {
                    a ^ b
                }))
            }
        }
    }

    fn floor_div(&mut self, a: &Size, b: &Size) -> Result<Size> {
        let is_defined = !Condition::is(b, 0)?;
        match &mut self.names {
            Names::Declared => {
                let by_zero = || Error::argument(format!("{a} is divided by zero"));
                self.cx.site.op = "floor_divide";
                self.cx.run_checked(|cx| cx.require(is_defined, by_zero))?;
            }
            Names::Free(needs) if !self.cx.proves(&is_defined)? => needs.push((!self.cx.reached()).or(is_defined)),
            _ => {}
        }
        // A descriptor's divisors are checked when it is built.
        if !matches!(self.names, Names::Declared) && b.as_wide().is_none() {
            self.divisors.push(b.clone());
        }
        self.simplifier().floor_div(a, b)
    }

    fn power(&self, base: &Size, exponent: &Size) -> Result<Size> {
        let Some(mut exponent @ 0..) = exponent.as_wide() else {
            return Err(Error::unsupported(format!("the exponent must be a number that is 0 or more, not {exponent}")));
        };
        let mut square = base.clone();
        let mut product = Size::ONE;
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

    pub fn compare(&self, left: &Value, comparator: Comparator, right: &Value) -> Result<Condition> {
        self.cx.budget.charge(left.complexity() + right.complexity())?;
        match (comparator, left, right) {
            (Comparator::Is, Value::Tensor(a), Value::Tensor(b)) if std::rc::Rc::ptr_eq(a, b) => Ok(true.into()),
            (Comparator::Is, Value::Tensor(a), Value::Tensor(b)) if a.dtype != b.dtype || a.rank() != b.rank() => {
                Ok(false.into())
            }
            (Comparator::Is, Value::Tensor(_) | Value::Tuple(_) | Value::Dict(_) | Value::Object(_), _)
                if discriminant(left) == discriminant(right) =>
            {
                Err(Error::unsupported("whether these are one object is not known here"))
            }
            (Comparator::Is, ..) if discriminant(left) != discriminant(right) => Ok(false.into()),
            (Comparator::In, _, Value::Dict(pairs)) => Ok(self.find_key(pairs, left)?.is_some().into()),
            (Comparator::In, Value::Text(part), Value::Text(text)) => Ok(text.contains(&**part).into()),
            (Comparator::Equal | Comparator::Is, ..) => equal(left, right),
            (Comparator::NotEqual, ..) => Ok(!equal(left, right)?),
            (Comparator::IsNot, ..) => Ok(!self.compare(left, Comparator::Is, right)?),
            (Comparator::NotIn, ..) => Ok(!self.compare(left, Comparator::In, right)?),
            (Comparator::In, ..) => Condition::try_any(right.read::<&[Value]>()?.iter().map(|item| {
                self.cx.budget.charge(left.complexity())?;
                equal(left, item)
            })),
            (Comparator::Less, Value::Int(a), Value::Int(b)) => Condition::greater(b, a),
            (Comparator::AtMost, Value::Int(a), Value::Int(b)) => Condition::at_least(b, a),
            (Comparator::Greater, Value::Int(a), Value::Int(b)) => Condition::greater(a, b),
            (Comparator::AtLeast, Value::Int(a), Value::Int(b)) => Condition::at_least(a, b),
            (_, Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) => {
                let at_least = float_at_least(left, right)?;
                let at_most = float_at_least(right, left)?;
                Ok(match comparator {
                    Comparator::Less => at_most.and(!at_least),
                    Comparator::AtMost => at_most,
                    Comparator::Greater => at_least.and(!at_most),
                    _ => at_least,
                })
            }
            (_, Value::Tuple(a), Value::Tuple(b)) if a.is_list == b.is_list => {
                // The first pair of items that differ decides. If there is none, the lengths decide.
                let lengths = [a, b].map(|tuple| Value::Int(Size::count(tuple.items.len())));
                let by_length = self.compare(&lengths[0], comparator, &lengths[1])?;
                a.items.iter().zip(b.items.iter()).rev().try_fold(by_length, |later, (a, b)| {
                    let same = equal(a, b)?;
                    let own = self.compare(a, comparator, b)?;
                    self.charged_condition(same.clone().and(later).or((!same).and(own)))?.read()
                })
            }
            (_, Value::Int(_), other) | (_, other, _) => {
                Err(other.mismatch("an integer to compare").mark_unsupported())
            }
        }
    }
}

pub(super) fn equal(left: &Value, right: &Value) -> Result<Condition> {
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
        (Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) => {
            Ok(float_at_least(left, right)?.and(float_at_least(right, left)?))
        }
        (Value::Tuple(_), Value::Tuple(_)) => Ok(false.into()),
        (Value::Text(_), Value::Float(_)) | (Value::Float(_), Value::Text(_)) => Ok(false.into()),
        (
            Value::Tensor(_)
            | Value::Float(_)
            | Value::Complex
            | Value::UnknownText
            | Value::Dict(_)
            | Value::Object(_),
            _,
        )
        | (_, Value::Tensor(_) | Value::Float(_) | Value::Complex | Value::UnknownText) => {
            let message = format!(
                "comparing {} with {} needs values that are not kept; compare shapes or dtypes",
                left.kind(),
                right.kind()
            );
            Err(Error::unsupported(message))
        }
        _ => Ok((left == right).into()),
    }
}
