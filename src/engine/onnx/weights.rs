//! The bytes that a model stores: its initializers and its `Constant` nodes, in every graph.

use super::model::{Attribute, Constant, Graph, Model};
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_STORED_ELEMENTS;
use crate::engine::symbolic::Bounds;
use crate::engine::tensor::{Dtype, Quantity};
use crate::engine::wording::{listed, quoted};

#[derive(Default)]
pub(crate) struct Weights {
    pub count: i64,
    pub numel: i64,
    nbytes: i64,
    has_strings: bool,
    /// The first tensor that claims more elements than any real one has.
    oversized: Option<Error>,
}

impl Weights {
    pub(super) fn of(model: &Model) -> Self {
        let mut weights = Self::in_nodes(model);
        weights.add_initializers(model, &model.graph);
        weights
    }

    /// The weights that nodes hold: constants, and the initializers of subgraphs. The main graph's initializers are
    /// left out.
    pub fn in_nodes(model: &Model) -> Self {
        let mut weights = Self::default();
        model.visit_graphs(&mut |graph| {
            if !std::ptr::eq(graph, &model.graph) {
                weights.add_initializers(model, graph);
            }
            for node in graph.nodes.iter().filter(|node| node.op == "Constant" && node.domain.is_empty()) {
                match node.attributes.first().map(|(_, value)| value) {
                    Some(Attribute::Tensor(constant)) => weights.add_stored(node.label(&model.names), constant),
                    Some(Attribute::Int(_)) => weights.add(Dtype::Int64, 1),
                    Some(Attribute::Float(_)) => weights.add(Dtype::Float32, 1),
                    Some(Attribute::Ints(values)) => weights.add(Dtype::Int64, values.len() as i64),
                    Some(Attribute::Floats(values)) => weights.add(Dtype::Float32, values.len() as i64),
                    _ => {}
                }
            }
        });
        weights
    }

    fn add_initializers(&mut self, model: &Model, graph: &Graph) {
        graph.initializers.iter().for_each(|(id, constant)| self.add_stored(model.name(*id), constant));
    }

    fn add_stored(&mut self, name: &str, constant: &Constant) {
        let numel = constant.numel();
        if numel > MAX_STORED_ELEMENTS && self.oversized.is_none() {
            let error = Error::limit("elements in a stored tensor", MAX_STORED_ELEMENTS).subject(name);
            self.oversized =
                Some(error.while_doing(format_args!("{} claims the shape {}", quoted(name), listed(&constant.shape))));
        }
        self.add(constant.dtype, numel);
    }

    fn add(&mut self, dtype: Dtype, numel: i64) {
        let nbytes = (i128::from(numel) * i128::from(dtype.bits().unwrap_or(0)) + 7) / 8;
        self.count += 1;
        self.numel = self.numel.saturating_add(numel);
        self.nbytes = self.nbytes.saturating_add(nbytes.try_into().unwrap_or(i64::MAX));
        self.has_strings |= dtype.bits().is_none();
    }

    /// Strings have no byte size, so with them there is only a lower bound.
    pub fn nbytes(&self) -> Quantity {
        let at_least = Quantity { exact: None, bounds: Bounds { lower: Some(self.nbytes), upper: None } };
        if self.has_strings { at_least } else { self.nbytes.into() }
    }

    /// The number of bytes, or an error if a tensor claims an impossible size.
    pub(super) fn checked(self) -> Result<Quantity> {
        let nbytes = self.nbytes();
        match self.oversized {
            Some(error) => Err(error),
            None => Ok(nbytes),
        }
    }
}
