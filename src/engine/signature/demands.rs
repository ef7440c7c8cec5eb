//! What a signature asks of many requests at once: all those that the inputs of another signature describe.

use std::collections::BTreeMap;

use super::definition::{Port, PortForm, PortSpec, Signature, SignatureSpec};
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::python::TensorInput;
use crate::engine::size::Atom;
use crate::engine::symbolic::{Condition, Name, Prover, Scope, Size};

impl Size {
    /// The size with expressions in place of some symbols.
    pub(crate) fn substituted(&self, values: &BTreeMap<Name, Size>, budget: &Budget) -> Result<Self> {
        self.replaced(&|atom| if let Atom::Symbol(name) = atom { values.get(name).cloned() } else { None }, budget)
    }
}

/// Something that a signature asks of a request, as a condition on the requests' symbols.
pub(super) struct Demand {
    /// In the signature's own words.
    pub text: String,
    pub condition: Condition,
}

/// An input's port, one of its dimensions, the size that the port states there, and the size that requests have.
pub(super) type SharedSize<'a> = (&'a Port, usize, &'a Size, &'a Size);

/// A signature's symbols as expressions over those of the requests.
pub(super) struct Solution<'a> {
    pub values: BTreeMap<Name, Size>,
    budget: &'a Budget,
}

impl Solution<'_> {
    pub fn size(&self, size: &Size) -> Result<Size> {
        size.substituted(&self.values, self.budget)
    }

    /// `None` if a symbol in it has no value.
    pub fn condition(&self, condition: &Condition) -> Result<Option<Condition>> {
        let is_solved = condition.symbols().iter().all(|name| self.values.contains_key(name));
        is_solved.then(|| condition.map_sizes(|size| self.size(size))).transpose()
    }

    /// If `stated` is linear in its one symbol that has no value, gives that the value at which `stated` is `given`.
    /// The quotient is rounded, so the equation remains to be checked.
    fn solve(&mut self, stated: &Size, given: &Size) -> Result<bool> {
        let mut unknown = stated.symbols().into_iter().filter(|name| !self.values.contains_key(name));
        let (Some(name), None) = (unknown.next(), unknown.next()) else { return Ok(false) };
        let rest = stated.substituted(&[(name.clone(), Size::ZERO)].into(), self.budget)?;
        let term = stated.sub(&rest)?;
        let Some((_, slope, _)) = term.as_linear() else { return Ok(false) };
        let scope = Scope::new();
        let prover = Prover::over(&scope, self.budget);
        self.values.insert(name, prover.floor_div(&given.sub(&self.size(&rest)?)?, &Size::wide(slope))?);
        Ok(true)
    }
}

impl Signature {
    /// One with only these inputs, each a name and tensor text. It describes a range of requests.
    pub fn of_inputs(inputs: &[(String, String)]) -> Result<Self> {
        let mut spec = SignatureSpec::default();
        let budget = Budget::default();
        for (name, text) in inputs {
            let tensor = TensorInput::text(text, &budget).map_err(|error| error.within("input", name))?;
            spec.inputs.push(PortSpec::new(name.clone(), PortForm::Ranked(tensor)));
        }
        spec.build(&budget)
    }

    /// Each size of the inputs that both have with one rank.
    pub(super) fn shared_sizes<'a>(&'a self, requests: &'a Self) -> Vec<SharedSize<'a>> {
        let mut sizes = Vec::new();
        for port in &self.inputs {
            let theirs = requests.input(&port.name).and_then(|port| port.tensor.as_ref());
            if let Some((stated, given)) = port.tensor.as_ref().zip(theirs)
                && stated.rank() == given.rank()
            {
                sizes.extend((0..stated.rank()).map(|dim| (port, dim, &stated.shape()[dim], &given.shape()[dim])));
            }
        }
        sizes
    }

    /// Starts from `values`, and solves as a check of one request does: whole sizes first, then linear ones.
    pub(super) fn solve_for<'a>(
        &self,
        requests: &Self,
        values: BTreeMap<Name, Size>,
        budget: &'a Budget,
    ) -> Result<Solution<'a>> {
        self.solve_sizes(&self.shared_sizes(requests), values, budget)
    }

    /// `solve_for`, from only these of the inputs' sizes.
    pub(super) fn solve_sizes<'a>(
        &self,
        sizes: &[SharedSize],
        values: BTreeMap<Name, Size>,
        budget: &'a Budget,
    ) -> Result<Solution<'a>> {
        let mut solution = Solution { values, budget };
        for (_, _, stated, given) in sizes {
            if let Some(name) = stated.as_symbol() {
                solution.values.entry(name.clone()).or_insert_with(|| (*given).clone());
            }
        }
        let equalities = self.constraints.iter().filter_map(|constraint| constraint.condition.as_equality());
        let zero = Size::ZERO;
        let mut open: Vec<_> = sizes.iter().map(|&(_, _, stated, given)| (stated, given)).collect();
        open.extend(equalities.map(|difference| (difference, &zero)));
        loop {
            let mut has_solved = false;
            for (stated, given) in &open {
                budget.charge(stated.complexity())?;
                has_solved |= solution.solve(stated, given)?;
            }
            if !has_solved {
                return Ok(solution);
            }
        }
    }

    /// What the inputs' sizes, the ranges and the constraints ask. Also gives the text of those that hang on a symbol
    /// with no value.
    pub(super) fn demands(&self, requests: &Self, solution: &Solution) -> Result<(Vec<Demand>, Vec<String>)> {
        let mut demands = Vec::new();
        let mut unsolved = Vec::new();
        for (port, dim, stated, given) in self.shared_sizes(requests) {
            let text = format!("{} has {stated} in dimension {dim}", port.name);
            if stated.symbols().iter().all(|name| solution.values.contains_key(name)) {
                demands.push(Demand { text, condition: Condition::equal(&solution.size(stated)?, given)? });
            } else {
                unsolved.push(text);
            }
        }
        for (name, range) in &self.scope {
            let Some(value) = solution.values.get(name) else { continue };
            let least = Condition::at_least(value, &range.min.into())?;
            demands.push(Demand { text: format!("{name} >= {}", range.min), condition: least });
            if let Some(max) = range.max {
                demands.push(Demand {
                    text: format!("{name} <= {max}"),
                    condition: Condition::at_least(&max.into(), value)?,
                });
            }
        }
        for constraint in &self.constraints {
            match solution.condition(&constraint.condition)? {
                Some(condition) => demands.push(Demand { text: constraint.text.clone(), condition }),
                None if constraint.condition.symbols().is_disjoint(&self.model_symbols) => {
                    unsolved.push(constraint.text.clone())
                }
                None => {}
            }
        }
        Ok((demands, unsolved))
    }

    /// Where the model is known to run, as far as its constraints and its required findings go. A finding that follows
    /// an assumed one holds only where that does.
    pub(super) fn validity(&self) -> Condition {
        let found =
            self.findings.iter().rev().fold(Condition::from(true), |later, finding| match finding.is_required {
                true => finding.condition.clone().and(later),
                false => (!finding.condition.clone()).or(later),
            });
        Condition::all(self.constraints.iter().map(|constraint| constraint.condition.clone())).and(found)
    }
}
