//! Finds the values of a signature's symbols from the sizes of a request's inputs.

use std::collections::{BTreeMap, VecDeque};

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Name, Range, Size};

/// One dimension of an input: the size that its port states, and the one that was given.
#[derive(Clone, Copy)]
pub(super) struct Equation<'a> {
    pub input: &'a str,
    pub dim: usize,
    pub stated: &'a Size,
    pub given: i64,
}

impl Equation<'_> {
    fn violation(&self, reason: Reason, but: std::fmt::Arguments) -> Error {
        let Self { input, dim, given, .. } = self;
        let message = format!("{} has {given} in dimension {dim}, {but}", input.escape_debug());
        Error::new(reason, message).subject(input).dim(*dim).actual(given)
    }
}

/// Narrows the context's scope as values are found. A value out of range is a violation, but is kept, so
/// that the rest is checked against what was really sent.
pub(super) struct Solver<'a> {
    pub cx: Context<'a>,
    /// What set each symbol that has a value, other than by its range.
    pub setters: BTreeMap<Name, &'a str>,
    pub violations: Vec<Error>,
    /// What the inputs neither meet nor break.
    pub open: Vec<Condition>,
    /// Whether some symbol was given a value outside its range.
    pub has_stray_value: bool,
}

impl<'a> Solver<'a> {
    fn value(&self, name: &str) -> Option<i64> {
        self.cx.scope.get(name)?.value()
    }

    /// Gives the symbol its value, or says why that is out of range.
    pub fn set(&mut self, name: &Name, value: i64, setter: &'a str) -> Result<()> {
        let Some(range) = self.cx.scope.get_mut(name) else { return Ok(()) };
        self.setters.insert(name.clone(), setter);
        std::mem::replace(range, Range::only(value))
            .bound_to(name, value)
            .map(drop)
            .inspect_err(|_| self.has_stray_value = true)
    }

    fn set_from(&mut self, equation: &Equation<'a>, name: &Name, value: i64) {
        if let Err(cause) = self.set(name, value, equation.input) {
            let stated = equation.stated;
            let through = if stated.as_symbol().is_some() { String::new() } else { format!("which is {stated}, ") };
            let violation = equation.violation(Reason::SymbolOutOfRange, format_args!("{through}but {cause}"));
            self.violations.push(violation.expected(&cause.0.expected).actual(value));
        }
    }

    pub fn solve(&mut self, equations: &[Equation<'a>]) -> Result<()> {
        for equation in equations {
            if let Some(name) = equation.stated.as_symbol().filter(|name| self.value(name).is_none()) {
                self.set_from(equation, name, equation.given);
            }
        }
        // An equation is looked at again only when one of its symbols gets a value.
        let mut waiting: VecDeque<_> =
            equations.iter().filter(|e| e.stated.as_int().is_none() && e.stated.as_symbol().is_none()).collect();
        let mut users: BTreeMap<&Name, Vec<_>> = BTreeMap::new();
        for &equation in &waiting {
            equation.stated.visit_symbols(&mut |name| users.entry(name).or_default().push(equation));
        }
        while let Some(equation) = waiting.pop_front() {
            // A size that cannot be evaluated is reported when all are checked.
            let Some(size) = self.settled(equation.stated)?.ok() else { continue };
            let Some((name, slope, shift)) = size.as_linear() else { continue };
            let difference = i128::from(equation.given).checked_sub(shift).filter(|difference| difference % slope == 0);
            if let Some(value) = difference.and_then(|difference| i64::try_from(difference / slope).ok()) {
                self.set_from(equation, name, value);
                waiting.extend(users.remove(name).unwrap_or_default());
            }
        }
        equations.iter().try_for_each(|equation| self.check(equation))
    }

    /// The outer error ends the request. The inner one says that these values make no number.
    pub fn settled(&self, size: &Size) -> Result<Result<Size>> {
        let settled = self.cx.prover().settled(size);
        self.cx.budget.charge(1).map(|()| settled)
    }

    /// Whether the condition may hold. If it only may, it is left open.
    pub fn allows(&mut self, condition: Condition) -> Result<bool> {
        if self.cx.proves(&condition)? {
            return Ok(true);
        }
        let is_open = !self.cx.prover().refutes(&condition)?;
        self.open.extend(is_open.then_some(condition));
        Ok(is_open)
    }

    fn check(&mut self, equation: &Equation) -> Result<()> {
        let stated = equation.stated;
        if stated.evaluate(&|name| self.value(name)) == Some(equation.given.into()) {
            return self.cx.budget.charge(stated.parts());
        }
        let size = match self.settled(stated)? {
            Ok(size) if self.allows(size.is_defined()?.and(Condition::is(&size, equation.given)?))? => return Ok(()),
            Ok(size) => size,
            Err(cause) => {
                self.violations.push(
                    equation.violation(Reason::SizeMismatch, format_args!("but in {stated}, {cause}")).expected(stated),
                );
                return Ok(());
            }
        };
        let violation = match stated.as_symbol().and_then(|name| self.setters.get(name)) {
            Some(setter) => equation.violation(
                Reason::SymbolConflict,
                format_args!("but {} set {stated} to {size}", setter.escape_debug()),
            ),
            None if size.as_wide().is_none() => equation.violation(
                Reason::SizeMismatch,
                format_args!("but {stated} never has that value{}", self.given_values(stated)),
            ),
            None if size == *stated => {
                equation.violation(Reason::SizeMismatch, format_args!("but the signature has {size}"))
            }
            None => equation
                .violation(Reason::SizeMismatch, format_args!("but {stated} is {size}{}", self.given_values(stated))),
        };
        self.violations.push(violation.expected(size));
        Ok(())
    }

    fn given_values(&self, size: &Size) -> String {
        self.values_of(size.symbols())
    }

    /// ` at past=3, seq=7`, for those of the symbols that have values.
    pub fn values_of(&self, names: impl IntoIterator<Item = Name>) -> String {
        let values: BTreeMap<_, _> =
            names.into_iter().filter_map(|name| Some((name.to_string(), self.value(&name)?))).collect();
        if values.is_empty() { String::new() } else { format!(" at {}", crate::engine::context::assignments(&values)) }
    }
}
