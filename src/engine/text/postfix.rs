//! Calls, attributes and subscripts.

use super::interpreter::{Interpreter, Step};
use super::names::BUILTINS;
use super::sequences::{position_in, sliced};
use super::syntax::{Argument, Position, Suffix, syntax_error};
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::Dims;
use crate::engine::ops::{Form, OPS, Op, Value};
use crate::engine::symbolic::{Function, Size};
use crate::engine::wording::{is_slip, nearest, quoted};

fn find_op(name: &str, form: Form) -> Result<&'static Op> {
    let Some(op) = OPS.iter().find(|op| op.name == name) else {
        let builtins = BUILTINS.into_iter().filter(|_| form == Form::Builtin);
        let names = OPS.iter().filter(|op| op.form != Form::Subscript).map(|op| op.name).chain(builtins);
        let advice = match nearest(name, names) {
            _ if form == Form::Builtin && Dtype::named(name).is_some() => {
                format!("a tensor has square brackets, as in {name}[3, 4]")
            }
            Some((edits, near)) if is_slip(name, edits) => format!("the nearest is \"{near}\""),
            _ => "those are views, copies, casts and accessors, and GetCapabilities lists them".to_owned(),
        };
        let message = format!("{} is not an op that runs on metadata; {advice}", quoted(name));
        return Err(Error::new(Reason::UnknownName, message).subject(name));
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
                (Suffix::Attribute(at, "numel"), [Suffix::Call(_, arguments), rest @ ..], Value::Tuple(_))
                    if arguments.is_empty() =>
                {
                    suffixes = rest;
                    self.cx.budget.charge(value.parts())?;
                    value.read().and_then(|shape: Dims| self.cx.product(&shape)).map_err(|error| error.at(*at))?.into()
                }
                (Suffix::Attribute(at, "append"), [Suffix::Call(_, arguments), rest @ ..], Value::Tuple(list))
                    if list.is_list && arguments.len() == 1 =>
                {
                    suffixes = rest;
                    let items = [&*list.items, &[self.evaluate(&arguments[0].value)?]].concat();
                    self.change_list(list, items).map_err(|error| error.at(*at))?;
                    Value::None
                }
                (Suffix::Attribute(at, "itemsize"), _, Value::Dtype(dtype)) => {
                    dtype.item_size().map_err(|error| error.at(*at))?.into()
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
            (Value::Tuple(tuple), index) => Ok(tuple.items[position_in(tuple, &index)?].clone()),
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
        self.simplifier().extremum(function, &sizes.collect::<Result<Vec<_>>>()?).map(Value::Int)
    }
}
