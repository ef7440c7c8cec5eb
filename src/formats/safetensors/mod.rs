//! safetensors: one file, or an index with its shards.

mod header;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::detect::{Format, open_model};
use super::error::{Error, Problem, in_file, invalid};
use super::json::without_infinities;
use super::settings;
use super::shards::{Progress, ShardSet};
use super::weights::{Checkpoint, Weights};
use crate::engine::{Diagnostic, DiagnosticCode};
use crate::source::{Location, OpenFile};
pub(super) use header::check_length;

#[derive(serde::Deserialize)]
struct Index {
    /// The shard of each tensor.
    weight_map: BTreeMap<String, String>,
}

pub(super) fn read_single(location: &Location, file: OpenFile) -> Result<Checkpoint, Problem> {
    let mut weights = Weights::default();
    for tensor in header::read(file.reader, file.length)? {
        weights.add(tensor.name, tensor.dtype, &tensor.shape)?;
    }
    let mut diagnostics = Vec::new();
    if let Some(ShardSet { count: count @ 2.., .. }) = ShardSet::of(&location.name()) {
        let message = format!("this is one shard of {count}; name their folder or their index to read them all");
        diagnostics.push(Diagnostic::new(DiagnosticCode::OneShard, location.name(), message));
    }
    Ok(Checkpoint { weights, settings: settings::beside(location), diagnostics })
}

/// Reads the shards that the name of one of them counts, where there is no index.
pub(super) fn read_numbered(member: &Location, progress: Progress) -> Result<Checkpoint, Error> {
    let mut weights = Weights::default();
    if let Some(shards) = ShardSet::of(&member.name()) {
        for (done, shard) in shards.beside(member).enumerate() {
            progress(done, shards.count);
            in_file(&shard, || add_shard(&mut weights, &shard, "the other shards' names count this one", |_| true))?;
        }
    }
    Ok(Checkpoint { weights, settings: settings::beside(member), diagnostics: Vec::new() })
}

/// `text` is the index, which lies at `location`.
pub(super) fn read_indexed(location: &Location, text: &str, progress: Progress) -> Result<Checkpoint, Error> {
    let index = in_file(location, || read_index(text))?;
    let shards: BTreeSet<&String> = index.weight_map.values().collect();
    let mut weights = Weights::default();
    for (done, &name) in shards.iter().enumerate() {
        progress(done, shards.len());
        // The shard is beside the index as it was named. In the Hugging Face cache, links lead to another folder.
        let shard = location.sibling(name);
        // The index settles which copy of a repeated tensor counts.
        let counts = |tensor: &str| index.weight_map.get(tensor).is_none_or(|home| home == name);
        in_file(&shard, || add_shard(&mut weights, &shard, "the index names this shard", counts))?;
    }
    if let Some((name, shard)) = index.weight_map.iter().find(|(name, _)| !weights.tensors.contains_key(*name)) {
        return in_file(location, || invalid(format!("the index puts `{name}` in {shard}, which has no such tensor")));
    }
    let diagnostics = Vec::from_iter(left_out(&location.folder(), &shards));
    Ok(Checkpoint { weights, settings: settings::beside(location), diagnostics })
}

/// Warns of the safetensors files in the folder that are not among the index's shards.
fn left_out(folder: &Location, shards: &BTreeSet<&String>) -> Option<Diagnostic> {
    // A folder that cannot be listed only costs the warning.
    let mut names = folder.list().ok()?;
    names.retain(|name| name.ends_with(".safetensors") && !shards.contains(name));
    let (first, others) = names.split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let message = format!("the index leaves out {first}{others}, whose tensors are not counted");
    Some(Diagnostic::new(DiagnosticCode::ShardNotInIndex, first, message))
}

fn read_index(text: &str) -> Result<Index, Problem> {
    let mut index: Index = serde_json::from_str(&without_infinities(text, "null"))
        .or_else(|error| invalid(format!("this is not an index of safetensors shards, or a signature: {error}")))?;
    for shard in index.weight_map.values_mut() {
        // With one spelling, each shard is read once.
        let parts = || Path::new(shard).components().filter(|part| *part != Component::CurDir);
        if !parts().all(|part| matches!(part, Component::Normal(_))) {
            return invalid(format!("the shard `{shard}` lies outside the index's folder"));
        }
        *shard = parts().collect::<PathBuf>().display().to_string();
    }
    Ok(index)
}

/// `reason` says why the shard should be there.
fn add_shard(
    weights: &mut Weights,
    shard: &Location,
    reason: &str,
    counts: impl Fn(&str) -> bool,
) -> Result<(), Problem> {
    if shard.is_missing() {
        return invalid(format!("{reason}, but it is missing; download it too"));
    }
    let (file, Format::Safetensors) = open_model(shard)? else {
        return invalid(format!("{reason}, but it is not a safetensors file"));
    };
    for tensor in header::read(file.reader, file.length)? {
        if counts(&tensor.name) {
            weights.add(tensor.name, tensor.dtype, &tensor.shape)?;
        }
    }
    Ok(())
}
