//! Which file of a folder is the model, and which format a file has.

use std::path::{Path, PathBuf};

use super::{Problem, invalid};

/// How much of a file `format_of` looks at.
pub(super) const SAMPLE_BYTES: u64 = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Format {
    Safetensors,
    ShardIndex,
    Onnx,
}

/// What a folder may hold, best first. The last kind is found only to tell the user what it is.
const MODEL_SUFFIXES: [&[&str]; 4] =
    [&[".safetensors.index.json"], &[".safetensors"], &[".onnx"], &["_model.bin", ".pt", ".pth", ".ckpt", ".gguf"]];

const PICKLE: &str = "a pickle checkpoint, which only Python can load; save it as safetensors or export it to ONNX";

/// Files that get mistaken for models: where their mark is, the mark, and what they are.
const FOREIGN: &[(usize, &[u8], &str)] = &[
    (0, b"version https://git-lfs", "a Git LFS pointer, not the model itself; run `git lfs pull` to fetch it"),
    (0, b"\x80\x02", PICKLE),
    (0, b"\x80\x03", PICKLE),
    (0, b"\x80\x04", PICKLE),
    (0, b"\x80\x05", PICKLE),
    (
        0,
        b"PK\x03\x04",
        "a zip archive, such as a pickle checkpoint of PyTorch; save it as safetensors or export it to ONNX",
    ),
    (0, b"\x1f\x8b", "a gzip archive; unpack it first"),
    (0, b"GGUF", "a GGUF file; only safetensors and ONNX are read"),
    (0, b"\x89HDF", "an HDF5 file; only safetensors and ONNX are read"),
    (0, b"\x93NUMPY", "a NumPy array; only safetensors and ONNX are read"),
    (4, b"TFL3", "a TensorFlow Lite model; only safetensors and ONNX are read"),
    (4, b"ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"),
    (0, b"<!DOCTYPE", "a web page; download the raw file instead"),
    (0, b"<!doctype", "a web page; download the raw file instead"),
    (0, b"<html", "a web page; download the raw file instead"),
];

/// The path itself, or the one model in it if it is a folder.
pub(super) fn model_file(path: &Path) -> Result<PathBuf, Problem> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let mut names = path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, Problem>>()?;
    names.sort();
    for suffixes in MODEL_SUFFIXES {
        // macOS leaves a hidden `._NAME` beside each file on a foreign disk.
        let is_model = |name: &str| !name.starts_with('.') && suffixes.iter().any(|suffix| name.ends_with(suffix));
        let found: Vec<_> = names.iter().filter(|name| is_model(&name.to_string_lossy())).collect();
        match found[..] {
            [] => {}
            [name] => return Ok(path.join(name)),
            [first, second, ..] => {
                let (count, first, second) = (found.len(), first.display(), second.display());
                return invalid(format!(
                    "the folder has {count} model files, such as {first} and {second}; name one, or the index of the shards"
                ));
            }
        }
    }
    invalid(
        "the folder has no .safetensors, .safetensors.index.json or .onnx file; if the model is in a subfolder, name that",
    )
}

/// Goes by the first bytes, since a file in a cache may have no extension, or a wrong one.
pub(super) fn format_of(start: &[u8], path: &Path) -> Result<Format, Problem> {
    let has = |offset: usize, mark: &[u8]| start.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    // First, because a header's length can begin with any of the marks below.
    if has(4, b"\0\0\0\0{") {
        return Ok(Format::Safetensors);
    }
    if let Some((.., what)) = FOREIGN.iter().find(|(offset, mark, _)| has(*offset, mark)) {
        return invalid(format!("this is {what}"));
    }
    match (start.first(), path.extension().and_then(|extension| extension.to_str())) {
        (None, _) => invalid("the file is empty; download or copy it again"),
        (_, Some("safetensors")) => Ok(Format::Safetensors),
        (Some(b'{'), _) | (_, Some("json")) => Ok(Format::ShardIndex),
        // Exporters write `ir_version` first, and this is its key.
        (Some(0x08), _) | (_, Some("onnx")) => Ok(Format::Onnx),
        _ => invalid("this is not a safetensors file, an index of safetensors shards or an ONNX model"),
    }
}
