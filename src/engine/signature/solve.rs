//! Finds the values of a signature's symbols from the sizes of a request's inputs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::definition::Constraint;
use crate::engine::budget::Budget;
use crate::engine::context::{Context, assignments};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Name, Range, Scope, Size, Truth};
use crate::engine::wording::listed;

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

/// Where a symbol's value came from.
#[derive(Clone, Copy)]
pub(super) enum Setter<'a> {
    Bindings,
    Input(Equation<'a>),
    Constraint(&'a str),
}

impl Setter<'_> {
    fn name(&self) -> String {
        match self {
            Self::Bindings => "the request's bindings".into(),
            Self::Input(equation) => equation.input.escape_debug().to_string(),
            Self::Constraint(text) => format!("the constraint {}", text.escape_debug()),
        }
    }
}

/// Narrows the context's scope as values are found. A value out of range is a violation, but is kept, so
/// that the rest is checked against what was really sent.
pub(super) struct Solver<'a> {
    pub cx: Context<'a>,
    /// What set each symbol that has a value, other than by its range.
    setters: BTreeMap<Name, Setter<'a>>,
    pub violations: Vec<Error>,
    /// What the inputs neither meet nor break.
    pub open: Vec<Condition>,
    /// The findings that are neither met nor grounds for refusal, as they are shown.
    pub open_findings: Vec<String>,
    /// Whether some symbol was given a value outside its range.
    pub has_stray_value: bool,
    /// The ways in which the request differs from the ports, and may run all the same.
    pub doubts: Vec<String>,
    /// Whether the request has an input with which a finding may fail and the model still run.
    pub waives_findings: bool,
}

impl<'a> Solver<'a> {
    pub fn new(scope: Scope, budget: &'a Budget) -> Self {
        let mut cx = Context::over(scope, budget);
        cx.is_tolerant = true;
        Self {
            cx,
            setters: BTreeMap::new(),
            violations: Vec::new(),
            open: Vec::new(),
            open_findings: Vec::new(),
            has_stray_value: false,
            doubts: Vec::new(),
            waives_findings: false,
        }
    }

    pub fn equation_that_set(&self, name: &str) -> Option<&Equation<'a>> {
        if let Setter::Input(equation) = self.setters.get(name)? { Some(equation) } else { None }
    }

    pub fn value(&self, name: &str) -> Option<i64> {
        self.cx.scope.get(name)?.value()
    }

    /// What the size is, if its symbols have values.
    #[inline]
    pub fn number(&self, size: &Size) -> Option<i64> {
        size.as_int().or_else(|| size.evaluate(&|name| self.value(name))?.try_into().ok())
    }

    /// Whether the condition holds for the request. One that divides by zero is not known to.
    pub fn truth(&self, condition: &Condition) -> Result<Truth> {
        if let Some(holds) = condition.evaluate(&|name| self.value(name)) {
            return Ok(holds.into());
        }
        let prover = self.cx.prover();
        let truth = prover.simplify_condition(condition).and_then(|simpler| prover.truth(&simpler));
        self.cx.budget.charge(1).map(|()| truth.unwrap_or(Truth::Depends))
    }

    /// Gives the symbol its value, or says why that is out of range.
    pub fn set(&mut self, name: &Name, value: i64, setter: Setter<'a>) -> Result<()> {
        let Some(range) = self.cx.scope.get(name).copied() else { return Ok(()) };
        self.setters.insert(name.clone(), setter);
        self.cx.set_range(name, Range::only(value));
        range.bound_to(name, value).map(drop).inspect_err(|_| self.has_stray_value = true)
    }

    fn set_from(&mut self, equation: &Equation<'a>, name: &Name, value: i64) {
        if let Err(cause) = self.set(name, value, Setter::Input(*equation)) {
            let stated = equation.stated;
            let through = if stated.as_symbol().is_some() { String::new() } else { format!("which is {stated}, ") };
            let violation = equation.violation(Reason::SymbolOutOfRange, format_args!("{through}but {cause}"));
            self.violations.push(violation.expected(&cause.0.expected).actual(value));
        }
    }

    pub fn solve(&mut self, equations: &[Equation<'a>], constraints: &'a [Constraint]) -> Result<()> {
        for equation in equations {
            if let Some(name) = equation.stated.as_symbol().filter(|name| self.value(name).is_none()) {
                self.set_from(equation, name, equation.given);
            }
        }
        if self.cx.scope.values().any(|range| range.value().is_none()) {
            self.solve_linear(equations, constraints)?;
        }
        equations.iter().try_for_each(|equation| self.check(equation))?;
        // What the inputs' sizes say is true of the request, even where it gives no symbol a value.
        for equality in self.open.clone() {
            if self.violations.is_empty() && !self.cx.try_learn(&equality)? {
                self.refuse_open_conditions();
            }
        }
        Ok(())
    }

    /// Gives a value to each symbol that is the one unknown of an input's size or, failing that, of an equality.
    fn solve_linear(&mut self, equations: &[Equation<'a>], constraints: &'a [Constraint]) -> Result<()> {
        let sizes = equations.iter().filter(|e| e.stated.as_int().is_none() && e.stated.as_symbol().is_none());
        let mut waiting: VecDeque<_> = sizes.map(|e| (e.stated, e.given, Setter::Input(*e))).collect();
        for Constraint { text, condition } in constraints {
            let differences = condition.conjuncts().iter().filter_map(Condition::as_equality);
            waiting.extend(differences.map(|difference| (difference, 0, Setter::Constraint(text))));
        }
        // Each is looked at again only when one of its symbols gets a value.
        let mut users: BTreeMap<&Name, Vec<_>> = BTreeMap::new();
        for &entry in &waiting {
            entry.0.visit_symbols(&mut |name| users.entry(name).or_default().push(entry));
        }
        while let Some((stated, given, setter)) = waiting.pop_front() {
            // A size that cannot be evaluated is reported when all are checked.
            let Some(size) = self.simplify(stated)?.ok() else { continue };
            let Some((name, slope, shift)) = size.as_linear() else { continue };
            let difference = i128::from(given).checked_sub(shift).filter(|difference| difference % slope == 0);
            let Some(value) = difference.and_then(|difference| i64::try_from(difference / slope).ok()) else {
                continue;
            };
            match setter {
                Setter::Input(equation) => self.set_from(&equation, name, value),
                _ if self.cx.scope.get(name).is_some_and(|range| range.contains(value)) => {
                    self.set(name, value, setter)?
                }
                // The constraint is reported when it is checked.
                _ => continue,
            }
            for user in users.remove(name).unwrap_or_default() {
                if matches!(user.2, Setter::Input(_)) { waiting.push_front(user) } else { waiting.push_back(user) }
            }
        }
        Ok(())
    }

    pub fn check_open_conditions_together(&mut self) -> Result<()> {
        let is_reported = self.violations.iter().any(|violation| violation.0.subject == "constraints");
        if self.open.len() > 1
            && !is_reported
            && self.cx.prover().refutes(&Condition::all(self.open.iter().cloned()))?
        {
            self.refuse_open_conditions();
        }
        Ok(())
    }

    fn refuse_open_conditions(&mut self) {
        let message = format!("no values of the remaining symbols meet all of {}", listed(&self.open));
        self.violations.push(Error::new(Reason::ConstraintViolated, message).subject("constraints"));
    }

    /// The open conditions that the values found since have not settled, each once.
    pub fn unchecked(&self) -> Vec<String> {
        let open = self.open.iter().filter(|condition| condition.evaluate(&|name| self.value(name)) != Some(true));
        let mut seen = BTreeSet::new();
        open.map(Condition::to_string)
            .chain(self.open_findings.iter().chain(&self.doubts).cloned())
            .filter(|text| seen.insert(text.clone()))
            .collect()
    }

    /// The outer error ends the request. The inner one says that these values make no number.
    pub fn simplify(&self, size: &Size) -> Result<Result<Size>> {
        let settled = self.cx.prover().simplify(size);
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
        if self.number(stated) == Some(equation.given) {
            return self.cx.budget.charge(stated.complexity());
        }
        let size = match self.simplify(stated)? {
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
            Some(setter) => {
                equation.violation(Reason::SymbolConflict, format_args!("but {} set {stated} to {size}", setter.name()))
            }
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
        if values.is_empty() { String::new() } else { format!(" at {}", assignments(&values)) }
    }
}
