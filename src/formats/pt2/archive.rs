//! The zip that `torch.export.save` writes. Only its directory, its JSON and small tables of integers are read.

use std::io::{BufReader, Read, Seek, SeekFrom};

use serde::de::DeserializeOwned;
use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};
use zip::result::ZipError;

use crate::formats::error::{Problem, invalid};

/// Of one JSON file, once inflated. A program takes about a megabyte for each thousand ops.
const MAX_JSON_BYTES: u64 = 512 << 20;
/// A program's JSON deflates about 40 times. Only filler does much better.
const MAX_INFLATION: u64 = 200;
/// Up to here a file may inflate by any factor.
const SMALL_BYTES: u64 = 1 << 20;

pub(super) struct Archive<R> {
    zip: ZipArchive<R>,
    length: u64,
    /// The folder that holds everything, with its slash.
    root: String,
    /// The program's file, and the name that its other files start with.
    program: (String, String),
}

impl<R: Read + Seek> Archive<R> {
    pub(super) fn open(mut file: R) -> Result<Self, Problem> {
        let length = file.seek(SeekFrom::End(0))?;
        // Left to guess where the archive starts, the library can be misled by the zip64 records that PyTorch always writes.
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let zip = ZipArchive::with_config(config, file).map_err(damaged)?;
        let names = || zip.file_names().flatten();
        let mut programs: Vec<_> = names().filter_map(|name| program_at(&name)).collect();
        // An archive may hold several programs, and `torch.export.load` takes the one named `model`.
        programs.sort_by_key(|(_, (_, name))| name != "model");
        match programs.into_iter().next() {
            Some((root, program)) => Ok(Self { zip, length, root, program }),
            None if names().any(|name| name.contains("data/aotinductor/")) => {
                invalid("this is a package compiled by AOTInductor, with no graph; use the file of torch.export.save")
            }
            None => invalid(
                "this is a zip archive, such as a pickle checkpoint of PyTorch; save it as safetensors, or export it to \
                 ONNX or with torch.export",
            ),
        }
    }

    /// What the JSON files take beyond their bytes in the archive, by its directory.
    pub(super) fn inflation(&self) -> u64 {
        let entries = (0..self.zip.len()).filter_map(|index| self.zip.by_index_data(index).ok());
        let json = entries.filter(|entry| entry.name_raw().ends_with(b".json"));
        json.map(|entry| entry.size().saturating_sub(entry.compressed_size())).fold(0, u64::saturating_add)
    }

    pub(super) fn program<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        self.json(&self.program.0.clone())
    }

    /// The list of the program's `weights` or `constants`, which older archives lack.
    pub(super) fn payloads<T: DeserializeOwned>(&mut self, kind: &str) -> Result<Option<T>, Problem> {
        let path = self.payloads_path(kind);
        self.zip.index_for_name(&format!("{}{path}", self.root)).map(|_| self.json(&path)).transpose()
    }

    pub(super) fn program_path(&self) -> &str {
        &self.program.0
    }

    pub(super) fn payloads_path(&self, kind: &str) -> String {
        format!("data/{kind}/{}_{kind}_config.json", self.program.1)
    }

    /// A file's length and CRC-32, by the directory. PyTorch can be told to write 0 in place of each checksum.
    pub(super) fn checksum_of(&self, path: &str) -> Option<(u64, u32)> {
        let entry = self.zip.by_index_data(self.zip.index_for_name(&format!("{}{path}", self.root))?).ok()?;
        (entry.size() == 0 || entry.crc32() != 0).then(|| (entry.size(), entry.crc32()))
    }

    /// The bytes of a file in the archive, by its directory.
    pub(super) fn length_of(&mut self, path: &str) -> Result<Option<u64>, Problem> {
        let index = self.zip.index_for_name(&format!("{}{path}", self.root));
        index.map(|index| Ok(self.zip.by_index_data(index).map_err(damaged)?.size())).transpose()
    }

    /// Up to `most` bytes from the start of a file in the archive.
    pub(super) fn head(&mut self, path: &str, most: u64) -> Option<Vec<u8>> {
        let entry = self.zip.by_name(&format!("{}{path}", self.root)).ok()?;
        let mut bytes = Vec::new();
        entry.take(most).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    /// It is 0 if the program was saved with none.
    pub(super) fn length_of_sample_inputs(&mut self) -> Result<Option<u64>, Problem> {
        self.length_of(&format!("data/sample_inputs/{}.pt", self.program.1))
    }

    fn json<T: DeserializeOwned>(&mut self, path: &str) -> Result<T, Problem> {
        let entry = self.zip.by_name(&format!("{}{path}", self.root)).map_err(damaged)?;
        let bytes = entry.size();
        let packed = entry.compressed_size().min(self.length);
        let limit = packed.saturating_mul(MAX_INFLATION).clamp(SMALL_BYTES, MAX_JSON_BYTES);
        if bytes > limit {
            return invalid(format!("{path} inflates from {packed} bytes to {bytes}; the limit is {limit}"));
        }
        // The directory may understate the size. One more byte lets the checksum be reached, or shows the lie.
        let mut content = entry.take(bytes + 1);
        let parsed = serde_json::from_reader(BufReader::new(&mut content));
        if content.limit() == 0 {
            return invalid(format!("{path} inflates past the {bytes} bytes that the archive states for it"));
        }
        parsed.or_else(|error| invalid(format!("{path} is malformed: {error}")))
    }
}

/// If this is the path of a program: the archive's root, the path below it, and the program's name.
fn program_at(path: &str) -> Option<(String, (String, String))> {
    // Up to PyTorch 2.7 it lay at the top.
    if path == "serialized_exported_program.json" {
        return Some((String::new(), (path.into(), "model".into())));
    }
    let (folder, file) = path.rsplit_once('/')?;
    let root = folder.strip_suffix("models").filter(|root| root.is_empty() || root.ends_with('/'))?;
    let name = file.strip_suffix(".json").filter(|name| !name.starts_with('.'))?;
    Some((root.into(), (format!("models/{file}"), name.into())))
}

fn damaged(error: ZipError) -> Problem {
    Problem::Invalid(format!(
        "this zip archive, a .pt2 or a pickle checkpoint, is cut short or damaged ({error}); download or copy it again"
    ))
}
