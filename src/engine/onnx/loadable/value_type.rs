//! A value's type without its shape, which is all that the choice of a kernel rests on.

use std::fmt;

use crate::engine::onnx::model::Type;
use crate::engine::tensor::Dtype;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ValueType {
    pub dtype: Dtype,
    pub is_sequence: bool,
    pub is_optional: bool,
}

impl ValueType {
    pub fn tensor(dtype: Dtype) -> Self {
        Self { dtype, is_sequence: false, is_optional: false }
    }

    pub fn sequence(dtype: Dtype) -> Self {
        Self { dtype, is_sequence: true, is_optional: false }
    }

    /// `None` if the file states no type, or one that no op with a rule takes, such as a map.
    pub fn declared(kind: &Type) -> Option<Self> {
        match kind {
            Type::Tensor(dtype, _) => Some(Self::tensor(*dtype)),
            Type::Sequence(item) if let Type::Tensor(dtype, _) = **item => Some(Self::sequence(dtype)),
            Type::Optional(inner) if !matches!(**inner, Type::Optional(_)) => {
                Some(Self { is_optional: true, ..Self::declared(inner)? })
            }
            _ => None,
        }
    }
}

impl fmt::Display for ValueType {
    /// As in `optional(sequence(float32))`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_optional {
            write!(f, "optional({})", Self { is_optional: false, ..*self })
        } else if self.is_sequence {
            write!(f, "sequence({})", self.dtype)
        } else {
            write!(f, "{}", self.dtype)
        }
    }
}
