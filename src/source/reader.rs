//! One file of a source as a buffered `Read` and `Seek`.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use super::backend::Source;

/// An ONNX file's nodes lie between its weights, so a larger buffer would mostly fill with bytes that are skipped.
const BUFFER_BYTES: usize = 16 << 10;

pub(crate) struct OpenFile {
    /// Small reads are cheap, and so is `seek_relative` over a short distance.
    pub(crate) reader: BufReader<RangeReader>,
    pub(crate) length: u64,
}

impl OpenFile {
    pub(super) fn new(source: Arc<dyn Source>, path: PathBuf, length: u64) -> Self {
        let ranges = RangeReader { source, path, length, position: 0 };
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, ranges), length }
    }
}

/// Makes each read one range of the source. A seek asks the source nothing.
pub(crate) struct RangeReader {
    source: Arc<dyn Source>,
    path: PathBuf,
    length: u64,
    position: u64,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.length {
            return Ok(0);
        }
        let count = self.source.read_range(&self.path, self.position, buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RangeReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.length.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
