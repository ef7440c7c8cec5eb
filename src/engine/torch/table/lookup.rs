//! Finds an op by its name, and the overload that a call means.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::row::Row;
use super::{compute, functional, views};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::torch::call::{Form, Op};
use crate::engine::torch::parameter::{Keywords, Parameters, is_device};
use crate::engine::torch::value::{BoundArguments, Value};
use crate::engine::wording::{HINT_STEPS, hint, quoted};

/// The rows, and whether their ops compute with elements or only move them.
const TABLES: [(&[Row], bool); 4] =
    [(views::ROWS, false), (compute::MOVING, false), (compute::ROWS, true), (functional::ROWS, true)];

/// The ops whose in-place variant is also a `torch.` function. For the other ops it is only a method.
#[rustfmt::skip]
const TWINS_IN_TORCH: [&str; 30] = [
    "abs", "neg", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "square", "reciprocal", "sin", "cos",
    "tan", "tanh", "erf", "sigmoid", "floor", "ceil", "round", "trunc", "nan_to_num", "relu", "clamp", "clip", "clamp_min",
    "clamp_max", "detach",
];

static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let mut ops = Vec::new();
    for (rows, computes) in TABLES {
        for &Row { form, names, parameters, rule } in rows {
            let op = |name, form, is_in_place| Op {
                name,
                form,
                parameters: Parameters::new(name, parameters),
                rule,
                computes,
                is_in_place,
            };
            for name in names.split(' ') {
                match name.strip_suffix('_') {
                    Some(plain) if form != Form::Method && !matches!(plain, "fill" | "zero") => ops.extend([
                        op(plain, form, false),
                        op(
                            name,
                            if form == Form::Both && !TWINS_IN_TORCH.contains(&plain) { Form::Method } else { form },
                            true,
                        ),
                    ]),
                    twin => ops.push(op(name, form, twin.is_some())),
                }
            }
        }
    }
    ops
});

static BY_NAME: LazyLock<HashMap<&str, Vec<&Op>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::default();
    OPS.iter().for_each(|op| by_name.entry(op.name).or_default().push(op));
    by_name
});

#[cfg(test)]
pub(crate) fn all_ops() -> &'static [Op] {
    &OPS
}

/// Whether an op of this name computes its elements, rather than only moving them.
pub(crate) fn op_computes(name: &str) -> bool {
    BY_NAME.get(name).is_some_and(|ops| ops.iter().all(|op| op.computes))
}

/// One signature for each overload, such as `narrow(self, dim, start, length)`.
pub(crate) fn op_signatures() -> impl Iterator<Item = String> {
    OPS.iter().map(Op::to_string)
}

pub(crate) fn overloads(name: &str, form: Form) -> impl Iterator<Item = &'static Op> + use<> {
    BY_NAME.get(name).into_iter().flatten().copied().filter(move |op| op.takes(form))
}

/// The first overload that takes these arguments, and one value for each of its parameters.
pub(crate) fn bind_op(
    name: &str,
    form: Form,
    positional: &[Value],
    keywords: &Keywords,
    budget: &Budget,
) -> Result<(&'static Op, BoundArguments)> {
    // The overload `to(device, dtype, ...)` is `to(dtype, ...)` with one more argument in front.
    if let ("to", [x, device, rest @ ..]) = (name, positional)
        && is_device(device)
        && !keywords.iter().any(|(keyword, _)| *keyword == "device")
    {
        let keywords = [keywords, &[("device", device.clone())]].concat();
        return bind_op(name, form, &[std::slice::from_ref(x), rest].concat(), &keywords, budget);
    }
    let mut refusal = None;
    for op in overloads(name, form) {
        match op.parameters.bind(!matches!(form, Form::Method | Form::Subscript), positional, keywords, budget) {
            Ok(arguments) => return Ok((op, arguments)),
            Err(error) => refusal = Some(error),
        }
    }
    Err(refusal.unwrap_or_else(|| budget.charge(2 * HINT_STEPS).err().unwrap_or_else(|| unknown_op(name, form))))
}

/// Whether a namespace of PyTorch, such as `torch`, `Tensor`, `F` or `nn`, has this name.
pub(crate) fn pytorch_has(namespace: &str, name: &str) -> bool {
    let lines = include_str!("pytorch_names.txt").lines().filter_map(|line| line.split_once(": "));
    lines.filter(|(own, _)| *own == namespace).any(|(_, names)| names.split(' ').any(|known| known == name))
}

pub(crate) fn unknown_op(name: &str, form: Form) -> Error {
    let namespace = match form {
        Form::Method | Form::Property => "Tensor",
        Form::Functional => "F",
        Form::Linalg => "linalg",
        _ => "torch",
    };
    let other_form = BY_NAME.get(name).and_then(|ops| ops.first()).map(|op| op.form);
    let is_misspelt_call = matches!(
        (form, other_form),
        (Form::Method, Some(Form::Property))
            | (Form::Property, Some(Form::Method | Form::Both))
            | (Form::Builtin, Some(_))
    );
    let message = match other_form {
        _ if !is_misspelt_call && form != Form::Builtin && pytorch_has(namespace, name) => {
            let message = format!(
                "PyTorch has {namespace}.{name}, but it is not run here; GetCapabilities lists the ops that are"
            );
            return Error::new(Reason::UnknownName, message).subject(name).mark_unsupported();
        }
        Some(other) => format!("PyTorch has no such form of {name}; write {}", usage(name, other)),
        None => {
            let is_alike =
                |op: &&Op| op.name.len().abs_diff(name.len()) <= 3 && (op.takes(form) || form == Form::Property);
            format!("{} is not an op{}", quoted(name), hint(name, OPS.iter().filter(is_alike).map(|op| op.name)))
        }
    };
    Error::new(Reason::UnknownName, message).subject(name)
}

fn usage(name: &str, form: Form) -> String {
    match form {
        Form::Method => format!("x.{name}(...)"),
        Form::Function => format!("torch.{name}(...)"),
        Form::Both => format!("x.{name}(...) or torch.{name}(x, ...)"),
        Form::Functional => format!("F.{name}(...)"),
        Form::Linalg => format!("torch.linalg.{name}(...)"),
        Form::Property => format!("x.{name}, with no brackets"),
        Form::Builtin => format!("{name}(...)"),
        Form::Subscript => "x[...]".to_owned(),
    }
}
