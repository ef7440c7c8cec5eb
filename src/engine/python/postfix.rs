//! Calls, attributes and subscripts.

use super::functions::Call;
use super::interpreter::Interpreter;
use super::predefined::{member, only_reports};
use super::sequences::{position_in, sliced};
use super::trace::Step;
use crate::engine::context::{Context, Site};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Size;
use crate::engine::syntax::{Argument, Suffix};
use crate::engine::tensor::Dtype;
use crate::engine::torch::{Closure, Form, Keywords, Value, bind_op, overloads, pytorch_has};
use crate::engine::wording::{HINT_STEPS, quoted};

impl Interpreter<'_, '_> {
    pub fn apply_suffixes(&mut self, mut value: Value, mut suffixes: &[Suffix]) -> Result<Value> {
        while let [suffix, rest @ ..] = suffixes {
            let (Suffix::Attribute(at, _) | Suffix::Call(at, _) | Suffix::Index(at, _)) = *suffix;
            (self.position, suffixes) = (at, rest);
            let outcome = match (suffix, rest) {
                (Suffix::Attribute(_, name), [Suffix::Call(_, arguments), rest @ ..]) => {
                    suffixes = rest;
                    self.call_method(value, name, arguments)
                }
                (Suffix::Attribute(_, name), _) => self.attribute(&value, name),
                (Suffix::Call(_, arguments), _) => self.call_with(&value, arguments),
                (Suffix::Index(_, index), _) => {
                    self.keeping(&mut value, |this| this.evaluate(index)).and_then(|index| self.subscript(value, index))
                }
            };
            value = outcome.map_err(|error| error.at(at))?;
        }
        Ok(value)
    }

    pub fn call_with(&mut self, callee: &Value, arguments: &[Argument]) -> Result<Value> {
        if let (Value::Builtin(path), [value, classes]) = (callee, arguments)
            && &**path == "isinstance"
            && value.keyword.or(classes.keyword).is_none()
        {
            return self.instance_check(&value.value, &classes.value);
        }
        match (callee, self.arguments(arguments)) {
            (Value::Builtin(path), Err(error)) if only_reports(path) && error.is_failure_of_the_program() => Err(error),
            (Value::Builtin(path), Ok(_)) if only_reports(path) => Ok(Value::None),
            (Value::Builtin(path), Err(_)) if only_reports(path) => {
                self.cx.budget.charge(HINT_STEPS).map(|()| Value::None)
            }
            (_, call) => self.call_value(callee, call?),
        }
    }

    pub fn call_value(&mut self, callee: &Value, call: Call) -> Result<Value> {
        match callee {
            Value::Builtin(path) => self.call_builtin(path, call),
            Value::Function(closure) => self.call_function(closure, call),
            Value::Object(layer) => self.call_layer(layer, call),
            Value::Namespace(path) => match self.under_namespace(path, "forward") {
                Some(Value::Function(forward)) => self.call_on(callee, &forward, call),
                _ => Err(self.undefined(&format!("{path}.forward"), &[])),
            },
            other => Err(Error::argument(format!("{} cannot be called", other.kind()))),
        }
    }

    /// Calls a function on an object. If its first parameter is `self`, it is a method and receives the object.
    fn call_on(&mut self, owner: &Value, function: &Closure, mut call: Call) -> Result<Value> {
        if self.is_method(function) {
            call.positional.insert(0, owner.clone());
        }
        self.call_function(function, call)
    }

    fn is_method(&self, function: &Closure) -> bool {
        self.definitions[function.index].parameters.first().is_some_and(|first| first.name == "self")
    }

    fn call_method(&mut self, owner: Value, name: &str, arguments: &[Argument]) -> Result<Value> {
        match &owner {
            Value::Tensor(_) => {
                let mut call = self.arguments(arguments)?;
                call.positional.insert(0, owner);
                self.run_op(name, Form::Method, &call.positional, &call.keywords())
            }
            Value::Tuple(_) | Value::Dict(_) | Value::Text(_) => {
                let mut owner = owner.clone();
                let call = self.keeping(&mut owner, |this| this.arguments(arguments))?;
                self.collection_method(&owner, name, call)
            }
            Value::Object(layer) if layer.field(name).is_none() => {
                let call = self.arguments(arguments)?;
                let dtype = call
                    .positional
                    .iter()
                    .chain(call.keywords.iter().map(|(_, value)| value))
                    .find_map(|value| value.read().ok());
                match (name, if name == "to" { dtype } else { Dtype::named(name).filter(|dtype| dtype.is_floating()) })
                {
                    (_, Some(dtype)) => self.converted_layer(&owner, dtype),
                    ("to" | "eval" | "cpu" | "cuda" | "requires_grad_", _) => Ok(owner),
                    ("forward", _) => self.call_layer(layer, call),
                    _ => self.attribute(&owner, name),
                }
            }
            // Users paste a method as a top-level function, so look for a function of this name.
            Value::Namespace(path)
                if self.under_namespace(path, name).is_none()
                    && let Some(Value::Function(function)) = self.state.globals.get(name).cloned()
                    && (&**path == "self" || self.is_method(&function)) =>
            {
                self.arguments(arguments).and_then(|call| self.call_on(&owner, &function, call))
            }
            _ => self.attribute(&owner, name).and_then(|callee| self.call_with(&callee, arguments)),
        }
    }

    pub fn attribute(&mut self, owner: &Value, name: &str) -> Result<Value> {
        match (owner, name) {
            (Value::Tensor(_), "data") => self.run_op("detach", Form::Method, std::slice::from_ref(owner), &[]),
            (Value::Tensor(_), "is_cuda" | "is_meta" | "is_sparse" | "is_nested") => Ok(false.into()),
            (Value::Tensor(_), _) => self.run_op(name, Form::Property, std::slice::from_ref(owner), &[]),
            (Value::Builtin(module), _) => {
                let found = member(module, name);
                self.cx.budget.charge(if found.is_ok() { 16 } else { 3 * HINT_STEPS }).and(found)
            }
            (Value::Namespace(path), _) => {
                self.optional_attribute(owner, name)?.ok_or_else(|| self.undefined(&format!("{path}.{name}"), &[]))
            }
            (Value::Object(object), _) if let Some(value) = object.field(name) => Ok(value.clone()),
            (Value::Tuple(pair), "values" | "indices") if pair.is_named => {
                Ok(pair.items[usize::from(name == "indices")].clone())
            }
            (Value::Dtype(dtype), "itemsize") => dtype.item_size().map(Value::Int),
            (Value::Dtype(dtype), "is_floating_point") => Ok(dtype.is_floating().into()),
            (Value::Dtype(dtype), "is_complex") => Ok(dtype.real_part().is_some().into()),
            (Value::Device, "type") => Ok(Value::Text("cpu".into())),
            _ => {
                let error = Error::argument(format!("{} has no attribute {}", owner.kind(), quoted(name)));
                Err(if *owner == Value::None { error } else { error.mark_unsupported() })
            }
        }
    }

    /// For `hasattr`, and `getattr` with a default.
    pub fn optional_attribute(&mut self, owner: &Value, name: &str) -> Result<Option<Value>> {
        match owner {
            Value::Namespace(path) => Ok(self.under_namespace(path, name)),
            Value::None => Ok(None),
            Value::Object(object) if object.field(name).is_none() && matches!(name, "weight" | "bias") => Ok(None),
            Value::Tensor(_) if overloads(name, Form::Property).next().is_none() => {
                self.cx.budget.charge(200)?;
                Ok(pytorch_has("Tensor", name).then(|| Value::Builtin(format!("a method {name}").into())))
            }
            _ => self.attribute(owner, name).map(Some),
        }
    }

    /// Runs an op at the current position.
    pub fn run_op(&mut self, name: &str, form: Form, positional: &[Value], keywords: &Keywords) -> Result<Value> {
        let (op, mut arguments) = bind_op(name, form, positional, keywords, self.cx.budget)?;
        self.cx.site = Site { op: op.name, node: "", line: self.position.0 };
        if self.cx.facts_version() > 0 {
            self.change_sizes(&mut arguments, |cx, size| cx.simplify(size))?;
        }
        let outcome = match op.call(self.cx, self.observer, &arguments) {
            outcome if !self.cx.finds_conditions() => outcome?,
            // Findings can carry definitions, so expressions that grow too long are abbreviated by symbols.
            outcome => {
                let (result, copies) = match self.cx.budget.unless_too_long(outcome)? {
                    Some(outcome) => outcome,
                    None => {
                        self.change_sizes(&mut arguments, |cx, size| cx.name(size.clone()))?;
                        op.call(self.cx, self.observer, &arguments)?
                    }
                };
                (result.map_sizes(self.cx, |cx, size| cx.abbreviate(size.clone()))?, copies)
            }
        };
        if let Some(trace) = &mut self.trace {
            trace.steps.push(Step::new(self.cx, op.name, self.position, &arguments, &outcome)?);
        }
        Ok(outcome.0)
    }

    fn change_sizes(&mut self, arguments: &mut [Value], change: fn(&mut Context, &Size) -> Result<Size>) -> Result<()> {
        for argument in arguments {
            *argument = argument.map_sizes(self.cx, change)?;
        }
        Ok(())
    }

    /// Runs `getitem` or `setitem`, whose last arguments are the items of the index.
    pub fn index_tensor(&mut self, op: &str, mut operands: Vec<Value>, index: Value) -> Result<Value> {
        let is_plain = |item: &Value| matches!(item, Value::Int(_) | Value::Truth(_) | Value::Float(_));
        match index {
            Value::Tuple(tuple) if !tuple.is_list => operands.extend_from_slice(&tuple.items),
            Value::Tuple(list) if !list.items.iter().all(is_plain) => {
                return Err(Error::unsupported(
                    "PyTorch is changing how it reads this list as an index; write a tuple or a tensor",
                ));
            }
            index => operands.push(index),
        }
        self.run_op(op, Form::Subscript, &operands, &[])
    }

    pub fn subscript(&mut self, value: Value, index: Value) -> Result<Value> {
        match (&value, index) {
            (Value::Tensor(_), index) => self.index_tensor("getitem", vec![value], index),
            (Value::Tuple(tuple), Value::Slice(ends)) => {
                Value::sequence(sliced(tuple, &ends)?, tuple.is_list, self.cx.budget)
            }
            (Value::Tuple(tuple), index) => Ok(tuple.items[position_in(tuple, &index)?].clone()),
            (Value::Object(container), index) if container.names.is_empty() => {
                self.subscript(Value::Tuple(container.values.clone()), index)
            }
            (Value::Dict(pairs), key) => match self.find_key(pairs, &key)? {
                Some(place) => Ok(pairs.items[place + 1].clone()),
                None => Err(Error::new(Reason::UnknownName, format!("the dict has no key {key}"))),
            },
            _ => Err(value.mismatch("a tensor, tuple or list to index").mark_unsupported()),
        }
    }
}
