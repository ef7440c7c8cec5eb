//! The models that a folder holds, for a user who must choose one.

use super::error::{Candidate, Problem};
use super::shards::ShardSet;
use crate::source::Location;

/// A message names no more than these.
const MAX_CANDIDATES: usize = 64;

/// `models` are names in the folder, in order. The shards of one model make one candidate.
pub(super) fn among(folder: &Location, names: &[String], models: &[&String]) -> Vec<Candidate> {
    let mut sets = Vec::new();
    let mut candidates = Vec::new();
    for &name in models {
        let shards = ShardSet::of(name);
        if sets.iter().any(|set: &ShardSet| set.contains(name)) {
            continue;
        }
        if candidates.len() > MAX_CANDIDATES {
            break;
        }
        sets.extend(shards);
        // An ONNX file's external data is named after it, as in `model.onnx_data`.
        let parts =
            names.iter().filter(|other| other.starts_with(name) || shards.is_some_and(|set| set.contains(other)));
        let nbytes = if name.ends_with(".json") { None } else { total_length(folder, parts) };
        candidates.push(Candidate { name: name.clone(), uri: folder.join(name).to_string(), nbytes });
    }
    candidates
}

/// The same for a subfolder. If it holds one model, the subfolder itself is the candidate.
pub(super) fn below(subfolder: &Location, names: &[String], models: &[&String]) -> Vec<Candidate> {
    let mut candidates = among(subfolder, names, models);
    if let [Candidate { nbytes, .. }] = candidates[..] {
        let shards = names.iter().filter(|name| name.ends_with(".safetensors"));
        let nbytes = nbytes.or_else(|| total_length(subfolder, shards));
        return vec![Candidate { name: subfolder.name().into(), uri: subfolder.to_string(), nbytes }];
    }
    for candidate in &mut candidates {
        candidate.name = format!("{}/{}", subfolder.name(), candidate.name);
    }
    candidates
}

fn total_length<'a>(folder: &Location, mut names: impl Iterator<Item = &'a String>) -> Option<u64> {
    names.try_fold(0_u64, |total, name| total.checked_add(folder.join(name).length().ok()?))
}

/// `complaint` is followed by the list, if there is anything to list.
pub(super) fn choose(complaint: &str, candidates: impl IntoIterator<Item = Candidate>) -> Problem {
    let mut candidates: Vec<_> = candidates.into_iter().take(MAX_CANDIDATES + 1).collect();
    if candidates.is_empty() {
        return Problem::Invalid(complaint.into());
    }
    let more = if candidates.len() > MAX_CANDIDATES { ", and more" } else { "" };
    candidates.truncate(MAX_CANDIDATES);
    let entry = |Candidate { name, nbytes, .. }: &Candidate| match nbytes {
        Some(nbytes) => format!("{name} ({})", with_unit(*nbytes)),
        None => name.clone(),
    };
    let list = candidates.iter().map(entry).collect::<Vec<_>>().join(", ");
    Problem::SeveralModels { message: format!("{complaint}: {list}{more}"), candidates }
}

fn with_unit(nbytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(bits, _)| nbytes >> bits > 0) {
        Some((bits, unit)) => format!("{:.2} {unit}", nbytes as f64 / (1_u64 << bits) as f64),
        None => format!("{nbytes} B"),
    }
}
