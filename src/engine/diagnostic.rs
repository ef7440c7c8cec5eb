//! Something that a user should know about an answer, though the job succeeded.

/// What kind of thing a diagnostic says. Programs act on the code, and never on the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DiagnosticCode {
    /// The label on a dimension looks like a formula, but is not treated as one. The subject is the label.
    LabelNotEnforced,
    /// The file declares a shape that its graph contradicts. The subject is the value.
    StaleShape,
    /// No node writes an output. The subject is the output.
    OutputNotWritten,
    /// An op has no rule. The subject is the first node that uses it.
    UnknownOp,
    /// A node's rule could not give its outputs. The subject is the node.
    NodeNotInferred,
    /// An input is an integer and not a tensor. The subject is the input.
    IntegerInput,
    /// A port's dtype or shape could not be read. The subject is the port.
    UnreadablePort,
    /// An output has a size with no bound. The subject is the symbol to bound.
    UnboundedOutput,
    /// The peak of memory has no bound. The subject is the symbol to bound.
    UnboundedPeak,
    /// The peak of memory is an upper bound, and may be above the true peak.
    LoosePeak,
    /// The peak of memory could not be worked out.
    UnknownPeak,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub code: DiagnosticCode,
    /// The name that it is about. Empty if it is about the whole model.
    pub subject: String,
    /// A sentence for people.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(code: DiagnosticCode, subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code, subject: subject.into(), message: message.into() }
    }
}
