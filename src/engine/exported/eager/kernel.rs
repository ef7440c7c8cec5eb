//! A node's tensors with their layouts, and the copies that a kernel may make of them.

use crate::engine::exported::call::Call;
use crate::engine::exported::schema::SymInt;
use crate::engine::{Dims, Dtype, Size};

/// A tensor that an op allocates and does not return.
#[derive(Clone)]
pub(in crate::engine::exported) struct Temporary {
    pub dtype: Dtype,
    pub shape: Dims,
}

impl Temporary {
    pub(super) fn of<'s>(dtype: Dtype, sizes: impl IntoIterator<Item = &'s Size>) -> Self {
        Self { dtype, shape: sizes.into_iter().cloned().collect() }
    }

    /// An entry of this many bytes for each element of a shape.
    pub(super) fn table<'s>(sizes: impl IntoIterator<Item = &'s Size>, entry_bytes: i64) -> Self {
        Self { dtype: Dtype::Uint8, shape: sizes.into_iter().cloned().chain([entry_bytes.into()]).collect() }
    }
}

/// One of a node's operands or results.
pub(super) struct Tensor<'a> {
    pub name: &'a str,
    pub dtype: Dtype,
    pub shape: Vec<Size>,
    /// The size and the stride of each dimension, as traced and at large sizes. A slice may be whole at only one of them.
    layouts: Option<[Vec<(i128, i128)>; 2]>,
}

fn is_row_major(layout: &[(i128, i128)]) -> bool {
    let mut elements = 1_i128;
    layout.iter().rev().all(|&(size, stride)| {
        let is_next = size == 1 || stride == elements;
        elements = elements.saturating_mul(size);
        is_next
    })
}

impl Tensor<'_> {
    fn always(&self, holds: impl Fn(&[(i128, i128)]) -> bool) -> bool {
        self.layouts.as_ref().is_some_and(|layouts| layouts.iter().all(|layout| holds(layout)))
    }

    pub fn is_contiguous(&self) -> bool {
        self.always(is_row_major)
    }

    /// Whether it is contiguous as it is or with its last two dimensions swapped. BLAS takes either.
    pub fn is_dense_matrices(&self) -> bool {
        self.always(|layout| match layout {
            [batch @ .., rows, columns] => is_row_major(layout) || is_row_major(&[batch, &[*columns, *rows]].concat()),
            _ => is_row_major(layout),
        })
    }

    pub fn has_contiguous_rows(&self) -> bool {
        self.always(|layout| layout.last().is_some_and(|&(_, stride)| stride == 1))
    }

    pub fn is_half(&self) -> bool {
        matches!(self.dtype, Dtype::Float16 | Dtype::Bfloat16)
    }

    /// The dtype that kernels sum in.
    pub fn wide_dtype(&self) -> Dtype {
        if self.is_half() { Dtype::Float32 } else { self.dtype }
    }

    pub fn copy(&self) -> Temporary {
        self.copy_as(self.dtype)
    }

    pub fn copy_as(&self, dtype: Dtype) -> Temporary {
        Temporary::of(dtype, &self.shape)
    }

    /// What `contiguous` allocates.
    pub fn contiguous_copy(&self) -> Option<Temporary> {
        (!self.is_contiguous()).then(|| self.copy())
    }
}

pub(in crate::engine::exported) struct Kernel<'k, 'a> {
    pub(super) call: &'k Call<'k, 'a>,
    pub(super) operands: Vec<Tensor<'a>>,
    pub(super) results: Vec<Tensor<'a>>,
    /// Whether a tensor is a weight or a view of one.
    pub(super) is_weight: &'k dyn Fn(&str) -> bool,
}

impl<'k, 'a> Kernel<'k, 'a> {
    /// `None` if a dtype or a size cannot be read.
    pub(in crate::engine::exported) fn of(call: &'k Call<'k, 'a>, is_weight: &'k dyn Fn(&str) -> bool) -> Option<Self> {
        let tensor = |name: &'a str| {
            Some(Tensor { name, dtype: call.dtype(name)?, shape: call.shape(name)?, layouts: layouts(call, name) })
        };
        let operands = call.node.tensors_read().map(tensor).collect::<Option<_>>()?;
        let results = call.node.tensors_written().map(tensor).collect::<Option<_>>()?;
        Some(Self { call, operands, results, is_weight })
    }

    /// The tensor in an argument, or the first of those.
    pub(super) fn operand(&self, argument: &str) -> Option<&Tensor<'a>> {
        let name = self.call.node.argument(argument)?.tensors().next()?;
        self.operands.iter().find(|operand| operand.name == name)
    }
}

fn layouts(call: &Call, name: &str) -> Option<[Vec<(i128, i128)>; 2]> {
    /// Past the length of any table that a program slices.
    const LARGE: i64 = 1_000_003;
    let tensor = call.meta(name)?;
    let large_size = |symbol: &str| call.reading.scope.get(symbol).map(|range| range.max.unwrap_or(LARGE).min(LARGE));
    let at_large_sizes = |size| call.symbols.size(call.reading, size)?.evaluate(&large_size);
    // A size that the data decides has no example.
    let as_traced = |size| SymInt::example(size).map(i128::from).or_else(|| at_large_sizes(size));
    let dimensions = || tensor.sizes.iter().zip(&tensor.strides);
    Some([
        dimensions().map(|(size, stride)| as_traced(size).zip(as_traced(stride))).collect::<Option<_>>()?,
        dimensions().map(|(size, stride)| at_large_sizes(size).zip(at_large_sizes(stride))).collect::<Option<_>>()?,
    ])
}
