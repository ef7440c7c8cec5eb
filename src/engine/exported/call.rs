//! One node's arguments and shapes, as its rules read them. A method gives `None` for something that cannot be read.

use super::schema::{Argument, Graph, Node, SymbolicArgument, TensorMeta};
use super::symbols::Symbols;
use crate::engine::{Condition, Context, Dtype, Size};

pub(super) struct Call<'s, 'a> {
    pub(super) node: &'a Node,
    /// See `ops::rule_name`.
    pub(super) op: &'a str,
    pub(super) graph: &'a Graph,
    pub(super) symbols: &'s Symbols<'a>,
    /// The context in which sizes are read. It has only the symbols' ranges, so that a size reads the same at every
    /// node.
    pub(super) reading: &'s Context<'a>,
    /// The context for proofs. It also has what the guards and the earlier nodes demand.
    pub(super) cx: &'s Context<'a>,
}

impl<'a> Call<'_, 'a> {
    pub(super) fn meta(&self, tensor: &str) -> Option<&'a TensorMeta> {
        self.graph.tensor_values.get(tensor)
    }

    pub(super) fn dtype(&self, tensor: &str) -> Option<Dtype> {
        self.meta(tensor)?.dtype()
    }

    pub(super) fn shape(&self, tensor: &str) -> Option<Vec<Size>> {
        self.symbols.shape(self.reading, self.meta(tensor)?)
    }

    /// The shape of the first tensor that the node reads.
    pub(super) fn input(&self) -> Option<Vec<Size>> {
        self.shape(self.node.tensors_read().next()?)
    }

    /// The shape of the node's first result.
    pub(super) fn output(&self) -> Option<Vec<Size>> {
        self.shape(self.node.tensors_written().next()?)
    }

    pub(super) fn output_dtype(&self) -> Option<Dtype> {
        self.dtype(self.node.tensors_written().next()?)
    }

    /// The sizes of these tensors that vary.
    pub(super) fn dynamic_sizes<'t>(&self, tensors: impl Iterator<Item = &'t str>) -> Option<Vec<Size>> {
        let shapes: Vec<_> = tensors.map(|tensor| self.shape(tensor)).collect::<Option<_>>()?;
        Some(shapes.into_iter().flatten().filter(|size| size.as_int().is_none()).collect())
    }

    /// The node's `dim`, or `default` if it states none.
    pub(super) fn dim(&self, default: i64) -> Option<i64> {
        match self.node.argument("dim") {
            Some(dim) => dim.as_int,
            None => Some(default),
        }
    }

    /// The first tensor's size in the node's `dim`.
    pub(super) fn size_along(&self, default: i64) -> Option<Size> {
        at(&self.input()?, self.dim(default)?).cloned()
    }

    /// The first tensor's sizes in the node's `dim`, which may be one or a list, or all of them if it names none.
    pub(super) fn sizes_in_dims(&self) -> Option<Vec<Size>> {
        let sizes = self.input()?;
        let Some(dim) = self.node.argument("dim") else { return Some(sizes) };
        let dims = match dim.as_int {
            Some(only) => vec![Some(only)],
            None if let Some(dims) = dim.numbers() => dims,
            None => return Some(sizes),
        };
        // An empty list names every dimension, except to `squeeze`.
        if sizes.is_empty() || (dims.is_empty() && self.op != "squeeze") {
            return Some(sizes);
        }
        dims.into_iter().map(|dim| at(&sizes, dim?).cloned()).collect()
    }

    /// An argument that is an integer, fixed or not.
    pub(super) fn integer(&self, name: &str) -> Option<Size> {
        self.integer_in(self.node.argument(name)?)
    }

    pub(super) fn integer_or(&self, name: &str, default: i64) -> Option<Size> {
        match self.node.argument(name) {
            Some(argument) => self.integer_in(argument),
            None => Some(default.into()),
        }
    }

    pub(super) fn integer_in(&self, argument: &'a Argument) -> Option<Size> {
        argument.as_int.map(Size::from).or_else(|| self.symbolic(argument.as_sym_int.as_ref()?))
    }

    /// The list of integers that follows the first tensor.
    pub(super) fn integers(&self) -> Option<Vec<Size>> {
        let list = &self.node.inputs.get(1)?.arg;
        match &list.as_ints {
            Some(numbers) => Some(numbers.iter().copied().map(Size::from).collect()),
            None => list.as_sym_ints.as_ref()?.iter().map(|integer| self.symbolic(integer)).collect(),
        }
    }

    fn symbolic(&self, integer: &'a SymbolicArgument) -> Option<Size> {
        let Some(name) = &integer.as_name else { return integer.as_int.map(Size::from) };
        let stated = self.graph.sym_int_values.get(name)?;
        stated.number().map(Size::from).or_else(|| self.symbols.integer(self.reading, stated.expression()?))
    }

    pub(super) fn truth(&self, argument: &Argument) -> Option<Condition> {
        self.symbols.truth(self.reading, self.graph, argument)
    }

    /// Whether a slice has all of its input's elements, at any sizes.
    pub(super) fn slices_everything(&self) -> bool {
        [("start", 0), ("end", i64::MAX), ("step", 1)]
            .into_iter()
            .all(|(name, whole)| self.integer_or(name, whole) == Some(whole.into()))
    }

    /// Where a slice of a dimension of this size starts or ends, as Python clamps it.
    pub(super) fn slice_bound(&self, name: &str, size: &Size) -> Option<Size> {
        let index = self.integer_or(name, if name == "start" { 0 } else { i64::MAX })?;
        match index.as_int() {
            Some(i64::MAX) => Some(size.clone()),
            _ if self.counts_from_end(&index) => self.cx.max(&self.cx.add(size, &index).ok()?, &Size::ZERO).ok(),
            _ => self.cx.min(&index, size).ok(),
        }
    }

    /// Whether an index is negative at large sizes. If it varies, the rule of `slice` assumes that it keeps this sign.
    pub(super) fn counts_from_end(&self, index: &Size) -> bool {
        const LARGE: i64 = 1 << 16;
        !proves_at_least(self.cx, index, 0) && index.evaluate(&|_| Some(LARGE)).is_some_and(i128::is_negative)
    }
}

/// The index in a shape of this rank of a dimension that may count from the end.
pub(super) fn axis(dim: i64, rank: usize) -> Option<usize> {
    dim.checked_rem_euclid(rank as i64).map(|axis| axis as usize)
}

pub(super) fn at(sizes: &[Size], dim: i64) -> Option<&Size> {
    sizes.get(axis(dim, sizes.len())?)
}

pub(super) fn at_least(size: &Size, least: i64) -> Option<Condition> {
    Condition::at_least(size, &least.into()).ok()
}

pub(super) fn proves_at_least(cx: &Context, size: &Size, least: i64) -> bool {
    at_least(size, least).is_some_and(|condition| cx.proves(&condition).unwrap_or(false))
}

/// The condition that each size is `least` or more.
pub(super) fn all_at_least(sizes: &[Size], least: i64) -> Option<Condition> {
    Condition::try_all(sizes.iter().map(|size| Condition::at_least(size, &least.into()))).ok()
}
