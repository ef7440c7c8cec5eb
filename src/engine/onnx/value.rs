//! The values that flow along a graph's edges, and what is known of their elements.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::derivation::{Derivation, Operation};
use super::element::{self, Element, most_known};
use super::model::{Constant, Data};
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::ranges::{Span, even_step};
use crate::engine::symbolic::{Function, Size};
use crate::engine::tensor::{Dims, Dtype};

#[derive(Clone)]
pub(super) enum Value {
    Tensor(Rc<Tensor>),
    Sequence(Rc<Sequence>),
    /// An optional that may hold this value or be empty. An optional that is known to hold a value is the value itself.
    Maybe(Rc<Value>),
    /// An optional that is known to be empty.
    Nothing,
    /// A value whose rank is not known, with the reason why.
    Unknown(Rc<str>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Tensor {
    pub dtype: Dtype,
    pub shape: Dims,
    pub contents: Contents,
}

/// What is known of a tensor's elements.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Contents {
    #[default]
    Unknown,
    /// Every element, in row-major order. The shape is static.
    Elements(Rc<[Element]>),
    /// All elements are this one, and there are too many to list.
    Fill(Rc<Element>),
    /// The least and the greatest element.
    Span(Rc<Span>),
    /// How the elements were computed from other tensors.
    Derived(Rc<Derivation<Rc<Tensor>>>),
    /// The elements are all those of the graph's input with this index, in some order.
    Input(usize),
}

pub(super) enum Sequence {
    Items(Vec<Rc<Tensor>>),
    /// Any number of tensors, which all have the dtype and the shape of `item`.
    Alike {
        length: Size,
        item: Rc<Tensor>,
    },
    /// A tensor cut along an axis into `length` pieces of the size `each`, of which the last may be shorter.
    Pieces {
        length: Size,
        whole: Rc<Tensor>,
        axis: usize,
        each: Size,
    },
}

/// The sizes of a static shape.
pub(super) type Counts = SmallVec<[usize; 8]>;

/// The sizes of a shape that is static and small enough for its elements to be listed.
pub(super) fn listable(dtype: Dtype, shape: &[Size]) -> Option<Counts> {
    let counts: Counts = shape.iter().map(|size| size.as_int()?.try_into().ok()).collect::<Option<_>>()?;
    // Counting 0 as 1 keeps every stride of an empty tensor small too.
    let count = counts.iter().try_fold(1_usize, |product, &count| product.checked_mul(count.max(1)))?;
    (count <= most_known(dtype)).then_some(counts)
}

impl Tensor {
    pub fn new(dtype: Dtype, shape: impl Into<Dims>) -> Self {
        Self { dtype, shape: shape.into(), contents: Contents::Unknown }
    }

    /// A tensor with these sizes, in order.
    pub fn of<'s>(dtype: Dtype, sizes: impl IntoIterator<Item = &'s Size>) -> Self {
        Self::new(dtype, sizes.into_iter().cloned().collect::<Dims>())
    }

    pub fn scalar(dtype: Dtype, element: Element) -> Self {
        Self::new(dtype, Dims::new()).holding([element])
    }

    pub fn vector(dtype: Dtype, elements: impl ExactSizeIterator<Item = Element>) -> Self {
        let tensor = Self::new(dtype, smallvec![Size::count(elements.len())] as Dims);
        if elements.len() <= most_known(dtype) { tensor.holding(elements) } else { tensor }
    }

    /// An initializer or a constant, with its elements if they are few, and with their span if it is a table of
    /// indices.
    pub fn stored(constant: &Constant) -> Self {
        let tensor = Self::new(constant.dtype, constant.shape.iter().map(|&size| size.into()).collect::<Dims>());
        if let Data::Table { least, greatest, step } = constant.data {
            let span = Span::of_table(least.into(), greatest.into(), step, &tensor.shape);
            return if span.axes == 0 { tensor.filled(Element::int(least)) } else { tensor.spanning(Some(span)) };
        }
        let elements = listable(tensor.dtype, &tensor.shape).and_then(|counts| match counts.iter().product() {
            0 => Some(Vec::new()),
            count => element::decode(constant, count),
        });
        match elements {
            Some(elements) => tensor.holding(elements),
            None => tensor,
        }
    }

    pub fn with(self, contents: Contents) -> Self {
        Self { contents, ..self }
    }

    /// The tensor with these elements, in row-major order.
    pub fn holding(self, elements: impl IntoIterator<Item = Element>) -> Self {
        self.with(Contents::Elements(elements.into_iter().collect()))
    }

    /// The tensor with this element at every place.
    pub fn filled(self, element: Element) -> Self {
        match listable(self.dtype, &self.shape) {
            _ if element == Element::Unknown => self,
            Some(counts) => self.holding(std::iter::repeat_n(element, counts.iter().product())),
            None => self.with(Contents::Fill(element.into())),
        }
    }

    pub fn spanning(self, span: Option<Span>) -> Self {
        self.with(match span {
            Some(span) if span.is_exact() => Contents::Span(span.into()),
            _ => Contents::Unknown,
        })
    }

    /// The tensor whose elements an operation computes from the operands' elements.
    pub fn derived(self, operation: Operation, operands: SmallVec<[Rc<Self>; 3]>) -> Self {
        match Derivation::new(operation, operands, |operand| operand.derivation()) {
            Some(derivation) => self.with(Contents::Derived(derivation.into())),
            None => self.with(Contents::Unknown),
        }
    }

    pub fn derivation(&self) -> Option<&Derivation<Rc<Self>>> {
        if let Contents::Derived(derivation) = &self.contents { Some(derivation) } else { None }
    }

    /// If the tensor was stacked along its last axis, the tensors that were stacked. The coordinates of `GatherND` are
    /// usually made in this way.
    pub fn columns(&self) -> Option<&[Rc<Self>]> {
        let stack = self.derivation().filter(|stack| stack.operation == Operation::Stacked { axis_from_end: 0 })?;
        Some(&stack.operands)
    }

    /// Whether the two are known to have the same element at every place.
    pub fn has_elements_of(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || match (&self.contents, &other.contents) {
                (Contents::Span(own), Contents::Span(others)) => Rc::ptr_eq(own, others),
                (Contents::Derived(own), Contents::Derived(others)) => own == others && own.operation.is_elementwise(),
                _ => false,
            }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The same dtype and shape, with unknown elements.
    pub fn blank(self: &Rc<Self>) -> Rc<Self> {
        match self.contents {
            Contents::Unknown => self.clone(),
            _ => Self::new(self.dtype, self.shape.clone()).into(),
        }
    }

    /// The same dtype and shape, but for the size of one axis. The elements are unknown.
    pub fn resized(&self, axis: usize, size: Size) -> Self {
        let mut shape = self.shape.clone();
        shape[axis] = size;
        Self::new(self.dtype, shape)
    }

    pub fn elements(&self) -> Option<&[Element]> {
        if let Contents::Elements(elements) = &self.contents { Some(elements) } else { None }
    }

    /// The elements, if all are listed, with the static shape that lays them out.
    pub fn listed(&self) -> Option<(&[Element], Counts)> {
        let count = |size: &Size| size.as_int()?.try_into().ok();
        Some((self.elements()?, self.shape.iter().map(count).collect::<Option<_>>()?))
    }

    /// The one value that all of its elements have, if that is known.
    pub fn uniform(&self) -> Option<&Element> {
        let element = match &self.contents {
            Contents::Fill(element) => element,
            Contents::Elements(elements) => {
                elements.first().filter(|&first| elements[1..].iter().all(|e| e == first))?
            }
            _ => return None,
        };
        if *element == Element::Unknown { None } else { Some(element) }
    }

    pub fn span(&self, cx: &Context) -> Result<Option<Span>> {
        match &self.contents {
            Contents::Span(span) => Ok(Some(Span::clone(span))),
            Contents::Fill(element) => Ok(element.size().cloned().map(Span::uniform)),
            Contents::Elements(elements) => span_of(cx, elements, &self.shape),
            _ => Ok(None),
        }
    }

    /// The same elements in the same order, under another shape.
    pub fn reshaped(&self, shape: Dims) -> Self {
        let contents = match &self.contents {
            Contents::Span(span) => Contents::Span(span.reshaped(&self.shape, &shape).into()),
            Contents::Derived(_) if self.columns().is_none() || shape.last() != self.shape.last() => Contents::Unknown,
            Contents::Elements(_) if listable(self.dtype, &shape).is_none() => Contents::Unknown,
            contents => contents.clone(),
        };
        Self { dtype: self.dtype, shape, contents }
    }

    /// The tensor with its sizes and elements simplified by the facts so far. `None` if the facts change nothing.
    pub fn simplified(&self, cx: &Context) -> Result<Option<Self>> {
        let mut simpler: Option<Self> = None;
        for (axis, size) in self.shape.iter().enumerate().filter(|(_, size)| size.as_int().is_none()) {
            let new = cx.simplify(size)?;
            if new != *size {
                simpler.get_or_insert_with(|| self.clone()).shape[axis] = new;
            }
        }
        let is_dynamic = |element: &Element| element.size().is_some_and(|size| size.as_int().is_none());
        let simplify = |element: &Element| match element {
            Element::Int(size) => cx.simplify(size).map(Element::Int),
            other => Ok(other.clone()),
        };
        let contents = match &self.contents {
            Contents::Elements(elements) if elements.iter().any(is_dynamic) => {
                Contents::Elements(elements.iter().map(simplify).collect::<Result<_>>()?)
            }
            Contents::Span(span) => {
                Contents::Span(Span { step: span.step, ..span.mapped(|end| cx.simplify(end))? }.into())
            }
            _ => return Ok(simpler),
        };
        if contents != self.contents {
            simpler.get_or_insert_with(|| self.clone()).contents = contents;
        }
        Ok(simpler)
    }
}

/// The span of listed elements, if they are all known integers.
pub(super) fn span_of(cx: &Context, elements: &[Element], shape: &[Size]) -> Result<Option<Span>> {
    /// Each pair of expressions is compared by a proof.
    const MOST_EXPRESSIONS: usize = 8;
    let sizes: Option<Vec<Size>> = elements.iter().map(|element| element.size().cloned()).collect();
    let Some(sizes) = sizes.filter(|sizes| !sizes.is_empty()) else { return Ok(None) };
    if sizes.iter().all(|size| *size == sizes[0]) {
        return Ok(Some(Span::uniform(sizes[0].clone())));
    }
    let numbers: Option<Vec<i64>> = sizes.iter().map(Size::as_int).collect();
    if numbers.is_none() && sizes.len() > MOST_EXPRESSIONS {
        return Ok(None);
    }
    let least = cx.prover().extremum(Function::Min, &sizes)?;
    let greatest = cx.prover().extremum(Function::Max, &sizes)?;
    Ok(Some(Span::of_table(least, greatest, numbers.as_deref().and_then(even_step), shape)))
}

impl Sequence {
    pub fn length(&self) -> Size {
        match self {
            Self::Items(items) => Size::count(items.len()),
            Self::Alike { length, .. } | Self::Pieces { length, .. } => length.clone(),
        }
    }

    /// Tensors that between them have every dtype and shape of the items. `None` if the last piece may differ from the
    /// others.
    pub fn kinds(&self) -> Option<&[Rc<Tensor>]> {
        match self {
            Self::Items(items) => Some(items),
            Self::Alike { item, .. } => Some(std::slice::from_ref(item)),
            Self::Pieces { .. } => None,
        }
    }
}

/// The dtype and the shape of these tensors, if there are any and they agree.
pub(super) fn common_item<'t>(tensors: impl IntoIterator<Item = &'t Rc<Tensor>>) -> Option<Rc<Tensor>> {
    let mut tensors = tensors.into_iter();
    let first = tensors.next()?;
    tensors.all(|other| other.dtype == first.dtype && other.shape == first.shape).then(|| first.blank())
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor.into())
    }
}

impl From<Rc<Tensor>> for Value {
    fn from(tensor: Rc<Tensor>) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Sequence> for Value {
    fn from(sequence: Sequence) -> Self {
        Self::Sequence(sequence.into())
    }
}

impl Value {
    pub fn unknown(reason: &str) -> Self {
        Self::Unknown(reason.into())
    }

    pub fn tensor(&self) -> Option<&Rc<Tensor>> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The value as a tensor, or the reason why it is not known to be one.
    pub fn as_tensor(&self) -> std::result::Result<&Rc<Tensor>, Rc<str>> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Sequence(_) => Err("it is a sequence".into()),
            Self::Maybe(_) | Self::Nothing => Err("it is an optional".into()),
            Self::Unknown(reason) => Err(reason.clone()),
        }
    }
}

/// The distance between neighbours along each axis, in row-major order.
pub(super) fn strides(counts: &[usize]) -> Counts {
    let mut strides: Counts = smallvec![1; counts.len()];
    for axis in (1..counts.len()).rev() {
        strides[axis - 1] = strides[axis] * counts[axis];
    }
    strides
}

/// The positions that a strided view visits, in row-major order. Each axis is a count and a stride.
pub(super) fn positions(start: usize, axes: &[(usize, isize)]) -> impl ExactSizeIterator<Item = usize> {
    (0..axes.iter().map(|&(count, _)| count).product()).map(move |mut rest: usize| {
        axes.iter().rev().fold(start, |position, &(count, stride)| {
            let index = rest % count;
            rest /= count;
            position.wrapping_add_signed(index.cast_signed() * stride)
        })
    })
}

/// The axes by which a tensor of sizes `from` is read when it is broadcast to `to`.
pub(super) fn broadcast_axes(from: &[usize], to: &[usize]) -> SmallVec<[(usize, isize); 8]> {
    let strides = strides(from);
    let added = to.len() - from.len();
    let stride = |axis: usize| axis.checked_sub(added).filter(|&old| from[old] != 1).map_or(0, |old| strides[old]);
    to.iter().enumerate().map(|(axis, &count)| (count, stride(axis).cast_signed())).collect()
}
