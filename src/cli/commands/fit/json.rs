//! What fits, for scripts.

use serde_json::{Value, json};

use crate::api::fit::FitReport;
use crate::cli::error::Result;
use crate::cli::output::to_json;
use crate::engine::Capacity;
use crate::engine::memory::FitOutcome;
use crate::wire::encode_diagnostic;

pub(super) fn of(report: &FitReport) -> Result<Value> {
    let notes: Vec<_> = report.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
    let mut json = json!({
        "memory": report.memory,
        "runtime": report.runtime.name(),
        "weights": report.weights,
        "cache": report.cache.bytes,
        "activations": report.activations.bytes,
        "overhead": report.overhead.bytes,
        "total": report.total_bytes(),
        "formula": report.cache.formula().or_else(|| report.activations.formula()),
        "largest": null,
        "limit": null,
        "fits": report.fits().ok(),
        "notes": notes,
    });
    match &report.outcome {
        Ok(FitOutcome::Largest { symbol, capacity, limit, .. }) => {
            json["symbol"] = json!(**symbol);
            json["largest"] = json!(capacity.largest());
            json["limit"] = match capacity {
                Capacity::Nothing | Capacity::Memory(_) => json!("memory"),
                Capacity::Model(_) if limit.as_ref().is_none_or(|limit| limit.is_required) => json!("refused"),
                Capacity::Model(_) => json!("unchecked"),
                Capacity::Unlimited => Value::Null,
            };
        }
        Ok(FitOutcome::Trade { symbol, others, rows }) => {
            let row = |(most, capacity): (&i64, &Capacity)| {
                let bounds: Value = others.iter().map(|name| (&**name, *most)).collect();
                json!({ "bounds": bounds, "largest": capacity.largest() })
            };
            json["symbol"] = json!(**symbol);
            json["trade"] = rows.iter().map(row).collect();
        }
        Ok(FitOutcome::Verdict { .. } | FitOutcome::Unbounded(_)) | Err(_) => {}
    }
    let diagnostics = report.diagnostics.iter().map(|diagnostic| to_json(&encode_diagnostic(diagnostic.clone())));
    json["diagnostics"] = diagnostics.collect::<Result<_>>()?;
    Ok(json)
}
