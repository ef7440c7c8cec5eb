//! Failures, with their operands as fields.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::size::{Bounds, Size};
use super::wording::quoted;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why the engine refused. Each is the `Reason` of the same name in the gRPC contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A field is missing, malformed or contradicts another.
    InvalidField,
    /// Text that cannot be read, or Python that is not run.
    Syntax,
    /// An op, variable, dtype or symbol that is not defined.
    UnknownName,
    /// An op's arguments do not fit the tensor, for a cause that has no reason of its own.
    InvalidOpArgument,
    /// A size, stride or offset is negative.
    NegativeSize,
    /// The tensor has no such dimension.
    DimOutOfRange,
    /// An index lies outside its dimension.
    IndexOutOfRange,
    /// A size, stride or byte count does not fit in 63 bits.
    Overflow,
    /// The target of an expand has fewer dimensions than the tensor.
    ExpandRank,
    /// A dimension whose size is not 1 would have to change.
    ExpandSizeMismatch,
    /// -1 was given for a dimension that the tensor does not have.
    ExpandInferredNewDim,
    /// Two shapes do not broadcast.
    BroadcastMismatch,
    /// The new shape has another number of elements.
    NumelMismatch,
    /// The shape fits, but the strides allow no view.
    ViewNeedsCopy,
    /// A dynamic size was asked for as a number.
    DynamicSizeAccess,
    /// The outcome depends on a condition that was neither proved nor refuted.
    DependsOnSymbols,
    /// A value lies outside its symbol's range.
    SymbolOutOfRange,
    /// One symbol was given two values, or ranges with nothing in common.
    SymbolConflict,
    /// The inputs do not fit the signature.
    SignatureMismatch,
    /// A required input was not given.
    MissingInput,
    /// The signature has no such input.
    UnexpectedInput,
    /// An input has another dtype than its port.
    DtypeMismatch,
    /// An input has another rank than its port.
    RankMismatch,
    /// An input has another size than its port.
    SizeMismatch,
    /// A signature's constraint does not hold.
    ConstraintViolated,
    /// The request is past a documented limit.
    LimitExceeded,
    /// The view reaches past the end of its buffer.
    OutOfBuffer,
}

/// A refusal. It displays as a message for people, and [`Error::details`] has its operands for programs.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(pub(crate) Box<ErrorDetails>);

/// The operands of an [`Error`]. Fields that do not apply are empty.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorDetails {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    /// The op or accessor that failed.
    pub op: &'static str,
    /// The field, input or symbol at fault.
    pub subject: String,
    /// The tensor's complete shape.
    pub shape: Vec<Size>,
    /// The complete shape asked for.
    pub target_shape: Vec<Size>,
    /// The dimension at fault. For expand it indexes `target_shape`.
    pub dim: Option<usize>,
    /// What was required.
    pub expected: String,
    /// What was found.
    pub actual: String,
    /// Each dynamic dimension that was asked for as a number, with its expression and bounds.
    pub(crate) dynamic_dims: Vec<(usize, Size, Bounds)>,
    /// A Python expression that is true exactly where the op is valid or, if its result's rank, number of pieces or
    /// layout varies, where the result has one particular form.
    pub condition: String,
    /// Values that meet `condition`, if any were found.
    pub holds_at: BTreeMap<String, i64>,
    /// Values that break `condition`, if any were found.
    pub fails_at: BTreeMap<String, i64>,
    /// Line and column in the text, counted from 1.
    pub position: Option<(u32, u32)>,
    /// Every cause of a [`Reason::SignatureMismatch`].
    pub violations: Vec<Error>,
    /// Whether we refused code that PyTorch may well run.
    pub(crate) is_unsupported: bool,
}

impl Error {
    /// Why the engine refused.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The operands, as fields.
    pub fn details(&self) -> &ErrorDetails {
        &self.0
    }

    #[cold]
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorDetails {
            reason,
            message: message.into(),
            op: "",
            subject: String::new(),
            shape: Vec::new(),
            target_shape: Vec::new(),
            dim: None,
            expected: String::new(),
            actual: String::new(),
            dynamic_dims: Vec::new(),
            condition: String::new(),
            holds_at: BTreeMap::new(),
            fails_at: BTreeMap::new(),
            position: None,
            violations: Vec::new(),
            is_unsupported: false,
        }))
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(Reason::InvalidOpArgument, message)
    }

    /// An argument that we cannot work with, though PyTorch may.
    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::argument(message).mark_unsupported()
    }

    pub(crate) fn mark_unsupported(mut self) -> Self {
        self.0.is_unsupported = true;
        self
    }

    /// Whether the error shows that the program itself fails, rather than that we cannot tell.
    pub(crate) fn is_failure_of_the_program(&self) -> bool {
        use Reason::{DependsOnSymbols, DynamicSizeAccess, LimitExceeded, Syntax, UnknownName};
        !self.0.is_unsupported
            && !matches!(self.reason(), DependsOnSymbols | DynamicSizeAccess | LimitExceeded | Syntax | UnknownName)
    }

    pub(crate) fn field(field: &str, message: impl Into<String>) -> Self {
        Self::new(Reason::InvalidField, message).subject(field)
    }

    pub(crate) fn limit(what: &str, most: impl Display) -> Self {
        Self::new(Reason::LimitExceeded, format!("this is past the limit of {most} {what}"))
            .expected(format_args!("<= {most}"))
    }

    pub(crate) fn overflow(what: impl Display) -> Self {
        Self::new(Reason::Overflow, format!("{what} does not fit in a signed 64-bit integer"))
    }

    /// Names the op, unless one is named already.
    pub(crate) fn name_op(&mut self, op: &'static str) {
        if self.0.op.is_empty() {
            self.0.op = op;
        }
    }

    pub(crate) fn op(mut self, op: &'static str) -> Self {
        self.name_op(op);
        self
    }

    pub(crate) fn subject(mut self, subject: &str) -> Self {
        subject.clone_into(&mut self.0.subject);
        self
    }

    pub(crate) fn shape(mut self, shape: &[Size]) -> Self {
        self.0.shape = shape.to_vec();
        self
    }

    pub(crate) fn shapes(mut self, shape: &[Size], target: &[Size]) -> Self {
        self.0.target_shape = target.to_vec();
        self.shape(shape)
    }

    pub(crate) fn dim(mut self, dim: usize) -> Self {
        self.0.dim = Some(dim);
        self
    }

    pub(crate) fn expected(mut self, expected: impl Display) -> Self {
        self.0.expected = expected.to_string();
        self
    }

    pub(crate) fn actual(mut self, actual: impl Display) -> Self {
        self.0.actual = actual.to_string();
        self
    }

    /// Sets the error's position, unless a more precise one is set already.
    pub(crate) fn at(mut self, position: (u32, u32)) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// Starts the message with what was being done.
    pub(crate) fn while_doing(mut self, doing: impl Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Blames a named part of the request, such as one input of a program.
    pub(crate) fn within(self, kind: &str, name: &str) -> Self {
        self.while_doing(format_args!("{kind} {}", quoted(name))).subject(name)
    }
}
