//! The commands. Adding one takes a file, a variant and an arm.

mod health;

use super::error::{Error, Result};
use super::output::Output;
use crate::server;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run the gRPC server
    Serve(server::Config),
    /// Exit 0 if a server is serving
    Health(health::Health),
}

impl Command {
    pub(super) fn run(self, out: &mut Output) -> Result {
        match self {
            Self::Serve(config) => server::serve(config).map_err(Error::failed),
            Self::Health(command) => command.run(out),
        }
    }
}
