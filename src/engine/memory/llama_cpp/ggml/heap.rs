//! ggml's allocator, `ggml_dyn_tallocr`: best fit among the gaps, or else at the end.

/// `TENSOR_ALIGNMENT` of a CPU's buffers
const ALIGNMENT: u128 = 32;

/// The sizes of one run of the graph.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// Of all the sequences together.
    pub tokens: i64,
    pub sequences: i64,
    /// The cells of one sequence in a full layer.
    pub full_cells: i64,
    pub sliding_cells: i64,
}

/// The size of a buffer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Elements of 4 bytes, which are floats or indexes.
    Words {
        per_token: i64,
        per_sequence: i64,
    },
    Bytes(i64),
    /// This many bytes for each token and each cell of its sequence.
    Mask {
        slides: bool,
        bytes: i64,
    },
    /// This many bytes for each cell of each sequence.
    Cells {
        slides: bool,
        bytes: i64,
    },
}

impl Extent {
    pub fn per_token(words: i64) -> Self {
        Self::Words { per_token: words, per_sequence: 0 }
    }

    pub fn per_sequence(words: i64) -> Self {
        Self::Words { per_token: 0, per_sequence: words }
    }

    fn bytes(self, step: Step) -> u128 {
        let product = |a: i64, b: i64| u128::from(a.unsigned_abs()) * u128::from(b.unsigned_abs());
        let cells = |slides| if slides { step.sliding_cells } else { step.full_cells };
        let bytes = match self {
            Self::Words { per_token, per_sequence } => {
                4 * (product(per_token, step.tokens) + product(per_sequence, step.sequences))
            }
            Self::Bytes(bytes) => product(bytes, 1),
            Self::Mask { slides, bytes } => product(bytes * step.tokens, cells(slides)),
            Self::Cells { slides, bytes } => product(bytes * step.sequences, cells(slides)),
        };
        bytes.next_multiple_of(ALIGNMENT)
    }
}

/// When each buffer is taken and given back.
#[derive(Default)]
pub(crate) struct Schedule(Vec<Event>);

enum Event {
    Take(Extent),
    /// The buffer that the event at this place took.
    GiveBack(usize),
}

impl Schedule {
    /// Gives the buffer's number.
    pub(super) fn take(&mut self, extent: Extent) -> usize {
        self.0.push(Event::Take(extent));
        self.0.len() - 1
    }

    pub(super) fn give_back(&mut self, buffer: usize) {
        self.0.push(Event::GiveBack(buffer));
    }

    /// The bytes that the heap grows to.
    pub fn heap_bytes(&self, step: Step) -> u128 {
        let mut heap = Heap::default();
        let mut places = vec![Place::default(); self.0.len()];
        for (index, event) in self.0.iter().enumerate() {
            match *event {
                Event::Take(extent) => places[index] = heap.take(extent.bytes(step)),
                Event::GiveBack(buffer) => heap.give_back(places[buffer]),
            }
        }
        heap.most
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    start: u128,
    end: u128,
}

#[derive(Default)]
struct Heap {
    /// In order, and no two touch.
    gaps: Vec<Place>,
    /// All from here on is free.
    end: u128,
    most: u128,
}

impl Heap {
    fn take(&mut self, bytes: u128) -> Place {
        // Among gaps of the same size, ggml takes the last.
        let gaps = self.gaps.iter().map(|gap| gap.end - gap.start).enumerate().rev();
        let Some((index, room)) = gaps.filter(|&(_, room)| room >= bytes).min_by_key(|&(_, room)| room) else {
            let start = self.end;
            self.end += bytes;
            self.most = self.most.max(self.end);
            return Place { start, end: self.end };
        };
        let start = self.gaps[index].start;
        if room == bytes {
            self.gaps.remove(index);
        } else {
            self.gaps[index].start += bytes;
        }
        Place { start, end: start + bytes }
    }

    fn give_back(&mut self, mut place: Place) {
        if place.start == place.end {
            return;
        }
        let mut index = self.gaps.partition_point(|gap| gap.start < place.start);
        if self.gaps.get(index).is_some_and(|next| next.start == place.end) {
            place.end = self.gaps.remove(index).end;
        }
        if index > 0 && self.gaps[index - 1].end == place.start {
            index -= 1;
            place.start = self.gaps.remove(index).start;
        }
        if place.end == self.end {
            self.end = place.start;
        } else {
            self.gaps.insert(index, place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Heap;

    #[test]
    fn a_buffer_takes_the_tightest_gap_and_the_last_of_equal_ones() {
        let mut heap = Heap::default();
        let places = [8, 1, 4, 1, 4, 1].map(|bytes| heap.take(bytes));
        for index in [0, 2, 4] {
            heap.give_back(places[index]);
        }
        assert_eq!([3, 4, 5, 5].map(|bytes| heap.take(bytes).start), [14, 9, 0, 19]);
        assert_eq!(heap.most, 24);
    }

    #[test]
    fn gaps_join_each_other_and_the_end() {
        let mut heap = Heap::default();
        let places = [2, 2, 2, 2].map(|bytes| heap.take(bytes));
        for index in [0, 2, 1] {
            heap.give_back(places[index]);
        }
        let joined = heap.take(6);
        assert_eq!(joined.start, 0);
        heap.give_back(joined);
        heap.give_back(places[3]);
        assert_eq!((heap.take(9).start, heap.most), (0, 9));
    }
}
