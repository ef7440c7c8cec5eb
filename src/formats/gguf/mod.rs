//! GGUF, versions 2 and 3: one file, or all the parts of a split one.

#[cfg(test)]
mod fuzz;
mod header;
mod types;

use super::error::{Error, Problem, in_file, invalid};
use super::shards::{Progress, ShardSet};
use super::weights::{Checkpoint, Weights};
use crate::engine::checkpoint::CheckpointSettings;
use crate::source::{Location, OpenFile};
use header::Header;

/// Reads the file, and the other parts beside it if it is one of several.
pub(super) fn read(location: &Location, file: OpenFile, progress: Progress) -> Result<Checkpoint, Error> {
    let named = in_file(location, || header::read(file.reader, file.length))?;
    let whole = match named.number("split.count") {
        Some(count @ 2..) => read_parts(location, count, named.number("split.tensors.count"), progress)?,
        _ => named,
    };
    let settings = Ok(CheckpointSettings::Gguf(whole.keys));
    Ok(Checkpoint { weights: whole.weights, settings, diagnostics: Vec::new() })
}

/// The first part's keys, with the tensors of all `count` parts. `member` is any one of them.
fn read_parts(
    member: &Location,
    count: usize,
    stated_tensors: Option<usize>,
    progress: Progress,
) -> Result<Header, Error> {
    let name = member.name();
    let Some(parts) = ShardSet::of(&name).filter(|parts| parts.count == count) else {
        let advice = format!("give them their names, from NAME-00001-of-{count:05}.gguf on");
        let message = format!("this is one of {count} parts, and its name does not say so; {advice}");
        return in_file(member, || invalid(message));
    };
    let mut whole = Header { keys: Default::default(), weights: Weights::default() };
    // A failure comes up again when the part is read.
    Location::read_ahead(parts.beside(member), |part| {
        drop(part.open().map(|file| header::read(file.reader, file.length)))
    });
    for (index, part) in parts.beside(member).enumerate() {
        progress(index, count);
        let header = in_file(&part, || read_part(&part, index, count))?;
        for (name, tensor) in header.weights.tensors {
            in_file(&part, || whole.weights.insert(name, tensor))?;
        }
        if index == 0 {
            whole.keys = header.keys;
        }
    }
    let found = whole.weights.tensors.len();
    match stated_tensors {
        Some(stated) if stated != found => {
            in_file(member, || invalid(format!("the parts have {found} tensors, but split.tensors.count is {stated}")))
        }
        _ => Ok(whole),
    }
}

fn read_part(part: &Location, index: usize, count: usize) -> Result<Header, Problem> {
    if part.is_missing() {
        return invalid(format!("the model has {count} parts, and this one is missing; download it too"));
    }
    let file = part.open()?;
    let header = header::read(file.reader, file.length)?;
    if header.number("split.no") != Some(index) || header.number("split.count") != Some(count) {
        return invalid(format!("its keys do not say that this is part {} of {count}", index + 1));
    }
    Ok(header)
}

impl Header {
    fn number(&self, key: &str) -> Option<usize> {
        self.keys.get(key)?.as_u64()?.try_into().ok()
    }
}
