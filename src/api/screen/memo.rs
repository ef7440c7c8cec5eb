//! Remembers accepted requests by their names, dtypes and shapes, since a model sees the same few again and again.
//!
//! Values differ from one request to the next. But what is proved for a range of values is proved for every part of it,
//! so an entry's ranges are widened for as long as the proof holds, and soon cover every request.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use smallvec::SmallVec;

use super::accepted::Accepted;
use crate::engine::{Budget, Error};
use crate::formats::Request;

const CAPACITY_BYTES: u64 = 1 << 20;
/// About what an entry takes beside its key and its text.
const ENTRY_BYTES: usize = 256;

type Range = Option<(i64, i64)>;

pub(super) struct Memo(Cache<Vec<u8>, Arc<Entry>, ByMemory>);

struct Entry {
    /// One for each input.
    ranges: Vec<Range>,
    accepted: Accepted,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Vec<u8>, Arc<Entry>> for ByMemory {
    fn weight(&self, key: &Vec<u8>, entry: &Arc<Entry>) -> u64 {
        let text_bytes = entry.accepted.doubt.as_ref().map_or(0, |doubt| doubt.cause.len());
        (ENTRY_BYTES + key.len() + size_of_val(&entry.ranges[..]) + text_bytes) as u64
    }
}

impl Entry {
    fn is_proved(&self) -> bool {
        self.accepted.doubt.is_none()
    }

    fn covers(&self, request: &Request) -> bool {
        let mut pairs = self.ranges.iter().zip(&request.inputs);
        pairs.all(|(&known, input)| known == input.range || (self.is_proved() && hull(known, input.range) == known))
    }
}

/// A range that is not known holds any value.
fn hull(a: Range, b: Range) -> Range {
    a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)))
}

impl Memo {
    pub(super) fn new() -> Self {
        Self(Cache::with_weighter(CAPACITY_BYTES as usize / ENTRY_BYTES / 2, CAPACITY_BYTES, ByMemory))
    }

    /// `check` spends `budget`. What it says once that has run out is not kept.
    pub(super) fn get_or_check(
        &self,
        request: &Request,
        check: impl Fn(&Request) -> Result<Accepted, Error>,
        budget: &Budget,
    ) -> Result<Accepted, Error> {
        let key = key_of(request);
        let remember = |request: &Request, accepted: &Accepted| {
            if !budget.is_spent() {
                let ranges = request.inputs.iter().map(|input| input.range).collect();
                self.0.insert(key.to_vec(), Arc::new(Entry { ranges, accepted: accepted.clone() }));
            }
        };
        match self.0.get(&key[..]) {
            Some(known) if known.covers(request) => Ok(known.accepted.clone()),
            Some(known) if known.is_proved() => {
                let mut wider = request.clone();
                for (input, range) in wider.inputs.iter_mut().zip(&known.ranges) {
                    input.range = hull(input.range, *range);
                }
                match check(&wider) {
                    Ok(accepted) if accepted.doubt.is_none() => {
                        remember(&wider, &accepted);
                        Ok(accepted)
                    }
                    _ => check(request),
                }
            }
            _ => check(request).inspect(|accepted| remember(request, accepted)),
        }
    }
}

/// Equal only for requests that differ in nothing but their values. Text never holds the byte that ends it here.
fn key_of(request: &Request) -> SmallVec<[u8; 256]> {
    const END_OF_TEXT: u8 = 0xff;
    let mut key = SmallVec::new();
    key.extend_from_slice(&request.inputs.len().to_le_bytes());
    for input in &request.inputs {
        for text in [&input.name, input.datatype] {
            key.extend_from_slice(text.as_bytes());
            key.push(END_OF_TEXT);
        }
        // Some inputs have no range because nothing limits them, and others because they are in shared memory.
        key.push(input.range.is_some().into());
        key.extend_from_slice(&input.shape.len().to_le_bytes());
        input.shape.iter().for_each(|size| key.extend_from_slice(&size.to_le_bytes()));
    }
    for output in &request.outputs {
        key.extend_from_slice(output.as_bytes());
        key.push(END_OF_TEXT);
    }
    key
}
