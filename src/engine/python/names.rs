//! What a name means. The caller's names hide dtypes and built-in functions.

use std::borrow::Cow;
use std::ops::Bound;
use std::rc::Rc;

use super::interpreter::{Interpreter, Names, Variables};
use super::predefined::{BUILTINS, predefined};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Size, check_symbol_name};
use crate::engine::syntax::{Expr, Suffix};
use crate::engine::tensor::{Dtype, MemoryFormat};
use crate::engine::torch::{Form, Value, overloads, unknown_op};
use crate::engine::wording::{HINT_STEPS, hint, is_slip, quoted};

/// The most parts of a dotted name.
pub(super) const MOST_PARTS: usize = 16;

fn is_under(name: &str, path: &str) -> bool {
    name.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'))
}

/// `a`, `a.b`, `a.b.c`, ... with the suffixes that each leaves.
pub(super) fn paths<'s, 't>(
    name: &'s str,
    suffixes: &'s [Suffix<'t>],
) -> impl Iterator<Item = (Cow<'s, str>, &'s [Suffix<'t>])> {
    let longer = |(path, rest): &(Cow<str>, &'s [Suffix<'t>])| match rest {
        [Suffix::Attribute(_, part), rest @ ..] => Some((format!("{path}.{part}").into(), rest)),
        _ => None,
    };
    std::iter::successors(Some((name.into(), suffixes)), longer).take(MOST_PARTS)
}

/// The dtype and what follows it, if these suffixes make a tensor literal of the name.
pub(super) fn literal_start<'s, 't>(
    name: &'s str,
    suffixes: &'s [Suffix<'t>],
) -> Option<(Cow<'s, str>, Dtype, &'s [Suffix<'t>])> {
    let (path, rest) = paths(name, suffixes).take(2).find(|(_, rest)| matches!(rest, [Suffix::Index(..), ..]))?;
    Dtype::named(&path).map(|dtype| (path, dtype, rest))
}

impl Interpreter<'_, '_> {
    pub fn variable(&self, name: &str) -> Option<&Value> {
        self.local(name).or_else(|| self.state.globals.get(name))
    }

    fn local(&self, name: &str) -> Option<&Value> {
        let mut frames = std::iter::successors(self.frame, |&frame| self.state.frames[frame].parent);
        frames.find_map(|frame| self.state.frames[frame].locals.get(name))
    }

    pub fn set_variable(&mut self, name: &str, value: Value) {
        // If this exhausts the budget, the next charge reports it.
        self.cx.budget.spend(1 + name.len() as u64 / 64);
        self.innermost_scope().insert(name.to_owned(), value);
    }

    pub fn innermost_scope(&mut self) -> &mut Variables {
        self.frame.map_or(&mut self.state.globals, |frame| &mut self.state.frames[frame].locals)
    }

    fn has_variables_under(&self, path: &str) -> bool {
        // A dotted name such as `x.bias` sorts right after `x`.
        let mut later = self.state.globals.range::<str, _>((Bound::Excluded(path), Bound::Unbounded));
        later.next().is_some_and(|(other, _)| is_under(other, path))
    }

    pub fn has_names_under(&self, path: &str) -> bool {
        self.has_variables_under(path) || self.constants.has_values_under(path)
    }

    /// What `path.name` is, if that or a name under it is defined.
    pub fn under_namespace(&self, path: &str, name: &str) -> Option<Value> {
        let path = format!("{path}.{name}");
        let value = self
            .state
            .globals
            .get(&path)
            .cloned()
            .or_else(|| self.constants.value(&path).map(|value| Size::from(value).into()));
        // `training` defaults to false: layers run in evaluation mode, and so does the module around them.
        let otherwise = || (name == "training").then_some(false.into());
        value.or_else(|| self.has_names_under(&path).then(|| Value::Namespace(path.as_str().into()))).or_else(otherwise)
    }

    /// Evaluates a name with what follows it, which may be part of the name.
    pub fn postfix_on_name(&mut self, name: &str, suffixes: &[Suffix]) -> Result<Value> {
        let parts = suffixes
            .iter()
            .take(MOST_PARTS)
            .map(|suffix| if let Suffix::Attribute(_, part) = suffix { part.len() } else { 0 });
        self.cx.budget.charge((name.len() + parts.sum::<usize>()) as u64 / 16)?;
        let (value, rest) = self.resolve(name, suffixes)?;
        match rest {
            // An error in the call is reported at the name, as for a method.
            [Suffix::Call(_, arguments), rest @ ..] => {
                self.call_with(&value, arguments).and_then(|value| self.apply_suffixes(value, rest))
            }
            // An error for a misspelt dtype is reported at the `torch.` before it.
            [Suffix::Attribute(at, part), ..] if name == "torch" => {
                self.apply_suffixes(value, rest).map_err(|mut error| {
                    if error.0.subject.strip_prefix("torch.") == Some(*part) && error.0.position == Some(*at) {
                        error.0.position = None;
                    }
                    error
                })
            }
            _ => self.apply_suffixes(value, rest),
        }
    }

    fn resolve<'s, 't>(&mut self, name: &'s str, suffixes: &'s [Suffix<'t>]) -> Result<(Value, &'s [Suffix<'t>])> {
        let own = self.variable(name).cloned();
        let is_local = self.local(name).is_some();
        let root = if let Some(Value::Namespace(path)) = &own { path } else { name };
        // A parameter `x` that holds the global tensor `x` still sees the dotted globals under it, such as `x.bias`.
        let is_global = !is_local
            || matches!((&own, self.state.globals.get(name)), (Some(Value::Tensor(a)), Some(Value::Tensor(b))) if Rc::ptr_eq(a, b));
        if (is_global || matches!(own, Some(Value::Namespace(_)))) && self.has_variables_under(root) {
            let mut found = None;
            for (count, (path, _)) in paths(root, suffixes).enumerate().skip(1) {
                found = self.state.globals.get(&*path).map(|value| (value.clone(), &suffixes[count..])).or(found);
            }
            if let Some(found) = found {
                return Ok(found);
            }
        }
        if let Some(value) = own {
            return Ok((value, suffixes));
        }
        if let Some((_, dtype, rest)) = literal_start(name, suffixes) {
            let (tensor, rest) = self.literal(dtype, rest)?;
            return Ok((self.input(tensor), rest));
        }
        if let Some(symbol) = self.symbol(name, suffixes.is_empty())? {
            return Ok((symbol.into(), suffixes));
        }
        if let Some((value, rest)) =
            paths(name, suffixes).filter_map(|(path, rest)| Some((self.constants.value(&path)?, rest))).last()
        {
            return Ok((Size::from(value).into(), rest));
        }
        let is_no_call = !matches!(suffixes, [Suffix::Call(..), ..]) || Dtype::named(name).is_none();
        let constant = || {
            paths(name, suffixes).take(2).find_map(|(path, rest)| {
                let format = || MemoryFormat::named(&path).map(Value::Format);
                Some((Dtype::named(&path).filter(|_| is_no_call).map(Value::Dtype).or_else(format)?, rest))
            })
        };
        let namespace =
            || (name == "self" || self.has_names_under(name)).then(|| (Value::Namespace(name.into()), suffixes));
        let is_a_method_call = matches!(suffixes, [Suffix::Attribute(_, method), Suffix::Call(..), ..] if self.state.globals.contains_key(*method));
        let is_defined = |(value, _): &(Value, _)| match (value, suffixes) {
            (Value::Namespace(path), [Suffix::Attribute(_, next), ..]) => {
                is_a_method_call || self.under_namespace(path, next).is_some()
            }
            _ => true,
        };
        let found = predefined(name)
            .map(|value| (value, suffixes))
            .or_else(constant)
            .or_else(|| namespace().filter(is_defined));
        found.ok_or_else(|| self.undefined(name, suffixes))
    }

    pub fn symbol(&self, name: &str, stands_alone: bool) -> Result<Option<Size>> {
        Ok(match (&self.names, self.cx.scope.get_key_value(name)) {
            (Names::Free(_), _) if self.constants.value(name).is_some() => None,
            (Names::Free(_), _) if stands_alone => check_symbol_name(name).map(|()| Some(Size::symbol(name.into())))?,
            (Names::Literal(renamed), _) if renamed.contains_key(name) => Some(Size::symbol(renamed[name].clone())),
            (Names::Declared, Some((name, range))) => {
                Some(range.value().map_or_else(|| Size::symbol(name.clone()), Size::from))
            }
            (_, found) => found.map(|(name, _)| Size::symbol(name.clone())),
        })
    }

    pub fn undefined(&self, name: &str, suffixes: &[Suffix]) -> Error {
        if let Err(refusal) = self.cx.budget.charge(3 * HINT_STEPS) {
            return refusal;
        }
        // The name ends where an op on it begins, as in `self.bias.view(-1)` and `mask.shape`.
        let starts_op = |rest: &[Suffix]| match rest {
            [Suffix::Attribute(_, next), Suffix::Call(..), ..] => {
                name != "self" || overloads(next, Form::Method).next().is_some()
            }
            [Suffix::Attribute(_, next), ..] => name != "self" && overloads(next, Form::Property).next().is_some(),
            _ => true,
        };
        let (path, rest) = paths(name, suffixes).find(|(_, rest)| starts_op(rest)).unwrap_or((name.into(), suffixes));
        let numbers = self.cx.scope.keys().chain(self.constants.values().map(|(name, _)| name));
        let defined =
            self.state.scopes().flat_map(Variables::keys).map(String::as_str).chain(numbers.map(|name| &**name));
        let could_be_literal =
            matches!(rest, [Suffix::Index(_, index), ..] if !index.items().iter().any(Expr::is_only_an_index));
        let (edits, dtype) = Dtype::nearest(&path).unwrap_or_default();
        let is_called = matches!(rest, [Suffix::Call(..), ..]);
        let slips = [
            hint(&path, defined.chain(["None", "True", "False"])),
            hint(&path, MemoryFormat::ALL.map(MemoryFormat::name)),
            hint(&path, BUILTINS.into_iter().filter(|_| is_called)),
        ];
        let define = "; give it as an input, a symbol or a binding, or assign it first";
        let advice = match slips.into_iter().find(|slip| !slip.is_empty()) {
            _ if is_called && Dtype::named(&path).is_some() => {
                format!("; a tensor has square brackets, as in {path}[3, 4]")
            }
            _ if is_called
                && overloads(&path, Form::Function).chain(overloads(&path, Form::Method)).next().is_some() =>
            {
                return unknown_op(&path, Form::Builtin);
            }
            Some(slip) => slip,
            None if is_called => "; paste its definition above, or assign it a layer".to_owned(),
            None if could_be_literal && path.len() > 1 && is_slip(&path, edits) => {
                return Dtype::unknown(&path).subject(&path);
            }
            None if could_be_literal && self.state.globals.is_empty() => {
                format!("{define}; as a dtype, the nearest is \"{dtype}\"")
            }
            None => define.to_owned(),
        };
        Error::new(Reason::UnknownName, format!("{} is not defined{advice}", quoted(&path))).subject(&path)
    }
}
