//! Something that a user should know about an answer, though the job succeeded.

macro_rules! diagnostic_codes {
    ($($variant:ident = $name:literal,)*) => {
        /// What kind of thing a diagnostic says. `docs/reference/diagnostics.md` names the subject of each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum DiagnosticCode {
            $($variant,)*
        }

        impl DiagnosticCode {
            #[cfg(test)]
            const NAMES: &[&str] = &[$($name,)*];

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

diagnostic_codes! {
    // From reading files.
    ConfigDefaults = "CONFIG_DEFAULTS",
    UnknownHead = "UNKNOWN_HEAD",
    OneShard = "ONE_SHARD",
    ShardNotInIndex = "SHARD_NOT_IN_INDEX",
    ModuleNotCounted = "MODULE_NOT_COUNTED",
    ModuleIsPickle = "MODULE_IS_PICKLE",
    TieSampled = "TIE_SAMPLED",
    ExternalDataUnread = "EXTERNAL_DATA_UNREAD",
    ConfigNotRead = "CONFIG_NOT_READ",
    SeveralVersions = "SEVERAL_VERSIONS",
    StepNotChecked = "STEP_NOT_CHECKED",
    ModelSkipped = "MODEL_SKIPPED",
    // From analysing a graph.
    GraphNotAnalyzed = "GRAPH_NOT_ANALYZED",
    LabelRenamed = "LABEL_RENAMED",
    LabelNotEnforced = "LABEL_NOT_ENFORCED",
    StaleShape = "STALE_SHAPE",
    OutputNotWritten = "OUTPUT_NOT_WRITTEN",
    UnknownOp = "UNKNOWN_OP",
    NodeNotInferred = "NODE_NOT_INFERRED",
    IntegerInput = "INTEGER_INPUT",
    UnreadablePort = "UNREADABLE_PORT",
    UnboundedOutput = "UNBOUNDED_OUTPUT",
    UnboundedPeak = "UNBOUNDED_PEAK",
    LoosePeak = "LOOSE_PEAK",
    UnknownPeak = "UNKNOWN_PEAK",
    CopyNeedsExternalData = "COPY_NEEDS_EXTERNAL_DATA",
    // From fitting a model in memory.
    SizesUnchecked = "SIZES_UNCHECKED",
    IdealRuntime = "IDEAL_RUNTIME",
    LlamaCppFlags = "LLAMA_CPP_FLAGS",
    SessionOptions = "SESSION_OPTIONS",
    TritonInstances = "TRITON_INSTANCES",
    HeapHoles = "HEAP_HOLES",
    CacheDtype = "CACHE_DTYPE",
    NoCache = "NO_CACHE",
    TransformersCall = "TRANSFORMERS_CALL",
    QuantizedWeights = "QUANTIZED_WEIGHTS",
    TextOnly = "TEXT_ONLY",
    PastContextLength = "PAST_CONTEXT_LENGTH",
    // From the store.
    RequestsBroken = "REQUESTS_BROKEN",
    LimitLost = "LIMIT_LOST",
    LimitsNotCompared = "LIMITS_NOT_COMPARED",
    SignatureLeftOver = "SIGNATURE_LEFT_OVER",
    TensorsRenamed = "TENSORS_RENAMED",
    NothingStored = "NOTHING_STORED",
}

/// Something to know about an answer, though the job succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub(crate) code: DiagnosticCode,
    /// The name that it is about, such as a node or a file. Empty if it is about the whole model.
    pub subject: String,
    /// A sentence for people, whose wording may change.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(code: DiagnosticCode, subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code, subject: subject.into(), message: message.into() }
    }

    /// What kind of thing it says, such as `UNKNOWN_OP`. Programs act on this, and never on the message.
    pub fn code(&self) -> &'static str {
        self.code.name()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::DiagnosticCode;

    #[test]
    fn the_manual_lists_exactly_these_codes() {
        let rows = include_str!("../../docs/reference/diagnostics.md").lines();
        let listed: BTreeSet<_> = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
        assert_eq!(listed, DiagnosticCode::NAMES.iter().copied().collect());
    }
}
