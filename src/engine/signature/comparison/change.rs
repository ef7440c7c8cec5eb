//! One difference between two models.

use super::example::Example;

/// What a change does to the old model's callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effect {
    /// Its example is proved to run on the old model. The new one refuses it, or gives it another output.
    Breaks,
    /// It is neither proved to break a request, nor proved not to.
    Undecided,
    /// It breaks no request.
    Harmless,
}

/// What a change is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    /// An input must be given that was optional, or that the old model did not have.
    InputRequired,
    /// An input is gone.
    InputRemoved,
    /// There is a new input that may be left out.
    InputAdded,
    /// An input takes another dtype.
    InputDtype,
    /// An input takes another rank or size, or shares a size that was its own.
    InputShape,
    /// An input takes fewer values, as with a smaller vocabulary.
    InputValues,
    /// There is a new condition on the sizes, as with a shorter context.
    SizeLimit,
    /// An output is gone.
    OutputRemoved,
    /// There is a new output.
    OutputAdded,
    /// An output has another dtype.
    OutputDtype,
    /// An output has another shape.
    OutputShape,
    /// Too little is known of one of the models.
    Unchecked,
    /// A limit of the old model is gone.
    Loosened,
}

/// One difference between an old model and a new one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// What it is about.
    pub kind: ChangeKind,
    /// What it does to the old model's callers.
    pub effect: Effect,
    /// The input or output. Empty if it is about no one port.
    pub subject: String,
    /// A sentence for people, whose wording may change.
    pub message: String,
    /// A request that the old model accepts, and that shows the change or is in doubt. A break always has one.
    pub example: Option<Example>,
    /// Whether the new model refuses the example.
    pub is_refused: bool,
}

impl Change {
    pub(crate) fn undecided(kind: ChangeKind, subject: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, effect: Effect::Undecided, subject: subject.into(), message, example: None, is_refused: false }
    }

    pub(crate) fn harmless(kind: ChangeKind, subject: &str, message: impl Into<String>) -> Self {
        Self { effect: Effect::Harmless, ..Self::undecided(kind, subject, message) }
    }

    /// A doubt that is about no one port.
    pub(crate) fn unchecked(message: impl Into<String>) -> Self {
        Self::undecided(ChangeKind::Unchecked, "", message)
    }
}
