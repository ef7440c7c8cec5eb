//! What a rule sees of its node: inputs, attributes, and the ways to meet a condition.

use std::fmt::Display;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::element::Element;
use super::model::{Attribute, Graph, Node, dtype_of};
use super::periodic::restated;
use super::state::State;
use super::unchecked::{self, ON_DATA};
use super::value::{Contents, Tensor, Value};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::graph::Block;
use crate::engine::limits::MAX_KNOWN_ELEMENTS;
use crate::engine::signature::{Unchecked, ValueLimit};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, resolve_dim};
use crate::engine::wording::{counted, listed};

/// Why a rule gives no outputs.
pub(super) enum Stop {
    /// The node fails at every size, or its work is past a limit.
    Error(Error),
    /// It may run, but its outputs' ranks are not known.
    Unknown(Rc<str>),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) type Step<T> = std::result::Result<T, Stop>;

/// A rule may give more values than its node has outputs, since trailing outputs are optional.
pub(super) type Outputs = SmallVec<[Value; 2]>;

pub(super) type Rule = fn(&mut Call) -> Step<Outputs>;

/// Walks a subgraph from its inputs to its outputs.
pub(super) type Walk =
    for<'m> fn(&mut Context<'m>, &mut State<'m>, &'m Graph<'m>, &[Value]) -> Result<(Outputs, Block<'m>)>;

pub(super) fn one(value: impl Into<Value>) -> Step<Outputs> {
    Ok(smallvec![value.into()])
}

pub(super) fn several(tensors: impl IntoIterator<Item = Tensor>) -> Step<Outputs> {
    Ok(tensors.into_iter().map(Value::from).collect())
}

pub(super) fn fail<T>(message: impl Into<String>) -> Step<T> {
    Err(Error::argument(message).into())
}

pub(super) fn unknown<T>(reason: &str) -> Step<T> {
    Err(Stop::Unknown(reason.into()))
}

/// The sizes of a tensor that must have `N` dimensions.
pub(super) fn dims<const N: usize>(tensor: &Tensor) -> Step<&[Size; N]> {
    tensor.shape.as_slice().try_into().map_err(|_| wrong_rank(tensor, counted(N, "dimension")))
}

pub(super) fn wrong_rank(tensor: &Tensor, needed: impl Display) -> Stop {
    let message = format!("an input has the shape {}, but needs {needed}", listed(&tensor.shape));
    Error::new(Reason::RankMismatch, message).shape(&tensor.shape).into()
}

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

/// Inputs.
impl<'c> Call<'c, '_> {
    pub fn opset(&self) -> i64 {
        self.state.frame.opset
    }

    pub fn has_input(&self, index: usize) -> bool {
        matches!(self.inputs.get(index), Some(Some(_)))
    }

    pub fn value(&self, index: usize) -> Step<&'c Value> {
        let value = self.inputs.get(index).and_then(Option::as_ref);
        value.map_or_else(|| fail(format!("its input {index} is missing")), Ok)
    }

    pub fn input(&self, index: usize) -> Step<&'c Rc<Tensor>> {
        self.value(index)?.as_tensor().map_err(Stop::Unknown)
    }

    pub fn optional(&self, index: usize) -> Step<Option<&'c Rc<Tensor>>> {
        self.has_input(index).then(|| self.input(index)).transpose()
    }

    /// The input if it is given and known, for a rule that only checks it.
    pub fn known(&self, index: usize) -> Option<&'c Rc<Tensor>> {
        self.inputs.get(index)?.as_ref()?.tensor()
    }

    /// The inputs from `first` on, of which there must be one.
    pub fn inputs_from(&self, first: usize) -> Step<SmallVec<[&'c Rc<Tensor>; 8]>> {
        (first..self.inputs.len().max(first + 1)).map(|index| self.input(index)).collect()
    }

    /// The one element of an input.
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
        numbers.map_or_else(|| unknown(&format!("the {attribute} of {} are not fixed", self.node.op)), |n| Ok(Some(n)))
    }
}

/// Attributes.
impl<'m> Call<'_, 'm> {
    pub fn attribute(&self, name: &str) -> Option<&'m Attribute<'m>> {
        match &self.node.attributes.iter().find(|(other, _)| *other == name)?.1 {
            Attribute::Reference(name) => {
                self.state.frame.arguments.iter().find(|(other, _)| other == name).map(|(_, value)| *value)
            }
            value => Some(value),
        }
    }

    fn typed<T>(&self, name: &str, kind: &str, read: impl FnOnce(&'m Attribute<'m>) -> Option<T>) -> Step<Option<T>> {
        let wrong = || Error::argument(format!("its attribute {name} is not {kind}")).into();
        self.attribute(name).map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    pub fn int(&self, name: &str) -> Step<Option<i64>> {
        self.typed(name, "an integer", |value| if let Attribute::Int(value) = value { Some(*value) } else { None })
    }

    pub fn int_or(&self, name: &str, default: i64) -> Step<i64> {
        Ok(self.int(name)?.unwrap_or(default))
    }

    pub fn flag(&self, name: &str) -> Step<bool> {
        Ok(self.int_or(name, 0)? != 0)
    }

    /// An attribute that must be there, and be 1 or more.
    pub fn positive(&self, name: &str) -> Step<Size> {
        match needed(name, self.int(name)?)? {
            value @ 1.. => Ok(value.into()),
            value => fail(format!("its attribute {name} is {value}, but must be 1 or more")),
        }
    }

    pub fn ints(&self, name: &str) -> Step<Option<&'m [i64]>> {
        self.typed(
            name,
            "a list of integers",
            |value| if let Attribute::Ints(all) = value { Some(&all[..]) } else { None },
        )
    }

    pub fn text_or(&self, name: &str, default: &'static str) -> Step<&'m str> {
        let text =
            |value: &'m Attribute| if let Attribute::Text(text) = value { str::from_utf8(text).ok() } else { None };
        Ok(self.typed(name, "text", text)?.unwrap_or(default))
    }

    pub fn graph(&self, name: &str) -> Step<&'m Graph<'m>> {
        let graph = |value: &'m Attribute<'m>| if let Attribute::Graph(graph) = value { Some(&**graph) } else { None };
        needed(name, self.typed(name, "a graph", graph)?)
    }

    /// The dtype that an attribute names. 0 names none.
    pub fn dtype(&self, name: &str) -> Step<Option<Dtype>> {
        let unknown_code =
            |code| Error::argument(format!("its attribute {name} is {code}, which is no data type")).into();
        self.int(name)?
            .filter(|&code| code != 0)
            .map(|code| dtype_of(code).ok_or_else(|| unknown_code(code)))
            .transpose()
    }

    /// The attribute `axis`, as an index below `rank`.
    pub fn axis_or(&self, default: i64, rank: usize) -> Step<usize> {
        Ok(resolve_dim(self.int_or("axis", default)?, rank)?)
    }
}

pub(super) fn needed<T>(attribute: &str, value: Option<T>) -> Step<T> {
    value.map_or_else(|| fail(format!("its attribute {attribute} is missing")), Ok)
}

/// What is and is not checked.
impl Call<'_, '_> {
    /// Says that the node runs wherever what the rule has required holds, and what it has left unchecked is settled.
    /// A node whose rule does not say so is unchecked.
    pub fn mark_checked(&mut self) {
        self.is_checked = true;
    }

    /// The node may fail for this cause, at any sizes.
    pub fn leave_unchecked(&mut self, cause: &str) -> Result<()> {
        self.leave_unchecked_unless(false.into(), cause)
    }

    /// The node runs where the condition holds. Elsewhere it may fail or not.
    pub fn leave_unchecked_unless(&mut self, unless: Condition, cause: &str) -> Result<()> {
        if self.cx.proves(&unless)? { Ok(()) } else { self.note(unless, None, cause) }
    }

    /// The node runs if an input's values keep to the limit, or if the condition holds.
    pub fn limit_values(&mut self, limit: ValueLimit, unless: Condition, cause: &str) -> Result<()> {
        self.note(unless, Some(limit), cause)
    }

    fn note(&mut self, unless: Condition, values: Option<ValueLimit>, cause: &str) -> Result<()> {
        let entry = Unchecked::new(self.node.op, self.node.label(&self.state.model.names), cause);
        unchecked::note(self.cx, self.state, Unchecked { unless, values, ..entry })
    }
}

/// Conditions. One on data refuses only the sizes at which no data meets it, and leaves unchecked those at which some may not.
impl Call<'_, '_> {
    pub fn require_or(&mut self, condition: Condition, otherwise: impl Fn() -> Error) -> Result<()> {
        // One by one, since a proof about the height need not drag in all that is known of the width.
        for part in condition.conjuncts() {
            if self.state.is_about_data(part) {
                self.cx.require(!self.state.for_all_data(self.cx, &!part.clone()), &otherwise)?;
                self.leave_unchecked_unless(part.clone(), ON_DATA)?;
                continue;
            }
            for simpler in restated(self.cx, part).as_ref().unwrap_or(part).conjuncts() {
                self.cx.require(simpler.clone(), &otherwise)?;
            }
        }
        Ok(())
    }

    pub fn require(&mut self, condition: Condition, otherwise: impl Fn() -> String) -> Result<()> {
        self.require_or(condition, || Error::argument(otherwise()))
    }

    pub fn require_equal(&mut self, what: &str, actual: &Size, expected: &Size) -> Result<()> {
        self.require_or(Condition::equal(actual, expected)?, || {
            let message = format!("{what} is {actual}, but must be {expected}");
            Error::new(Reason::SizeMismatch, message).expected(expected).actual(actual)
        })
    }

    pub fn require_at_least(&mut self, what: &str, actual: &Size, least: &Size) -> Result<()> {
        self.require(Condition::at_least(actual, least)?, || format!("{what} is {actual}, but must be {least} or more"))
    }

    pub fn require_at_most(&mut self, what: &str, actual: &Size, most: &Size) -> Result<()> {
        self.require(Condition::at_least(most, actual)?, || format!("{what} is {actual}, but must be {most} or less"))
    }

    /// Requires an input that is given and known to have this shape.
    pub fn require_shape(&mut self, what: &str, index: usize, shape: &[&Size]) -> Step<()> {
        let Some(tensor) = self.known(index) else { return Ok(()) };
        if tensor.rank() != shape.len() {
            return Err(wrong_rank(tensor, counted(shape.len(), "dimension")));
        }
        let same = Condition::try_all(tensor.shape.iter().zip(shape).map(|(a, b)| Condition::equal(a, b)))?;
        Ok(self
            .require(same, || format!("{what} has the shape {}, but needs {}", listed(&tensor.shape), listed(shape)))?)
    }

    /// `total / parts`, which must come out even.
    pub fn divide_evenly(&mut self, what: &str, total: &Size, parts: &Size) -> Result<Size> {
        let each = self.cx.quotient(total, parts)?;
        let is_even = Condition::equal(&self.cx.mul(&each, parts)?, total)?;
        self.require(is_even, || format!("{what} is {total}, which is not a multiple of {parts}"))?;
        Ok(each)
    }

    /// Requires what the runtime checks element by element, and so not of an empty tensor of this shape.
    pub fn require_unless_empty(
        &mut self,
        shape: &[Size],
        mut condition: Condition,
        otherwise: impl Fn() -> Error,
    ) -> Result<()> {
        if condition == true.into() {
            return Ok(());
        } else if self.state.is_about_data(&condition) {
            let is_empty = Condition::try_any(shape.iter().map(|size| Condition::is(size, 0)))?;
            return self.require_or(condition.or(is_empty), otherwise);
        }
        let fails = !condition.clone();
        for size in shape {
            if self.is_positive(size)? {
                continue;
            } else if self.cx.proves(&condition)? {
                return Ok(());
            }
            let is_zero = Condition::is(size, 0)?;
            if self.cx.prover().refutes(&is_zero.clone().and(fails.clone()))? {
                continue;
            }
            // A node that runs only on empty tensors fails under this assumption, and is then walked again without it.
            let may_assume = !self.cx.prover().refutes(&condition)? || self.state.guesses.make(self.node);
            if !(may_assume && self.assume_filled(size)?) {
                condition = condition.or(is_zero);
            }
        }
        self.require_or(condition, otherwise)
    }

    /// Whether the condition holds from here on.
    pub fn assume(&mut self, condition: Condition) -> Result<bool> {
        if self.state.is_about_data(&condition) { self.cx.proves(&condition) } else { self.cx.assume(condition) }
    }

    pub fn assume_positive(&mut self, size: &Size) -> Result<bool> {
        self.assume(Condition::at_least(size, &Size::ONE)?)
    }

    /// Whether the size can be 0 only where an input is empty.
    pub fn is_filled(&self, size: &Size) -> Result<bool> {
        let empty_inputs = size.symbols().into_iter().map(|name| Condition::is(&Size::symbol(name), 0));
        self.cx.proves(&Condition::at_least(size, &Size::ONE)?.or(Condition::try_any(empty_inputs)?))
    }

    /// `assume_positive`, unless that would give up on small inputs too, as `height // 2 >= 1` does.
    pub fn assume_filled(&mut self, size: &Size) -> Result<bool> {
        Ok((size.is_plain() || self.is_filled(size)?) && self.assume_positive(size)?)
    }

    pub fn is_positive(&self, size: &Size) -> Result<bool> {
        self.cx.proves(&Condition::at_least(size, &Size::ONE)?)
    }

    pub fn is_nonnegative(&self, size: &Size) -> Result<bool> {
        Ok(size.is_plain() || self.cx.proves(&Condition::is_nonnegative(size)?)?)
    }

    /// A new size that depends on data.
    pub fn data_size(&mut self, most: Option<&Size>) -> Result<Size> {
        self.state.data_size(self.cx, most)
    }

    /// The size that an element gives, which must not be negative.
    pub fn size_from(&mut self, what: &str, element: &Element) -> Result<Size> {
        let Element::Int(size) = element else {
            self.leave_unchecked(ON_DATA)?;
            return self.data_size(None);
        };
        if !size.is_plain() {
            self.require_at_least(what, size, &Size::ZERO)?;
        }
        self.clamped_if_on_data(size)
    }

    /// A size that is negative only where its node fails. On data, that was not learned, so it is put in the size.
    pub fn clamped_if_on_data(&self, size: &Size) -> Result<Size> {
        if size.is_plain() || !self.state.is_on_data(size) { Ok(size.clone()) } else { self.cx.max(size, &Size::ZERO) }
    }
}
