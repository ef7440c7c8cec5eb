//! Shows on standard error why a command failed, and picks the exit code.

use std::process::ExitCode;

use unicode_width::UnicodeWidthStr;

use super::error::{Error, Result};
use super::output::{BAD, FAINT, Folded, Output, PLAIN, View, printable, to_json};
use crate::wire::pb;

pub(super) fn report(error: Error, view: View) -> ExitCode {
    let mut out = Output::stderr(view);
    let (written, code) = match error {
        Error::PipeClosed => (Ok(()), 0),
        Error::AnsweredNo => (Ok(()), 1),
        Error::Usage(message) => (out.labelled(BAD, "error", &message), 2),
        Error::Unparsed(error) => (explain_arguments(&mut out, &error), 2),
        Error::Failed { detail, .. } if view.json => (to_json(&*detail).and_then(|json| out.json(json)), 1),
        Error::Failed { detail, text, hint } => (explain(&mut out, &detail, text.as_deref(), hint.as_deref()), 1),
    };
    // There is nowhere left to report a failure to write to standard error.
    let _ = written.and(out.flush());
    ExitCode::from(code)
}

/// Left to itself, clap would echo an argument's escapes, and a wildcard makes arguments of any file's name.
fn explain_arguments(out: &mut Output, error: &clap::Error) -> Result {
    error.render().to_string().lines().try_for_each(|line| match line.strip_prefix("error: ") {
        Some(message) => out.labelled(BAD, "error", message),
        None => out.line(PLAIN, line),
    })
}

fn explain(out: &mut Output, detail: &pb::ErrorDetail, text: Option<&str>, hint: Option<&str>) -> Result {
    if !detail.violations.is_empty() {
        let rows = detail.violations.iter().map(|violation| (violation.subject.clone(), [violation.message.clone()]));
        for Folded { cells: [message], .. } in out.fold(rows) {
            out.labelled(BAD, "refused", &message)?;
        }
        let left_out = usize::try_from(detail.violation_count).unwrap_or(0).saturating_sub(detail.violations.len());
        if left_out > 0 {
            out.line(FAINT, &format!("and {left_out} more"))?;
        }
        return hint.map_or(Ok(()), |hint| out.labelled(FAINT, "hint", hint));
    }
    let label = match detail.reason() {
        pb::Reason::Unspecified => "error".into(),
        reason => format!("error[{}]", reason.as_str_name().trim_start_matches("REASON_")),
    };
    out.labelled(BAD, &label, &detail.message)?;
    if let Some((line, indent)) =
        text.filter(|text| !text.trim().is_empty()).and_then(|text| excerpt(text, detail.line, detail.column))
    {
        let number = detail.line.to_string();
        out.spans(&[(FAINT, &format!(" {number} | ")), (PLAIN, &line)])?;
        out.spans(&[(FAINT, &format!(" {} | ", " ".repeat(number.len()))), (BAD, &format!("{:indent$}^", ""))])?;
    }
    hint.map_or(Ok(()), |hint| out.labelled(FAINT, "hint", hint))
}

/// The part of a line around a column, and the width of what precedes that column.
fn excerpt(text: &str, line: i32, column: i32) -> Option<(String, usize)> {
    const REACH: usize = 80;
    let from_zero = |position: i32| usize::try_from(position).ok()?.checked_sub(1);
    let line: Vec<char> =
        text.replace("\r\n", "\n").split(['\n', '\r']).nth(from_zero(line)?)?.trim_end().chars().collect();
    let column = from_zero(column)?.min(line.len());
    let start = column.saturating_sub(REACH);
    let end = line.len().min(column + REACH);
    let show = |part: &[char]| printable(&String::from_iter(part).replace('\t', "    ")).into_owned();
    let ellipsis = |is_cut| if is_cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(start > 0), show(&line[start..column]));
    let indent = before.width();
    Some((format!("{before}{}{}", show(&line[column..end]), ellipsis(end < line.len())), indent))
}
