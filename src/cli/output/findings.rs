//! The conditions that a program or a graph needs.

use crate::cli::error::Result;
use crate::cli::output::{FAINT, NOTICE, Output, PLAIN};
use crate::engine::assignments;
use crate::wire::pb;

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
        out.spans(&[(NOTICE, lead), (PLAIN, &finding.condition), (FAINT, &format!("  ({}{example})", place.trim()))])?;
    }
    Ok(())
}
