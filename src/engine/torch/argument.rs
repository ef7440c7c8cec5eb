//! How an op reads a value as the type of its parameter.

use smallvec::SmallVec;

use super::value::{Float, Value};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, MemoryFormat, Tensor};

impl Value {
    pub fn read<'a, T: FromValue<'a>>(&'a self) -> Result<T> {
        T::from_value(self)
    }
}

/// A type that an op takes as a parameter.
pub(crate) trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Result<Self>;
}

/// Integers that name dimensions.
pub(crate) type DimList = SmallVec<[i64; 8]>;

/// Sizes, of which a single one may be written without brackets.
pub(crate) struct Sizes(pub Dims);

/// A bool, an integer, a float or a complex number.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a>(pub &'a Value);

#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Tensor(&'a Tensor),
    Number(Number<'a>),
}

impl Number<'_> {
    pub fn dtype(self) -> Dtype {
        match self.0 {
            Value::Truth(_) => Dtype::Bool,
            Value::Int(_) => Dtype::Int64,
            Value::Complex => Dtype::Complex64,
            _ => Dtype::Float32,
        }
    }
}

impl<'a> Operand<'a> {
    pub fn tensor(self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn dtype(self) -> Dtype {
        match self {
            Self::Tensor(tensor) => tensor.dtype,
            Self::Number(number) => number.dtype(),
        }
    }
}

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
    f64, "a number", {
        Value::Float(Float::Known(value)) => Ok(*value),
        Value::Float(_) => Err(dynamic_float()),
        Value::Int(size) => size.as_wide().map(|value| value as f64).ok_or_else(dynamic_float)
    }
    &'a str, "a string", { Value::Text(text) => Ok(text) }
    Sizes, "an integer or a tuple of them", {
        Value::Tuple(tuple) => tuple.items.iter().map(Value::read).collect::<Result<_>>().map(Sizes),
        Value::Int(size) => Ok(Sizes(smallvec::smallvec![size.clone().check_i64()?]))
    }
    Vec<&'a Tensor>, "a tuple or list of tensors", { Value::Tuple(tuple) => tuple.items.iter().map(Value::read).collect() }
    Number<'a>, "a number", { number @ (Value::Int(_) | Value::Float(_) | Value::Truth(_) | Value::Complex) => Ok(Number(number)) }
    Operand<'a>, "a tensor or a number", {
        Value::Tensor(tensor) => Ok(Operand::Tensor(tensor)),
        number @ (Value::Int(_) | Value::Float(_) | Value::Truth(_) | Value::Complex) => Ok(Operand::Number(Number(number)))
    }
    &'a Tensor, "a tensor", { Value::Tensor(tensor) => Ok(tensor) }
    Size, "an integer", { Value::Int(size) => size.clone().check_i64() }
    i64, "an integer", { Value::Int(size) => fixed(size) }
    bool, "True or False", { Value::Truth(Condition::Constant(holds)) => Ok(*holds) }
    Condition, "a condition", { Value::Truth(condition) => Ok(condition.clone()) }
    Dtype, "a dtype, such as torch.float32", {
        Value::Dtype(dtype) => Ok(*dtype),
        // PyTorch reads Python's own types as the widest dtypes of their kinds.
        Value::Builtin(class) if &**class == "float" => Ok(Dtype::Float64),
        Value::Builtin(class) if &**class == "int" => Ok(Dtype::Int64),
        Value::Builtin(class) if &**class == "bool" => Ok(Dtype::Bool)
    }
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
    size.clone().check_i64()?.as_int().ok_or_else(|| {
        let message = format!("a fixed number is needed here, but {size} is dynamic; bind its symbols");
        Error::new(Reason::DynamicSizeAccess, message).actual(size)
    })
}

fn dynamic_float() -> Error {
    let message = "a float that is computed from a dynamic size has no value; bind its symbols, or round one product or quotient with int()";
    Error::new(Reason::DynamicSizeAccess, message)
}
