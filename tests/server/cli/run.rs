//! Runs the program and keeps what it printed.

use std::net::TcpListener;
use std::process::{Command, Output};

use serde_json::Value;

use crate::support::{Server, command};

#[derive(Debug, PartialEq)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self { code: status.code(), out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() }
    }
}

impl Ran {
    /// Standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Expects this exit code, nothing on standard output, and these words on standard error.
    #[track_caller]
    pub fn fails(self, code: i32, words: &str) -> String {
        assert!(
            self.code == Some(code) && self.out.is_empty() && self.err.contains(words),
            "wanted {words:?}: {self:?}"
        );
        self.err
    }
}

pub fn tensormeta(args: &[&str]) -> Command {
    let mut command = command();
    command.args(args).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

pub fn finish(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// Only for commands that need no server, or that name one.
pub fn local(args: &[&str]) -> Ran {
    finish(&mut tensormeta(args))
}

pub fn remote(server: &Server, args: &[&str]) -> Ran {
    finish(tensormeta(args).args(["--server", &server.url()]))
}

/// A port that we hold and never answer on, and its URL.
pub fn silent_port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// The lines with single spaces, for tests that are not about alignment.
pub fn rows(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
pub fn assert_rows(text: &str, expected: &[&str]) {
    let rows = rows(text);
    for row in expected {
        assert!(rows.iter().any(|found| found == row), "no row {row:?} in:\n{text}");
    }
}
