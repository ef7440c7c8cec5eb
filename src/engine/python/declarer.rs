//! Reads the symbols that a tensor literal declares, such as the `b<=8` of `f32[b<=8, 3]`.

use super::interpreter::Interpreter;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Declaration, Declarations, Scope};
use crate::engine::syntax::{Argument, Comparator, Expr, Kind, Suffix, syntax_error};

/// What follows a literal's dtype.
pub(super) struct Literal<'s, 't> {
    pub sizes: &'s [Expr<'t>],
    pub options: &'s [Argument<'t>],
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
    /// Every symbol in the literal, in order. A symbol written as `?` has no name yet.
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
