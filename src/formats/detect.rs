//! Which file of a folder is the model, and which format a file has.

use std::io::BufRead;

use super::candidates;
use super::error::{Problem, invalid};
use super::settings::CONFIG;
use super::shards::ShardSet;
use crate::source::{Location, OpenFile};

#[derive(Debug, PartialEq)]
pub(super) enum Format {
    Safetensors,
    /// An index of shards, a signature, or the config of a checkpoint.
    Json,
    Onnx,
    Gguf,
    /// An exported program, or a pickle checkpoint.
    Zip,
    TritonConfig,
}

/// What a folder may hold, best first. The last kind is found only to tell the user what it is.
const MODEL_NAMES: [fn(&str) -> bool; 7] = [
    |name| name.ends_with(".safetensors.index.json"),
    // A variant's index, such as `model.safetensors.index.fp16.json`.
    |name| name.contains(".safetensors.index.") && name.ends_with(".json"),
    |name| name.ends_with(".safetensors"),
    |name| name.ends_with(".onnx"),
    |name| name.ends_with(".gguf"),
    |name| name.ends_with(".pt2"),
    is_pickle_name,
];

pub(super) fn is_pickle_name(name: &str) -> bool {
    ["_model.bin", ".pt", ".pth", ".ckpt"].iter().any(|suffix| name.ends_with(suffix))
}

const PICKLE: &str = "a pickle checkpoint, which only Python can load; save it as safetensors, or export it";

/// Files that get mistaken for models: where their mark is, the mark, and what they are.
const FOREIGN: &[(usize, &[u8], &str)] = &[
    (0, b"version https://git-lfs", "a Git LFS pointer, not the model itself; run `git lfs pull` to fetch it"),
    (0, b"\x80\x02", PICKLE),
    (0, b"\x80\x03", PICKLE),
    (0, b"\x80\x04", PICKLE),
    (0, b"\x80\x05", PICKLE),
    (0, b"\x1f\x8b", "a gzip archive; unpack it first"),
    (0, b"tjgg", "in GGML's old format; convert it to GGUF"),
    (0, b"\x89HDF", "an HDF5 file, which is not read; convert it to ONNX or safetensors"),
    (0, b"\x93NUMPY", "a NumPy array, which is not read; convert it to ONNX or safetensors"),
    (4, b"TFL3", "a TensorFlow Lite model, which is not read; convert it to ONNX or safetensors"),
    (4, b"ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"),
    (0, b"<!DOCTYPE", "a web page; download the raw file instead"),
    (0, b"<!doctype", "a web page; download the raw file instead"),
    (0, b"<html", "a web page; download the raw file instead"),
];

pub(super) fn has_model_file(folder: &Location) -> Result<bool, Problem> {
    Ok(folder.list()?.iter().any(|name| MODEL_NAMES.iter().any(|is_model| is_model(&name.to_ascii_lowercase()))))
}

/// The `config.json` of a folder that has no model's file, at its top or in a subfolder that the user may have meant.
pub(super) fn lone_config(folder: &Location) -> Result<Option<Location>, Problem> {
    if !folder.is_folder() || has_model_file(folder)? || !folder.join(CONFIG).is_listed() {
        return Ok(None);
    }
    for subfolder in folder.list()?.iter().map(|name| folder.join(name)).filter(Location::is_folder) {
        if has_model_file(&subfolder)? {
            return Ok(None);
        }
    }
    Ok(Some(folder.join(CONFIG)))
}

pub(super) struct FoundModel {
    pub(super) file: Location,
    /// Whether the file stands for all the shards that its name counts.
    pub(super) has_all_shards: bool,
}

/// The location itself, or the one model in it if it is a folder.
pub(super) fn model_in(location: &Location) -> Result<FoundModel, Problem> {
    if !location.is_folder() {
        return Ok(FoundModel { file: location.clone(), has_all_shards: false });
    }
    let names = location.list()?;
    let found = models_among(&names);
    let [first, others @ ..] = &found[..] else { return Err(no_model(location, &names)) };
    let shards = ShardSet::of(first);
    match others.iter().find(|other| !shards.is_some_and(|shards| shards.contains(other))) {
        None => Ok(FoundModel { file: location.join(first), has_all_shards: shards.is_some() }),
        Some(second) => {
            let complaint =
                format!("the folder has {} model files, such as {first} and {second}; name one", found.len());
            Err(candidates::choose(&complaint, candidates::among(location, &names, &found)))
        }
    }
}

/// Those of the best kind that there is.
fn models_among(names: &[String]) -> Vec<&String> {
    let of_kind =
        |is_model: fn(&str) -> bool| Vec::from_iter(names.iter().filter(|name| is_model(&name.to_ascii_lowercase())));
    MODEL_NAMES.into_iter().map(of_kind).find(|found| !found.is_empty()).unwrap_or_default()
}

fn no_model(folder: &Location, names: &[String]) -> Problem {
    let in_subfolder = |name: &String| {
        let subfolder = folder.join(name);
        let names = subfolder.list().unwrap_or_default();
        let mut found = models_among(&names);
        found.retain(|name| !is_pickle_name(name));
        candidates::below(&subfolder, &names, &found)
    };
    let complaint = "the folder has no .safetensors, .safetensors.index.json, .onnx, .gguf, .pt2 or config.pbtxt file; if \
                     the model is in a subfolder, name that";
    candidates::choose(complaint, names.iter().flat_map(in_subfolder))
}

pub(super) fn open_model(location: &Location) -> Result<(OpenFile, Format), Problem> {
    let mut file = location.open()?;
    // The bytes stay in the buffer, so the format's reader does not ask the source for them again.
    let format = format_of(file.reader.fill_buf()?, &location.name())?;
    Ok((file, format))
}

/// Goes by the first bytes, since a file in a cache may have no extension, or a wrong one.
pub(super) fn format_of(start: &[u8], name: &str) -> Result<Format, Problem> {
    let has = |offset: usize, mark: &[u8]| start.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    // First, because a header's length can begin with any of the marks below.
    if has(4, b"\0\0\0\0{") {
        return Ok(Format::Safetensors);
    }
    if has(0, b"GGUF") {
        return Ok(Format::Gguf);
    }
    if has(0, b"PK\x03\x04") {
        return Ok(Format::Zip);
    }
    if let Some((.., what)) = FOREIGN.iter().find(|(offset, mark, _)| has(*offset, mark)) {
        return invalid(format!("this is {what}"));
    }
    let name = name.to_ascii_lowercase();
    match (start.first(), name.rsplit_once('.').map(|(_, extension)| extension)) {
        // Triton takes an empty config, and fills it in from the model.
        (_, Some("pbtxt")) => Ok(Format::TritonConfig),
        (None, _) => invalid("the file is empty; download or copy it again"),
        (_, Some("safetensors")) => Ok(Format::Safetensors),
        (_, Some("gguf")) => Ok(Format::Gguf),
        (_, Some("pt2")) => Ok(Format::Zip),
        // Notepad adds `.txt` to a name.
        _ if name.contains(".pbtxt") => Ok(Format::TritonConfig),
        (Some(b'{'), _) | (_, Some("json")) => Ok(Format::Json),
        // Exporters write `ir_version` first, and this is its key.
        (Some(0x08), _) | (_, Some("onnx")) => Ok(Format::Onnx),
        _ => {
            invalid("this is not a safetensors file or index, ONNX, GGUF, a .pt2, a Triton config.pbtxt or a signature")
        }
    }
}
