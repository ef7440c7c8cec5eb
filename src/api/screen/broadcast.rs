//! Requests with a size of 1 where the model's labels call for a size that another input gives otherwise.
//!
//! ONNX Runtime does not hold a request to those labels. It runs the graph, where such a size often broadcasts, as that
//! of one mask for a whole batch does.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::accepted::{Accepted, Doubt, DoubtKind};
use super::judgement::judge;
use crate::api::model::OnnxGraph;
use crate::engine::onnx::Allowance;
use crate::engine::{Budget, Error, Name, PortShape, Signature, Size};
use crate::formats::Request;

/// A graph is analysed for at most this many choices of sizes that are 1.
const MAX_CASES: usize = 64;
/// What an analysis is charged, so that a caller with little time to spare does not begin one, or wait for one.
const ANALYSIS_STEPS: u64 = 100_000;

/// An input's name, and a dimension.
type Place = (String, usize);

pub(super) struct Broadcasts {
    graph: Option<OnnxGraph>,
    /// The graph's signature with the sizes at these places fixed at 1, if its analysis gave one.
    cases: Mutex<BTreeMap<Vec<Place>, Option<Arc<Signature>>>>,
}

impl Broadcasts {
    pub(super) fn new(graph: Option<OnnxGraph>) -> Self {
        Self { graph, cases: Mutex::default() }
    }

    /// A second look at a request that `signature` refuses. `None` if the refusal stands.
    pub(super) fn excuse(
        &self,
        signature: &Signature,
        request: &Request,
        budget: &Budget,
    ) -> Result<Option<Accepted>, Error> {
        // A signature that was written by hand means what it says.
        if self.graph.is_none() && signature.graph_digest.is_empty() {
            return Ok(None);
        }
        let (ones, stretched) = stretch(signature, request);
        if ones.is_empty() {
            return Ok(None);
        }
        let outcome = match self.case(signature, ones, budget)? {
            Some(case) => judge(&case, request, budget),
            None => judge(signature, &stretched, budget).map(|accepted| {
                let cause = "an input has a size of 1 where another has more, which the model may or may not broadcast";
                Accepted { doubt: Some(Doubt { kind: DoubtKind::Model, cause: cause.into() }), ..accepted }
            }),
        };
        match outcome {
            Err(error) if budget.is_spent() => Err(error),
            outcome => Ok(outcome.ok()),
        }
    }

    fn case(&self, signature: &Signature, ones: Vec<Place>, budget: &Budget) -> Result<Option<Arc<Signature>>, Error> {
        let Some(graph) = &self.graph else { return Ok(None) };
        budget.charge(ANALYSIS_STEPS)?;
        let mut cases = self.cases.lock();
        if cases.len() < MAX_CASES && !cases.contains_key(&ones) {
            let case = graph.signature_with(ports_with(signature, &ones), &Allowance::unlimited());
            cases.insert(ones.clone(), case.map(Arc::new));
        }
        Ok(cases.get(&ones).cloned().flatten())
    }
}

/// The places, in order, where the request has 1 for a symbol that it gives another size elsewhere. And the request with
/// that size at those places too.
fn stretch(signature: &Signature, request: &Request) -> (Vec<Place>, Request) {
    let symbols_of = |input: &str| -> Vec<Option<Name>> {
        let tensor = signature.input(input).and_then(|port| port.tensor.as_ref());
        tensor.map_or_else(Vec::new, |tensor| tensor.shape().iter().map(|size| size.as_symbol().cloned()).collect())
    };
    let mut other_sizes = BTreeMap::<Name, i64>::new();
    for input in &request.inputs {
        for (symbol, &size) in symbols_of(&input.name).into_iter().zip(&input.shape) {
            other_sizes.extend(symbol.filter(|_| size != 1).map(|symbol| (symbol, size)));
        }
    }
    let mut ones = Vec::new();
    let mut stretched = request.clone();
    for input in &mut stretched.inputs {
        for (dim, (symbol, size)) in symbols_of(&input.name).into_iter().zip(&mut input.shape).enumerate() {
            if let Some(&other) = symbol.and_then(|symbol| other_sizes.get(&symbol))
                && *size == 1
            {
                *size = other;
                ones.push((input.name.clone(), dim));
            }
        }
    }
    ones.sort();
    (ones, stretched)
}

/// The inputs that have any of these places, with 1 there.
fn ports_with(signature: &Signature, ones: &[Place]) -> Vec<PortShape> {
    let mut ports = Vec::new();
    for places in ones.chunk_by(|a, b| a.0 == b.0) {
        let name = &places[0].0;
        let Some(tensor) = signature.input(name).and_then(|port| port.tensor.as_ref()) else { continue };
        let mut sizes = tensor.shape().to_vec();
        for (_, dim) in places {
            sizes[*dim] = Size::from(1_i64);
        }
        ports.push(PortShape { name: name.clone(), dtype: tensor.dtype, sizes });
    }
    ports
}
