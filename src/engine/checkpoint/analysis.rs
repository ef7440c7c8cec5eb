//! A checkpoint's whole graph, as `analyze` shows one: every value, and the live bytes at each node.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::network::Network;
use super::sizes::BATCH;
use crate::engine::error::Result;
use crate::engine::graph::{self, Graph, TensorTypeId, Type, ValueId};
use crate::engine::onnx::{Analysis, Details, Memory, NamedValue};
use crate::engine::signature::proved_limits;
use crate::engine::{Budget, Context, Error, Footprint, Limit, Quantity, Reason, Signature, Size};

impl Network {
    /// `signature` is the network's own, under the user's overrides.
    pub fn analyze(&self, signature: Signature, weight_nbytes: Quantity, details: Details) -> Result<Analysis> {
        if let Some(limit) = Footprint::new(&signature, Vec::new()).broken_limit()? {
            let message = format!("the model does not run at these sizes: {}", limit.text);
            return Err(Error::new(Reason::ConstraintViolated, message));
        }
        let mut analysis = Analysis {
            peak_nbytes: signature.peak_quantity()?,
            signature,
            values: Vec::new(),
            weight_nbytes,
            loading_nbytes: Err("a checkpoint is not for ONNX Runtime".into()),
            memory: None,
            renamed: Vec::new(),
            diagnostics: Vec::new(),
            unbounded: Vec::new(),
        };
        if !details.values && !details.memory {
            return Ok(analysis);
        }
        let recording = Self::with_context(|cx| self.first_pass(cx, self.dtype, false))?.recording;
        let graph = recording.graph(true);
        let budget = Budget::new(u64::MAX);
        let cx = Context::over(analysis.signature.scope.clone(), &budget);
        let mut listing = Listing::new(&cx, &graph);
        if details.values {
            let outputs = graph.main.nodes.iter().flat_map(|node| &node.outputs);
            analysis.values = outputs.map(|&id| listing.named(id)).collect::<Result<_>>()?;
        }
        if details.memory {
            analysis.memory = Some(listing.memory(&analysis.signature)?);
        }
        Ok(analysis)
    }
}

/// Shows values with the sizes that the user gave put in.
struct Listing<'a> {
    cx: &'a Context<'a>,
    graph: &'a Graph<'a>,
    ops: HashMap<ValueId, &'a str>,
    shapes: HashMap<TensorTypeId, Rc<[Size]>>,
}

impl<'a> Listing<'a> {
    fn new(cx: &'a Context<'a>, graph: &'a Graph<'a>) -> Self {
        let ops = graph.main.nodes.iter().flat_map(|node| node.outputs.iter().map(|&id| (id, node.op))).collect();
        Self { cx, graph, ops, shapes: HashMap::new() }
    }

    fn named(&mut self, id: ValueId) -> Result<NamedValue> {
        let value = self.graph.value(id);
        let mut tensor = Err("it is no tensor".into());
        if let Type::Tensor(type_id) = value.kind {
            let stated = self.graph.types.get(type_id);
            if !self.shapes.contains_key(&type_id) {
                self.cx.budget.start_question();
                let shape = stated.shape.iter().map(|size| self.cx.simplify(size)).collect::<Result<_>>()?;
                self.shapes.insert(type_id, shape);
            }
            tensor = Ok((stated.dtype, self.shapes[&type_id].clone()));
        }
        Ok(NamedValue { name: value.name.into(), op: self.ops.get(&id).copied().unwrap_or_default().into(), tensor })
    }

    /// The profile at usual sizes at which the model is known to run.
    fn memory(&mut self, signature: &Signature) -> Result<Memory> {
        let stated = signature.findings.iter().map(Limit::from).chain(signature.constraints.iter().map(Limit::from));
        let mut limits: Vec<_> = stated.collect();
        limits.extend(proved_limits(&signature.unchecked, Limit::all(&limits), self.cx.prover())?);
        let known = Limit::all(&limits);
        let limited = self.cx.supposing(&known)?;
        let cx = limited.as_ref().unwrap_or(self.cx);
        let symbols = signature.scope.keys().cloned().collect();
        let sizes = graph::usual_sizes(cx, known, &symbols, &BTreeSet::from([BATCH.into()]))?;
        let profile = graph::profile(cx, self.graph, sizes)?;
        let peak = self.graph.main.nodes.get(profile.peak_step);
        Ok(Memory {
            at_peak: profile
                .at_peak
                .iter()
                .map(|&(id, nbytes)| Ok((self.named(id)?, nbytes)))
                .collect::<Result<_>>()?,
            sizes: profile.sizes,
            live_nbytes: profile.live_nbytes,
            is_lower_bound: profile.is_lower_bound,
            peak_index: profile.peak_step,
            peak_node: peak.map_or("", |node| node.name).into(),
            peak_op: peak.map_or("", |node| node.op).into(),
        })
    }
}
