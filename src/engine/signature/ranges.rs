//! Checks every request in a range, such as `i64[b<=32, s<=512]`: by a proof, or by one that fails.

use std::collections::BTreeMap;

use super::check::{Checked, InputCheck};
use super::conditions::open_finding;
use super::definition::{Port, Signature, ValueRange};
use super::demands::{Demand, Solution};
use super::inputs::GivenInput;
use super::leeway::doubt_about_name;
use super::outputs::Output;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Function, Name, Point, Size};
use crate::engine::tensor::{Dims, Quantity, Tensor, TensorSpec};

/// One check of a range. A refusal is that of a real request, whose symbols are in its `fails_at`.
struct RangeCheck<'a> {
    signature: &'a Signature,
    requests: &'a Signature,
    /// Everything about the requests but their shapes.
    template: &'a InputCheck<'a>,
    cx: Context<'a>,
}

impl Signature {
    /// `check`, for all the shapes that the inputs of `requests` can have.
    pub fn check_range<'a>(
        &'a self,
        requests: &'a Self,
        template: &'a InputCheck<'a>,
        budget: &'a Budget,
    ) -> Result<Checked<'a>> {
        let mut cx = Context::over(requests.scope.clone(), budget);
        cx.is_tolerant = true;
        let mut check = RangeCheck { signature: self, requests, template, cx };
        // Names, dtypes and ranks are the same in every request, and so are the values of an input that has any.
        check.try_request(&Point::new())?;
        let sizes = requests.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.shape());
        let is_filled = Condition::try_all(sizes.map(|size| Condition::at_least(size, &Size::ONE)))?;
        check.cx.prover().example(&is_filled)?.map_or(Ok(()), |point| check.try_request(&point))?;
        let bindings = template.bindings.iter().filter(|(name, _)| self.scope.contains_key(name.as_str()));
        let values = bindings.map(|(name, &value)| (Name::from(name.as_str()), value.into())).collect();
        let mut solution = self.solve_for(requests, values, budget)?;
        let (demands, mut unchecked) = self.demands(requests, &solution)?;
        demands.iter().try_for_each(|demand| check.require(demand))?;
        let inference_holds = check.findings(&solution, &mut unchecked)?;
        check.declare_the_rest(&mut solution, inference_holds)?;
        unchecked.extend(check.unsettled(&solution)?);
        check.results(&solution, inference_holds, unchecked)
    }
}

impl<'a> RangeCheck<'a> {
    /// Checks the request at this point. Symbols that it leaves out have their least value.
    fn try_request(&self, point: &Point) -> Result<()> {
        let value = |name: &str| point.get(name).copied().or(self.requests.scope.get(name).map(|range| range.min));
        let number = |size: &Size| {
            size.evaluate(&value).and_then(|size| size.try_into().ok()).ok_or_else(|| Error::overflow(size))
        };
        let shapes = self
            .requests
            .inputs
            .iter()
            .map(|port| port.tensor.as_deref().into_iter().flat_map(Tensor::shape).map(number).collect());
        let shapes: Vec<Vec<i64>> = shapes.collect::<Result<_>>()?;
        let inputs =
            self.template.inputs.iter().zip(&shapes).map(|(input, shape)| GivenInput { shape, ..*input }).collect();
        self.signature.check(&InputCheck { inputs, ..*self.template }, &Budget::default()).map(drop).map_err(
            |mut error| {
                error.0.fails_at =
                    self.requests.scope.keys().filter_map(|name| Some((name.to_string(), value(name)?))).collect();
                error
            },
        )
    }

    fn require(&self, Demand { text, condition }: &Demand) -> Result<()> {
        self.cx.budget.start_question();
        if self.cx.proves(condition)? {
            return Ok(());
        }
        self.cx.prover().example(&!condition.clone())?.map_or(Ok(()), |point| self.try_request(&point))?;
        Err(self.cx.depends(
            &format!("no request in range was found to fail, but it is not proved that {text}, which is so if"),
            condition,
        )?)
    }

    /// Whether every assumed finding holds throughout, so that what the graph inferred does.
    fn findings(&self, solution: &Solution, unchecked: &mut Vec<String>) -> Result<bool> {
        let mut excused = Condition::from(false);
        for finding in &self.signature.findings {
            let text = finding.condition.to_string();
            match solution.condition(&finding.condition)? {
                Some(condition) if finding.is_required => {
                    self.require(&Demand { text, condition: excused.clone().or(condition) })?
                }
                Some(condition) if self.cx.proves(&condition)? => {}
                None if finding.is_required => unchecked.push(open_finding(finding, &finding.condition)),
                condition => {
                    unchecked.push(open_finding(finding, &finding.condition));
                    excused = excused.or(condition.map_or(true.into(), |condition| !condition));
                }
            }
        }
        Ok(excused == false.into())
    }

    /// Each input with its port, in a shape that has elements, since some request in the range may have.
    fn filled_inputs(&self) -> Vec<(&'a Port, GivenInput<'a>)> {
        let paired =
            |input: &GivenInput<'a>| Some((self.signature.input(input.name)?, GivenInput { shape: &[], ..*input }));
        self.template.inputs.iter().filter_map(paired).collect()
    }

    /// Describes each of the signature's entries that some request in the range may not settle.
    fn unsettled(&self, solution: &Solution) -> Result<Vec<String>> {
        let inputs = self.filled_inputs();
        let mut unsettled = Vec::new();
        for entry in &self.signature.unchecked {
            self.cx.budget.start_question();
            let mut settles = entry.unless.clone();
            if let Some(limit) = &entry.values
                && let Some((port, input)) = inputs.iter().find(|(_, input)| input.name == limit.input)
                && let Some(ValueRange { min: Some(min), max: Some(max) }) = port.values_of(Some(input))
            {
                let ends = [Condition::at_least(&min.into(), &limit.min), Condition::at_least(&limit.max, &max.into())];
                settles = settles.or(Condition::try_all(ends)?);
            }
            let settles = solution.condition(&settles)?.unwrap_or(false.into());
            if !self.cx.proves(&settles)? {
                self.cx.prover().example(&!settles)?.map_or(Ok(()), |point| self.try_request(&point))?;
                unsettled.push(entry.to_string());
            }
        }
        let pairs: Vec<_> = inputs.iter().map(|(port, input)| (*port, input)).collect();
        unsettled.extend(self.signature.outside_assumed_ranges(&pairs));
        Ok(unsettled)
    }

    /// The ways in which every request in the range differs from the ports, and may run all the same.
    fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        for (input, given) in self.template.inputs.iter().zip(&self.requests.inputs) {
            let Some(port) = self.signature.input(input.name) else {
                doubts.push(doubt_about_name(input.name));
                continue;
            };
            doubts.extend(port.doubt_about_dtype(input.dtype));
            doubts.extend(given.tensor.as_ref().and_then(|tensor| port.doubt_about_rank(tensor.rank())));
        }
        doubts
    }

    /// Brings the symbols that have no value into scope, with the constraints that bound them.
    fn declare_the_rest(&mut self, solution: &mut Solution, inference_holds: bool) -> Result<()> {
        let rest: BTreeMap<_, _> =
            self.signature.scope.iter().filter(|(name, _)| !solution.values.contains_key(*name)).collect();
        for (&name, &range) in &rest {
            let mut own = name.to_string();
            while self.cx.scope.contains_key(own.as_str()) {
                own.push('_');
            }
            self.cx.set_range(&own.as_str().into(), *range);
            solution.values.insert(name.clone(), Size::symbol(own.into()));
        }
        let conditions =
            self.signature.constraints.iter().map(|constraint| &constraint.condition).filter(|_| inference_holds);
        for condition in conditions.filter(|condition| condition.symbols().iter().any(|name| rest.contains_key(name))) {
            solution.condition(condition)?.map(|condition| self.cx.try_learn(&condition)).transpose()?;
        }
        Ok(())
    }

    fn results(self, solution: &Solution, inference_holds: bool, mut unchecked: Vec<String>) -> Result<Checked<'a>> {
        let doubts = self.doubts();
        let is_described = doubts.is_empty();
        unchecked.extend(doubts);
        let Self { signature, requests, template, cx } = &self;
        let mut outputs = Vec::new();
        let mut output_nbytes = Quantity::default();
        let mut input_nbytes = Quantity::default();
        for port in signature.wanted_outputs(template.outputs)? {
            let is_known = is_described && (inference_holds || !port.is_inferred);
            let Some(stated) = port.tensor.as_ref().filter(|_| is_known) else {
                output_nbytes.add(cx.prover(), None)?;
                continue;
            };
            let shape = stated.shape().iter().map(|size| solution.size(size)).collect::<Result<Dims>>()?;
            for size in shape.iter().filter(|size| size.symbols().iter().all(|name| requests.scope.contains_key(name)))
            {
                let condition = size.is_defined()?.and(Condition::is_nonnegative(size)?);
                self.require(&Demand { text: format!("the output {} has a valid shape", port.name), condition })?;
            }
            let tensor = TensorSpec::new(stated.dtype, shape).build(cx)?;
            output_nbytes.add(cx.prover(), tensor.nbytes(cx)?.as_ref())?;
            let nbytes = tensor.nbytes_quantity(cx)?;
            outputs.push(Output { name: &port.name, tensor, scope: cx.scope.clone(), nbytes });
        }
        for (input, tensor) in template.inputs.iter().zip(requests.inputs.iter().flat_map(|port| &port.tensor)) {
            let stated = signature.input(input.name).and_then(|port| port.dtype);
            let typed = input.dtype.or(stated).map(|dtype| Tensor { dtype, ..Tensor::clone(tensor) });
            input_nbytes.add(cx.prover(), typed.map(|tensor| tensor.nbytes(cx)).transpose()?.flatten().as_ref())?;
        }
        let output_nbytes = output_nbytes.tightened(cx.prover())?;
        self.require_within("the outputs", output_nbytes.exact.as_slice(), template.max_output_nbytes)?;
        let largest_within = |what, formulas: &[Size], cap| {
            let sums = formulas.iter().filter(|_| is_described && inference_holds).map(|sum| solution.size(sum));
            let sums = sums.collect::<Result<Vec<_>>>()?;
            self.require_within(what, &sums, cap)?;
            if sums.is_empty() {
                return Ok(None);
            }
            Quantity::of_count(cx.prover(), cx.prover().extremum(Function::Max, &sums)?).map(Some)
        };
        let peak_nbytes = largest_within("the activations", &signature.peak_nbytes, template.max_peak_nbytes)?;
        let cap = template.max_working_nbytes;
        let working_nbytes = match largest_within("the runtime's buffers", &signature.working_nbytes, cap) {
            // Bytes that cannot be worked out are unknown, which fails only a cap on them.
            Err(_) if cap.is_none() && !cx.budget.is_spent() => None,
            working => working?,
        };
        let inputs = self.filled_inputs();
        let pairs: Vec<_> = inputs.iter().map(|(port, input)| (*port, input)).collect();
        let unchecked_values = signature.inputs_without_values(&pairs);
        let scope = cx.scope.clone();
        Ok(Checked {
            scope,
            outputs,
            input_nbytes,
            output_nbytes,
            peak_nbytes,
            working_nbytes,
            unchecked,
            unchecked_values,
        })
    }

    /// With no `sums`, the bytes are not known, and so no cap is met.
    fn require_within(&self, what: &str, sums: &[Size], cap: Option<i64>) -> Result<()> {
        let Some(cap) = cap else { return Ok(()) };
        let is_within = Condition::try_all(sums.iter().map(|sum| Condition::at_least(&cap.into(), sum)))?;
        self.require(&Demand {
            text: format!("{what} take at most {cap} bytes"),
            condition: is_within.and((!sums.is_empty()).into()),
        })
    }
}
