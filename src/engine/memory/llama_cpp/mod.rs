//! What llama.cpp allocates on a CPU for a GGUF file, with `-c batch*seq -np batch` and its other defaults.
//!
//! `model` reads the layers from the keys and from the architecture's row in `architectures`. The cache follows from
//! those alone. `blocks` composes the graph of one step from the tensors' shapes, and `ggml` allocates it. The rules are
//! those of build 9222.

mod architectures;
mod blocks;
mod cache;
mod compute;
mod file;
mod ggml;
mod model;
mod overhead;
mod parts;

pub(crate) use cache::CACHE_DTYPES;
pub(crate) use parts::{DEFAULT_CHUNK, LlamaCpp, MAX_CHUNK};
