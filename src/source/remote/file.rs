//! One remote file, read by ranges. It keeps the blocks that it has fetched, and all are of one version.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ureq::http::StatusCode;
use url::Url;

use super::client::{Client, Reply};
use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::{Changed, IgnoresRanges, NotFound, Unavailable};
use crate::source::parallel::for_each_side_by_side;

/// Holds most headers whole.
const FIRST_BLOCK_BYTES: u64 = 64 << 10;
/// On a usual line, a round trip takes as long as about this many bytes.
const LARGEST_BLOCK_BYTES: u64 = 2 << 20;
/// A reader that skips no more than this is still reading in order.
const SMALL_GAP_BYTES: u64 = 4 << 10;

/// Says what a status that is no success means at this kind of host.
pub(super) type Explain<'a> = &'a (dyn Fn(&Reply) -> SourceError + Sync);

pub(super) struct RemoteFile {
    url: Url,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    length: Option<u64>,
    /// The `ETag`, or else the date, that the first block came with.
    version: Option<String>,
    shortcut: Shortcut,
    /// By their offsets. They may overlap.
    blocks: BTreeMap<u64, Block>,
}

/// Where the file's redirects end. Going straight there saves a round trip for each block.
#[derive(Default)]
enum Shortcut {
    #[default]
    Unknown,
    Known(Url),
    /// It has expired, or was signed for one range only.
    Refused,
}

struct Block {
    bytes: Vec<u8>,
    /// How much had been read in order, up to this block's end.
    run_bytes: u64,
}

impl State {
    /// The fetched bytes from this offset on. Empty if there are none.
    fn bytes_at(&self, offset: u64) -> &[u8] {
        let Some((start, block)) = self.blocks.range(..=offset).next_back() else { return &[] };
        usize::try_from(offset - start).ok().and_then(|skipped| block.bytes.get(skipped..)).unwrap_or_default()
    }

    fn run_bytes_before(&self, offset: u64) -> u64 {
        match self.blocks.range(..offset).next_back() {
            Some((start, block)) if offset - start <= block.bytes.len() as u64 + SMALL_GAP_BYTES => block.run_bytes,
            _ => 0,
        }
    }

    /// The first part of the range that lies in the file and has not been fetched, up to the size of a block.
    fn first_gap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        let mut start = range.start;
        while let held @ [_, ..] = self.bytes_at(start) {
            start += held.len() as u64;
        }
        let next_block = self.blocks.range(start..).next().map(|(start, _)| *start);
        let ends = [Some(start.saturating_add(LARGEST_BLOCK_BYTES)), self.length, next_block];
        let end = ends.into_iter().flatten().fold(range.end, u64::min);
        if start < end { Some(start..end) } else { None }
    }
}

impl RemoteFile {
    pub(super) fn new(url: Url, length: Option<u64>) -> Self {
        Self { url, state: Mutex::new(State { length, ..State::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.state().blocks.values().map(|block| block.bytes.len()).sum()
    }

    /// Whether both have the same length, version and first bytes.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let identity = |file: &Self| {
            let state = file.state();
            (state.length, state.version.clone(), state.bytes_at(0).to_vec())
        };
        identity(self) == identity(other)
    }

    /// Asks for the first block rather than send a `HEAD`, which a signed link does not allow.
    pub(super) fn length(&self, client: &Client, explain: Explain) -> Result<u64, SourceError> {
        if self.state().length.is_none() {
            self.fetch(client, explain, 0..FIRST_BLOCK_BYTES)?;
        }
        Ok(self.state().length.unwrap_or_default())
    }

    /// A reader that goes on in order gets as much again as it has had, so a long header takes few round trips.
    pub(super) fn read(
        &self,
        client: &Client,
        explain: Explain,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize, SourceError> {
        let state = self.state();
        let ahead = if offset == 0 { FIRST_BLOCK_BYTES } else { state.run_bytes_before(offset) };
        let wanted = offset..offset.saturating_add(ahead.max(buffer.len() as u64));
        let missing = state.first_gap(&wanted).filter(|gap| gap.start == offset);
        drop(state);
        if let Some(gap) = missing {
            self.fetch(client, explain, gap)?;
        }
        let state = self.state();
        let held = state.bytes_at(offset);
        let count = held.len().min(buffer.len());
        buffer[..count].copy_from_slice(&held[..count]);
        Ok(count)
    }

    /// A failure ends the client's reading.
    pub(super) fn prefetch(&self, client: &Client, explain: Explain, ranges: &[Range<u64>]) {
        let first_gap = |range: &Range<u64>| self.state().first_gap(range);
        let missing: Vec<_> = ranges.iter().filter(|range| first_gap(range).is_some()).collect();
        for_each_side_by_side(&missing, |range| {
            while let Some(gap) = first_gap(range) {
                if let Err(error) = self.fetch(client, explain, gap) {
                    client.reading.fail(error);
                    return;
                }
            }
        });
    }

    /// Adds a block at the start of the range, unless the file is empty. A host may send less than the whole range.
    fn fetch(&self, client: &Client, explain: Explain, range: Range<u64>) -> Result<(), SourceError> {
        let mut reply = self.request(client, &range)?;
        let is_first = self.state().length.is_none();
        let (bytes, length) = match reply.status {
            StatusCode::PARTIAL_CONTENT => part_in(&mut reply, range.start)?,
            StatusCode::OK => match reply.body.take() {
                // The range covers a small file, so a host may send that as a whole.
                Some(bytes) if range.start == 0 => {
                    let length = bytes.len() as u64;
                    (bytes, length)
                }
                _ => return Err(ignores_ranges(&reply)),
            },
            StatusCode::RANGE_NOT_SATISFIABLE if is_first => (Vec::new(), 0),
            StatusCode::RANGE_NOT_SATISFIABLE => return Err(changed()),
            _ => return Err(explain(&reply)),
        };
        let tag = reply.header("etag").map(|tag| tag.trim_start_matches("W/"));
        let version = tag.or(reply.header("last-modified")).unwrap_or_default();
        let mut state = self.state();
        if *state.length.get_or_insert(length) != length || state.version.get_or_insert(version.into()) != version {
            return Err(changed());
        }
        if state.bytes_at(range.start).len() < bytes.len() {
            let run_bytes = state.run_bytes_before(range.start) + bytes.len() as u64;
            state.blocks.insert(range.start, Block { bytes, run_bytes });
        }
        Ok(())
    }

    fn request(&self, client: &Client, range: &Range<u64>) -> Result<Reply, SourceError> {
        let shortcut = match &self.state().shortcut {
            Shortcut::Known(url) => Some(url.clone()),
            Shortcut::Unknown | Shortcut::Refused => None,
        };
        if let Some(url) = shortcut {
            let reply = client.get(&url, Some(range))?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            self.state().shortcut = Shortcut::Refused;
        }
        let reply = client.get(&self.url, Some(range))?;
        if let unknown @ Shortcut::Unknown = &mut self.state().shortcut
            && reply.status.is_success()
            && reply.url != self.url
        {
            *unknown = Shortcut::Known(reply.url.clone());
        }
        Ok(reply)
    }
}

/// The bytes of a partial answer, and the length of the whole file.
fn part_in(reply: &mut Reply, asked_start: u64) -> Result<(Vec<u8>, u64), SourceError> {
    let is_encoded = reply.header("content-encoding").is_some_and(|encoding| encoding != "identity");
    match (reply.header("content-range").and_then(content_range), reply.body.take()) {
        (Some((first, last, length)), Some(bytes))
            if first == asked_start && !is_encoded && !bytes.is_empty() && last < length =>
        {
            if last.checked_sub(first).is_some_and(|span| bytes.len() as u64 <= span + 1) {
                return Ok((bytes, length));
            }
            Err(Unavailable.error(format!("{} sends more bytes than it says", reply.host())))
        }
        _ => {
            Err(IgnoresRanges
                .error(format!("{} does not answer `Range` with the bytes that it asks for", reply.host())))
        }
    }
}

/// The three numbers of `bytes 0-99/1000`.
fn content_range(header: &str) -> Option<(u64, u64, u64)> {
    let (first, rest) = header.strip_prefix("bytes ")?.split_once('-')?;
    let (last, length) = rest.split_once('/')?;
    Some((first.trim().parse().ok()?, last.parse().ok()?, length.parse().ok()?))
}

fn ignores_ranges(reply: &Reply) -> SourceError {
    let host = reply.host();
    if reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
        return NotFound.error(format!("{host} sends a web page; give the link of the raw file"));
    }
    IgnoresRanges
        .error(format!("{host} ignores `Range` and would send the whole file; download the file, and give its path"))
}

fn changed() -> SourceError {
    Changed.error("the file changed while it was being read; try again")
}
