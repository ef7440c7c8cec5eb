//! `tensormeta completions`

use clap::CommandFactory;

use crate::cli::Cli;
use crate::cli::error::Result;
use crate::cli::output::Output;

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self, out: &mut Output) -> Result {
        // The generator panics if a write fails, so it gets a buffer and not a pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tensormeta", &mut script);
        out.verbatim(&script)
    }
}
