//! One file of a source as a buffered `Read` and `Seek`.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::backend::Source;
use super::reading::Reading;

/// An ONNX file's nodes lie between its weights, so a larger buffer would mostly fill with bytes that are skipped.
const BUFFER_BYTES: usize = 16 << 10;

pub(crate) struct OpenFile {
    /// Small reads are cheap, and so is `seek_relative` over a short distance.
    pub(crate) reader: FileReader,
    pub(crate) length: u64,
}

impl OpenFile {
    pub(super) fn new(source: Arc<dyn Source>, path: PathBuf, length: u64, reading: Arc<Reading>) -> Self {
        let ranges = RangeReader { source, path, length, position: 0, reading };
        Self { reader: FileReader { buffer: BufReader::with_capacity(BUFFER_BYTES, ranges), digest: None }, length }
    }
}

/// Digests the bytes that are taken from the buffer. What else the buffer holds differs from source to source.
pub(crate) struct FileReader {
    buffer: BufReader<RangeReader>,
    digest: Option<Sha256>,
}

fn add_to_digest(digest: &mut Option<Sha256>, file: &RangeReader, bytes: &[u8]) {
    if file.reading.wants_digest() {
        digest.get_or_insert_with(|| Sha256::new_with_prefix(file.length.to_le_bytes())).update(bytes);
    }
}

impl Read for FileReader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.buffer.read(bytes)?;
        add_to_digest(&mut self.digest, self.buffer.get_ref(), &bytes[..count]);
        Ok(count)
    }

    // The buffer's own is much quicker than the default, for the few bytes that readers take at a time.
    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.buffer.read_exact(bytes)?;
        add_to_digest(&mut self.digest, self.buffer.get_ref(), bytes);
        Ok(())
    }
}

impl BufRead for FileReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.buffer.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        add_to_digest(&mut self.digest, self.buffer.get_ref(), &self.buffer.buffer()[..count]);
        self.buffer.consume(count);
    }
}

impl Seek for FileReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.buffer.seek(target)
    }

    // The defaults of these two would empty the buffer.
    fn seek_relative(&mut self, distance: i64) -> io::Result<()> {
        self.buffer.seek_relative(distance)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.buffer.stream_position()
    }
}

impl Drop for FileReader {
    fn drop(&mut self) {
        if let Some(digest) = self.digest.take() {
            self.buffer.get_ref().reading.add_digest(digest.finalize().into());
        }
    }
}

/// Makes each read one range of the source. A seek asks the source nothing.
struct RangeReader {
    source: Arc<dyn Source>,
    path: PathBuf,
    length: u64,
    position: u64,
    reading: Arc<Reading>,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.length {
            return Ok(0);
        }
        let count = self.source.read_range(&self.path, self.position, buffer)?;
        self.reading.count_read(count as u64).map_err(|error| self.reading.fail(error))?;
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
        let mut reader = OpenFile::new(source.clone(), "model".into(), LENGTH, Arc::default()).reader;
        for distance in [0, 100, 1 << 30] {
            reader.seek_relative(distance).unwrap();
            reader.read_exact(&mut [0; 8]).unwrap();
        }
        assert_eq!(*source.0.lock().unwrap(), [(0, BUFFER_BYTES), (116 + (1 << 30), BUFFER_BYTES)]);
    }
}
