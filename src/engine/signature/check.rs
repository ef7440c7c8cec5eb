//! Checks a request's inputs against a signature. It fails closed: what is unknown never passes as fine.

use std::collections::{BTreeMap, BTreeSet};

use super::definition::{Port, Signature};
use super::inputs::{GivenInput, as_dims};
use super::outputs::Output;
use super::solve::{Setter, Solver};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Bounds, Function, Scope, Size};
use crate::engine::tensor::{Quantity, bytes_of};
use crate::engine::wording::{hint, quoted};

pub(crate) struct InputCheck<'a> {
    pub inputs: Vec<GivenInput<'a>>,
    pub bindings: &'a BTreeMap<String, i64>,
    /// The outputs wanted. Empty means all.
    pub outputs: &'a [String],
    pub max_output_nbytes: Option<i64>,
    pub max_peak_nbytes: Option<i64>,
    pub max_working_nbytes: Option<i64>,
}

pub(crate) struct Checked<'a> {
    /// The signature's symbols, of which those with values have a range of one. For a range of requests, it has the
    /// requests' symbols and those that the model decides.
    pub scope: Scope,
    pub outputs: Vec<Output<'a>>,
    pub input_nbytes: Quantity,
    pub output_nbytes: Quantity,
    /// Absent if the signature does not say, or says it under an assumption that is not met.
    pub peak_nbytes: Option<Quantity>,
    /// Absent in the same cases.
    pub working_nbytes: Option<Quantity>,
    pub unchecked: Vec<String>,
    /// The inputs whose values matter and were not given.
    pub unchecked_values: Vec<String>,
}

impl Checked<'_> {
    pub fn bindings(&self) -> BTreeMap<String, i64> {
        self.scope.iter().filter_map(|(name, range)| Some((name.to_string(), range.value()?))).collect()
    }
}

impl Signature {
    pub fn check<'a>(&'a self, request: &InputCheck<'a>, budget: &'a Budget) -> Result<Checked<'a>> {
        let wanted = self.wanted_outputs(request.outputs)?;
        let ports = self.inputs.len() + self.outputs.len();
        budget.charge((ports + 4 * (self.scope.len() + request.inputs.len() + request.bindings.len())) as u64)?;
        let mut solver = Solver::new(self.scope.clone(), budget);
        for (name, &value) in request.bindings {
            let outcome = solver.set(&name.as_str().into(), value, Setter::Bindings);
            solver.violations.extend(outcome.err());
        }
        let pairs = self.paired(&request.inputs, &mut solver)?;
        self.solve_inputs(&pairs, &mut solver)?;
        let is_described = solver.doubts.is_empty();
        let inference_holds = self.check_conditions(&mut solver)?;

        let mut outputs = Vec::with_capacity(wanted.len());
        let mut output_nbytes = Quantity::default();
        for port in wanted {
            let is_known = is_described && (inference_holds || !port.is_inferred);
            let output = if is_known { port.bound_output(&mut solver)? } else { None };
            output_nbytes.merge(
                output.as_ref().and_then(|output| output.nbytes.as_ref()).unwrap_or(&Quantity::UNKNOWN),
                budget,
            )?;
            outputs.extend(output);
        }
        let output_nbytes = output_nbytes.tightened(solver.cx.prover())?;
        solver.check_open_conditions_together()?;
        let mut unchecked = solver.unchecked();
        if solver.violations.is_empty() {
            unchecked.extend(self.unsettled(&pairs, &mut solver, inference_holds)?);
        }
        let is_in_range = solver.violations.is_empty();
        let has_formulas = is_described && inference_holds && is_in_range;
        let peak_nbytes = match if has_formulas { largest_of(&self.peak_nbytes, &solver.cx) } else { Ok(None) } {
            Err(error) if budget.is_spent() => return Err(error),
            Err(error) if error.reason() == Reason::Overflow => {
                unchecked.push("the activations may take more bytes than 63 bits can count".into());
                None
            }
            // Bytes that cannot be worked out are unknown, which fails only a cap on them.
            peak => peak.unwrap_or(None),
        };
        let working_nbytes = match if has_formulas { largest_of(&self.working_nbytes, &solver.cx) } else { Ok(None) } {
            Err(error) if budget.is_spent() => return Err(error),
            working => working.unwrap_or(None),
        };
        let unchecked_values = self.inputs_without_values(&pairs);
        let Solver { cx, mut violations, .. } = solver;
        let caps = [
            ("max_output_nbytes", "the outputs", request.max_output_nbytes, &output_nbytes),
            (
                "max_peak_nbytes",
                "the activations at their peak",
                request.max_peak_nbytes.filter(|_| is_in_range),
                peak_nbytes.as_ref().unwrap_or(&Quantity::UNKNOWN),
            ),
            (
                "max_working_nbytes",
                "the runtime's buffers",
                request.max_working_nbytes.filter(|_| is_in_range),
                working_nbytes.as_ref().unwrap_or(&Quantity::UNKNOWN),
            ),
        ];
        violations
            .extend(caps.into_iter().filter_map(|(field, what, most, nbytes)| over_cap(field, what, nbytes, most?)));
        if !violations.is_empty() {
            return Err(mismatch(violations));
        }
        let mut input_nbytes = Quantity::default();
        if pairs.len() < request.inputs.len() {
            input_nbytes.add(cx.prover(), None)?;
        }
        for (port, input) in pairs {
            let nbytes = |dtype| bytes_of(&cx, &cx.product(&as_dims(input.shape))?, dtype);
            let nbytes = input
                .dtype
                .or(port.dtype)
                .map(nbytes)
                .transpose()
                .map_err(|error| error.within("input", input.name))?;
            input_nbytes.add(cx.prover(), nbytes.flatten().as_ref())?;
        }
        Ok(Checked {
            scope: cx.scope,
            outputs,
            input_nbytes,
            output_nbytes,
            peak_nbytes,
            working_nbytes,
            unchecked,
            unchecked_values,
        })
    }

    pub(super) fn wanted_outputs(&self, names: &[String]) -> Result<Vec<&Port>> {
        let mut missing: BTreeSet<&str> = names.iter().map(String::as_str).collect();
        let wanted =
            self.outputs.iter().filter(|port| names.is_empty() || missing.remove(port.name.as_str())).collect();
        let Some(name) = missing.first() else { return Ok(wanted) };
        let hint = hint(name, self.outputs.iter().map(|port| port.name.as_str()));
        Err(Error::new(Reason::UnknownName, format!("the signature has no output {}{hint}", quoted(name)))
            .subject(name))
    }
}

/// The largest of the formulas for some bytes, at the context's sizes. Absent if there are none.
pub(super) fn largest_of(formulas: &[Size], cx: &Context) -> Result<Option<Quantity>> {
    if formulas.is_empty() {
        return Ok(None);
    }
    let settled = |sum: &Size| match sum.evaluate(&|name| cx.scope.get(name)?.value()) {
        Some(bytes) => cx.budget.charge(sum.complexity()).and(Size::wide(bytes).check_i64()),
        None => cx.simplify(sum)?.check_i64(),
    };
    let sums = formulas.iter().map(settled).collect::<Result<Vec<_>>>()?;
    if sums.iter().all(|sum| sum.as_int().is_some_and(i64::is_negative)) {
        return Err(Error::new(Reason::NegativeSize, format!("it is {}", sums[0])));
    }
    let mut bounds = Bounds { lower: Some(0), upper: Some(0) };
    for sum in &sums {
        let Bounds { lower, upper } = cx.prover().bounds(sum)?;
        bounds = Bounds { lower: bounds.lower.max(lower), upper: bounds.upper.zip(upper).map(|(a, b)| a.max(b)) };
    }
    Ok(Some(Quantity { exact: cx.budget.unless_too_long(cx.prover().extremum(Function::Max, &sums))?, bounds }))
}

fn over_cap(field: &str, what: &str, nbytes: &Quantity, most: i64) -> Option<Error> {
    let size = match (nbytes.bounds.upper, nbytes.exact.as_ref().and_then(|exact| exact.as_int())) {
        (Some(upper), _) if upper <= most => return None,
        (_, Some(exact)) => format!("take {exact} bytes"),
        (Some(upper), _) => format!("may take up to {upper} bytes"),
        (None, _) => "have no known bound on their bytes".to_owned(),
    };
    let error = Error::new(Reason::ConstraintViolated, format!("{what} {size}, but {field} is {most}"));
    Some(nbytes.exact.iter().fold(error.subject(field).expected(format_args!("<= {most}")), Error::actual))
}

/// The refusal of a request, with all its faults.
pub(crate) fn mismatch(violations: Vec<Error>) -> Error {
    const SHOWN: usize = 3;
    let mut causes: Vec<_> = violations.iter().take(SHOWN).map(Error::to_string).collect();
    causes.extend((violations.len() > SHOWN).then(|| format!("and {} more", violations.len() - SHOWN)));
    let mut error = Error::new(Reason::SignatureMismatch, causes.join("; "));
    error.0.violations = violations;
    error
}
