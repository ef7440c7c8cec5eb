//! The gRPC server.
//!
//! A call comes in through `transport`, passes the layers of `stack`, and is measured and given a thread by
//! `intake`. Then `services` hands it to `questions` or to `catalog`.

mod catalog;
mod config;
mod intake;
mod lifecycle;
mod limits;
mod methods;
pub(crate) mod questions;
mod quota;
mod services;
mod stack;
mod telemetry;
#[cfg(test)]
mod tests;
mod transport;

use std::path::Path;
use std::sync::Arc;

pub(crate) use config::Config;
pub(crate) use lifecycle::serve;
use tokio_util::sync::CancellationToken;

use self::intake::Intake;
use self::quota::Quota;
use self::services::{Context, Routes};
use self::stack::{Admission, Tokens};
use self::telemetry::Metrics;

/// As much as a main thread has, so that the engine's limits on nesting hold on every thread.
const STACK_BYTES: usize = 8 * 1024 * 1024;

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StartError(String);

impl StartError {
    fn file(flag: &str, path: &Path, cause: impl std::fmt::Display) -> Self {
        Self(format!("cannot use {flag} {path:?}: {cause}"))
    }
}

impl From<std::io::Error> for StartError {
    fn from(error: std::io::Error) -> Self {
        Self(format!("cannot start: {error}"))
    }
}

/// What all connections share.
struct Shared {
    tokens: Option<Tokens>,
    connections: Quota,
    admission: Admission,
    intake: Intake,
    metrics: Arc<Metrics>,
    /// Cancelled at SIGTERM.
    draining: CancellationToken,
    /// Cancelled when the time to drain is up.
    closing: CancellationToken,
}

impl Shared {
    fn new(routes: Routes, tokens: Option<Tokens>, max_connections: usize, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            tokens,
            connections: Quota::new("connections", max_connections, &metrics),
            admission: Admission::new(&metrics),
            intake: Intake::new(routes, &metrics),
            metrics,
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
        })
    }
}
