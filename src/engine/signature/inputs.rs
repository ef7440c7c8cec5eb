//! Pairs a request's inputs with their ports, and checks all of them but their sizes.

use std::collections::BTreeSet;
use std::fmt;

use super::definition::{Port, Signature, ValueRange};
use super::leeway::doubt_about_name;
use super::solve::{Equation, Solver};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Declaration;
use crate::engine::tensor::{Dims, Dtype, Tensor, check_rank};
use crate::engine::wording::{HINT_STEPS, counted, hint, listed, quoted};

pub(crate) struct GivenInput<'a> {
    pub name: &'a str,
    /// Not checked if absent.
    pub dtype: Option<Dtype>,
    pub shape: &'a [i64],
    pub values: ValueRange,
}

pub(super) fn as_dims(shape: &[i64]) -> Dims {
    shape.iter().map(|&size| size.into()).collect()
}

impl Signature {
    /// Each input that was given with its port, in port order.
    pub(super) fn paired<'i, 'a>(
        &'a self,
        inputs: &'i [GivenInput<'a>],
        solver: &mut Solver,
    ) -> Result<Vec<(&'a Port, &'i GivenInput<'a>)>> {
        let mut given = vec![None; self.inputs.len()];
        let mut unexpected = BTreeSet::new();
        for (index, input) in inputs.iter().enumerate() {
            check_rank(input.shape.len())
                .and(input.values.check())
                .map_err(|error| error.within("input", input.name))?;
            solver.cx.budget.charge(input.shape.len() as u64)?;
            // Most requests give their inputs in order.
            let in_order = self.inputs.get(index).filter(|port| port.name == input.name).map(|_| index);
            let is_repeated = match in_order.or_else(|| self.input_places.get(input.name).copied()) {
                Some(place) => given[place].replace(input).is_some(),
                None => !unexpected.insert(input.name),
            };
            if is_repeated {
                return Err(Error::field(input.name, format!("input {} is given twice", quoted(input.name))));
            }
        }
        let mut pairs = Vec::with_capacity(inputs.len());
        let mut absent = Vec::new();
        for (port, input) in self.inputs.iter().zip(given) {
            match input {
                Some(input) => pairs.push((port, input)),
                None => absent.push(port),
            }
        }
        let has_stand_in = |port: &Port| {
            let mut stand_ins = port.leeway.iter().flat_map(|leeway| &leeway.stand_ins);
            stand_ins.any(|name| unexpected.contains(name.as_str()))
        };
        if !unexpected.is_empty() {
            let leeways = self.inputs.iter().flat_map(|port| &port.leeway);
            solver.cx.budget.charge(leeways.map(|leeway| leeway.stand_ins.len() as u64).sum())?;
            solver.waives_findings = self.inputs.iter().any(has_stand_in);
        }
        let mut lacks_input = false;
        for port in absent.iter().filter(|port| !port.is_optional && (unexpected.is_empty() || !has_stand_in(port))) {
            solver.cx.budget.charge(16)?;
            lacks_input = true;
            let message = format!("the required input {} is missing", port.name.escape_debug());
            solver.violations.push(Error::new(Reason::MissingInput, message).subject(&port.name));
        }
        for (index, name) in unexpected.into_iter().enumerate() {
            solver.cx.budget.charge(if index < 2 { HINT_STEPS } else { 16 })?;
            // Hints are costly, and only the first few get read.
            let hint = if index < 2 { hint(name, absent.iter().map(|port| port.name.as_str())) } else { String::new() };
            // A request that lacks an input fails in any case, and an unknown name is likely to be why.
            if self.takes_other_inputs && !lacks_input {
                solver.doubts.push(doubt_about_name(name) + &hint);
            } else {
                let message = format!("the signature has no input {}{hint}", quoted(name));
                solver.violations.push(Error::new(Reason::UnexpectedInput, message).subject(name));
            }
        }
        Ok(pairs)
    }

    /// Checks the inputs against their ports, and gives the symbols their values.
    pub(super) fn solve_inputs<'a>(
        &'a self,
        pairs: &[(&'a Port, &GivenInput<'a>)],
        solver: &mut Solver<'a>,
    ) -> Result<()> {
        let mut equations = Vec::with_capacity(pairs.iter().map(|(_, input)| input.shape.len()).sum());
        let mut free_in_shape = Vec::new();
        for &(port, input) in pairs {
            port.check_elements(input, &mut solver.violations);
            if port.leeway.is_some() {
                solver.doubts.extend(port.doubt_about_dtype(input.dtype));
                solver.waives_findings |= port.waives_findings();
            }
            if port.may_take_other_shapes() {
                free_in_shape.push((port, input));
            } else {
                equations.extend(port.equations(input, &mut solver.violations));
            }
        }
        solver.solve(&equations, &self.constraints)?;
        // These come last, so that a shape which the model only tolerates sets no symbol.
        for (port, input) in free_in_shape {
            match port.doubt_about_rank(input.shape.len()).or_else(|| port.doubt_about_sizes(input.shape, solver)) {
                Some(doubt) => solver.doubts.push(doubt),
                None => {
                    solver.cx.budget.charge((self.scope.len() + self.constraints.len() + solver.open.len()) as u64)?;
                    let equations: Vec<_> = port.equations(input, &mut solver.violations).collect();
                    solver.solve(&equations, &self.constraints)?;
                }
            }
        }
        Ok(())
    }
}

impl Port {
    /// Checks the input's dtype, its values, and the signs of its sizes.
    fn check_elements(&self, input: &GivenInput, violations: &mut Vec<Error>) {
        let name = fmt::from_fn(|f| write!(f, "{}", self.name.escape_debug()));
        let shape = input.shape;
        if let Some((stated, given)) = self.dtype.zip(input.dtype)
            && stated != given
            && !self.may_take(given)
        {
            let error = Error::new(Reason::DtypeMismatch, format!("{name} is {given}, but the signature has {stated}"));
            violations.push(error.subject(input.name).expected(stated).actual(given));
        }
        for (dim, size) in shape.iter().enumerate().filter(|(_, size)| **size < 0) {
            let error =
                Error::new(Reason::NegativeSize, format!("{name} has the negative size {size} in dimension {dim}"));
            violations.push(error.subject(input.name).dim(dim).actual(size));
        }
        let stray = input.values_outside(self.values).next().filter(|_| !self.is_range_assumed);
        violations.extend(stray.map(|value| stray_value(input.name, value, self.values)));
    }

    /// What the input's sizes must equal, once its rank is checked.
    fn equations<'a>(
        &'a self,
        input: &GivenInput<'a>,
        violations: &mut Vec<Error>,
    ) -> impl Iterator<Item = Equation<'a>> + use<'a> {
        let shape = input.shape;
        let mut stated = self.tensor.as_deref().map_or(&[][..], Tensor::shape);
        if self.tensor.is_some() && stated.len() != shape.len() {
            let has = counted(shape.len(), "dimension");
            let (name, rank) = (self.name.escape_debug(), stated.len());
            let message =
                format!("{name} has {has}, {}, but the signature has {rank}, {}", listed(shape), listed(stated));
            let error = Error::new(Reason::RankMismatch, message).subject(input.name).shapes(&as_dims(shape), stated);
            violations.push(error.expected(rank).actual(shape.len()));
            stated = &[];
        }
        let dims = stated.iter().zip(shape).enumerate().filter(|(_, (_, given))| **given >= 0);
        dims.map(|(dim, (stated, &given))| Equation { input: &self.name, dim, stated, given })
    }
}

impl GivenInput<'_> {
    /// Those of its least and greatest element that the range does not hold.
    pub(super) fn values_outside(&self, ValueRange { min, max }: ValueRange) -> impl Iterator<Item = i64> {
        let is_stray = move |&value: &i64| min.is_some_and(|min| value < min) || max.is_some_and(|max| value > max);
        let ends = [self.values.min, self.values.max].into_iter().flatten();
        ends.filter(|_| !self.shape.contains(&0)).filter(is_stray)
    }
}

pub(super) fn stray_value(input: &str, value: i64, ValueRange { min, max }: ValueRange) -> Error {
    let range = Declaration { name: "value".into(), min, max };
    let message = format!("{} holds the value {value}, but the signature allows only {range}", input.escape_debug());
    Error::new(Reason::ConstraintViolated, message).subject(input).expected(range).actual(value)
}
