//! ONNX Runtime's two allocators, at given sizes: `BFCArena`, and the `MemPatternPlanner` that lays out the block.

use std::cmp::Reverse;

/// The size of the first region.
pub(super) const FIRST_REGION_BYTES: u64 = 1 << 20;
/// Regions double up to this size. After a larger one, only the next is as large, unless a request needs that.
const LAST_DOUBLED_BYTES: u64 = 1 << 30;
/// A request gets the whole of a free chunk that is less than twice its size, unless that wastes this much.
const MOST_DEAD_BYTES: u64 = 128 << 20;
const CHUNK_ALIGNMENT: u64 = 256;
/// A region has an index with 8 bytes for each place at which a chunk may start.
const BYTES_PER_INDEX_BYTE: u64 = CHUNK_ALIGNMENT / 8;

/// An arena that never shrinks. Its regions follow each other in one range of addresses.
pub(super) struct Arena {
    regions: Vec<Region>,
    /// By ascending address.
    chunks: Vec<Chunk>,
    next_region_bytes: u64,
}

struct Region {
    start: u64,
    bytes: u64,
    /// The system gives memory only for the pages that are written.
    written_bytes: u64,
}

struct Chunk {
    region: usize,
    start: u64,
    bytes: u64,
    is_free: bool,
}

impl Arena {
    pub fn new() -> Self {
        Self { regions: Vec::new(), chunks: Vec::new(), next_region_bytes: FIRST_REGION_BYTES }
    }

    /// Takes the smallest free chunk that is large enough, and gives its address.
    pub fn allocate(&mut self, bytes: u64) -> u64 {
        let bytes = bytes.max(1).next_multiple_of(CHUNK_ALIGNMENT);
        let fitting = self.chunks.iter().enumerate().filter(|(_, chunk)| chunk.is_free && chunk.bytes >= bytes);
        // The lowest address wins a tie, and Linux maps each region below the last.
        let place = match fitting.min_by_key(|(_, chunk)| (chunk.bytes, Reverse(chunk.region))) {
            Some((place, _)) => place,
            None => self.extend(bytes),
        };
        let Chunk { region, start, bytes: available, .. } = self.chunks[place];
        self.chunks[place].is_free = false;
        let spare = available - bytes;
        if spare >= bytes.min(MOST_DEAD_BYTES) {
            self.chunks[place].bytes = bytes;
            self.chunks.insert(place + 1, Chunk { region, start: start + bytes, bytes: spare, is_free: true });
        }
        let region = &mut self.regions[region];
        region.written_bytes = region.written_bytes.max(start + bytes - region.start);
        start
    }

    /// Adds a region that has room for the bytes, and gives the place of its one chunk.
    fn extend(&mut self, needed: u64) -> usize {
        let bytes = self.next_region_bytes.max(needed.next_power_of_two());
        let is_as_planned = bytes == self.next_region_bytes;
        self.next_region_bytes = if is_as_planned { (2 * bytes).min(LAST_DOUBLED_BYTES) } else { bytes };
        let start = self.regions.last().map_or(0, |last| last.start + last.bytes);
        self.chunks.push(Chunk { region: self.regions.len(), start, bytes, is_free: true });
        self.regions.push(Region { start, bytes, written_bytes: 0 });
        self.chunks.len() - 1
    }

    pub fn free(&mut self, address: u64) {
        let Ok(place) = self.chunks.binary_search_by_key(&address, |chunk| chunk.start) else { return };
        self.chunks[place].is_free = true;
        self.join_with_next(place);
        if let Some(before) = place.checked_sub(1) {
            self.join_with_next(before);
        }
    }

    fn join_with_next(&mut self, place: usize) {
        if let [chunk, next, ..] = &mut self.chunks[place..]
            && chunk.is_free
            && next.is_free
            && chunk.region == next.region
        {
            chunk.bytes += next.bytes;
            self.chunks.remove(place + 1);
        }
    }

    pub fn resident_bytes(&self) -> u64 {
        self.regions.iter().map(|region| region.written_bytes + region.bytes / BYTES_PER_INDEX_BYTE).sum()
    }
}

/// The places of buffers in the one block that every run after the first takes for them.
#[derive(Default)]
pub(super) struct Pattern {
    /// The start and the end of each live buffer, in ascending order.
    live: Vec<(u64, u64)>,
    pub bytes: u64,
}

impl Pattern {
    /// Takes the smallest gap that is large enough, or else goes on top. Gives the offset.
    pub fn allocate(&mut self, bytes: u64) -> u64 {
        let bytes = bytes.max(1);
        let gap_start = |place: usize| place.checked_sub(1).map_or(0, |before| self.live[before].1);
        let gap_end = |place: usize| self.live.get(place).map_or(self.bytes, |&(start, _)| start);
        let gaps = (0..=self.live.len()).map(|place| (gap_end(place) - gap_start(place), place));
        let place = gaps.filter(|&(gap, _)| gap >= bytes).min().map_or(self.live.len(), |(_, place)| place);
        let start = gap_start(place);
        self.live.insert(place, (start, start + bytes));
        self.bytes = self.bytes.max(start + bytes);
        start
    }

    pub fn free(&mut self, offset: u64) {
        if let Ok(place) = self.live.binary_search_by_key(&offset, |&(start, _)| start) {
            self.live.remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn a_region_counts_as_far_as_it_was_written_and_with_its_index() {
        let mut arena = Arena::new();
        let first = arena.allocate(20 * MIB);
        assert_eq!(arena.resident_bytes(), 21 * MIB);
        // The first request took its region whole, so this one gets another, which it splits.
        let second = arena.allocate(10 * MIB);
        let third = arena.allocate(10 * MIB);
        assert_eq!(arena.resident_bytes(), 42 * MIB);
        arena.free(second);
        arena.free(third);
        assert_eq!(arena.allocate(30 * MIB), second);
        arena.free(first);
        assert_eq!(arena.allocate(MIB), first);
        assert_eq!(arena.resident_bytes(), 52 * MIB);
    }

    /// The sizes are those that ONNX Runtime 1.32 logs.
    #[test]
    fn regions_fall_back_to_one_gibibyte() {
        let mut arena = Arena::new();
        for mib in [1997, 1997, 2] {
            arena.allocate(mib * MIB);
        }
        assert_eq!(arena.regions.iter().map(|region| region.bytes / MIB).collect::<Vec<_>>(), [2048, 2048, 1024]);
    }

    #[test]
    fn a_buffer_that_fits_no_gap_goes_on_top() {
        let mut pattern = Pattern::default();
        let [first, _] = [10, 20].map(|bytes| pattern.allocate(bytes));
        pattern.free(first);
        assert_eq!([15, 10].map(|bytes| pattern.allocate(bytes)), [30, 0]);
        assert_eq!(pattern.bytes, 45);
    }
}
