//! safetensors: one file, or an index with its shards.

mod header;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::{Error, Format, Model, Note, Problem, invalid, open};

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
    let count = path.file_stem().and_then(|stem| stem.to_str()?.rsplit_once("-of-")?.1.parse::<u32>().ok());
    if let Some(count @ 2..) = count {
        let warning = format!("this is one shard of {count}; name their .safetensors.index.json to read them all");
        model.notes.push(Note::Warning(warning));
    }
    Ok(model)
}

pub(super) fn read_sharded(
    file: File,
    length: u64,
    path: &Path,
    mut progress: impl FnMut(usize, usize),
) -> Result<Model, Error> {
    let index = read_index(file, length).map_err(|problem| problem.at(path))?;
    let shards: BTreeSet<&String> = index.weight_map.values().collect();
    let mut model = Model::default();
    for (done, &shard) in shards.iter().enumerate() {
        progress(done, shards.len());
        // Beside the index as it was named: in the Hugging Face cache, links lead to another folder.
        let shard_path = path.with_file_name(shard);
        add_shard(&mut model, &index, shard, &shard_path).map_err(|problem| problem.at(&shard_path))?;
    }
    match index.weight_map.iter().find(|(name, _)| !model.tensors.contains_key(*name)) {
        Some((name, shard)) => {
            Err(Problem::Invalid(format!("the index puts `{name}` in {shard}, which has no such tensor")).at(path))
        }
        None => Ok(model),
    }
}

fn read_index(file: File, length: u64) -> Result<Index, Problem> {
    header::check_length("index", length)?;
    let mut index: Index = match serde_json::from_str(io::read_to_string(file)?.trim_start_matches('\u{feff}')) {
        Ok(index) => index,
        Err(error) if error.is_eof() => return invalid("the index is cut short; download or copy it again"),
        Err(error) => return invalid(format!("this is not an index of safetensors shards: {error}")),
    };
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

fn add_shard(model: &mut Model, index: &Index, shard: &str, path: &Path) -> Result<(), Problem> {
    if !path.try_exists()? {
        return invalid("the index names this shard, but it is missing; download it too");
    }
    let (file, length, Format::Safetensors) = open(path)? else {
        return invalid("the index names this shard, but it is not a safetensors file");
    };
    for tensor in header::read(file, length)? {
        // The index settles which copy of a repeated tensor counts.
        if index.weight_map.get(&tensor.name).is_none_or(|home| home == shard) {
            model.add(tensor.name, tensor.dtype, &tensor.shape)?;
        }
    }
    Ok(())
}
