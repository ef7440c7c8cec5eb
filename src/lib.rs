//! Everything about a tensor except its data: shapes, strides, bytes and views, exactly as PyTorch has
//! them, and with dynamic sizes that are never guessed.
//!
//! Start at [`Descriptor`]. With `default-features = false` the crate is this engine alone. The `server`
//! feature adds `run`, which is the whole `tensormeta` program, its gRPC server included.

// Much of the engine is reached only through the server.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

mod engine;

#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "server")]
mod formats;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod wire;

#[cfg(feature = "server")]
pub use cli::run;
pub use engine::{Bounds, Descriptor, Dtype, Error, ErrorDetails, Reason, Size};
