//! What a model needs in memory beside its weights, and the sizes at which that fits.

mod curve;
pub(crate) mod llama_cpp;
pub(crate) mod onnxruntime;
mod parts;
mod plan;
pub(crate) mod pytorch;
mod transformers;

pub(crate) use curve::Curve;
pub(crate) use parts::{Part, Parts};
pub(crate) use plan::{ContextLength, FitOutcome, FitProblem};
pub(crate) use transformers::Transformers;
