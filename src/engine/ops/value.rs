//! What a program's expressions evaluate to, and how ops take and give them.

use std::fmt;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::engine::budget::Budget;
use crate::engine::dtype::Dtype;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::layout::{Dims, MemoryFormat};
use crate::engine::limits::{MAX_NESTING, MAX_TUPLE_ITEMS};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::Tensor;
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
    /// Only its type counts, in `result_type`.
    Float,
    Text(Rc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tuple {
    pub items: Rc<[Value]>,
    pub is_list: bool,
    /// Its items, with those of the tuples inside it.
    pub total: usize,
    depth: usize,
}

pub(crate) fn check_items(count: impl TryInto<usize>) -> Result<usize> {
    let count = count.try_into().ok().filter(|&count| count <= MAX_TUPLE_ITEMS);
    count.ok_or_else(|| Error::limit("items in a tuple", MAX_TUPLE_ITEMS))
}

impl Value {
    pub fn sequence(items: Vec<Self>, is_list: bool, budget: &Budget) -> Result<Self> {
        let (mut total, mut depth) = (items.len(), 1);
        for item in &items {
            if let Self::Tuple(inner) = item {
                (total, depth) = (total + inner.total, depth.max(inner.depth + 1));
            }
        }
        check_items(total)?;
        if depth > MAX_NESTING {
            return Err(Error::limit("levels of nesting", MAX_NESTING));
        }
        // More than the time warrants, since a program may keep every tuple that it makes.
        budget.charge(4 * items.len() as u64)?;
        Ok(Self::Tuple(Tuple { items: items.into(), is_list, total, depth }))
    }

    /// A tuple of values that are not tuples, and are known to be few.
    pub fn flat(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Rc<[Self]> = items.into_iter().map(Into::into).collect();
        Self::Tuple(Tuple { total: items.len(), items, is_list: false, depth: 1 })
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

    /// The steps that one pass over the value costs.
    pub fn parts(&self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor.parts(),
            Self::Int(size) => size.parts(),
            Self::Truth(condition) => condition.parts(),
            Self::Tuple(tuple) => 1 + tuple.items.iter().map(Self::parts).sum::<u64>(),
            Self::Slice(ends) => ends.iter().flatten().map(Size::parts).sum(),
            Self::Text(text) => text.len() as u64,
            _ => 1,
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
            Self::Float => "a float",
            Self::Text(_) => "a string",
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Error {
        Error::argument(format!("expected {wanted}, but got {}", self.kind())).expected(wanted).actual(self.kind())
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

    pub fn read<'a, T: FromValue<'a>>(&'a self) -> Result<T> {
        T::from_value(self)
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
            Self::Ellipsis | Self::None => f.write_str(self.kind()),
            Self::Device => f.write_str("cpu"),
            Self::Float => f.write_str("float"),
            Self::Text(text) => f.write_str(&quoted(text)),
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
    Dtype => Self::Dtype;
    Dims => Self::flat;
    Vec<Tensor> => Self::flat;
}

/// A type that an op takes as a parameter.
pub(crate) trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Result<Self>;
}

/// Integers that name dimensions.
pub(crate) type DimList = SmallVec<[i64; 8]>;

macro_rules! from_value {
    ($($type:ty, $wanted:literal, { $($pattern:pat $(if $guard:expr)? => $result:expr),+ })*) => {
        $(impl<'a> FromValue<'a> for $type {
            fn from_value(value: &'a Value) -> Result<Self> {
                match value {
                    $($pattern $(if $guard)? => $result,)+
                    other => Err(other.mismatch($wanted)),
                }
            }
        })*
    };
}

from_value! {
    &'a Tensor, "a tensor", { Value::Tensor(tensor) => Ok(tensor) }
    Size, "an integer", { Value::Int(size) => size.clone().fitted() }
    i64, "an integer", { Value::Int(size) => fixed(size) }
    bool, "True or False", { Value::Truth(Condition::Constant(holds)) => Ok(*holds) }
    Condition, "a condition", { Value::Truth(condition) => Ok(condition.clone()) }
    Dtype, "a dtype, such as torch.float32", { Value::Dtype(dtype) => Ok(*dtype) }
    MemoryFormat, "a memory format, such as torch.channels_last", { Value::Format(format) => Ok(*format) }
    &'a [Value], "a tuple or a list", { Value::Tuple(tuple) => Ok(&tuple.items) }
    Dims, "a tuple of integers", { Value::Tuple(tuple) => tuple.items.iter().map(Value::read).collect() }
    DimList, "an integer or a tuple of them", {
        Value::Tuple(tuple) => tuple.items.iter().map(Value::read).collect(),
        Value::Int(size) => Ok(smallvec::smallvec![fixed(size)?])
    }
}

impl<'a> FromValue<'a> for &'a Value {
    fn from_value(value: &'a Value) -> Result<Self> {
        Ok(value)
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: &'a Value) -> Result<Self> {
        if matches!(value, Value::None) { Ok(None) } else { value.read().map(Some) }
    }
}

fn fixed(size: &Size) -> Result<i64> {
    size.clone().fitted()?.as_int().ok_or_else(|| {
        let message = format!("a fixed number is needed here, but {size} is dynamic; bind its symbols");
        Error::new(Reason::DynamicSizeAccess, message).actual(size)
    })
}
