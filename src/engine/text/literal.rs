//! Tensor literals such as `f32[b<=8, 3](offset=1)`: the symbols they declare, and their value.

use std::collections::{BTreeMap, BTreeSet};

use super::interpreter::{Interpreter, Names};
use super::syntax::{Argument, Comparator, Expr, Kind, Suffix, syntax_error};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::draft::TensorDraft;
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, MemoryFormat, check_rank};
use crate::engine::ops::Value;
use crate::engine::symbolic::{Declaration, Declarations, Scope, Size, is_anonymous};
use crate::engine::tensor::Tensor;
use crate::engine::wording::{hint, quoted};

const OPTIONS: [&str; 6] = ["strides", "offset", "buffer", "dim_order", "memory_format", "symbols"];

/// What follows a literal's dtype.
pub(super) struct Literal<'s, 't> {
    sizes: &'s [Expr<'t>],
    options: &'s [Argument<'t>],
}

/// Reads declarations, before anything runs. Their bounds may use constants only.
pub(super) struct Declarer<'a> {
    pub constants: &'a Declarations,
    pub is_variable: &'a dyn Fn(&str) -> bool,
    pub budget: &'a Budget,
}

impl<'s, 't> Literal<'s, 't> {
    /// The literal, and the suffixes after it.
    pub fn split(suffixes: &'s [Suffix<'t>]) -> (Self, &'s [Suffix<'t>]) {
        match suffixes {
            [Suffix::Index(_, sizes), Suffix::Call(_, options), rest @ ..] => {
                (Self { sizes: sizes.items(), options }, rest)
            }
            [Suffix::Index(_, sizes), rest @ ..] => (Self { sizes: sizes.items(), options: &[] }, rest),
            rest => (Self { sizes: &[], options: &[] }, rest),
        }
    }
}

impl Declarer<'_> {
    /// Every symbol that the literal has, in order. Those written `?` have no name yet.
    pub fn declarations(&self, literal: &Literal) -> Result<Vec<Declaration>> {
        let mut found = Vec::new();
        for size in literal.sizes {
            match self.bounded(size)? {
                Some(symbol) => found.push(symbol),
                None => self.mentioned(size, &mut found),
            }
        }
        for Argument { keyword, value } in literal.options {
            match keyword {
                Some("symbols") => {
                    for item in value.items() {
                        found.push(self.named(item)?);
                    }
                }
                Some("memory_format" | "dim_order") => {}
                _ => self.mentioned(value, &mut found),
            }
        }
        self.budget.charge(4 * found.len() as u64)?;
        Ok(found)
    }

    fn mentioned(&self, expression: &Expr, found: &mut Vec<Declaration>) {
        match &expression.kind {
            Kind::Name(name) if !(self.is_variable)(name) => found.push(Declaration::bare((*name).into())),
            // A name before a suffix is a function or a tensor.
            Kind::Postfix(base, suffixes) if matches!(base.kind, Kind::Name(_)) => {
                let sizes = suffixes.iter().flat_map(Suffix::operands);
                sizes.for_each(|operand| self.mentioned(operand, found));
            }
            _ => expression.children().into_iter().for_each(|child| self.mentioned(child, found)),
        }
    }

    /// `name`, `name<=8` or `2<=name<=8`.
    pub fn named(&self, expression: &Expr) -> Result<Declaration> {
        match (&expression.kind, self.bounded(expression)?) {
            (Kind::Name(name), _) => Ok(Declaration::bare((*name).into())),
            (_, Some(symbol)) if !symbol.name.is_empty() => Ok(symbol),
            _ => Err(bad_range(expression)),
        }
    }

    /// The symbol that a size declares, if it is `?` or has bounds.
    pub fn bounded(&self, size: &Expr) -> Result<Option<Declaration>> {
        let (first, rest) = match &size.kind {
            Kind::Unnamed => (size, &[][..]),
            Kind::Comparison(first, rest) => (&**first, rest.as_slice()),
            _ => return Ok(None),
        };
        let is_open = |operand: &Expr| matches!(operand.kind, Kind::Name(name) if self.constants.value(name).is_none());
        let is_subject = |operand: &Expr| matches!(operand.kind, Kind::Name(_) | Kind::Unnamed);
        let (before, subject, after) = match rest {
            [] => (None, first, None),
            [(comparator, _, second)] if is_subject(first) && (is_open(first) || !is_open(second)) => {
                (None, first, Some((comparator, second)))
            }
            [(comparator, _, second)] => (Some((comparator, first)), second, None),
            [(left, _, middle), (right, _, last)] => (Some((left, first)), middle, Some((right, last))),
            _ => return Err(bad_range(size)),
        };
        let mut symbol = match subject.kind {
            Kind::Name(name) if !(self.is_variable)(name) => Declaration::bare(name.into()),
            Kind::Unnamed => Declaration { min: Some(0), ..Declaration::bare("".into()) },
            _ => return Err(bad_range(size)),
        };
        for (is_before, (comparator, bound)) in
            before.map(|side| (true, side)).into_iter().chain(after.map(|side| (false, side)))
        {
            let (is_upper, gap) = match comparator {
                Comparator::AtMost | Comparator::Less => (!is_before, i64::from(*comparator == Comparator::Less)),
                Comparator::AtLeast | Comparator::Greater => (is_before, i64::from(*comparator == Comparator::Greater)),
                _ => return Err(bad_range(size)),
            };
            let value = self.constant(bound)?;
            let value = value
                .checked_add(if is_upper { -gap } else { gap })
                .ok_or_else(|| Error::overflow("the bound").at(bound.position))?;
            if is_upper {
                symbol.max = Some(symbol.max.map_or(value, |max| max.min(value)));
            } else if value < 0 {
                let message = format!("the minimum is {value}, but a symbol is a size, so 0 or more");
                return Err(Error::new(Reason::NegativeSize, message).actual(value).at(bound.position));
            } else {
                symbol.min = symbol.min.max(Some(value));
            }
        }
        Ok(Some(symbol))
    }

    fn constant(&self, bound: &Expr) -> Result<i64> {
        let mut cx = Context::over(Scope::new(), self.budget);
        let value = Interpreter::new(&mut cx, self.constants).evaluate(bound).and_then(|value| value.read());
        value.map_err(|error| error.while_doing("a bound takes only numbers and bindings").at(bound.position))
    }
}

fn bad_range(expression: &Expr) -> Error {
    let message = "a range bounds one new name by numbers: write n<=8, n>=0 or 2<=n<=8, and for a size such as 16*k add (symbols=(k<=8,))";
    syntax_error(expression.position, message)
}

impl Interpreter<'_, '_> {
    pub fn literal<'s, 't>(&mut self, dtype: Dtype, suffixes: &'s [Suffix<'t>]) -> Result<(Tensor, &'s [Suffix<'t>])> {
        let (literal, rest) = Literal::split(suffixes);
        if let Some(index) = literal.sizes.iter().find(|size| size.is_only_an_index()) {
            return Err(syntax_error(
                index.position,
                "a size is a number or an expression; for a dynamic one write ? or a name",
            ));
        }
        self.cx.budget.charge(12)?;
        let is_variable = |name: &str| self.variables.contains_key(name);
        let declarer = Declarer { constants: self.constants, is_variable: &is_variable, budget: self.cx.budget };
        let symbols = declarer.declarations(&literal)?;
        let bounded = literal.sizes.iter().map(|size| declarer.bounded(size)).collect::<Result<Vec<_>>>()?;

        let (mut own, mut renamed, mut unnamed) = (Declarations::default(), BTreeMap::new(), Vec::new());
        symbols.iter().filter(|symbol| is_anonymous(&symbol.name)).try_for_each(|symbol| own.declare(symbol))?;
        for symbol in &symbols {
            if symbol.name.is_empty() {
                unnamed.push(self.cx.claim(symbol)?);
            } else if is_anonymous(&symbol.name) && !renamed.contains_key(&symbol.name) {
                renamed.insert(symbol.name.clone(), self.cx.claim(&own.merged(symbol))?);
            }
        }
        let mut unnamed = unnamed.into_iter();
        let declared = bounded.into_iter().map(|symbol| {
            let name = symbol?.name;
            Some(Size::symbol(if name.is_empty() {
                unnamed.next()?
            } else {
                renamed.get(&name).cloned().unwrap_or(name)
            }))
        });
        let declared = declared.collect();

        let outer = std::mem::replace(&mut self.names, Names::Literal(renamed));
        let draft = self.draft(dtype, &literal, declared);
        self.names = outer;
        let tensor = draft?.build(self.cx).map_err(|error| match (error.0.dim, error.0.subject.as_str()) {
            (Some(dim), "shape") if dim < literal.sizes.len() => error.at(literal.sizes[dim].position),
            _ => error,
        })?;
        Ok((tensor, rest))
    }

    /// `declared` has the symbol of each size that declares one.
    fn draft(&mut self, dtype: Dtype, literal: &Literal, declared: Vec<Option<Size>>) -> Result<TensorDraft> {
        let mut shape = Dims::new();
        for (size, symbol) in literal.sizes.iter().zip(declared) {
            match symbol {
                Some(symbol) => shape.push(symbol),
                None => {
                    for value in self.unpacked([size])? {
                        shape.push(value.read().map_err(|error| error.at(size.position))?);
                    }
                }
            }
            check_rank(shape.len())?;
        }
        let (mut draft, mut seen) = (TensorDraft::new(dtype, shape), BTreeSet::new());
        for Argument { keyword, value } in literal.options {
            let keyword = keyword.ok_or_else(|| {
                syntax_error(value.position, "a tensor's options need keywords, as in (strides=(1, 2))")
            })?;
            let option = match keyword {
                "stride" => "strides",
                "storage_offset" => "offset",
                "buffer_nbytes" => "buffer",
                other => other,
            };
            if !seen.insert(option) {
                return Err(syntax_error(value.position, format!("{option} is given twice")));
            }
            self.set_option(&mut draft, option, value).map_err(|error| error.at(value.position))?;
        }
        Ok(draft)
    }

    fn set_option(&mut self, draft: &mut TensorDraft, option: &str, value: &Expr) -> Result<()> {
        // `(6)` is taken for `(6,)`.
        let as_tuple = |value| if let Value::Int(_) = value { Value::flat([value]) } else { value };
        match option {
            "strides" => draft.strides = Some(as_tuple(self.evaluate(value)?).read()?),
            "offset" => draft.offset = self.evaluate(value)?.read()?,
            "buffer" => draft.buffer = Some(self.evaluate(value)?.read()?),
            "dim_order" => {
                draft.dim_order = Some(
                    as_tuple(self.evaluate(value)?)
                        .read::<&[Value]>()?
                        .iter()
                        .map(Value::read)
                        .collect::<Result<_>>()?,
                )
            }
            "memory_format" => {
                let format = match self.evaluate(value)? {
                    Value::Text(name) => MemoryFormat::named(&name).map_or(Value::Text(name), Value::Format),
                    other => other,
                };
                draft.memory_format = Some(format.read()?);
            }
            "symbols" => {}
            _ => {
                let hint = Some(hint(option, OPTIONS))
                    .filter(|hint| !hint.is_empty())
                    .unwrap_or(format!("; it has {}", OPTIONS.join(", ")));
                return Err(Error::new(
                    Reason::UnknownName,
                    format!("a tensor has no option {}{hint}", quoted(option)),
                )
                .subject(option));
            }
        }
        Ok(())
    }
}
