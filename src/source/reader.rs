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

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Mutex;

    use super::*;
    use crate::source::backend::Entry;

    const LENGTH: u64 = 1 << 40;

    /// One huge file of zeros, which notes each range that is read.
    #[derive(Default)]
    struct Noting(Mutex<Vec<(u64, usize)>>);

    impl Source for Noting {
        fn list(&self, _: &Path) -> io::Result<Vec<String>> {
            Err(io::ErrorKind::NotADirectory.into())
        }

        fn entry(&self, _: &Path) -> io::Result<Entry> {
            Ok(Entry::File { length: LENGTH })
        }

        fn read_range(&self, _: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.lock().unwrap().push((offset, buffer.len()));
            buffer.fill(0);
            Ok(buffer.len())
        }
    }

    #[test]
    fn small_reads_share_a_range_and_skipped_bytes_are_not_read() {
        let source = Arc::new(Noting::default());
        let mut reader = OpenFile::new(source.clone(), "model".into(), LENGTH).reader;
        for distance in [0, 100, 1 << 30] {
            reader.seek_relative(distance).unwrap();
            reader.read_exact(&mut [0; 8]).unwrap();
        }
        assert_eq!(*source.0.lock().unwrap(), [(0, BUFFER_BYTES), (116 + (1 << 30), BUFFER_BYTES)]);
    }
}
