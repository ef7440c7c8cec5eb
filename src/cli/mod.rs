//! The command line, one file per command.

mod arguments;
mod ask;
mod client;
mod commands;
mod connection_errors;
mod error;
mod model_file;
mod output;
mod report;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use commands::Command;
use error::Error;
use output::{Output, View};
use report::report;

/// Everything about a tensor except its data: shapes, strides, bytes and model signatures.
#[derive(Parser)]
#[command(name = "tensormeta", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    view: View,
}

/// Runs the `tensormeta` program with these arguments, the first of which is the program's name.
///
/// `["tensormeta", "serve"]` starts the server and returns once it has shut down. The code is 0 for
/// success, 1 for a refusal or a failure, and 2 for wrong usage. This blocks and starts its own
/// runtimes, so call it outside any async runtime.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let parser = Cli::command().mut_subcommands(|command| command.mut_args(client::ignore_empty_variable));
    let cli = match parser.try_get_matches_from(args).and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => return report(Error::unparsed(error), View::default()),
        Err(help) => {
            // Printing fails only if nobody is reading.
            let _ = help.print();
            return ExitCode::SUCCESS;
        }
    };
    let mut out = Output::stdout(cli.view);
    let outcome = cli.command.run(&mut out);
    // Flushed even after a failure, so that partial output comes before the error.
    match outcome.and(out.finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(mut error) => {
            if let Error::Failed { detail, .. } = &mut error {
                detail.diagnostics = out.take_diagnostics();
            }
            report(error, cli.view)
        }
    }
}
