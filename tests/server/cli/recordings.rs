//! Replays what a runtime really took, as `conformance/memory` recorded it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::run::local;

pub(super) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Deserialize)]
struct Recording {
    model: String,
    bindings: BTreeMap<String, i64>,
    /// How far the process had grown after each run.
    runs: Vec<i64>,
}

/// Each total as a multiple of what was recorded, in ascending order. None may be under 1. The models are in this
/// folder of `conformance`.
pub(super) fn replayed(file: &str, folder: &str) -> Vec<f64> {
    let lines = std::fs::read_to_string(format!("{ROOT}/conformance/memory/{file}")).unwrap();
    let recordings = lines.lines().map(|line| serde_json::from_str::<Recording>(line).unwrap());
    let mut ratios = Vec::new();
    // Published models are not in the repository. `check_onnxruntime.py` replays those.
    for Recording { model, bindings, runs } in recordings.filter(|one| !one.model.starts_with("hf://")) {
        let path = format!("{ROOT}/conformance/{folder}/{model}");
        let flags: Vec<_> = bindings.iter().map(|(name, value)| format!("--bind={name}={value}")).collect();
        let flags = flags.iter().map(String::as_str);
        let report =
            local(&["fit", &path, "--memory=1TiB", "--json"].into_iter().chain(flags).collect::<Vec<_>>()).json();
        let ratio = report["total"].as_f64().unwrap() / runs[2] as f64;
        assert!(ratio >= 1.0, "{model} at {bindings:?} took {}: {report}", runs[2]);
        ratios.push(ratio);
    }
    ratios.sort_by(f64::total_cmp);
    ratios
}
