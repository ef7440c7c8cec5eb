//! Python's built-in functions.

use super::floats::{Rounding, round_to, to_float};
use super::functions::Call;
use super::interpreter::{Interpreter, slice};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Function, Size};
use crate::engine::syntax::{Comparator, Expr, Kind, Operator};
use crate::engine::tensor::Dtype;
use crate::engine::torch::{Form, Value, check_items};

impl Interpreter<'_, '_> {
    pub fn builtin(&mut self, name: &str, mut call: Call) -> Result<Value> {
        let budget = self.cx.budget;
        if name == "dict" && call.positional.is_empty() {
            return self.dict_of(call.keywords);
        }
        let is_strict = name == "zip" && call.take("strict") == Some(true.into());
        let start = if matches!(name, "sum" | "enumerate") { call.take("start") } else { None };
        let default = if matches!(name, "min" | "max") { call.take("default") } else { None };
        if !call.keywords.is_empty() {
            return Err(Error::unsupported(format!("{name} takes no keyword arguments here")));
        }
        call.positional.extend(start);
        let list = |items| Value::sequence(items, true, budget);
        match (name, call.positional.as_slice()) {
            ("min" | "max", [only]) => match (self.items(only.clone())?, default) {
                (items, Some(default)) if items.is_empty() => Ok(default),
                (items, _) => self.extremum(name, &items),
            },
            ("sorted", [other]) => {
                let mut numbers = self
                    .items(other.clone())?
                    .iter()
                    .map(Value::read)
                    .collect::<Result<Vec<i64>>>()
                    .map_err(Error::mark_unsupported)?;
                numbers.sort_unstable();
                list(numbers.into_iter().map(|number| Size::from(number).into()).collect())
            }
            ("min" | "max", values) => self.extremum(name, values),
            ("int", [value]) => self.rounded(value, Rounding::TowardZero),
            ("round", [value]) => self.rounded(value, Rounding::Nearest),
            ("round", [value, digits]) => round_to(value, digits.read()?),
            ("float", [value]) => to_float(&self.as_number(value)?),
            ("bool", [value]) => Self::truthiness(value).map(Value::Truth),
            ("str", [text @ Value::Text(_)]) => Ok(text.clone()),
            ("str", [_]) => Ok(Value::UnknownText),
            ("abs", [x @ Value::Tensor(_)]) => self.run_op("abs", Form::Method, std::slice::from_ref(x), &[]),
            ("abs", [Value::Int(size)]) => {
                self.simplifier().extremum(Function::Max, &[size.clone(), size.neg()]).map(Value::Int)
            }
            ("abs", [value]) => Ok(value.read::<f64>()?.abs().into()),
            ("pow", [a, b]) => self.arithmetic(a, Operator::Power, b),
            ("divmod", [a, b]) => Ok(Value::flat([
                self.arithmetic(a, Operator::FloorDivide, b)?,
                self.arithmetic(a, Operator::Remainder, b)?,
            ])),
            ("len", [Value::Tensor(tensor)]) => Ok(tensor.shape()[tensor.layout.dim(0)?].clone().into()),
            ("len", [other]) => Ok(Size::count(self.items(other.clone())?.len()).into()),
            ("tuple" | "list", []) => Value::sequence(Vec::new(), name == "list", budget),
            ("tuple" | "list", [other]) => Value::sequence(self.items(other.clone())?, name == "list", budget),
            ("range", [_, ..]) => list(range(&call.positional)?),
            ("reversed", [other]) => list(self.items(other.clone())?.into_iter().rev().collect()),
            ("enumerate", [other, start @ ..]) if start.len() < 2 => {
                let first = start.first().map_or(Ok(0), Value::read::<i64>)?;
                let pair = |(index, item)| Value::sequence(vec![Size::wide(index).into(), item], false, budget);
                list((i128::from(first)..).zip(self.items(other.clone())?).map(pair).collect::<Result<_>>()?)
            }
            ("zip", columns) => list(
                self.zipped(columns, is_strict)?
                    .into_iter()
                    .map(|row| Value::sequence(row, false, budget))
                    .collect::<Result<_>>()?,
            ),
            ("map", [function, columns @ ..]) => {
                let rows = self.zipped(columns, false)?;
                list(
                    rows.into_iter()
                        .map(|row| self.deeper(|this| this.call_value(function, Call::of(row))))
                        .collect::<Result<_>>()?,
                )
            }
            ("sum", [items, start @ ..]) if start.len() < 2 => {
                let start = start.first().cloned().unwrap_or(Size::ZERO.into());
                self.items(items.clone())?
                    .iter()
                    .try_fold(start, |sum, item| self.arithmetic(&sum, Operator::Add, item))
            }
            ("any" | "all", [items]) => {
                let members = self.items(items.clone())?.iter().map(Self::truthiness).collect::<Result<Vec<_>>>()?;
                self.charged_condition(if name == "any" { Condition::any(members) } else { Condition::all(members) })
            }
            ("slice", [stop]) => slice([&Value::None, stop, &Value::None]),
            ("slice", [start, stop]) => slice([start, stop, &Value::None]),
            ("slice", [start, stop, step]) => slice([start, stop, step]),
            ("isinstance", [value, class]) => {
                budget.charge(class.complexity()).and(is_instance(value, class)).map(Value::from)
            }
            ("callable", [value]) if !matches!(value, Value::Namespace(_)) => {
                Ok(matches!(value, Value::Function(_) | Value::Builtin(_) | Value::Object(_)).into())
            }
            ("hasattr", [owner, name]) => Ok(self.optional_attribute(owner, name.read()?)?.is_some().into()),
            ("getattr", [owner, name]) => self.attribute(owner, name.read()?),
            ("getattr", [owner, name, default]) => {
                Ok(self.optional_attribute(owner, name.read()?)?.unwrap_or_else(|| default.clone()))
            }
            _ => Err(Error::unsupported(format!("{name} is not run with these arguments"))),
        }
    }

    /// `isinstance`. `None` is never an instance of one of the model's own classes, so testing `None` against such a
    /// class works even if the class is not defined.
    pub fn instance_check(&mut self, value: &Expr, classes: &Expr) -> Result<Value> {
        let value = self.evaluate(value)?;
        for class in classes.items() {
            let is_own = |name: &str| {
                name.starts_with(char::is_uppercase) && !["NoneType", "Hashable", "Optional", "Union"].contains(&name)
            };
            match (self.evaluate(class), &class.kind) {
                (Err(error), Kind::Name(name))
                    if value == Value::None && error.reason() == Reason::UnknownName && is_own(name) => {}
                (class, _) => {
                    let found = self.builtin("isinstance", Call::of(vec![value.clone(), class?]))?;
                    if found == true.into() {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(false.into())
    }

    fn zipped(&mut self, columns: &[Value], is_strict: bool) -> Result<Vec<Vec<Value>>> {
        let columns = columns.iter().map(|column| self.items(column.clone())).collect::<Result<Vec<_>>>()?;
        let count = columns.iter().map(Vec::len).min().unwrap_or(0);
        if is_strict && columns.iter().any(|column| column.len() != count) {
            return Err(Error::argument("the arguments of zip differ in length"));
        }
        Ok((0..count).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect())
    }

    fn extremum(&mut self, name: &str, values: &[Value]) -> Result<Value> {
        self.cx.budget.charge(values.len() as u64)?;
        let [first, rest @ ..] = values else {
            return Err(Error::argument(format!("{name} takes two or more numbers, or a tuple of some")));
        };
        let sizes = values.iter().map(|value| if let Value::Int(size) = value { Some(size.clone()) } else { None });
        if let Some(sizes) = sizes.collect::<Option<Vec<_>>>() {
            return self
                .simplifier()
                .extremum(if name == "min" { Function::Min } else { Function::Max }, &sizes)
                .map(Value::Int);
        }
        rest.iter().try_fold(first.clone(), |best, value| {
            let is_better =
                self.compare(value, if name == "min" { Comparator::Less } else { Comparator::Greater }, &best)?;
            Ok(if self.assume_typical(is_better)? { value.clone() } else { best })
        })
    }
}

fn range(arguments: &[Value]) -> Result<Vec<Value>> {
    let numbers = arguments.iter().map(|value| value.read::<i64>().map(i128::from)).collect::<Result<Vec<_>>>()?;
    let (start, stop, step) = match numbers[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => return Err(Error::argument("range takes one to three integers, and a step other than 0")),
    };
    let count = check_items(((stop - start + step - step.signum()) / step).max(0))?;
    Ok((0..count).map(|index| Size::wide(start + step * index as i128).into()).collect())
}

fn is_instance(value: &Value, class: &Value) -> Result<bool> {
    let class = match class {
        Value::Tuple(classes) => {
            return classes.items.iter().try_fold(false, |found, class| Ok(found || is_instance(value, class)?));
        }
        Value::Builtin(path) => &**path,
        other => return Err(other.mismatch("a class").mark_unsupported()),
    };
    let unknown = || Error::unsupported(format!("whether {} is a {class} is not known here", value.kind()));
    Ok(match (class, value) {
        ("torch.Tensor", _) => matches!(value, Value::Tensor(_)),
        ("torch.FloatTensor", Value::Tensor(x)) => x.dtype == Dtype::Float32,
        ("torch.LongTensor", Value::Tensor(x)) => x.dtype == Dtype::Int64,
        ("torch.BoolTensor", Value::Tensor(x)) => x.dtype == Dtype::Bool,
        ("int", _) => matches!(value, Value::Int(_) | Value::Truth(_)),
        ("bool", _) => matches!(value, Value::Truth(_)),
        ("float", _) => matches!(value, Value::Float(_)),
        ("str", _) => matches!(value, Value::Text(_) | Value::UnknownText),
        ("slice", _) => matches!(value, Value::Slice(_)),
        ("torch.dtype", _) => matches!(value, Value::Dtype(_)),
        ("tuple" | "list", _) => matches!(value, Value::Tuple(tuple) if tuple.is_list == (class == "list")),
        (_, Value::Namespace(_)) => return Err(unknown()),
        ("dict", _) => matches!(value, Value::Dict(_)),
        ("torch.nn.Module", Value::Object(_)) => true,
        (_, Value::Object(object)) if let Some(name) = class.strip_prefix("torch.nn.") => object.class == name,
        (_, Value::None) => false,
        _ => return Err(unknown()),
    })
}
