//! Records how a tensor's elements were computed from other tensors, where they cannot be listed. Bounds are worked out
//! from the record only if the tensor is used as an index, so most records are never read.

use smallvec::SmallVec;

use crate::engine::symbolic::Size;

/// A longer chain is cut, which bounds the stack that reading or dropping it takes.
const MOST_DEPTH: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    /// The remainder with the divisor's sign.
    Mod,
    /// The remainder with the dividend's sign.
    Fmod,
    Pow,
    Min,
    Max,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, PartialEq)]
pub(super) enum Operation {
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Not,
    Neg,
    Abs,
    Sign,
    Cast,
    /// `Where`, of a test and two choices.
    Select,
    Log,
    Sqrt,
    /// Rounds down, up or to the nearest whole number.
    Round,
    /// Every element of the one operand, in another order or repeated.
    Moved,
    /// Each element is an element of one of the operands.
    Picked,
    /// The least or the greatest of several elements. Over no elements, it is a value that the operand does not have.
    Extreme,
    /// The operands lie side by side along an axis, as coordinates do. 0 is the last axis.
    Stacked {
        axis_from_end: usize,
    },
    /// A sum of at least `fewest` and at most `most` of the operand's elements.
    Sum {
        fewest: Size,
        most: Size,
    },
    /// An index into a dimension of this size. It has no operands.
    Position(Size),
}

impl Operation {
    /// Whether each element of the result comes from the operands' elements at the same place.
    pub fn is_elementwise(&self) -> bool {
        use Operation::*;
        !matches!(self, Moved | Picked | Extreme | Stacked { .. } | Sum { .. } | Position(_))
    }
}

/// `T` is a tensor, whose contents may be a derivation in turn.
pub(super) struct Derivation<T> {
    pub operation: Operation,
    pub operands: SmallVec<[T; 3]>,
    depth: u32,
}

impl<T> Derivation<T> {
    /// `None` if the chain has grown too long. `of` gives an operand's own derivation.
    pub fn new(operation: Operation, operands: SmallVec<[T; 3]>, of: fn(&T) -> Option<&Self>) -> Option<Self> {
        let depth = 1 + operands.iter().filter_map(of).map(|inner| inner.depth).max().unwrap_or(0);
        (depth <= MOST_DEPTH).then_some(Self { operation, operands, depth })
    }
}

/// Derivations are compared by address, since comparing their operands could take time that doubles with each level.
impl<T> PartialEq for Derivation<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
