//! What a program's expressions evaluate to.

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::{MAX_NESTING, MAX_TUPLE_ITEMS};
use crate::engine::shape::Fraction;
use crate::engine::symbolic::{Condition, Name, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor};
use crate::engine::wording::{joined, listed, quoted};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Tensor(Rc<Tensor>),
    /// As in Python, a number may be wider than 64 bits until it is used.
    Int(Size),
    Truth(Condition),
    Dtype(Dtype),
    Format(MemoryFormat),
    Tuple(Tuple),
    /// Start, stop and step.
    Slice(Rc<[Option<Size>; 3]>),
    Ellipsis,
    None,
    /// The one device that every tensor is on.
    Device,
    Float(Float),
    /// A complex number, whose value is not kept.
    Complex,
    Text(Rc<str>),
    /// A string whose characters are not worked out, such as an f-string.
    UnknownText,
    /// Keys and values, alternating.
    Dict(Tuple),
    /// A layer, or what `torch.finfo` gives.
    Object(Rc<Object>),
    Function(Rc<Closure>),
    /// A name such as `self`, which stands for the dotted names under it.
    Namespace(Rc<str>),
    /// A predefined module, function or class, by its full name.
    Builtin(Rc<str>),
}

/// A double, with what is known of it if it was computed from a dynamic size.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Float {
    Known(f64),
    /// The double nearest to one size over another.
    Quotient(Rc<Fraction>),
    /// A size times a double.
    Scaled(Size, f64),
    Unknown,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Object {
    pub class: &'static str,
    pub names: Vec<&'static str>,
    /// The value of each attribute in `names` or, for a container such as `Sequential`, its members.
    pub values: Tuple,
}

impl Object {
    pub fn value(class: &'static str, fields: Vec<(&'static str, Value)>, budget: &Budget) -> Result<Value> {
        let (names, values) = fields.into_iter().unzip();
        Ok(Value::Object(Rc::new(Self { class, names, values: Tuple::new(values, false, budget)? })))
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        self.names.iter().position(|own| *own == name).map(|index| &self.values.items[index])
    }
}

/// A function that the program defined.
#[derive(Debug, PartialEq)]
pub(crate) struct Closure {
    /// The function's index among the program's definitions.
    pub index: usize,
    /// The frame in which the function was defined, whose variables it can read.
    pub frame: Option<usize>,
    /// The value of each parameter's default, for the parameters that have one.
    pub defaults: Tuple,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tuple {
    pub items: Rc<[Value]>,
    pub is_list: bool,
    /// Whether the two items are also the attributes `values` and `indices`, as in the result of `topk`.
    pub is_named: bool,
    /// The number of items, counting those of nested tuples.
    pub total: usize,
    depth: usize,
}

pub(crate) fn check_items(count: impl TryInto<usize>) -> Result<usize> {
    let count = count.try_into().ok().filter(|&count| count <= MAX_TUPLE_ITEMS);
    count.ok_or_else(|| Error::limit("items in a tuple", MAX_TUPLE_ITEMS))
}

impl Tuple {
    pub fn new(items: Vec<Value>, is_list: bool, budget: &Budget) -> Result<Self> {
        let mut total = items.len();
        let mut depth = 1;
        for item in &items {
            if let Some(inner) = item.contents() {
                (total, depth) = (total + inner.total, depth.max(inner.depth + 1));
            }
        }
        check_items(total)?;
        if depth > MAX_NESTING {
            return Err(Error::limit("levels of nesting", MAX_NESTING));
        }
        // The charge is for memory more than for time, since a program may keep every tuple that it makes.
        budget.charge(4 * items.len() as u64)?;
        Ok(Self { items: items.into(), is_list, is_named: false, total, depth })
    }
}

impl Value {
    pub fn sequence(items: Vec<Self>, is_list: bool, budget: &Budget) -> Result<Self> {
        Tuple::new(items, is_list, budget).map(Self::Tuple)
    }

    pub fn values_and_indices(values: Tensor, indices: Tensor) -> Self {
        let items = Rc::from([values.into(), indices.into()]);
        Self::Tuple(Tuple { items, is_list: false, is_named: true, total: 2, depth: 1 })
    }

    /// The values inside this one, if it is a container.
    pub fn contents(&self) -> Option<&Tuple> {
        match self {
            Self::Tuple(tuple) | Self::Dict(tuple) => Some(tuple),
            Self::Object(object) => Some(&object.values),
            Self::Function(closure) => Some(&closure.defaults),
            _ => None,
        }
    }

    /// A tuple of values that are not tuples, and are known to be few.
    pub fn flat(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Rc<[Self]> = items.into_iter().map(Into::into).collect();
        Self::Tuple(Tuple { total: items.len(), items, is_list: false, is_named: false, depth: 1 })
    }

    /// Visits the value or, if it is a tuple, everything inside it.
    pub fn visit_leaves<E>(
        &self,
        visit: &mut impl FnMut(&Self) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        match self {
            Self::Tuple(tuple) => tuple.items.iter().try_for_each(|item| item.visit_leaves(visit)),
            leaf => visit(leaf),
        }
    }

    /// The value with `change` applied to everything in it but tuples, at any depth.
    pub fn map_leaves(&self, change: &mut impl FnMut(&Self) -> Result<Self>) -> Result<Self> {
        match self {
            Self::Tuple(tuple) => {
                let items = tuple.items.iter().map(|item| item.map_leaves(change)).collect::<Result<_>>()?;
                Ok(Self::Tuple(Tuple { items, ..*tuple }))
            }
            leaf => change(leaf),
        }
    }

    /// The value with `change` applied to each size in it. `change` must keep a size's value.
    pub fn map_sizes<'c>(
        &self,
        cx: &mut Context<'c>,
        change: fn(&mut Context<'c>, &Size) -> Result<Size>,
    ) -> Result<Self> {
        self.map_leaves(&mut |leaf| match leaf {
            Self::Tensor(tensor) if !tensor.is_static() => {
                tensor.map_sizes(cx, |cx, size| change(cx, size)?.check_i64()).map(Self::from)
            }
            Self::Int(size) => change(cx, size).map(Self::Int),
            _ => Ok(leaf.clone()),
        })
    }

    /// The value as an answer gives it: in normal form, and with tensors that are valid in a request.
    pub fn standalone(&self, cx: &mut Context) -> Result<Self> {
        self.map_leaves(&mut |leaf| match leaf {
            Self::Tensor(tensor) if !tensor.is_static() => tensor.standalone(cx).map(Self::from),
            Self::Int(size) => cx.simplify(size).map(Self::Int),
            _ => Ok(leaf.clone()),
        })
    }

    pub fn symbols(&self) -> BTreeSet<Name> {
        match self {
            Self::Tensor(tensor) => tensor.symbols().into_iter().cloned().collect(),
            Self::Int(size) => size.symbols(),
            Self::Truth(condition) => condition.symbols(),
            Self::Tuple(tuple) => tuple.items.iter().flat_map(Self::symbols).collect(),
            _ => BTreeSet::new(),
        }
    }

    /// The steps that one pass over the value costs.
    pub fn complexity(&self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor.complexity(),
            Self::Int(size) => size.complexity(),
            Self::Truth(condition) => condition.complexity(),
            Self::Tuple(tuple) => 1 + tuple.items.iter().map(Self::complexity).sum::<u64>(),
            Self::Slice(ends) => ends.iter().flatten().map(Size::complexity).sum(),
            Self::Text(text) => text.len() as u64,
            other => 1 + other.contents().map_or(0, |inner| inner.total as u64),
        }
    }

    /// What the value is, for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tensor(_) => "a tensor",
            Self::Int(_) => "an integer",
            Self::Truth(_) => "a bool",
            Self::Dtype(_) => "a dtype",
            Self::Format(_) => "a memory format",
            Self::Tuple(tuple) if tuple.is_list => "a list",
            Self::Tuple(_) => "a tuple",
            Self::Slice(_) => "a slice",
            Self::Ellipsis => "...",
            Self::None => "None",
            Self::Device => "a device",
            Self::Float(_) => "a float",
            Self::Complex => "a complex number",
            Self::Text(_) => "a string",
            Self::UnknownText => "a formatted string",
            Self::Dict(_) => "a dict",
            Self::Object(_) | Self::Namespace(_) => "an object",
            Self::Function(_) | Self::Builtin(_) => "a function or module",
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Error {
        let error = Error::argument(format!("expected {wanted}, but got {}", self.kind()));
        // Some mismatches may run in Python: PyTorch reads a number out of a tensor, and bools and integers convert to
        // each other. So they are marked as unsupported.
        let may_run = !matches!(self, Self::None | Self::Tuple(_) | Self::Text(_) | Self::Float(_));
        (if may_run { error.mark_unsupported() } else { error }).expected(wanted).actual(self.kind())
    }

    pub fn into_only_tensor(self) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(Rc::unwrap_or_clone(tensor)),
            other => {
                let message =
                    format!("the text must give one tensor, such as f32[3, 1], but it gives {}", other.kind());
                Err(Error::new(Reason::InvalidField, message))
            }
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => write!(f, "{}{}", tensor.dtype.short_name(), listed(tensor.shape())),
            Self::Int(size) => size.fmt(f),
            Self::Truth(condition) => condition.fmt(f),
            Self::Dtype(dtype) => write!(f, "torch.{dtype}"),
            Self::Format(format) => format.fmt(f),
            Self::Tuple(tuple) => write!(f, "[{}]", joined(tuple.items.iter())),
            Self::Slice(ends) => {
                let [start, stop, step] =
                    ends.each_ref().map(|end| end.as_ref().map_or(String::new(), Size::to_string));
                write!(f, "{start}:{stop}{}{step}", if step.is_empty() { "" } else { ":" })
            }
            Self::Device => f.write_str("cpu"),
            Self::Float(Float::Known(value)) => write!(f, "{value:?}"),
            Self::Float(_) => f.write_str("float"),
            Self::Text(text) => f.write_str(&quoted(text)),
            _ => f.write_str(self.kind()),
        }
    }
}

macro_rules! value_from {
    ($($type:ty => $make:expr;)*) => {
        $(impl From<$type> for Value {
            fn from(value: $type) -> Self {
                ($make)(value)
            }
        })*
    };
}

value_from! {
    Tensor => |tensor| Self::Tensor(Rc::new(tensor));
    Size => Self::Int;
    Condition => Self::Truth;
    bool => |holds: bool| Self::Truth(holds.into());
    f64 => |value| Self::Float(Float::Known(value));
    Dtype => Self::Dtype;
    Dims => Self::flat;
    Vec<Tensor> => Self::flat;
}

/// One value for each parameter, in order.
pub(crate) type BoundArguments = SmallVec<[Value; 4]>;
