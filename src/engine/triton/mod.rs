//! What Triton Inference Server makes of a model: its config's ports, joined with its graph's signature or composed
//! from the steps of an ensemble.

mod batching;
mod completion;
mod config;
mod ensemble;
mod join;
mod loading;
mod ports;
mod versions;

pub(crate) use config::{BatchInput, BatchInputKind, Config, InstanceGroup, PortConfig, Step, VARIABLE};
pub(crate) use ensemble::{Callee, signature as ensemble_signature};
pub(crate) use versions::VersionPolicy;
