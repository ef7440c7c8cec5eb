//! Everything about a tensor except its data: shapes, strides, bytes and views, exactly as PyTorch has
//! them, and with dynamic sizes that are never guessed.
//!
//! | Feature | Adds | Start at |
//! |---|---|---|
//! | none | One tensor and the ops on it | [`Descriptor`] |
//! | `models` | Reading a model here or on the hub, sizing it and checking requests against it, with no tokio | `Model` |
//! | `client` | The generated gRPC client | `client` |
//! | `server`, the default | Both of those, and the whole `tensormeta` program | `run` |

// Much of the engine is reached only through the server.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

mod engine;

#[cfg(feature = "models")]
mod api;
#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "client")]
pub mod client;
#[cfg(any(feature = "models", feature = "client"))]
mod encoding;
#[cfg(feature = "models")]
mod formats;
#[cfg(feature = "server")]
mod notation;
#[cfg(feature = "server")]
mod proxy;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod serving;
#[cfg(feature = "models")]
mod source;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "models")]
mod tls;
#[cfg(feature = "client")]
mod wire;

#[cfg(feature = "server")]
pub use cli::run;
pub use engine::{Bounds, Descriptor, Dtype, Error, ErrorDetails, Reason, Size};
#[cfg(feature = "models")]
pub use {
    api::public::{Checked, Finding, Fit, FitOptions, Input, Model, Port, ReadError, ReadErrorKind, Signature},
    api::{Comparison, Compatibility, Growth},
    engine::{Change, ChangeKind, Diagnostic, Effect, Example, ExampleInput, Quantity},
};
