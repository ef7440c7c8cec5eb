//! What a name means. The caller's names hide dtypes and built-in functions.

use std::borrow::Cow;

use super::interpreter::{Interpreter, Names};
use super::syntax::{Expr, Position, Suffix};
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::MemoryFormat;
use crate::engine::ops::{Form, OPS, Value};
use crate::engine::symbolic::{Size, check_symbol_name};
use crate::engine::wording::{HINT_STEPS, hint, is_slip, quoted};

/// The most parts of a dotted name.
const MOST_PARTS: usize = 16;
pub(super) const BUILTINS: [&str; 6] = ["min", "max", "int", "len", "tuple", "list"];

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
    /// Evaluates a name with what follows it, which may be part of the name.
    pub fn postfix_on_name(&mut self, position: Position, name: &str, suffixes: &[Suffix]) -> Result<Value> {
        if let Some(value) = self.variables.get(name) {
            // A dotted name such as `x.bias` sorts right after `x`.
            let next =
                self.variables.range::<str, _>((std::ops::Bound::Excluded(name), std::ops::Bound::Unbounded)).next();
            if !next.is_some_and(|(other, _)| other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))) {
                return self.apply_suffixes(value.clone(), suffixes);
            }
        }
        let variable =
            paths(name, suffixes).filter_map(|(path, rest)| Some((self.variables.get(&*path)?.clone(), rest))).last();
        if let Some((value, rest)) = variable {
            return self.apply_suffixes(value, rest);
        }
        if let Some((_, dtype, rest)) = literal_start(name, suffixes) {
            let (tensor, rest) = self.literal(dtype, rest)?;
            return self.apply_suffixes(tensor.into(), rest);
        }
        if let Some(symbol) = self.symbol(name, suffixes.is_empty())? {
            return self.apply_suffixes(symbol.into(), suffixes);
        }
        if let Some((value, rest)) =
            paths(name, suffixes).filter_map(|(path, rest)| Some((self.constants.value(&path)?, rest))).last()
        {
            return self.apply_suffixes(Size::from(value).into(), rest);
        }
        let (value, rest) = self.predefined(position, name, suffixes)?;
        self.apply_suffixes(value, rest)
    }

    fn symbol(&self, name: &str, stands_alone: bool) -> Result<Option<Size>> {
        Ok(match (&self.names, self.cx.scope.get_key_value(name)) {
            (Names::Free(_), _) if stands_alone => check_symbol_name(name).map(|()| Some(Size::symbol(name.into())))?,
            (Names::Literal(renamed), _) if renamed.contains_key(name) => Some(Size::symbol(renamed[name].clone())),
            (Names::Declared, Some((name, range))) => {
                Some(range.value().map_or_else(|| Size::symbol(name.clone()), Size::from))
            }
            (_, found) => found.map(|(name, _)| Size::symbol(name.clone())),
        })
    }

    fn predefined<'s, 't>(
        &mut self,
        position: Position,
        name: &'s str,
        suffixes: &'s [Suffix<'t>],
    ) -> Result<(Value, &'s [Suffix<'t>])> {
        match (name, suffixes) {
            (_, [Suffix::Call(_, arguments), rest @ ..]) if BUILTINS.contains(&name) => {
                Ok((self.builtin(name, arguments)?, rest))
            }
            ("torch", [Suffix::Attribute(_, "Size"), Suffix::Call(_, arguments), rest @ ..]) => {
                Ok((self.builtin("tuple", arguments)?, rest))
            }
            ("torch", [Suffix::Attribute(_, "device"), Suffix::Call(_, arguments), rest @ ..])
                if arguments.len() == 1 =>
            {
                Ok((self.evaluate(&arguments[0].value)?, rest))
            }
            ("torch", [Suffix::Attribute(at, function), Suffix::Call(_, arguments), rest @ ..]) => {
                Ok((self.call(*at, function, Form::Function, None, arguments)?, rest))
            }
            (_, [Suffix::Call(_, arguments), rest @ ..]) => {
                Ok((self.call(position, name, Form::Builtin, None, arguments)?, rest))
            }
            // PyTorch reads Python's own `float` and `int` as the 64-bit dtypes.
            ("float", []) => Ok((Dtype::Float64.into(), suffixes)),
            ("int", []) => Ok((Dtype::Int64.into(), suffixes)),
            _ => {
                let known = paths(name, suffixes).take(2).find_map(|(path, rest)| {
                    let format =
                        || MemoryFormat::named(path.strip_prefix("torch.").unwrap_or(&path)).map(Value::Format);
                    Some((Dtype::named(&path).map(Value::Dtype).or_else(format)?, rest))
                });
                known.ok_or_else(|| self.undefined(name, suffixes))
            }
        }
    }

    fn undefined(&self, name: &str, suffixes: &[Suffix]) -> Error {
        if let Err(refusal) = self.cx.budget.charge(3 * HINT_STEPS) {
            return refusal;
        }
        // The name ends where an op on it begins, as in `self.bias.view(-1)` and `mask.shape`.
        let starts_op = |rest: &[Suffix]| match rest {
            [Suffix::Attribute(..), Suffix::Call(..), ..] => name != "torch",
            [Suffix::Attribute(_, next), ..] => {
                name != "self" && OPS.iter().any(|op| op.name == *next && op.form == Form::Property)
            }
            _ => true,
        };
        let (path, rest) = paths(name, suffixes).find(|(_, rest)| starts_op(rest)).unwrap_or((name.into(), suffixes));
        let numbers = self.cx.scope.keys().chain(self.constants.values().map(|(name, _)| name));
        let defined = self.variables.keys().map(String::as_str).chain(numbers.map(|name| &**name));
        let could_be_literal =
            matches!(rest, [Suffix::Index(_, index), ..] if !index.items().iter().any(Expr::is_only_an_index));
        let (edits, dtype) = Dtype::nearest(&path).unwrap_or_default();
        let slips =
            [hint(&path, defined), hint(path.trim_start_matches("torch."), MemoryFormat::ALL.map(MemoryFormat::name))];
        let define = "; give it as an input, a symbol or a binding, or assign it first";
        let advice = match slips.into_iter().find(|slip| !slip.is_empty()) {
            Some(slip) => slip,
            None if (could_be_literal || name == "torch") && path.len() > 1 && is_slip(&path, edits) => {
                return Dtype::unknown(&path).subject(&path);
            }
            None if name == "torch" => {
                "; of torch there are only the ops on metadata, dtypes and memory formats".to_owned()
            }
            None if could_be_literal && self.variables.is_empty() => {
                format!("{define}; as a dtype, the nearest is \"{dtype}\"")
            }
            None => define.to_owned(),
        };
        Error::new(Reason::UnknownName, format!("{} is not defined{advice}", quoted(&path))).subject(&path)
    }
}
