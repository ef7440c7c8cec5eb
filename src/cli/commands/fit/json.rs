//! What fits, for scripts. Unlike protobuf's JSON, it has its numbers as numbers.

use serde_json::{Value, json};

use crate::cli::error::Result;
use crate::cli::output::to_json;
use crate::wire::pb::{self, FitLimit};

pub(super) fn of(answer: &pb::FitModelResponse) -> Result<Value> {
    let notes: Vec<_> = answer.notes.iter().map(|note| &note.message).collect();
    let limit = match answer.limit() {
        FitLimit::Unspecified => None,
        FitLimit::Memory => Some("memory"),
        FitLimit::Refused => Some("refused"),
        FitLimit::Unchecked => Some("unchecked"),
    };
    let mut json = json!({
        "memory": answer.memory_nbytes,
        "runtime": answer.runtime,
        "weights": answer.weight_nbytes,
        "cache": answer.cache_nbytes,
        "activations": answer.activation_nbytes,
        "overhead": answer.overhead_nbytes,
        "total": answer.total_nbytes,
        "formula": answer.formulas.get("cache").or(answer.formulas.get("activations")),
        "largest": answer.largest,
        "limit": limit,
        "fits": answer.fits,
        "notes": notes,
    });
    if !answer.symbol.is_empty() {
        json["symbol"] = json!(answer.symbol);
    }
    if !answer.traded_symbols.is_empty() {
        let row = |row: &pb::FitTrade| {
            let bounds: Value = answer.traded_symbols.iter().map(|name| (name, row.bound)).collect();
            json!({ "bounds": bounds, "largest": row.largest })
        };
        json["trade"] = answer.trade.iter().map(row).collect();
    }
    json["diagnostics"] = answer.notes.iter().map(to_json).collect::<Result<_>>()?;
    Ok(json)
}
