//! Checks a request's inputs against a signature. It fails closed: what is unknown never passes as fine.

use std::collections::{BTreeMap, BTreeSet};

use super::solve::{Equation, Solver};
use super::{Constraint, Port, Signature};
use crate::engine::budget::Budget;
use crate::engine::bytes::bytes_of;
use crate::engine::context::Context;

use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, check_rank};
use crate::engine::symbolic::{Condition, Name, Scope};
use crate::engine::tensor::Tensor;
use crate::engine::totals::Quantity;
use crate::engine::wording::{HINT_STEPS, counted, hint, listed, quoted};

pub(crate) struct GivenInput<'a> {
    pub name: &'a str,
    /// Not checked if absent.
    pub dtype: Option<Dtype>,
    pub shape: &'a [i64],
}

pub(crate) struct InputCheck<'a> {
    pub inputs: Vec<GivenInput<'a>>,
    pub bindings: &'a BTreeMap<String, i64>,
    /// The outputs wanted. Empty means all.
    pub outputs: &'a [String],
    pub max_output_nbytes: Option<i64>,
}

pub(crate) struct Checked<'a> {
    /// The signature's symbols. Those with values have a range of one.
    pub scope: Scope,
    pub outputs: Vec<(&'a str, Tensor)>,
    pub input_nbytes: Quantity,
    pub output_nbytes: Quantity,
    pub unchecked: Vec<String>,
}

fn sizes(shape: &[i64]) -> Dims {
    shape.iter().map(|&size| size.into()).collect()
}

impl Signature {
    pub fn check<'a>(&'a self, request: &InputCheck<'a>, budget: &'a Budget) -> Result<Checked<'a>> {
        let wanted = self.wanted_outputs(request.outputs)?;
        budget.charge((4 * (self.scope.len() + request.inputs.len() + request.bindings.len())) as u64)?;
        let mut cx = Context::over(self.scope.clone(), budget);
        cx.is_tolerant = true;
        let mut solver =
            Solver { cx, setters: BTreeMap::new(), violations: Vec::new(), open: Vec::new(), has_stray_value: false };
        for (name, &value) in request.bindings {
            let outcome = solver.set(&name.as_str().into(), value, "the request's bindings");
            solver.violations.extend(outcome.err());
        }
        let pairs = self.paired(&request.inputs, &mut solver)?;
        let mut equations = Vec::new();
        for (port, input) in &pairs {
            equations.extend(port.equations(input, &mut solver.violations));
        }
        solver.solve(&equations)?;
        self.constraints.iter().try_for_each(|constraint| constraint.check(&mut solver))?;

        let (mut outputs, mut output_nbytes) = (Vec::new(), Quantity::default());
        for port in wanted {
            let tensor = port.bound_output(&mut solver)?;
            let nbytes = tensor.as_ref().map(|tensor| tensor.nbytes(&solver.cx)).transpose()?.flatten();
            output_nbytes.add(solver.cx.prover(), nbytes.as_ref())?;
            outputs.extend(tensor.map(|tensor| (port.name.as_str(), tensor)));
        }
        let output_nbytes = output_nbytes.tightened(solver.cx.prover())?;
        let Solver { cx, mut violations, open, .. } = solver;
        if open.len() > 1 && cx.prover().refutes(&Condition::all(open.iter().cloned()))? {
            let message = format!("no values of the remaining symbols meet all of {}", listed(&open));
            violations.push(Error::new(Reason::ConstraintViolated, message).subject("constraints"));
        }
        violations.extend(request.max_output_nbytes.and_then(|most| over_budget(&output_nbytes, most)));
        if !violations.is_empty() {
            return Err(mismatch(violations));
        }
        let mut input_nbytes = Quantity::default();
        for (port, input) in pairs {
            let nbytes = |dtype| bytes_of(&cx, &cx.product(&sizes(input.shape))?, dtype);
            let nbytes = port
                .dtype
                .or(input.dtype)
                .map(nbytes)
                .transpose()
                .map_err(|error| error.within("input", input.name))?;
            input_nbytes.add(cx.prover(), nbytes.flatten().as_ref())?;
        }
        let mut seen = BTreeSet::new();
        let unchecked = open.iter().map(Condition::to_string).filter(|text| seen.insert(text.clone())).collect();
        Ok(Checked { scope: cx.scope, outputs, input_nbytes, output_nbytes, unchecked })
    }

    fn wanted_outputs(&self, names: &[String]) -> Result<Vec<&Port>> {
        let mut missing: BTreeSet<&str> = names.iter().map(String::as_str).collect();
        let wanted =
            self.outputs.iter().filter(|port| names.is_empty() || missing.remove(port.name.as_str())).collect();
        let Some(name) = missing.first() else { return Ok(wanted) };
        let hint = hint(name, self.outputs.iter().map(|port| port.name.as_str()));
        Err(Error::new(Reason::UnknownName, format!("the signature has no output {}{hint}", quoted(name)))
            .subject(name))
    }

    /// Each input that was given with its port, in port order.
    fn paired<'i, 'a>(
        &'a self,
        inputs: &'i [GivenInput<'a>],
        solver: &mut Solver,
    ) -> Result<Vec<(&'a Port, &'i GivenInput<'a>)>> {
        let mut given = BTreeMap::new();
        for input in inputs {
            check_rank(input.shape.len()).map_err(|error| error.within("input", input.name))?;
            solver.cx.budget.charge(input.shape.len() as u64)?;
            if given.insert(input.name, input).is_some() {
                return Err(Error::field(input.name, format!("input {} is given twice", quoted(input.name))));
            }
        }
        let (mut pairs, mut absent) = (Vec::new(), Vec::new());
        for port in &self.inputs {
            match given.remove(port.name.as_str()) {
                Some(input) => pairs.push((port, input)),
                None => absent.push(port),
            }
        }
        for port in absent.iter().filter(|port| !port.is_optional) {
            let message = format!("the required input {} is missing", port.name.escape_debug());
            solver.violations.push(Error::new(Reason::MissingInput, message).subject(&port.name));
        }
        for (index, name) in given.into_keys().enumerate() {
            solver.cx.budget.charge(if index < 2 { HINT_STEPS } else { 16 })?;
            // Hints are costly, and only the first few get read.
            let hint = if index < 2 { hint(name, absent.iter().map(|port| port.name.as_str())) } else { String::new() };
            let message = format!("the signature has no input {}{hint}", quoted(name));
            solver.violations.push(Error::new(Reason::UnexpectedInput, message).subject(name));
        }
        Ok(pairs)
    }
}

impl Port {
    /// What the input's sizes must equal, once its dtype, rank and signs are checked.
    fn equations<'a>(
        &'a self,
        input: &GivenInput<'a>,
        violations: &mut Vec<Error>,
    ) -> impl Iterator<Item = Equation<'a>> + use<'a> {
        let (name, shape) = (self.name.escape_debug(), input.shape);
        if let Some((stated, given)) = self.dtype.zip(input.dtype).filter(|(stated, given)| stated != given) {
            let error = Error::new(Reason::DtypeMismatch, format!("{name} is {given}, but the signature has {stated}"));
            violations.push(error.subject(input.name).expected(stated).actual(given));
        }
        for (dim, size) in shape.iter().enumerate().filter(|(_, size)| **size < 0) {
            let error =
                Error::new(Reason::NegativeSize, format!("{name} has the negative size {size} in dimension {dim}"));
            violations.push(error.subject(input.name).dim(dim).actual(size));
        }
        let mut stated = self.tensor.as_ref().map_or(&[][..], Tensor::shape);
        if self.tensor.is_some() && stated.len() != shape.len() {
            let (has, rank) = (counted(shape.len(), "dimension"), stated.len());
            let message =
                format!("{name} has {has}, {}, but the signature has {rank}, {}", listed(shape), listed(stated));
            let error = Error::new(Reason::RankMismatch, message).subject(input.name).shapes(&sizes(shape), stated);
            violations.push(error.expected(rank).actual(shape.len()));
            stated = &[];
        }
        let dims = stated.iter().zip(shape).enumerate().filter(|(_, (_, given))| **given >= 0);
        dims.map(|(dim, (stated, &given))| Equation { input: &self.name, dim, stated, given })
    }

    /// The output with the values found so far. Absent if it is unranked, or if they make it invalid.
    fn bound_output(&self, solver: &mut Solver) -> Result<Option<Tensor>> {
        let Some(stated) = &self.draft else { return Ok(None) };
        solver.cx.budget.charge(16)?;
        let tensor = match stated.build(&solver.cx).map_err(|error| error.within("output", &self.name)) {
            Ok(tensor) => tensor,
            // It follows from a violation that is reported already.
            Err(_) if solver.has_stray_value => return solver.cx.budget.charge(1).map(|()| None),
            Err(error) if matches!(error.reason(), Reason::Overflow | Reason::LimitExceeded) => return Err(error),
            Err(mut error) => {
                if error.reason() != Reason::NegativeSize {
                    error.0.reason = Reason::ConstraintViolated;
                }
                solver.violations.push(error);
                return Ok(None);
            }
        };
        if tensor.is_static() {
            return Ok(Some(tensor));
        }
        for size in tensor.shape() {
            solver.allows(size.is_defined()?.and(Condition::is_nonnegative(size)?))?;
        }
        if let Some((buffer, needed)) = tensor.buffer.as_ref().zip(tensor.storage_nbytes(&solver.cx)?) {
            solver.allows(Condition::at_least(buffer, &needed)?)?;
        }
        Ok(Some(tensor))
    }
}

impl Constraint {
    fn check(&self, solver: &mut Solver) -> Result<()> {
        let condition = self.condition.map_sizes(|size| solver.cx.prover().settled(size));
        solver.cx.budget.charge(1)?;
        let cause = match condition {
            Ok(condition) if solver.allows(condition.clone())? => return Ok(()),
            Ok(_) => String::new(),
            Err(cause) => format!(": {cause}"),
        };
        let mut names: BTreeSet<Name> = BTreeSet::new();
        self.condition.visit_sizes(&mut |size| names.extend(size.symbols()));
        let values = solver.values_of(names);
        let mut violation = Error::new(
            Reason::ConstraintViolated,
            format!("the constraint {} fails{values}{cause}", self.text.escape_debug()),
        );
        violation.0.condition.clone_from(&self.text);
        solver
            .violations
            .push(violation.subject(&self.text).expected(&self.text).actual(values.trim_start_matches(" at ")));
        Ok(())
    }
}

fn over_budget(nbytes: &Quantity, most: i64) -> Option<Error> {
    let size = match (nbytes.bounds.upper, nbytes.exact.as_ref().and_then(|exact| exact.as_int())) {
        (Some(upper), _) if upper <= most => return None,
        (_, Some(exact)) => format!("take {exact} bytes"),
        (Some(upper), _) => format!("may take up to {upper} bytes"),
        (None, _) => "have no known bound on their bytes".to_owned(),
    };
    let error = Error::new(Reason::ConstraintViolated, format!("the outputs {size}, but max_output_nbytes is {most}"));
    Some(
        nbytes.exact.iter().fold(error.subject("max_output_nbytes").expected(format_args!("<= {most}")), Error::actual),
    )
}

fn mismatch(violations: Vec<Error>) -> Error {
    const SHOWN: usize = 3;
    let mut causes: Vec<_> = violations.iter().take(SHOWN).map(Error::to_string).collect();
    causes.extend((violations.len() > SHOWN).then(|| format!("and {} more", violations.len() - SHOWN)));
    let mut error = Error::new(Reason::SignatureMismatch, causes.join("; "));
    error.0.violations = violations;
    error
}
