//! The commands. Adding one takes a file, a variant and an arm.

mod analyze;
mod check;
mod completions;
mod create;
mod delete;
mod describe;
mod diff;
mod eval;
mod expand;
mod fit;
mod health;
mod import;
mod inspect;
mod list;
mod profile;
mod proxy;
mod signature;
mod summary;

use super::error::{Error, Result};
use super::output::Output;
use crate::server;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run the gRPC server
    Serve(server::Config),
    /// Stand before an inference server, and stop requests that would fail or not fit in its memory
    Proxy(Box<proxy::Proxy>),
    /// Show a tensor's shape, strides and bytes
    Describe(describe::Describe),
    /// Show the view that expand gives, or why there is none
    Expand(expand::Expand),
    /// Run PyTorch-style code on metadata alone
    Eval(eval::Eval),
    /// Show a model file's tensors, totals and signature
    Inspect(inspect::Inspect),
    /// Find the largest batch or context at which a model fits in memory
    Fit(fit::Fit),
    /// Work out a model's shapes, its limits on inputs, and its peak of memory
    Analyze(analyze::Analyze),
    /// Store a model file's tensors and signature on a server
    Import(import::Import),
    /// Show a stored signature
    Signature(signature::Signature),
    /// Check a request's shapes, or a range of them, against a stored signature or a model file
    Check(check::Check),
    /// Say whether a new model takes every request that an old one did, and how its memory has changed
    Diff(diff::Diff),
    /// Store a tensor's descriptor on a server
    Create(create::Create),
    /// List the tensors or signatures on a server
    List(list::List),
    /// Show the bytes of stored tensors by dtype and by layer
    Summary(summary::Summary),
    /// Delete tensors or a signature from a server
    Delete(delete::Delete),
    /// Record which ops a server runs, on what shapes and dtypes
    Profile(profile::Profile),
    /// Exit 0 if a server is serving
    Health(health::Health),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub(super) fn run(self, out: &mut Output) -> Result {
        match self {
            Self::Serve(config) => server::serve(config).map_err(Error::failed),
            Self::Proxy(command) => command.run(),
            Self::Describe(command) => command.run(out),
            Self::Expand(command) => command.run(out),
            Self::Eval(command) => command.run(out),
            Self::Inspect(command) => command.run(out),
            Self::Fit(command) => command.run(out),
            Self::Analyze(command) => command.run(out),
            Self::Import(command) => command.run(out),
            Self::Signature(command) => command.run(out),
            Self::Check(command) => command.run(out),
            Self::Diff(command) => command.run(out),
            Self::Create(command) => command.run(out),
            Self::List(command) => command.run(out),
            Self::Summary(command) => command.run(out),
            Self::Delete(command) => command.run(out),
            Self::Profile(command) => command.run(out),
            Self::Health(command) => command.run(out),
            Self::Completions(command) => command.run(out),
        }
    }
}
