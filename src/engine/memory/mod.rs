//! What a model needs in memory beside its weights, and the sizes at which that fits.

mod cache;
pub(crate) mod llama_cpp;
pub(crate) mod onnxruntime;
mod parts;
mod plan;
pub(crate) mod pytorch;

pub(crate) use cache::{Cache, CheckpointSettings};
pub(crate) use parts::{Part, Parts};
pub(crate) use plan::{ContextLength, FitOutcome, FitProblem};
