//! safetensors: one file, or an index with its shards.

mod header;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::detect::{Format, open_model};
use super::error::{Error, Problem, in_file, invalid};
use super::files::names_in;
use super::json::without_infinities;
use super::model::Model;
use super::shards::ShardSet;
pub(super) use header::check_length;

#[derive(serde::Deserialize)]
struct Index {
    /// The shard of each tensor.
    weight_map: BTreeMap<String, String>,
}

pub(super) fn read_single(file: impl Read, length: u64, path: &Path) -> Result<Model, Problem> {
    let mut model = Model::default();
    for tensor in header::read(file, length)? {
        model.add(tensor.name, tensor.dtype, &tensor.shape)?;
    }
    if let Some(ShardSet { count: count @ 2.., .. }) = ShardSet::of_path(path) {
        model.warn(format!("this is one shard of {count}; name their folder or their index to read them all"));
    }
    Ok(model)
}

/// Reads the shards that the name of one of them counts, where there is no index.
pub(super) fn read_numbered(member: &Path, mut progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    let mut model = Model::default();
    let shards: Vec<_> = ShardSet::of_path(member).into_iter().flat_map(|set| set.paths_beside(member)).collect();
    for (done, shard) in shards.iter().enumerate() {
        progress(done, shards.len());
        in_file(shard, || add_shard(&mut model, shard, "the other shards' names count this one", |_| true))?;
    }
    Ok(model)
}

pub(super) fn read_indexed(text: &str, path: &Path, mut progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    let index = in_file(path, || read_index(text))?;
    let shards: BTreeSet<&String> = index.weight_map.values().collect();
    let mut model = Model::default();
    for (done, &shard) in shards.iter().enumerate() {
        progress(done, shards.len());
        // Beside the index as it was named: in the Hugging Face cache, links lead to another folder.
        let shard_path = path.with_file_name(shard);
        // The index settles which copy of a repeated tensor counts.
        let counts = |name: &str| index.weight_map.get(name).is_none_or(|home| home == shard);
        in_file(&shard_path, || add_shard(&mut model, &shard_path, "the index names this shard", counts))?;
    }
    if let Some((name, shard)) = index.weight_map.iter().find(|(name, _)| !model.tensors.contains_key(*name)) {
        return in_file(path, || invalid(format!("the index puts `{name}` in {shard}, which has no such tensor")));
    }
    // A folder that cannot be listed only costs the warning.
    let mut left_out = path.parent().and_then(|folder| names_in(folder).ok()).unwrap_or_default();
    left_out.retain(|name| name.ends_with(".safetensors") && !shards.contains(name));
    if let [first, others @ ..] = &left_out[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        model.warn(format!("the index leaves out {first}{others}, whose tensors are not counted"));
    }
    Ok(model)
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
fn add_shard(model: &mut Model, path: &Path, reason: &str, counts: impl Fn(&str) -> bool) -> Result<(), Problem> {
    if !path.try_exists()? {
        return invalid(format!("{reason}, but it is missing; download it too"));
    }
    let (file, length, Format::Safetensors) = open_model(path)? else {
        return invalid(format!("{reason}, but it is not a safetensors file"));
    };
    let mut tensors = header::read(file, length)?.into_iter().filter(|tensor| counts(&tensor.name));
    tensors.try_for_each(|tensor| model.add(tensor.name, tensor.dtype, &tensor.shape))
}
