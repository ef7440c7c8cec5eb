//! The runtimes whose memory is known, and the models that each loads.

use crate::api::model::{Model, ModelError};
use crate::engine::checkpoint::CheckpointSettings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Runtime {
    /// A session with default options on a CPU, loaded and warm.
    #[expect(clippy::enum_variant_names, reason = "that is its name")]
    OnnxRuntime,
    /// `generate`, or another model's forward pass, for a padded batch on one GPU.
    Transformers,
    /// A context on a CPU, with `-c batch*seq -np batch`.
    LlamaCpp,
    /// The module that `torch.export.load` gives, run op by op on a CPU.
    PyTorch,
    /// It neither fuses ops nor keeps spare memory, and it loads every format.
    Ideal,
}

impl Runtime {
    /// A model's default is the first of these that loads it.
    pub(crate) const ALL: &[Self] =
        &[Self::OnnxRuntime, Self::Transformers, Self::LlamaCpp, Self::PyTorch, Self::Ideal];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OnnxRuntime => "onnxruntime",
            Self::Transformers => "transformers",
            Self::LlamaCpp => "llama.cpp",
            Self::PyTorch => "pytorch",
            Self::Ideal => "ideal",
        }
    }

    pub(in crate::api) fn loads(self, model: &Model) -> bool {
        match self {
            Self::OnnxRuntime => model.loading_nbytes.is_some(),
            Self::Transformers => model.is_for_transformers(),
            Self::LlamaCpp => matches!(model.settings, Some(Ok(CheckpointSettings::Gguf(_)))),
            Self::PyTorch => model.eager_loading_nbytes.is_some(),
            Self::Ideal => true,
        }
    }

    /// The runtime that was asked for, or else the model's default.
    pub(super) fn chosen(model: &Model, asked: Option<Self>) -> Result<Self, ModelError> {
        let able: Vec<_> = Self::ALL.iter().copied().filter(|runtime| runtime.loads(model)).collect();
        match asked {
            None => Ok(able.first().copied().unwrap_or(Self::Ideal)),
            Some(runtime) if able.contains(&runtime) => Ok(runtime),
            Some(runtime) => {
                let able: Vec<_> = able.into_iter().map(Self::name).collect();
                Err(ModelError::Misuse(format!(
                    "{} does not load a model of this format; give --runtime {}",
                    runtime.name(),
                    able.join(" or ")
                )))
            }
        }
    }
}
