//! A tensor as ops see it. Its symbols' ranges are in the `Context`.
//!
//! Invariants:
//! 1. It has at most `MAX_RANK` dimensions, and as many strides as sizes.
//! 2. No size, stride or offset is negative, and its elements lie inside its buffer.
//! 3. The sizes other than 0 have a product that fits in an `i64`, and so do its byte counts, if numbers.
//!
//! `TensorSpec::build` establishes them. Each op keeps 2 by its own rules, and `Tensor::view` checks the rest.

use super::dims::{Dims, Order, all_static, check_rank, indices, resolve_dim};
use super::dtype::Dtype;
use super::layout::Layout;
use super::memory_format::MemoryFormat;
use super::storage::{bytes_of, static_bytes};
use super::strides::{dense_strides, row_major_order};
use crate::engine::context::{Context, PossibleCopy};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Name, Scope, Size, Truth};
use crate::engine::wording::listed;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tensor {
    pub dtype: Dtype,
    pub layout: Layout,
    /// The size in bytes of the underlying allocation. `None` for strings.
    pub buffer: Option<Size>,
    /// The `dim_order` that the tensor was declared with. It is empty if none was declared, and after any op.
    pub kept_order: Order,
    pub aliases_input: Truth,
    /// The number of the tensor's buffer. Within a question, tensors that share memory have the same number. 0 means
    /// that no number is assigned yet.
    pub storage: u32,
}

/// Checks invariants 1 and 3.
#[inline]
pub(crate) fn check_fits(dtype: Dtype, layout: &Layout) -> Result<()> {
    check_rank(layout.rank())?;
    let mut count = 1_i64;
    let mut is_counted = true;
    for size in &layout.shape {
        match size.as_int() {
            Some(0) | None => is_counted = false,
            Some(size) => count = count.checked_mul(size).ok_or_else(|| Error::overflow("the product of the sizes"))?,
        }
    }
    if is_counted { static_bytes(count, dtype.bits().unwrap_or(0), dtype).map(drop) } else { Ok(()) }
}

impl Tensor {
    #[inline]
    pub fn shape(&self) -> &[Size] {
        &self.layout.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    /// Another layout over the same storage.
    #[inline]
    pub fn view(&self, layout: Layout) -> Result<Self> {
        self.view_as(self.dtype, layout)
    }

    #[inline]
    pub fn view_as(&self, dtype: Dtype, layout: Layout) -> Result<Self> {
        check_fits(dtype, &layout)?;
        Ok(Self {
            dtype,
            layout,
            buffer: self.buffer.clone(),
            kept_order: Order::new(),
            aliases_input: self.aliases_input,
            storage: self.storage,
        })
    }

    /// An input with no dimensions or buffer yet.
    #[inline]
    pub fn bare(dtype: Dtype) -> Self {
        Self {
            dtype,
            layout: Layout::at(Size::ZERO),
            buffer: None,
            kept_order: Order::new(),
            aliases_input: Truth::Always,
            storage: 0,
        }
    }

    /// A view of the same storage with no dimensions yet.
    #[inline]
    pub fn bare_view(&self) -> Self {
        let layout = Layout::at(self.layout.offset.clone());
        Self { layout, buffer: self.buffer.clone(), kept_order: Order::new(), ..*self }
    }

    /// The result of an op that changes nothing.
    pub fn unchanged(&self) -> Self {
        Self { kept_order: Order::new(), ..self.clone() }
    }

    /// The result of an op that returns its input. Only the declared order is dropped.
    pub fn allocated(cx: &mut Context, dtype: Dtype, shape: Dims, strides: Dims) -> Result<Self> {
        let layout = Layout { shape, strides, offset: Size::ZERO };
        check_fits(dtype, &layout)?;
        cx.copies = Truth::Always;
        let buffer = bytes_of(cx, &cx.product(&layout.shape)?, dtype)?;
        Ok(Self {
            dtype,
            layout,
            buffer,
            kept_order: Order::new(),
            aliases_input: Truth::Never,
            storage: cx.new_storage(),
        })
    }

    /// Marks `copy` as the result of an op that copies this tensor for some values, and views it for the others.
    pub fn sometimes_copied_to(&self, cx: &mut Context, copy: Self) -> Self {
        cx.copies = Truth::Depends;
        Self { aliases_input: if self.aliases_input == Truth::Never { Truth::Never } else { Truth::Depends }, ..copy }
    }

    /// Like `sometimes_copied_to`, for an op whose view may have another layout than its copy. The op gives a view
    /// where `is_view` holds, and the view has the copy's strides where `is_alike` holds.
    pub fn viewed_or_copied_to(
        &self,
        cx: &mut Context,
        copy: Self,
        is_view: &Condition,
        is_alike: impl FnOnce(&Context) -> Result<Condition>,
    ) -> Result<Self> {
        if cx.finds_conditions() {
            let unless_copied = |alike: Condition| (!is_view.clone()).or(alike);
            let holds = PossibleCopy {
                has_its_strides: unless_copied(is_alike(cx)?),
                has_its_offset: unless_copied(Condition::is(&self.layout.offset, 0)?),
            };
            cx.note_possible_copy(self.storage, copy.storage, holds);
        }
        Ok(self.sometimes_copied_to(cx, copy))
    }

    pub fn sizes(&self) -> impl Iterator<Item = &Size> {
        self.layout.sizes().chain(&self.buffer)
    }

    #[inline]
    pub fn is_static(&self) -> bool {
        self.layout.is_static() && all_static(self.buffer.as_slice())
    }

    /// The tensor's symbols, each once, in order of appearance.
    pub fn symbols(&self) -> Vec<&Name> {
        let mut seen = std::collections::BTreeSet::new();
        let mut names = Vec::new();
        self.sizes().for_each(|size| size.visit_symbols(&mut |name| names.extend(seen.insert(name).then_some(name))));
        names
    }

    /// The part of `scope` that covers this tensor's symbols.
    #[inline]
    pub fn own_scope(&self, scope: &Scope) -> Scope {
        if self.is_static() {
            return Scope::new();
        }
        self.symbols().into_iter().filter_map(|name| Some((name.clone(), *scope.get(name)?))).collect()
    }

    #[inline]
    pub fn complexity(&self) -> u64 {
        let parts = |sizes: &[Size]| sizes.iter().map(Size::complexity).sum::<u64>();
        parts(self.shape())
            + parts(&self.layout.strides)
            + self.layout.offset.complexity()
            + parts(self.buffer.as_slice())
    }

    pub fn numel(&self, cx: &Context) -> Result<Size> {
        cx.product(self.shape())
    }

    pub fn nbytes(&self, cx: &Context) -> Result<Option<Size>> {
        bytes_of(cx, &self.numel(cx)?, self.dtype)
    }

    #[inline]
    pub fn storage_nbytes(&self, cx: &Context) -> Result<Option<Size>> {
        bytes_of(cx, &self.layout.extent(cx)?, self.dtype)
    }

    /// The layout with dense strides as binding the symbols would give them, in which a size of 0 counts as 1. Rules
    /// that read an empty tensor's strides need this.
    pub fn layout_when_bound(&self, cx: &Context) -> Result<Layout> {
        let order = if self.kept_order.is_empty() { &row_major_order(self.rank()) } else { &self.kept_order };
        let mut layout = self.layout.clone();
        if !all_static(self.shape()) && layout.follows(cx, indices(order)) {
            let at_least_one: Dims = self.shape().iter().map(|size| cx.max(size, &Size::ONE)).collect::<Result<_>>()?;
            layout.strides = dense_strides(cx, &at_least_one, indices(order))?;
        }
        Ok(layout)
    }

    pub fn is_contiguous(&self, cx: &Context, format: MemoryFormat) -> Result<Condition> {
        match format {
            // An empty tensor is contiguous whatever its strides, but not channels-last.
            MemoryFormat::Contiguous | MemoryFormat::Preserve => self.layout.is_contiguous(cx, format),
            _ => self.layout_when_bound(cx)?.is_contiguous(cx, format),
        }
    }

    pub fn is_channels_last(&self, cx: &Context) -> Result<Condition> {
        MemoryFormat::channels_last(self.rank()).map_or(Ok(false.into()), |format| self.is_contiguous(cx, format))
    }

    /// The declared order if there is one. Otherwise PyTorch's order for a static tensor, and for a dynamic tensor an
    /// order in which the strides are proved to descend.
    pub fn reported_order(&self, cx: &Context) -> Result<Option<Order>> {
        if !self.kept_order.is_empty() {
            Ok(Some(self.kept_order.clone()))
        } else if all_static(self.shape()) && all_static(&self.layout.strides) {
            Ok(Some(self.layout.derived_order(cx)?.0))
        } else {
            self.layout.descending_order(cx)
        }
    }

    /// `sizes`, the tensor's shape or strides, as numbers: all of them, or only the one at `dim`. A dynamic size is an
    /// error, and is never guessed.
    pub fn numbers(&self, cx: &Context, noun: &str, sizes: &[Size], dim: Option<i64>) -> Result<Vec<i64>> {
        let asked = match dim {
            Some(dim) => resolve_dim(dim, sizes.len()).map(|dim| dim..dim + 1).map_err(|e| e.shape(self.shape()))?,
            None => 0..sizes.len(),
        };
        let mut dynamic = Vec::new();
        for dim in asked.clone().filter(|&dim| sizes[dim].as_int().is_none()) {
            dynamic.push((dim, sizes[dim].clone(), cx.prover().bounds(&sizes[dim])?));
        }
        let Some((dim, size, bounds)) = dynamic.first() else {
            return Ok(sizes[asked].iter().filter_map(Size::as_int).collect());
        };
        let range = match (bounds.lower, bounds.upper) {
            (Some(lower), Some(upper)) => format!("from {lower} to {upper}"),
            (Some(lower), None) => format!("{lower} or more"),
            (None, _) => "unbounded".to_owned(),
        };
        let symbols = size.symbols().into_iter().collect::<Vec<_>>().join(" and ");
        let message = format!(
            "dimension {dim} of {} has no fixed {noun}: it is {size}, {range}; bind {symbols}, or call Describe for the expression",
            listed(self.shape())
        );
        let mut error = Error::new(Reason::DynamicSizeAccess, message).shape(self.shape()).dim(*dim);
        error.0.dynamic_dims = dynamic;
        Err(error)
    }
}
