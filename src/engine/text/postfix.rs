//! Calls, attributes and subscripts.

use super::interpreter::{Interpreter, Step};
use super::names::BUILTINS;
use super::syntax::{Argument, Position, Suffix, syntax_error};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::ops::{Form, OPS, Op, Tuple, Value};
use crate::engine::symbolic::{Function, Size};
use crate::engine::wording::{counted, nearest, quoted};

fn find_op(name: &str, form: Form) -> Result<&'static Op> {
    let Some(op) = OPS.iter().find(|op| op.name == name) else {
        let builtins = BUILTINS.into_iter().filter(|_| form == Form::Builtin);
        let names = OPS.iter().filter(|op| op.form != Form::Subscript).map(|op| op.name).chain(builtins);
        let near = nearest(name, names).map_or("", |(_, near)| near);
        let message = format!("{} is not an op that runs on metadata; the nearest is \"{near}\"", quoted(name));
        return Err(Error::new(Reason::UnknownName, message).subject(name).expected(near));
    };
    let usage = match op.form {
        _ if op.takes(form) => return Ok(op),
        Form::Method => format!("x.{name}(...)"),
        Form::Function => format!("torch.{name}(...)"),
        Form::Both => format!("x.{name}(...) or torch.{name}(x, ...)"),
        Form::Property => format!("x.{name}, with no brackets"),
        Form::Builtin => format!("{name}(...)"),
        Form::Subscript => "x[...]".to_owned(),
    };
    Err(Error::new(Reason::UnknownName, format!("PyTorch has no such form of {name}; write {usage}")).subject(name))
}

impl Interpreter<'_, '_> {
    pub fn apply_suffixes(&mut self, mut value: Value, mut suffixes: &[Suffix]) -> Result<Value> {
        while let [suffix, rest @ ..] = suffixes {
            suffixes = rest;
            value = match (suffix, rest, &value) {
                (Suffix::Attribute(at, name), [Suffix::Call(_, arguments), rest @ ..], Value::Tensor(_)) => {
                    suffixes = rest;
                    self.call(*at, name, Form::Method, Some(value), arguments)?
                }
                (Suffix::Attribute(at, name), _, Value::Tensor(_)) => {
                    self.call(*at, name, Form::Property, Some(value), &[])?
                }
                (Suffix::Attribute(at, name), ..) => {
                    return Err(Error::argument(format!("{} has no attribute {}", value.kind(), quoted(name))).at(*at));
                }
                (Suffix::Call(at, _), ..) => {
                    return Err(Error::argument(format!("{} cannot be called", value.kind())).at(*at));
                }
                (Suffix::Index(at, index), ..) => {
                    let index = self.evaluate(index)?;
                    self.subscript(*at, value, index).map_err(|error| error.at(*at))?
                }
            };
        }
        Ok(value)
    }

    pub fn call(
        &mut self,
        at: Position,
        name: &str,
        form: Form,
        receiver: Option<Value>,
        arguments: &[Argument],
    ) -> Result<Value> {
        let op = find_op(name, form).map_err(|error| error.at(at))?;
        let (plain, named) =
            arguments.split_at(arguments.iter().take_while(|argument| argument.keyword.is_none()).count());
        let mut positional = self.unpacked(plain.iter().map(|argument| &argument.value))?;
        positional.splice(..0, receiver);
        let mut keywords = Vec::new();
        for Argument { keyword, value } in named {
            let keyword =
                keyword.ok_or_else(|| syntax_error(value.position, "a positional argument cannot follow a keyword"))?;
            keywords.push((keyword, self.evaluate(value)?));
        }
        self.run_op(at, op, form, positional, keywords).map_err(|error| error.at(at))
    }

    fn run_op(
        &mut self,
        position: Position,
        op: &Op,
        form: Form,
        positional: Vec<Value>,
        keywords: Vec<(&str, Value)>,
    ) -> Result<Value> {
        let arguments = op.bind(self.cx, form, positional, keywords)?;
        let (result, copies) = op.call(self.cx, &arguments)?;
        if let Some(steps) = &mut self.steps {
            steps.push(Step { op: op.name, position, arguments, result: result.clone(), copies });
        }
        Ok(result)
    }

    fn subscript(&mut self, at: Position, value: Value, index: Value) -> Result<Value> {
        match (&value, index) {
            (Value::Tensor(_), index) => {
                let operands = match index {
                    Value::Tuple(tuple) if !tuple.is_list => {
                        [value].into_iter().chain(tuple.items.iter().cloned()).collect()
                    }
                    index => vec![value, index],
                };
                self.run_op(at, find_op("getitem", Form::Subscript)?, Form::Subscript, operands, Vec::new())
            }
            (Value::Tuple(tuple), Value::Slice(ends)) => {
                Value::sequence(sliced(tuple, &ends)?, tuple.is_list, self.cx.budget)
            }
            (Value::Tuple(tuple), index) => {
                let (index, count) = (index.read::<i64>()?, tuple.items.len());
                let item = usize::try_from(if index < 0 { index + count as i64 } else { index })
                    .ok()
                    .and_then(|i| tuple.items.get(i));
                item.cloned().ok_or_else(|| {
                    let message = format!("index {index} is outside {} of {}", value.kind(), counted(count, "item"));
                    Error::new(Reason::IndexOutOfRange, message).expected(count).actual(index)
                })
            }
            _ => Err(value.mismatch("a tensor, tuple or list to index")),
        }
    }

    pub fn builtin(&mut self, name: &str, arguments: &[Argument]) -> Result<Value> {
        if let Some(named) = arguments.iter().find(|argument| argument.keyword.is_some()) {
            return Err(Error::argument(format!("{name} takes no keyword arguments here")).at(named.value.position));
        }
        let values = self.unpacked(arguments.iter().map(|argument| &argument.value))?;
        match (name, values.as_slice()) {
            ("min" | "max", [Value::Tuple(tuple)]) if !tuple.items.is_empty() => self.extremum(name, &tuple.items),
            ("min" | "max", [_, _, ..]) => self.extremum(name, &values),
            ("min" | "max", _) => {
                Err(Error::argument(format!("{name} takes two or more integers, or a tuple of some")))
            }
            ("int", [integer @ Value::Int(_)]) => Ok(integer.clone()),
            ("int", [truth @ Value::Truth(_)]) => {
                let holds = truth.read()?;
                Ok(Size::from(i64::from(self.cx.concluded(|cx| cx.assume(holds))?)).into())
            }
            ("int", [other]) => Err(other.mismatch("an integer")),
            ("len", [Value::Tensor(tensor)]) => Ok(tensor.shape()[tensor.layout.dim(0)?].clone().into()),
            ("len", [other]) => Ok(Size::count(other.read::<&[Value]>()?.len()).into()),
            ("tuple" | "list", []) => Value::sequence(Vec::new(), name == "list", self.cx.budget),
            ("tuple" | "list", [other]) => {
                Value::sequence(other.read::<&[Value]>()?.to_vec(), name == "list", self.cx.budget)
            }
            _ => Err(Error::argument(format!("{name} takes 1 argument, but got {}", values.len()))),
        }
    }

    fn extremum(&self, name: &str, values: &[Value]) -> Result<Value> {
        self.cx.budget.charge(values.len() as u64)?;
        let sizes =
            values.iter().map(|value| if let Value::Int(size) = value { Ok(size.clone()) } else { value.read() });
        let function = if name == "min" { Function::Min } else { Function::Max };
        self.cx.prover().extremum(function, &sizes.collect::<Result<Vec<_>>>()?).map(Value::Int)
    }
}

fn sliced(tuple: &Tuple, ends: &[Option<Size>; 3]) -> Result<Vec<Value>> {
    let number = |end: &Option<Size>| end.clone().map(|end| Value::Int(end).read::<i64>().map(i128::from)).transpose();
    let (count, step) = (tuple.items.len() as i128, number(&ends[2])?.unwrap_or(1));
    if step == 0 {
        return Err(Error::argument("a slice's step cannot be 0"));
    }
    let (first, last) = if step > 0 { (0, count) } else { (-1, count - 1) };
    let clamped = |index: i128| (if index < 0 { index + count } else { index }).clamp(first, last);
    let start = number(&ends[0])?.map_or(if step > 0 { first } else { last }, clamped);
    let stop = number(&ends[1])?.map_or(if step > 0 { last } else { first }, clamped);
    let indices = (0..).map(|taken| start + taken * step).take_while(|index| (stop - index) * step.signum() > 0);
    Ok(indices.map(|index| tuple.items[index as usize].clone()).collect())
}
