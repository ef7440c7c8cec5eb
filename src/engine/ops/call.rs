//! Calls an op: matches arguments to its parameters as PyTorch does, and lets an observer watch.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::value::{FromValue, Value};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::layout::MemoryFormat;
use crate::engine::symbolic::Truth;
use crate::engine::wording::{counted, hint, joined, quoted};

/// How a program may write an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// `x.op(...)`
    Method,
    /// `torch.op(...)`
    Function,
    /// Either of those.
    Both,
    /// `x.op`
    Property,
    /// `op(...)`
    Builtin,
    /// `x[...]`
    Subscript,
}

pub(crate) struct Op {
    pub name: &'static str,
    pub form: Form,
    /// As in Python: `dim`, `dim=0`, `*shape`, or `*, copy=False` for the first that takes only a keyword.
    pub parameters: &'static [&'static str],
    pub run: fn(&mut Context, &mut Arguments) -> Result<Value>,
}

/// One value for each parameter, in order.
pub(crate) type Bound = SmallVec<[Value; 4]>;

pub(crate) struct Arguments<'a>(std::slice::Iter<'a, Value>);

impl<'a> Arguments<'a> {
    pub fn next<T: FromValue<'a>>(&mut self, parameter: &'static str) -> Result<T> {
        let name = Parameter::parse(parameter).name;
        let value = self.0.next().ok_or_else(|| Error::argument("it is missing"));
        value.and_then(Value::read).map_err(|error| error.within("argument", name))
    }
}

struct Parameter {
    name: &'static str,
    default: Option<&'static str>,
    gathers: bool,
    ends_positions: bool,
}

impl Parameter {
    fn parse(text: &'static str) -> Self {
        let (ends_positions, text) = text.strip_prefix("*, ").map_or((false, text), |rest| (true, rest));
        let (gathers, text) = text.strip_prefix('*').map_or((false, text), |rest| (true, rest));
        let (name, default) = text.split_once('=').map_or((text, None), |(name, default)| (name, Some(default)));
        Self { name, default, gathers, ends_positions }
    }

    /// PyTorch has a second name for some parameters, in one form of the op or in an overload.
    fn answers_to(&self, op: &str, form: Form, keyword: &str) -> bool {
        keyword == self.name
            || match (op, self.name, keyword) {
                (_, "self", "input" | "tensor") => form == Form::Function,
                (_, "dim", "axis") | ("split", "split_size", "split_size_or_sections") => true,
                ("view", "size", "dtype") | ("to", "dtype", "tensor" | "other") => true,
                _ => false,
            }
    }

    fn default(&self) -> Option<Value> {
        let text = self.default?;
        let format = || MemoryFormat::named(text.strip_prefix("torch.")?).map(Value::Format);
        Some(match text {
            "False" => Value::Truth(false.into()),
            _ => text.parse().ok().map(|number: i64| Value::Int(number.into())).or_else(format).unwrap_or(Value::None),
        })
    }

    /// What `*name` makes of the remaining arguments. A list of integers may also come as one argument.
    fn gathered(&self, cx: &Context, mut rest: Vec<Value>) -> Result<Option<Value>> {
        let is_integer_list = matches!(self.name, "size" | "shape" | "dims" | "dim");
        match rest.as_slice() {
            [] if is_integer_list => Ok(None),
            [only] if is_integer_list && (self.name == "dim" || !matches!(only, Value::Int(_))) => Ok(rest.pop()),
            _ => Value::sequence(rest, false, cx.budget).map(Some),
        }
    }
}

impl Op {
    pub fn takes(&self, form: Form) -> bool {
        self.form == form || (self.form == Form::Both && matches!(form, Form::Method | Form::Function))
    }

    pub fn bind(
        &self,
        cx: &Context,
        form: Form,
        mut positional: Vec<Value>,
        mut keywords: Vec<(&str, Value)>,
    ) -> Result<Bound> {
        // The overload `to(device, dtype, ...)` is `to(dtype, ...)` with one more argument in front.
        if let ("to", Some(Value::Device | Value::Text(_))) = (self.name, positional.get(1)) {
            keywords.push(("device", positional.remove(1)));
        }
        // These change no metadata.
        keywords.retain(|(keyword, _)| {
            !matches!(
                (self.name, *keyword),
                ("expand", "implicit") | ("empty" | "empty_like", "requires_grad" | "pin_memory")
            )
        });
        let parameters = || self.parameters.iter().map(|text| Parameter::parse(text));
        let refuse = |fault: String| Error::argument(format!("{fault}; the op is {self}")).op(self.name);
        let (given, mut positional) = (positional.len(), positional.into_iter());
        let mut slots: SmallVec<[Option<Value>; 6]> = smallvec![None; self.parameters.len()];
        for (index, parameter) in parameters().take_while(|parameter| !parameter.ends_positions).enumerate() {
            // `torch.reshape(x, 2, 3)` is not PyTorch, though `x.reshape(2, 3)` and `torch.empty(2, 3)` are.
            if parameter.gathers && (form != Form::Function || index == 0) {
                slots[index] = parameter.gathered(cx, positional.by_ref().collect())?;
                break;
            }
            slots[index] = positional.next();
            if parameter.gathers {
                break;
            }
        }
        if positional.len() > 0 {
            let given = given - usize::from(form == Form::Method);
            return Err(refuse(format!(
                "{} got {}, which is too many",
                self.name,
                counted(given, "positional argument")
            )));
        }
        for (keyword, value) in keywords {
            let Some(index) = parameters().position(|parameter| parameter.answers_to(self.name, form, keyword)) else {
                let hint = hint(keyword, parameters().map(|parameter| parameter.name));
                let fault = format!("{self} has no parameter {}{hint}", quoted(keyword));
                return Err(Error::argument(fault).op(self.name).subject(keyword));
            };
            if slots[index].replace(value).is_some() {
                return Err(refuse(format!("{} was given twice", quoted(keyword))));
            }
        }
        let filled = slots.into_iter().zip(parameters()).map(|(slot, parameter)| {
            slot.or_else(|| parameter.default()).ok_or_else(|| refuse(format!("\"{}\" is missing", parameter.name)))
        });
        filled.collect()
    }

    /// The op's result, and whether it has storage of its own.
    pub fn call(&self, cx: &mut Context, arguments: &[Value]) -> Result<(Value, Truth)> {
        cx.budget.charge(12 + 2 * arguments.iter().map(Value::parts).sum::<u64>())?;
        cx.copies = Truth::Never;
        let value =
            cx.observed(self.name, || arguments.into(), |cx| (self.run)(cx, &mut Arguments(arguments.iter())))?;
        Ok((value, cx.copies))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, joined(self.parameters))
    }
}

impl Context<'_> {
    /// Runs an op or accessor under its name. Its arguments are built only if someone is watching.
    #[inline]
    pub(crate) fn observed<T>(
        &mut self,
        op: &'static str,
        arguments: impl FnOnce() -> Bound,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(observer) = self.observer {
            observer.starting();
        }
        let mut outcome = self.concluded(run);
        if let Err(error) = &mut outcome {
            error.name_op(op);
        }
        if let Some(observer) = self.observer {
            observer.finished(op, &arguments(), &self.scope, outcome.as_ref().err().map(Error::reason));
        }
        outcome
    }
}
