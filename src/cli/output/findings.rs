//! The conditions that a program or a graph needs.

use crate::cli::error::Result;
use crate::cli::output::formulas::condition;
use crate::cli::output::units::counted;
use crate::cli::output::{FAINT, NOTICE, Output, PLAIN};
use crate::engine::assignments;
use crate::notation::tensors::unsettled;
use crate::wire::pb;

/// With more conditions than this, the rest wait for `--all`.
pub(crate) const MOST_CONDITIONS: usize = 16;

/// One line for each, such as `runs only if seq <= 512  (view, line 3; not so at seq=513)`.
pub(crate) fn print_findings(out: &mut Output, findings: &[pb::Finding]) -> Result {
    for finding in findings {
        let lead = match finding.is_required {
            true if finding.op == "define" => "where ",
            true => "runs only if ",
            false => "assuming ",
        };
        let place = match finding.line {
            0 => format!("{} {}", finding.op, finding.node),
            line => format!("{}, line {line}", finding.op),
        };
        let example = if finding.fails_at.is_empty() {
            String::new()
        } else {
            format!("; not so at {}", assignments(&finding.fails_at))
        };
        let condition = condition(out, lead.len(), &finding.condition);
        out.spans(&[(NOTICE, lead), (PLAIN, &condition), (FAINT, &format!("  ({}{example})", place.trim()))])?;
    }
    Ok(())
}

/// Like `print_findings`, but a model that has a condition for each layer does not fill the screen.
pub(crate) fn print_model_findings(out: &mut Output, findings: &[pb::Finding]) -> Result {
    let (shown, rest) = findings.split_at(findings.len().min(out.most_rows(MOST_CONDITIONS)));
    print_findings(out, shown)?;
    print_rest(out, rest.len(), "more condition")
}

/// `and 3 more conditions; --all lists them`, unless the count is 0.
pub(crate) fn print_rest(out: &mut Output, count: usize, noun: &str) -> Result {
    if count == 0 {
        return Ok(());
    }
    out.line(FAINT, &format!("and {}; --all lists them", counted(count as i64, noun)))
}

/// One line for each thing that the analysis could not check.
pub(crate) fn print_unchecked(out: &mut Output, signature: &pb::Signature) -> Result {
    for entry in unsettled(signature)? {
        let (text, unless) = (entry.to_string(), entry.unless.to_string());
        let text = match text.strip_suffix(&unless) {
            Some(start) => format!("{start}{}", condition(out, 0, &unless)),
            None => text,
        };
        out.spans(&[(NOTICE, "unchecked "), (PLAIN, &text)])?;
    }
    Ok(())
}
