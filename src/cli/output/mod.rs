//! Everything that commands print passes through here, so no name can carry a terminal escape.

pub(super) mod comparison;
pub(super) mod findings;
pub(super) mod formulas;
mod table;
pub(super) mod tensors;

use std::cell::Cell;
use std::io::{self, BufWriter, Write};
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use prost_reflect::{DescriptorPool, DynamicMessage};
use terminal_size::{Width, terminal_size_of};
use unicode_width::UnicodeWidthStr;

use super::error::{Error, Result};
pub(super) use crate::api::printable;
use crate::engine::{Diagnostic, DiagnosticCode};
use crate::notation::fold;
pub(super) use crate::notation::fold::Folded;
pub(super) use crate::notation::units;
use crate::wire::{self, pb};
pub(super) use table::Table;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const NOTICE: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

/// The width that formulas must fit when the output is no terminal.
const DEFAULT_WIDTH: usize = 100;

// How the user wants an answer shown. A doc comment here would become the program's description.
#[derive(Clone, Copy, Default, clap::Args)]
pub(super) struct View {
    /// Print proto JSON instead of text
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// Print formulas even if they are wider than the screen
    #[arg(long, global = true, display_order = 101)]
    pub formulas: bool,
    /// Give every port, tensor and condition a line, and fold none as past.{0..29}.key
    #[arg(long, global = true, display_order = 102)]
    pub all: bool,
}

pub(super) struct Output {
    /// Drops the styles unless it is a terminal that wants colour.
    stream: BufWriter<Box<dyn Write>>,
    view: View,
    /// In columns.
    width: usize,
    has_withheld_formula: Cell<bool>,
    /// Those that wait to be printed as part of the JSON.
    diagnostics: Vec<pb::Diagnostic>,
}

impl Output {
    pub(super) fn stdout(view: View) -> Self {
        let width = terminal_size_of(io::stdout()).map_or(DEFAULT_WIDTH, |(Width(columns), _)| columns.into());
        Self::new(Box::new(anstream::stdout()), view, width)
    }

    pub(super) fn stderr(view: View) -> Self {
        Self::new(Box::new(anstream::stderr()), view, DEFAULT_WIDTH)
    }

    fn new(stream: Box<dyn Write>, view: View, width: usize) -> Self {
        let stream = BufWriter::new(stream);
        Self { stream, view, width, has_withheld_formula: Cell::new(false), diagnostics: Vec::new() }
    }

    pub(super) fn is_json(&self) -> bool {
        self.view.json
    }

    /// Whether to print a formula that would start after `indent` columns. If not, `finish` says how to see it.
    pub(super) fn has_room(&self, indent: usize, formula: &str) -> bool {
        let has_room = self.view.formulas || indent + formula.width() <= self.width;
        if !has_room {
            self.has_withheld_formula.set(true);
        }
        has_room
    }

    /// `usual`, unless the user asked to see everything.
    pub(super) fn most_rows(&self, usual: usize) -> usize {
        if self.view.all { usize::MAX } else { usual }
    }

    /// Like `most_rows`, for rows that are formulas.
    pub(super) fn most_formulas(&self, usual: usize) -> usize {
        if self.view.formulas { usize::MAX } else { self.most_rows(usual) }
    }

    /// Takes rows, each a name and its other cells, and makes one of those that differ only in a number of the name.
    pub(super) fn fold<const CELLS: usize>(
        &self,
        rows: impl IntoIterator<Item = (String, [String; CELLS])>,
    ) -> Vec<Folded<CELLS>> {
        if self.view.all { fold::unfolded(rows) } else { fold::fold(rows) }
    }

    /// `a, past.{0..29}.key`
    pub(super) fn fold_names(&self, names: &[String]) -> String {
        let rows = self.fold(names.iter().map(|name| (name.clone(), [])));
        rows.into_iter().map(|row| row.name).collect::<Vec<_>>().join(", ")
    }

    /// Prints a response as JSON if that was asked for, and otherwise as `text` does.
    pub(super) fn response<M: prost::Name>(&mut self, response: &M, text: impl FnOnce(&mut Self) -> Result) -> Result {
        if self.is_json() { self.json(to_json(response)?) } else { text(self) }
    }

    /// Shows diagnostics on standard error. With `--json` they wait to be part of the answer, or of the `ErrorDetail`
    /// if the command fails.
    pub(super) fn diagnose(&mut self, diagnostics: &[Diagnostic]) {
        self.diagnose_encoded(diagnostics.iter().cloned().map(wire::encode_diagnostic).collect());
    }

    pub(super) fn diagnose_encoded(&mut self, diagnostics: Vec<pb::Diagnostic>) {
        if self.is_json() {
            self.diagnostics.extend(diagnostics);
        } else {
            show_diagnostics(&diagnostics);
        }
    }

    /// The diagnostics that still wait to be printed.
    pub(super) fn take_diagnostics(&mut self) -> Vec<pb::Diagnostic> {
        std::mem::take(&mut self.diagnostics)
    }

    /// Prints an object. The diagnostics that waited for it go ahead of any that it has under `diagnostics`.
    pub(super) fn json(&mut self, mut value: serde_json::Value) -> Result {
        let waiting = self.take_diagnostics();
        if !waiting.is_empty() {
            show_diagnostics(&waiting);
            let mut diagnostics = waiting.iter().map(to_json).collect::<Result<Vec<_>>>()?;
            if let Some(own) = value["diagnostics"].as_array_mut() {
                diagnostics.append(own);
            }
            value["diagnostics"] = diagnostics.into();
        }
        format!("{value:#}").lines().try_for_each(|line| self.line(PLAIN, line))
    }

    /// One line made of styled parts.
    pub(super) fn spans(&mut self, spans: &[(Style, &str)]) -> Result {
        for (style, text) in spans.iter().filter(|(_, text)| !text.is_empty()) {
            write!(self.stream, "{style}{}{style:#}", printable(text)).map_err(unwritable)?;
        }
        writeln!(self.stream).map_err(unwritable)
    }

    pub(super) fn line(&mut self, style: Style, text: &str) -> Result {
        self.spans(&[(style, text)])
    }

    pub(super) fn blank(&mut self) -> Result {
        self.spans(&[])
    }

    /// A line such as `warning: text`.
    pub(super) fn labelled(&mut self, style: Style, label: &str, text: &str) -> Result {
        self.spans(&[(style, label), (PLAIN, ": "), (PLAIN, text)])
    }

    /// For text that is all our own.
    pub(super) fn verbatim(&mut self, text: &[u8]) -> Result {
        self.stream.write_all(text).map_err(unwritable)
    }

    /// Ends a command's output.
    pub(super) fn finish(&mut self) -> Result {
        if self.has_withheld_formula.take() {
            self.labelled(FAINT, "note", "--formulas shows the formulas that are wider than the screen")?;
        }
        self.flush()
    }

    pub(super) fn flush(&mut self) -> Result {
        self.stream.flush().map_err(unwritable)
    }
}

/// Tells the user something on standard error. The command goes on even if nobody is reading.
pub(super) fn remark(style: Style, label: &str, text: &str) {
    let _ = Output::stderr(View::default()).labelled(style, label, text);
}

pub(super) fn show_diagnostics(diagnostics: &[pb::Diagnostic]) {
    for pb::Diagnostic { code, message, .. } in diagnostics {
        if code == DiagnosticCode::LabelRenamed.name() {
            remark(FAINT, "renamed", message);
        } else if code == DiagnosticCode::ModelSkipped.name() {
            remark(NOTICE, "skipped", message);
        } else {
            remark(NOTICE, "warning", message);
        }
    }
}

fn unwritable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::PipeClosed,
        _ => Error::failed(format!("cannot write the output: {error}")),
    }
}

/// A message of the contract as proto JSON.
pub(super) fn to_json<M: prost::Name>(message: &M) -> Result<serde_json::Value> {
    static CONTRACT: LazyLock<Option<DescriptorPool>> =
        LazyLock::new(|| DescriptorPool::decode(wire::DESCRIPTORS).ok());
    let descriptor = CONTRACT.as_ref().and_then(|contract| contract.get_message_by_name(&M::full_name()));
    let descriptor = descriptor.ok_or_else(|| Error::failed(format!("the contract has no {}", M::NAME)))?;
    let message = DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice()).map_err(Error::failed)?;
    serde_json::to_value(message).map_err(Error::failed)
}
