//! GGUF, versions 2 and 3: one file, or all the parts of a split one.

#[cfg(test)]
mod fuzz;
mod header;
mod types;

use std::path::Path;

use super::cache;
use super::error::{Error, Problem, in_file, invalid};
use super::files::open;
use super::model::Model;
use super::shards::ShardSet;
use header::Header;

/// Reads the file, and the other parts beside it if it is one of several.
pub(super) fn read(path: &Path, mut progress: impl FnMut(usize, usize)) -> Result<Model, Error> {
    let named = in_file(path, || open(path).and_then(|(file, length)| header::read(file, length)))?;
    let count = match named.number("split.count") {
        Some(count @ 2..) => count,
        _ => return Ok(named.into_model()),
    };
    let Some(parts) = ShardSet::of_path(path).filter(|parts| parts.count == count) else {
        let advice = format!("give them their names, from NAME-00001-of-{count:05}.gguf on");
        return in_file(path, || {
            invalid(format!("this is one of {count} parts, and its name does not say so; {advice}"))
        });
    };
    let mut model = Model::default();
    for (index, part) in parts.paths_beside(path).enumerate() {
        progress(index, count);
        in_file(&part, || read_part(&part, index, count)?.add_to(&mut model))?;
    }
    match named.number("split.tensors.count") {
        Some(stated) if stated != model.tensors.len() => in_file(path, || {
            invalid(format!("the parts have {} tensors, but split.tensors.count is {stated}", model.tensors.len()))
        }),
        _ => Ok(model),
    }
}

fn read_part(path: &Path, index: usize, count: usize) -> Result<Header, Problem> {
    if !path.try_exists()? {
        return invalid(format!("the model has {count} parts, and this one is missing; download it too"));
    }
    let (file, length) = open(path)?;
    let header = header::read(file, length)?;
    if (header.number("split.no"), header.number("split.count")) != (Some(index), Some(count)) {
        return invalid(format!("its keys do not say that this is part {} of {count}", index + 1));
    }
    Ok(header)
}

impl Header {
    fn number(&self, key: &str) -> Option<usize> {
        self.keys.get(key)?.as_u64()?.try_into().ok()
    }

    fn into_model(self) -> Model {
        Model { cache: Some(cache::from_gguf(&self.keys)), ..self.model }
    }

    fn add_to(self, model: &mut Model) -> Result<(), Problem> {
        // The first part has the model's keys.
        model.cache.get_or_insert_with(|| cache::from_gguf(&self.keys));
        self.model.tensors.into_iter().try_for_each(|(name, tensor)| model.insert(name, tensor))
    }
}
