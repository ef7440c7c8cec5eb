//! A request to start from.

use std::collections::BTreeSet;

use super::definition::{Port, Signature};
use super::limit::Limit;
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::usual_sizes;
use crate::engine::symbolic::Condition;

/// An input and its shape.
type Shaped<'a> = (&'a Port, Vec<i64>);

impl Signature {
    /// The inputs that cannot be left out, with their shapes at usual sizes that meet the signature's conditions.
    /// `None` if no such sizes are found.
    pub fn usual_request(&self, budget: &Budget) -> Result<Option<Vec<Shaped<'_>>>> {
        let limits = self.findings.iter().map(Limit::from).chain(self.constraints.iter().map(Limit::from));
        let limits: Vec<_> = limits.collect();
        let mut cx = Context::over(self.scope.clone(), budget);
        for limit in &limits {
            // A limit that is too hard to learn is still among those that the sizes must meet.
            drop(cx.try_learn(&limit.condition));
        }
        let tensors = || self.inputs.iter().flat_map(|port| &port.tensor);
        let symbols: BTreeSet<_> = tensors().flat_map(|tensor| tensor.symbols()).cloned().collect();
        let batches = tensors().filter(|tensor| tensor.shape().len() > 1);
        let batches = batches.filter_map(|tensor| tensor.shape()[0].as_symbol().cloned()).collect();
        // A limit on a size that the data decides says nothing of a request's own.
        let of_requests = limits.into_iter().map(|limit| limit.condition);
        let known = Condition::all(of_requests.filter(|condition| condition.symbols().is_subset(&symbols)));
        let sizes = usual_sizes(&cx, known, &symbols, &batches)?;

        let shape_of = |port: &Port| match &port.tensor {
            Some(tensor) => {
                let values = tensor.shape().iter().map(|size| size.evaluate(&|name| sizes.get(name).copied()));
                values.map(|value| i64::try_from(value?).ok()).collect()
            }
            None => Some(vec![1]),
        };
        Ok(self.inputs.iter().filter(|port| !port.is_optional).map(|port| Some((port, shape_of(port)?))).collect())
    }
}
