//! A signature's outputs, with the values that a request gives its symbols.

use super::definition::Port;
use super::solve::Solver;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Scope, Size};
use crate::engine::tensor::{Quantity, Tensor, TensorSpec};
use crate::engine::wording::listed;

pub(crate) struct Output<'a> {
    pub name: &'a str,
    pub tensor: Tensor,
    /// The ranges of the symbols that it still has.
    pub scope: Scope,
    /// Absent for strings.
    pub nbytes: Option<Quantity>,
}

impl Port {
    /// Absent if the output is unranked, or if the values make it invalid.
    pub(super) fn bound_output(&self, solver: &mut Solver) -> Result<Option<Output<'_>>> {
        let Some(stated) = &self.spec else { return Ok(None) };
        solver.cx.budget.charge(16 + stated.sizes().map(Size::complexity).sum::<u64>())?;
        match self.output_of(stated, solver).map_err(|error| error.within("output", &self.name)) {
            Ok(output) => Ok(Some(output)),
            // It follows from a violation that is reported already.
            Err(_) if solver.has_stray_value => solver.cx.budget.charge(1).map(|()| None),
            Err(error) if matches!(error.reason(), Reason::Overflow | Reason::LimitExceeded) => Err(error),
            Err(mut error) => {
                if error.reason() != Reason::NegativeSize {
                    error.0.reason = Reason::ConstraintViolated;
                }
                solver.violations.push(error);
                Ok(None)
            }
        }
    }

    fn output_of(&self, stated: &TensorSpec, solver: &mut Solver) -> Result<Output<'_>> {
        if let Some(tensor) = as_numbers(stated, solver) {
            let nbytes = tensor.nbytes_quantity(&solver.cx)?;
            return Ok(Output { name: &self.name, tensor, scope: Scope::new(), nbytes });
        }
        let tensor = stated.build(&solver.cx)?;
        let nbytes = tensor.nbytes_quantity(&solver.cx)?;
        // Putting in values can cancel a division, as in `(b - 6) // a` at b = 6.
        let mut divides = Vec::new();
        for size in stated.sizes().filter(|size| size.evaluate(&|name| solver.value(name)).is_none()) {
            divides.push(solver.cx.prover().simplify_condition(&size.is_defined()?)?);
        }
        if divides.is_empty() {
            return Ok(Output { name: &self.name, tensor, scope: Scope::new(), nbytes });
        }
        let needs = [divides, tensor.validity(&solver.cx)?].concat();
        let open = solver.open.len();
        let is_valid = Condition::all(needs.iter().cloned());
        let never = || {
            let message = format!(
                "{} is negative, divides by zero or overruns its buffer for every value",
                listed(tensor.shape())
            );
            Error::new(Reason::NegativeSize, message).shape(tensor.shape())
        };
        if solver.cx.prover().refutes(&is_valid)? {
            return Err(never());
        }
        is_valid.conjuncts().iter().try_for_each(|need| solver.allows(need.clone()).map(drop))?;
        let mut where_valid =
            solver.cx.supposing(&Condition::all(solver.open[open..].iter().cloned()))?.ok_or_else(never)?;
        let nbytes = tensor.nbytes_quantity(&where_valid)?;
        let tensor = tensor.standalone(&mut where_valid)?;
        Ok(Output { name: &self.name, scope: tensor.own_scope(&where_valid.scope), tensor, nbytes })
    }
}

/// The usual output, with no algebra: it is row-major, all its symbols have values, and those make it valid.
#[inline]
fn as_numbers(stated: &TensorSpec, solver: &Solver) -> Option<Tensor> {
    let TensorSpec { strides: None, dim_order: None, memory_format: None, buffer: None, .. } = stated else {
        return None;
    };
    if stated.offset != Size::ZERO || !stated.divisors.is_empty() {
        return None;
    }
    let mut numbers = TensorSpec::new(stated.dtype, Default::default());
    for size in &stated.shape {
        numbers.shape.push(solver.number(size)?.into());
    }
    numbers.build(&solver.cx).ok()
}
