//! What all blocks share: the graph, its inputs, and the weights of the layer that is being built.

use crate::engine::Dtype;
use crate::engine::memory::llama_cpp::architectures::Norm;
use crate::engine::memory::llama_cpp::file::{Matrix, Unknown};
use crate::engine::memory::llama_cpp::ggml::{Extent, Graph, Tensor};
use crate::engine::memory::llama_cpp::model::Model;

pub(super) type Built = Result<Tensor, Unknown>;

/// An input takes no memory unless some op reads it.
pub(super) struct Builder<'a> {
    pub model: &'a Model<'a>,
    pub cache_dtype: Dtype,
    pub graph: Graph,
    pub layer: usize,
    pub positions: Tensor,
    /// A factor for each token's queries.
    pub temperatures: Tensor,
    pub full_cache: CacheInputs,
    pub sliding_cache: CacheInputs,
    /// Where each sequence's recurrent state is.
    pub state_places: Tensor,
    /// The tokens whose logits are wanted. llama.cpp plans for all of them.
    output_rows: Tensor,
}

#[derive(Clone, Copy)]
pub(super) struct CacheInputs {
    pub key_places: Tensor,
    pub value_places: Tensor,
    /// In float16, as flash attention takes it.
    pub mask: Tensor,
    /// The Hadamard matrices that spread a head's outliers before it is quantised.
    pub key_rotation: Option<Tensor>,
    pub value_rotation: Option<Tensor>,
}

impl CacheInputs {
    fn new(graph: &mut Graph, model: &Model, dtype: Dtype, slides: bool) -> Self {
        let layer = model.attention_layers().find(|layer| layer.slides == slides).filter(|_| dtype.block().is_some());
        let is_rotated = |size: &i64| *size > 0 && size % 64 == 0;
        let mut rotation = |side: i64| graph.input(Extent::Bytes(4 * side * side));
        let key_size = layer.map(|layer| layer.key_size).filter(is_rotated);
        let key_rotation = key_size.map(|size| rotation(1 << size.trailing_zeros()));
        let value_rotation = layer.map(|layer| layer.value_size).filter(is_rotated).map(|_| rotation(64));
        let float32_mask = graph.input(Extent::Mask { slides, bytes: 4 });
        Self {
            // The places are 64-bit integers.
            key_places: graph.input(Extent::per_token(2)),
            value_places: graph.input(Extent::per_token(2)),
            mask: graph.fresh_of(Extent::Mask { slides, bytes: 2 }, &[float32_mask]),
            key_rotation,
            value_rotation,
        }
    }
}

impl<'a> Builder<'a> {
    pub fn new(model: &'a Model<'a>, cache_dtype: Dtype) -> Self {
        let mut graph = Graph::default();
        // A model that also takes images has a position on each of four axes.
        let sections = model.file.key("rope.dimension_sections");
        let has_axes = sections.is_some_and(|sections| sections[1].as_i64().is_some_and(|size| size > 0));
        Self {
            model,
            cache_dtype,
            layer: 0,
            positions: graph.input(Extent::per_token(if has_axes { 4 } else { 1 })),
            temperatures: graph.input(Extent::per_token(1)),
            full_cache: CacheInputs::new(&mut graph, model, cache_dtype, false),
            sliding_cache: CacheInputs::new(&mut graph, model, cache_dtype, true),
            state_places: graph.input(Extent::per_sequence(1)),
            output_rows: graph.input(Extent::per_token(1)),
            graph,
        }
    }

    /// Whether this layer has the weight.
    pub fn has(&self, name: &str) -> bool {
        self.model.file.has(&format!("blk.{}.{name}", self.layer))
    }

    /// The same for a tensor whose name has another ending than `.weight`.
    pub fn has_tensor(&self, name: &str) -> bool {
        self.model.file.tensors.contains_key(&format!("blk.{}.{name}", self.layer))
    }

    pub fn matrix(&self, name: &str) -> Result<Matrix, Unknown> {
        self.model.file.matrix(&format!("blk.{}.{name}", self.layer))
    }

    /// Multiplies by one of this layer's matrices.
    pub fn linear(&mut self, name: &str, input: Tensor) -> Built {
        let width = self.matrix(name)?.outputs;
        Ok(self.graph.fresh(width, &[input]))
    }

    /// Multiplies by each in turn, as a low-rank pair does.
    pub fn linears(&mut self, names: [&str; 2], input: Tensor) -> Built {
        names.into_iter().try_fold(input, |hidden, name| self.linear(name, hidden))
    }

    pub fn norm(&mut self, input: Tensor) -> Tensor {
        match self.model.architecture.norm {
            Norm::Rms => self.graph.elementwise([input]),
            Norm::Layer => self.copy(input),
        }
    }

    /// Any op that keeps the shape and cannot work in place.
    pub fn copy(&mut self, input: Tensor) -> Tensor {
        self.graph.fresh(input.width, &[input])
    }

    pub fn wanted_rows(&mut self, input: Tensor) -> Tensor {
        self.graph.fresh(input.width, &[input, self.output_rows])
    }

    /// After the last mixer, only the tokens whose logits are wanted go on.
    pub fn wanted_rows_if_last(&mut self, input: Tensor) -> Tensor {
        if self.layer + 1 == self.model.mixers.len() { self.wanted_rows(input) } else { input }
    }
}
