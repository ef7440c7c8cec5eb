//! `tensormeta eval`

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anstyle::Style;

use crate::cli::arguments::{Symbols, distinct, integer, named, tensor_ref};
use crate::cli::ask::{ask, unexpected_answer};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::output::findings::print_findings;
use crate::cli::output::formulas::amount;
use crate::cli::output::units::{bytes, exact_bytes};
use crate::cli::output::{FAINT, NOTICE, Output, PLAIN, Table};
use crate::engine::limits::MAX_PROGRAM_BYTES;
use crate::engine::op_computes;
use crate::notation::tensors::{offset, range, strides, tensor_of, value_text};
use crate::wire::Failure;
use crate::wire::pb::{self, answer, question};

#[derive(clap::Args)]
pub(crate) struct Eval {
    /// Code such as 'f32[4, 6].t().reshape(-1)', or a .py file. Left out or -, standard input is read
    program: Option<String>,
    /// Read the program from this file
    #[arg(long, short, conflicts_with = "program")]
    file: Option<PathBuf>,
    /// Give the program a tensor, such as 'x=f16[batch<=8, 768]'. Repeatable
    #[arg(long, value_name = "NAME=TENSOR", value_parser = named)]
    input: Vec<(String, String)>,
    #[command(flatten)]
    symbols: Symbols,
    /// Give a symbol or a constant a value, such as batch=8, mask=None, self.eps=1e-5 or 'size=(2, 2)'. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = named)]
    bind: Vec<(String, String)>,
    /// State what is known to hold, such as 'seq % 4 == 0'. Repeatable
    #[arg(long, value_name = "CONDITION")]
    constraint: Vec<String>,
    /// Go on past each open condition as though it held, and list them all
    #[arg(long)]
    find_conditions: bool,
    /// Show each line with the tensors that it makes and copies, and the peak of their bytes
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    client: ClientOptions,
}

impl Eval {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let program = self.read_program()?;
        let inputs = distinct("--input", self.input)?;
        let mut constants = distinct("--bind", self.bind)?;
        let mut bindings = BTreeMap::new();
        constants.retain(|name, text| integer(text).map(|value| bindings.insert(name.clone(), value)).is_err());
        let request = pb::EvaluateRequest {
            program: program.clone(),
            inputs: inputs.iter().map(|(name, tensor)| (name.clone(), tensor_ref(tensor))).collect(),
            symbols: self.symbols.encode(),
            bindings,
            constants: constants.clone(),
            trace: self.trace,
            return_partial: self.trace,
            constraints: self.constraint.clone(),
            find_conditions: self.find_conditions,
        };
        let locate = |error: Error| {
            let constraint = self.constraint.iter().find(|text| *text == error.subject());
            let text =
                inputs.get(error.subject()).or(constants.get(error.subject())).or(constraint).unwrap_or(&program);
            error.within(text)
        };
        let answer::Kind::Evaluate(response) =
            ask(&self.client, question::Kind::Evaluate(request.into())).map_err(locate)?
        else {
            return Err(unexpected_answer());
        };
        let printed = out.response(&*response, |out| print(out, &program, &response));
        response.error.map_or(printed, |detail| Err(locate(Failure(Box::new(detail)).into())))
    }

    fn read_program(&self) -> Result<String> {
        let is_file = |text: &str| text.ends_with(".py") || (text.contains(['.', '/']) && Path::new(text).is_file());
        let path = match (&self.file, self.program.as_deref()) {
            (Some(path), _) => path.as_path(),
            (None, Some(text)) if text == "-" || is_file(text) => Path::new(text),
            (None, Some(text)) => return Ok(text.into()),
            (None, None) if io::stdin().is_terminal() => {
                return Err(Error::Usage("give a program, such as 'f32[4, 6].t()', a file, or - to type one".into()));
            }
            (None, None) => Path::new("-"),
        };
        if path == "-" {
            return read_text(io::stdin()).map_err(|error| Error::unreadable(Path::new("standard input"), error));
        }
        File::open(path).and_then(read_text).map_err(|error| Error::unreadable(path, error))
    }
}

fn read_text(source: impl Read) -> io::Result<String> {
    let mut source = source.take(MAX_PROGRAM_BYTES as u64 + 1);
    let text = io::read_to_string(&mut source);
    if source.limit() == 0 {
        return Err(io::Error::other(format!("a program has at most {MAX_PROGRAM_BYTES} bytes")));
    }
    Ok(text?.trim_start_matches('\u{feff}').into())
}

fn print(out: &mut Output, program: &str, response: &pb::EvaluateResponse) -> Result {
    print_steps(out, program, &response.steps)?;
    if let Some(peak) = &response.peak_nbytes {
        out.spans(&[(FAINT, "peak "), (PLAIN, &amount(out, "peak ".len(), Some(peak), exact_bytes))])?;
        out.blank()?;
    }
    if response.error.is_none() {
        print_values(out, response)?;
    }
    print_findings(out, &response.findings)
}

fn print_values(out: &mut Output, response: &pb::EvaluateResponse) -> Result {
    if response.values.iter().all(|value| tensor_of(value).is_none()) {
        let texts: Vec<_> = response.values.iter().map(value_text).collect();
        // A shape reads best as a tuple, but bounds bring commas of their own.
        if (response.is_tuple || texts.len() != 1) && !texts.iter().any(|text| text.contains(',')) {
            return out.line(PLAIN, &format!("({}{})", texts.join(", "), if texts.len() == 1 { "," } else { "" }));
        }
        return texts.iter().try_for_each(|text| out.line(PLAIN, text));
    }
    let mut table = Table::new(&["value", "strides", ">offset"]);
    for value in &response.values {
        let mark = match tensor_of(value).map(|_| value.aliases_input()) {
            Some(pb::Truth::Always) => "view of an input",
            Some(pb::Truth::Never) => "storage of its own",
            Some(pb::Truth::Depends) => "may be a view of an input",
            Some(pb::Truth::Unspecified) | None => "",
        };
        table.marked_row(cells(value), FAINT, mark);
    }
    table.print(out)?;
    let symbols = response.values.iter().filter_map(tensor_of).flat_map(|spec| &spec.symbols);
    let ranges: BTreeSet<_> = symbols.map(range).collect();
    ranges.iter().try_for_each(|range| out.spans(&[(FAINT, "where "), (PLAIN, range)]))
}

/// The ops that give tensors, under the lines that they are written on.
fn print_steps(out: &mut Output, program: &str, steps: &[pb::Step]) -> Result {
    let steps: Vec<_> =
        steps.iter().filter(|step| step.outputs.iter().any(|value| tensor_of(value).is_some())).collect();
    if steps.is_empty() {
        return Ok(());
    }
    let program = program.replace("\r\n", "\n");
    let lines: Vec<_> = program.split(['\n', '\r']).collect();
    let mut table = Table::new(&[">line", "op", "result", "strides", ">offset"]);
    for run in steps.chunk_by(|a, b| a.line == b.line) {
        if let Some(source) = usize::try_from(run[0].line - 1).ok().and_then(|index| lines.get(index)) {
            table.note(FAINT, &format!("{:>4}| {}", run[0].line, source.trim()));
        }
        for step in run {
            let mut heading = [step.line.to_string(), step.op.clone()];
            for output in &step.outputs {
                let (style, mark) = copy_mark(step, output);
                table.marked_row(std::mem::take(&mut heading).into_iter().chain(cells(output)), style, &mark);
            }
        }
    }
    table.print(out).and_then(|()| out.blank())
}

fn cells(value: &pb::Value) -> [String; 3] {
    let spec = tensor_of(value);
    [value_text(value), spec.map(strides).unwrap_or_default(), spec.map(offset).unwrap_or_default()]
}

fn copy_mark(step: &pb::Step, output: &pb::Value) -> (Style, String) {
    let Some(spec) = tensor_of(output) else { return (PLAIN, String::new()) };
    let size = match spec.buffer_nbytes {
        _ if !spec.sym_buffer_nbytes.is_empty() => format!(", {} bytes", spec.sym_buffer_nbytes),
        Some(count) => format!(", {}", bytes(count)),
        None => String::new(),
    };
    let is_filled = ["zeros", "ones", "full", "empty"].iter().any(|word| step.op.contains(word));
    let is_new = op_computes(&step.op) || is_filled || step.inputs.iter().all(|input| tensor_of(input).is_none());
    match step.copies() {
        pb::Truth::Never if step.op.ends_with('_') || step.op == "setitem" => (FAINT, "in place".into()),
        pb::Truth::Never => (FAINT, "view".into()),
        pb::Truth::Always if is_new => (PLAIN, format!("new{size}")),
        pb::Truth::Always => (NOTICE, format!("copy{size}")),
        pb::Truth::Depends | pb::Truth::Unspecified => (NOTICE, format!("may copy{size}")),
    }
}
