//! The graph's values and its memory, as a caller sees them.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::declared_shapes::RESTS_ON_A_DECLARATION;
use super::interface::Interface;
use super::outputs::Naming;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::{self, Graph, TensorTypeId, Type, ValueId};
use crate::engine::size::sizes_bytes;
use crate::engine::symbolic::{Condition, Name, Point, Size};
use crate::engine::tensor::Dtype;

pub(crate) struct NamedValue {
    pub name: String,
    /// Empty for an input.
    pub op: String,
    /// Its dtype and shape, or why it is not a tensor of known rank.
    pub tensor: std::result::Result<(Dtype, Rc<[Size]>), Rc<str>>,
}

/// Live bytes at one choice of sizes.
pub(crate) struct Memory {
    pub sizes: Point,
    /// At each node.
    pub live_nbytes: Vec<i64>,
    /// Whether some value has no bound on its size, so that the true counts may be higher.
    pub is_lower_bound: bool,
    /// The node at the peak.
    pub peak_index: usize,
    pub peak_node: String,
    pub peak_op: String,
    /// What is live there with its bytes, the largest first.
    pub at_peak: Vec<(NamedValue, i64)>,
}

/// Shows values with their sizes simplified by all that the walk learned, and under the outputs' names.
pub(super) struct Listing<'s> {
    cx: &'s Context<'s>,
    graph: &'s Graph<'s>,
    naming: &'s Naming,
    shapes: HashMap<TensorTypeId, Rc<[Size]>>,
}

impl<'s> Listing<'s> {
    pub fn new(cx: &'s Context<'s>, graph: &'s Graph<'s>, naming: &'s Naming) -> Self {
        Self { cx, graph, naming, shapes: HashMap::default() }
    }

    /// The outputs of the main graph's nodes, as far as the walk came.
    pub fn values(&mut self) -> Result<Vec<NamedValue>> {
        let mut values = Vec::with_capacity(self.graph.main.nodes.len());
        for node in &self.graph.main.nodes {
            for &output in &node.outputs {
                values.push(self.named(output, node.op)?);
            }
        }
        Ok(values)
    }

    /// The profile at usual sizes that meet what is `known`. `bounded` has the bounds on sizes that the data decides.
    pub fn memory(&mut self, bounded: &Context, interface: &Interface, known: Condition) -> Result<Memory> {
        bounded.budget.start_question();
        let shapes = interface.inputs.iter().filter_map(|input| input.shape.as_ref());
        let batches =
            shapes.filter(|shape| shape.len() > 1).filter_map(|shape| shape[0].as_symbol().cloned()).collect();
        let sizes = graph::usual_sizes(bounded, known, &interface.input_symbols, &batches)?;
        let profile = graph::profile(bounded, self.graph, sizes)?;

        let nodes = &self.graph.main.nodes;
        let writers: HashMap<ValueId, &str> =
            nodes.iter().flat_map(|node| node.outputs.iter().map(|&output| (output, node.op))).collect();
        let mut at_peak = Vec::new();
        for (id, nbytes) in profile.at_peak {
            let mut value = self.named(id, writers.get(&id).unwrap_or(&""))?;
            // The profile counts no bytes for a declared shape, so showing the shape beside that count would be false.
            if self.graph.value(id).is_declared && value.tensor.is_ok() {
                value.tensor = Err(RESTS_ON_A_DECLARATION.into());
            }
            at_peak.push((value, nbytes));
        }
        let (peak_node, peak_op) = nodes.get(profile.peak_step).map_or(("", ""), |node| (node.name, node.op));
        Ok(Memory {
            sizes: profile.sizes,
            live_nbytes: profile.live_nbytes,
            is_lower_bound: profile.is_lower_bound,
            peak_index: profile.peak_step,
            peak_node: peak_node.into(),
            peak_op: peak_op.into(),
            at_peak,
        })
    }

    /// The symbols of the shapes that were shown.
    pub fn symbols(&self) -> BTreeSet<Name> {
        self.shapes.values().flat_map(|shape| shape.iter().flat_map(Size::symbols)).collect()
    }

    fn named(&mut self, id: ValueId, op: &str) -> Result<NamedValue> {
        let value = self.graph.value(id);
        let tensor = match &value.kind {
            Type::Tensor(tensor) => match self.cx.budget.unless_too_hard(self.shape(*tensor))? {
                Some(shape) => Ok((self.graph.types.get(*tensor).dtype, shape)),
                None => Err("its sizes take too many steps to work out".into()),
            },
            Type::Sequence(_) => Err("it is a sequence".into()),
            Type::Optional(_) => Err("it is an optional".into()),
            Type::Unknown(reason) => Err(reason.clone()),
        };
        self.cx.budget.hold(size_of::<NamedValue>() + value.name.len() + op.len())?;
        Ok(NamedValue { name: value.name.into(), op: op.into(), tensor })
    }

    fn shape(&mut self, tensor: TensorTypeId) -> Result<Rc<[Size]>> {
        if let Some(shown) = self.shapes.get(&tensor) {
            return Ok(shown.clone());
        }
        self.cx.budget.start_question();
        let sizes = self.graph.types.get(tensor).shape.iter();
        let shown: Rc<[Size]> = sizes.map(|size| self.naming.shown(self.cx, size)).collect::<Result<_>>()?;
        self.cx.budget.hold(sizes_bytes(&shown))?;
        self.shapes.insert(tensor, shown.clone());
        Ok(shown)
    }
}
