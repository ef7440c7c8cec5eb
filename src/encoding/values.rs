//! Counts, truths, findings and diagnostics as messages.

use super::pb;
use crate::engine::{Diagnostic, Finding, Quantity, Totals, Truth};

pub(crate) fn encode_truth(truth: Truth) -> i32 {
    match truth {
        Truth::Always => pb::Truth::Always,
        Truth::Never => pb::Truth::Never,
        Truth::Depends => pb::Truth::Depends,
    }
    .into()
}

pub(crate) fn encode_quantity(Quantity { exact, bounds }: &Quantity) -> pb::Quantity {
    let kind = exact.as_ref().map(|size| {
        size.as_int().map_or_else(|| pb::quantity::Kind::Expr(size.to_string()), pb::quantity::Kind::Value)
    });
    pb::Quantity { kind, lower_bound: bounds.lower, upper_bound: bounds.upper }
}

pub(crate) fn encode_finding(finding: &Finding) -> pb::Finding {
    pb::Finding {
        condition: finding.condition.to_string(),
        is_required: finding.is_required,
        op: finding.op.clone(),
        node: finding.node.clone(),
        line: finding.line.cast_signed(),
        fails_at: finding.fails_at.clone(),
    }
}

pub(crate) fn encode_totals(Totals { count, numel, nbytes, .. }: &Totals) -> pb::TensorTotals {
    pb::TensorTotals { count: *count, numel: Some(encode_quantity(numel)), nbytes: Some(encode_quantity(nbytes)) }
}

pub(crate) fn encode_diagnostic(Diagnostic { code, subject, message }: Diagnostic) -> pb::Diagnostic {
    pb::Diagnostic { code: code.name().into(), subject, message }
}
