//! An op, and what happens around its rule when it is called.

use std::fmt;

use super::argument::FromValue;
use super::blocks::require_whole_blocks;
use super::compute::dtypes::check_has_arithmetic;
use super::compute::in_place::{require_operands_fit, written_back};
use super::observer::{Observer, run_observed};
use super::parameter::{Parameter, Parameters};
use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::Truth;
use crate::engine::tensor::{Dtype, Tensor, is_empty};

/// How a program may write an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// `x.op(...)`
    Method,
    /// `torch.op(...)`
    Function,
    /// Either `x.op(...)` or `torch.op(...)`
    Both,
    /// `F.op(...)`
    Functional,
    /// `torch.linalg.op(...)`
    Linalg,
    /// `x.op`
    Property,
    /// `op(...)`
    Builtin,
    /// `x[...]`
    Subscript,
}

impl Form {
    /// The namespace to print before the op's name, for the forms that would be ambiguous without it.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Functional => "F.",
            Self::Linalg => "linalg.",
            _ => "",
        }
    }
}

pub(super) type Rule = fn(&mut Context, &mut Arguments) -> Result<Value>;

/// One overload of an op.
pub(crate) struct Op {
    pub name: &'static str,
    pub form: Form,
    pub parameters: Parameters,
    pub(super) rule: Rule,
    /// Whether the op computes with its tensors' elements, and so needs a dtype that PyTorch has kernels for.
    pub(super) computes: bool,
    /// Whether the op writes its rule's result into its first argument, as `add_` does.
    pub(super) is_in_place: bool,
}

pub(super) struct Arguments<'a>(std::iter::Zip<std::slice::Iter<'a, Value>, std::slice::Iter<'a, Parameter>>);

impl<'a> Arguments<'a> {
    pub fn next<T: FromValue<'a>>(&mut self) -> Result<T> {
        let (value, parameter) = self.0.next().ok_or_else(|| Error::argument("an argument is missing"))?;
        value.read().map_err(|error| error.within("argument", parameter.name))
    }
}

impl Op {
    pub fn takes(&self, form: Form) -> bool {
        self.form == form || (self.form == Form::Both && matches!(form, Form::Method | Form::Function))
    }

    /// The op's result, and whether it has storage of its own.
    pub fn call(
        &self,
        cx: &mut Context,
        observer: Option<&dyn Observer>,
        arguments: &[Value],
    ) -> Result<(Value, Truth)> {
        cx.budget.charge(12 + 2 * arguments.iter().map(Value::complexity).sum::<u64>())?;
        cx.copies = Truth::Never;
        let value = run_observed(cx, observer, self.name, || arguments.into(), |cx| self.apply(cx, arguments));
        let described = |error| with_shapes(doubted_if_empty(cx, error, arguments), arguments);
        Ok((value.map_err(|error| if self.computes { described(error) } else { error })?, cx.copies))
    }

    fn apply(&self, cx: &mut Context, arguments: &[Value]) -> Result<Value> {
        if self.computes {
            arguments.iter().try_for_each(|argument| argument.visit_leaves(&mut check_has_arithmetic))?;
        }
        if self.computes && self.is_in_place {
            require_operands_fit(cx, self.name, arguments)?;
        }
        let value = (self.rule)(cx, &mut Arguments(arguments.iter().zip(&self.parameters.list)))?;
        let asks_in_place = || self.parameters.position("inplace").is_some_and(|at| arguments[at] == true.into());
        if self.is_in_place || (self.form == Form::Functional && asks_in_place() && cx.copies != Truth::Never) {
            return written_back(cx, self.name, arguments, value.read()?).map(Value::from);
        }
        require_whole_blocks(cx, self.name, &value).map(|()| value)
    }
}

/// Marks an error about a dtype as unsupported, rather than as the program's failure, if an argument may be empty. Some
/// of PyTorch's kernels skip their dtype checks on empty tensors, so the call might succeed.
#[cold]
fn doubted_if_empty(cx: &Context, error: Error, arguments: &[Value]) -> Error {
    if Dtype::named(&error.0.actual).is_none() {
        return error;
    }
    let mut is_filled = |leaf: &Value| match leaf {
        Value::Tensor(tensor) if is_empty(cx, tensor.shape()) != Ok(false.into()) => Err(()),
        _ => Ok(()),
    };
    let has_empty = arguments.iter().any(|argument| argument.visit_leaves(&mut is_filled).is_err());
    if has_empty { error.mark_unsupported() } else { error }
}

/// Adds the shapes of the op's first two tensors to an error, unless the error already names other shapes.
#[cold]
fn with_shapes(error: Error, arguments: &[Value]) -> Error {
    let mut shapes = arguments.iter().filter_map(|argument| argument.read().ok()).map(Tensor::shape);
    let first = shapes.next().unwrap_or_default();
    let second = shapes.next().unwrap_or_default();
    let shape = &*error.0.shape;
    let target = &*error.0.target_shape;
    if target.is_empty() && (shape.is_empty() || shape == first || shape == second) {
        error.shapes(first, second)
    } else {
        error
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.form.prefix(), self.parameters)
    }
}
