//! What a rule sees of its node, and what it returns. This file reads the inputs, `attributes` reads the attributes,
//! and `requirements` says where the node runs.

mod attributes;
mod requirements;

use std::fmt::Display;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::element::Element;
use super::model::{Graph, Node};
use super::state::State;
use super::value::{Contents, Tensor, Value};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::Block;
use crate::engine::limits::MAX_KNOWN_ELEMENTS;
use crate::engine::symbolic::Size;
use crate::engine::wording::{counted, listed};

/// Why a rule gives no outputs.
pub(super) enum Stop {
    /// The node fails at every size, or the analysis has gone past a limit.
    Error(Error),
    /// The node may run, but the ranks of its outputs are not known.
    Unknown(Rc<str>),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The result of a rule, or of a part of one.
pub(super) type Step<T> = std::result::Result<T, Stop>;

/// A rule may give more values than its node has outputs, since trailing outputs are optional.
pub(super) type Outputs = SmallVec<[Value; 2]>;

pub(super) type Rule = fn(&mut Call) -> Step<Outputs>;

/// Walks a subgraph from its inputs to its outputs.
pub(super) type Walk =
    for<'m> fn(&mut Context<'m>, &mut State<'m>, &'m Graph<'m>, &[Value]) -> Result<(Outputs, Block<'m>)>;

/// The outputs of a node that has one.
pub(super) fn one(value: impl Into<Value>) -> Step<Outputs> {
    Ok(smallvec![value.into()])
}

pub(super) fn several(tensors: impl IntoIterator<Item = Tensor>) -> Step<Outputs> {
    Ok(tensors.into_iter().map(Value::from).collect())
}

/// Stops a rule whose node fails at every size.
pub(super) fn fail<T>(message: impl Into<String>) -> Step<T> {
    Err(Error::argument(message).into())
}

/// Stops a rule that cannot tell the ranks of its outputs.
pub(super) fn unknown<T>(reason: &str) -> Step<T> {
    Err(Stop::Unknown(reason.into()))
}

/// The value of an attribute without which the node fails.
pub(super) fn needed<T>(attribute: &str, value: Option<T>) -> Step<T> {
    match value {
        Some(value) => Ok(value),
        None => fail(format!("its attribute {attribute} is missing")),
    }
}

/// The sizes of a tensor that must have `N` dimensions.
pub(super) fn dims<const N: usize>(tensor: &Tensor) -> Step<&[Size; N]> {
    tensor.shape.as_slice().try_into().map_err(|_| wrong_rank(tensor, counted(N, "dimension")))
}

pub(super) fn wrong_rank(tensor: &Tensor, needed: impl Display) -> Stop {
    let message = format!("an input has the shape {}, but needs {needed}", listed(&tensor.shape));
    Error::new(Reason::RankMismatch, message).shape(&tensor.shape).into()
}

/// One node, as the walk hands it to its rule.
pub(super) struct Call<'c, 'm> {
    pub cx: &'c mut Context<'m>,
    pub state: &'c mut State<'m>,
    pub node: &'m Node<'m>,
    /// None where an optional input is left out.
    pub inputs: &'c [Option<Value>],
    pub walk: Walk,
    /// Whether the rule has called `mark_checked`.
    pub is_checked: bool,
}

impl<'c> Call<'c, '_> {
    pub fn opset(&self) -> i64 {
        self.state.frame.opset
    }

    pub fn has_input(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some(_)))
    }

    pub fn value(&self, index: usize) -> Step<&'c Value> {
        match self.inputs.get(index) {
            Some(Some(value)) => Ok(value),
            _ => fail(format!("its input {index} is missing")),
        }
    }

    /// The tensor at an input. The rule stops if the input is missing, or if its rank is not known.
    pub fn input(&self, index: usize) -> Step<&'c Rc<Tensor>> {
        self.value(index)?.as_tensor().map_err(Stop::Unknown)
    }

    /// Like `input`, for an input that may be left out.
    pub fn optional(&self, index: usize) -> Step<Option<&'c Rc<Tensor>>> {
        if self.has_input(index) { self.input(index).map(Some) } else { Ok(None) }
    }

    /// The tensor at an input, if it is given and its rank is known. A rule uses this for an input that it only checks,
    /// so that it can shape its outputs without it.
    pub fn known(&self, index: usize) -> Option<&'c Rc<Tensor>> {
        self.inputs.get(index)?.as_ref()?.tensor()
    }

    /// The inputs from `first` on, of which there must be at least one.
    pub fn inputs_from(&self, first: usize) -> Step<SmallVec<[&'c Rc<Tensor>; 8]>> {
        (first..self.inputs.len().max(first + 1)).map(|index| self.input(index)).collect()
    }

    /// The element of an input that holds one number. It is `Element::Unknown` if the number is not followed.
    pub fn scalar(&self, index: usize) -> Step<Element> {
        self.value(index)?;
        Ok(self.known(index).and_then(|tensor| tensor.uniform()).cloned().unwrap_or(Element::Unknown))
    }

    /// The elements of an input that lists sizes or the like. Their number must be known.
    pub fn list(&self, index: usize) -> Step<Rc<[Element]>> {
        let tensor = self.input(index)?;
        if let Contents::Elements(elements) = &tensor.contents {
            return Ok(elements.clone());
        }
        match self.cx.product(&tensor.shape)?.as_int().and_then(|count| usize::try_from(count).ok()) {
            Some(count @ ..=MAX_KNOWN_ELEMENTS) => Ok(std::iter::repeat_n(Element::Unknown, count).collect()),
            _ => unknown("the length of a list of sizes is not a small, fixed number"),
        }
    }

    /// Numbers that older opsets have in an attribute, and newer ones in an input.
    pub fn numbers(&self, attribute: &str, index: usize) -> Step<Option<SmallVec<[i64; 8]>>> {
        if !self.has_input(index) {
            return Ok(self.ints(attribute)?.map(SmallVec::from));
        }
        let numbers: Option<_> = self.list(index)?.iter().map(Element::as_int).collect();
        if numbers.is_none() {
            return unknown(&format!("the {attribute} of {} are not fixed", self.node.op));
        }
        Ok(numbers)
    }
}
