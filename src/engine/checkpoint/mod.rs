//! The front end for checkpoints, which hold weights and settings but no graph.
//!
//! `config` and `gguf` read the settings into an `architecture`, `stored` checks that against the tensors, and `blocks`
//! runs it to record the graph. A kind of model that is not listed is not guessed at.

mod analysis;
mod architecture;
mod blocks;
mod config;
mod gguf;
mod inputs;
mod network;
mod ports;
mod quantization;
mod sizes;
mod stored;
mod style;
mod weights;

pub(crate) use config::GENERATION_KEYS;
pub(crate) use network::{CheckpointSettings, Demand, Network, Serving};
pub(crate) use sizes::{BATCH, OptionalSizes, PROMPT, SEQ, TARGET};
