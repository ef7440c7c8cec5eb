//! safetensors: one file, or an index with its shards.

mod header;
mod ties;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead};
use std::slice;

use super::casts::Casts;
use super::detect::{Format, open_model};
use super::error::{Error, Problem, in_file, invalid};
use super::json::without_infinities;
use super::settings;
use super::shards::{Progress, ShardSet, path_within};
use super::weights::{Checkpoint, Weights};
use crate::engine::checkpoint::CheckpointSettings;
use crate::engine::{Descriptor, Diagnostic, DiagnosticCode};
use crate::source::{Location, OpenFile};
pub(super) use header::check_length;
use ties::Place;

#[derive(serde::Deserialize)]
struct Index {
    /// The shard of each tensor.
    weight_map: BTreeMap<String, String>,
}

/// The tensors of the files that have been read so far.
#[derive(Default)]
struct Stored {
    weights: Weights,
    /// Of the tensors that may be tied.
    places: HashMap<String, Place>,
}

impl Stored {
    fn add_file(
        &mut self,
        location: &Location,
        mut file: OpenFile,
        counts: impl Fn(&str) -> bool,
    ) -> Result<(), Problem> {
        prefetch_header(location, &mut file)?;
        for tensor in header::read(file.reader, file.length)?.into_iter().filter(|tensor| counts(&tensor.name)) {
            if ties::may_be_tied(&tensor.name) {
                let (start, end) = tensor.offsets;
                self.places.insert(tensor.name.clone(), Place { file: location.clone(), start, length: end - start });
            }
            self.weights.add(tensor.name, tensor.dtype, &tensor.shape)?;
        }
        Ok(())
    }

    /// `reason` says why the shard should be there.
    fn add_shard(&mut self, shard: &Location, reason: &str, counts: impl Fn(&str) -> bool) -> Result<(), Problem> {
        if shard.is_missing() {
            return invalid(format!("{reason}, but it is missing; download it too"));
        }
        let (file, Format::Safetensors) = open_model(shard)? else {
            return invalid(format!("{reason}, but it is not a safetensors file"));
        };
        self.add_file(shard, file, counts)
    }

    /// Reads the config beside `member`, which says how the tensors are loaded.
    fn into_checkpoint(self, member: &Location, diagnostics: Vec<Diagnostic>) -> Result<Checkpoint, Error> {
        let Self { mut weights, places } = self;
        let settings = settings::beside(member);
        let mut casts = Casts::default();
        if let Ok(CheckpointSettings::Transformers(config)) = &settings {
            ties::drop_copies(&mut weights, config, &places)?;
            casts = Casts::of(config, weights.tensors.values().map(Descriptor::dtype));
        }
        weights.casts = Some(Box::new(casts));
        Ok(Checkpoint { weights, settings, diagnostics })
    }
}

/// Its length is known from its first bytes, so a remote header takes one more round trip at most.
fn prefetch_header(location: &Location, file: &mut OpenFile) -> io::Result<()> {
    if let Some(end) = header::end(file.reader.fill_buf()?, file.length) {
        location.prefetch(slice::from_ref(&(0..end)));
    }
    Ok(())
}

fn read_headers_ahead(shards: impl Iterator<Item = Location>) {
    // A failure comes up again when the shard is read.
    Location::read_ahead(shards, |shard| drop(shard.open().and_then(|mut file| prefetch_header(shard, &mut file))));
}

pub(super) fn read_single(location: &Location, file: OpenFile) -> Result<Checkpoint, Error> {
    let mut stored = Stored::default();
    in_file(location, || stored.add_file(location, file, |_| true))?;
    let mut diagnostics = Vec::new();
    if let Some(ShardSet { count: count @ 2.., .. }) = ShardSet::of(&location.name()) {
        let message = format!("this is one shard of {count}; name their folder or their index to read them all");
        diagnostics.push(Diagnostic::new(DiagnosticCode::OneShard, location.name(), message));
    }
    stored.into_checkpoint(location, diagnostics)
}

/// Reads the shards that the name of one of them counts, where there is no index.
pub(super) fn read_numbered(member: &Location, progress: Progress) -> Result<Checkpoint, Error> {
    let mut stored = Stored::default();
    if let Some(shards) = ShardSet::of(&member.name()) {
        read_headers_ahead(shards.beside(member));
        for (done, shard) in shards.beside(member).enumerate() {
            progress(done, shards.count);
            in_file(&shard, || stored.add_shard(&shard, "the other shards' names count this one", |_| true))?;
        }
    }
    stored.into_checkpoint(member, Vec::new())
}

/// `text` is the index, which lies at `location`.
pub(super) fn read_indexed(location: &Location, text: &str, progress: Progress) -> Result<Checkpoint, Error> {
    let index = in_file(location, || read_index(text))?;
    let shards: BTreeSet<&String> = index.weight_map.values().collect();
    let mut stored = Stored::default();
    read_headers_ahead(shards.iter().map(|name| location.sibling(name)));
    for (done, &name) in shards.iter().enumerate() {
        progress(done, shards.len());
        // The shard is beside the index as it was named. In the Hugging Face cache, links lead to another folder.
        let shard = location.sibling(name);
        // The index settles which copy of a repeated tensor counts.
        let counts = |tensor: &str| index.weight_map.get(tensor).is_none_or(|home| home == name);
        in_file(&shard, || stored.add_shard(&shard, "the index names this shard", counts))?;
    }
    if let Some((name, shard)) = index.weight_map.iter().find(|(name, _)| !stored.weights.tensors.contains_key(*name)) {
        return in_file(location, || invalid(format!("the index puts `{name}` in {shard}, which has no such tensor")));
    }
    let diagnostics = Vec::from_iter(left_out(&location.folder(), &shards));
    stored.into_checkpoint(location, diagnostics)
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
        let Some(path) = path_within(shard) else {
            return invalid(format!("the shard `{shard}` lies outside the index's folder"));
        };
        *shard = path;
    }
    Ok(index)
}
