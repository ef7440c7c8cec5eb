//! How much more than their peak a graph's buffers take, for the gaps that the allocators leave.
//!
//! The gaps jump about as the sizes change, and no formula gives them. But how large they get depends on the graph. So
//! the allocators are followed at sizes that are spread over all that a request may have, and the worst case counts.
//!
//! The buffers in the block and those beside it each get a multiple of their own. With only one, sizes at which the
//! outputs are most of the memory would set it for all others.
//!
//! A large arena splits chunks that a small one hands out whole, and so writes more of its pages. Each sample is
//! therefore followed at a large scale too.

use foldhash::{HashMap, HashMapExt};

use super::arena::{Arena, Pattern};
use super::plan::Plan;
use crate::engine::context::Context;
use crate::engine::graph::{Event, Graph, TensorTypeId, Timeline};
use crate::engine::symbolic::Range;

const SAMPLES: u32 = 32;
/// A symbol is sampled up to this, or up to its own limit.
const LARGEST_SAMPLED: i64 = 1024;
/// Each sample is scaled to a peak from this many bytes up to `PEAK_DOUBLINGS` doublings of it.
const LEAST_PEAK_BYTES: f64 = (64 << 20) as f64;
const PEAK_DOUBLINGS: f64 = 4.0;
/// The same for a large arena.
const LEAST_LARGE_PEAK_BYTES: f64 = (4_u64 << 30) as f64;
/// What the buffers take past this counts as in a large arena.
pub(super) const SMALL_ARENA_BYTES: i128 = 1 << 30;
/// A margin, for the sizes between the samples and for the rewrites of the optimiser that are not followed.
/// Real traces of allocations, replayed through the arena at many sizes, use nearly all of it.
const MARGIN: f64 = 1.24;
/// The least that counts, as a multiple of the live bytes. One small buffer that is not followed may open a region into
/// which the second run moves everything. The rest is the index of regions that are up to four times what is asked,
/// and a margin of 3%.
const ALL_MOVED: f64 = 2.19;
/// Following an allocator takes time for each buffer and each other one that is live. Past this many pairs, it is not
/// followed.
const MOST_FOLLOWED_PAIRS: usize = 1 << 21;
/// A margin that stands in for the worst case then. It is more than that of any graph in the corpus.
const UNFOLLOWED: Percents = Percents { in_block: 600, beside_block: 300, when_large: 130 };
/// A buffer in the block counts twice: in the first run, and in the block.
const TIMES_IN_BLOCK: f64 = 2.0;
/// The choices of how often another one counts, from never being moved by the second run to always.
const TIMES_BESIDE_BLOCK: [f64; 5] = [1.0, 1.25, 1.5, 1.75, 2.0];

/// A peak for each of `TIMES_BESIDE_BLOCK`.
type Peaks = [f64; TIMES_BESIDE_BLOCK.len()];

/// With each buffer counted like this, the peak of the plan covers the memory that runs take.
pub(super) struct Percents {
    pub in_block: i128,
    pub beside_block: i128,
    /// What a large arena takes, in percent of what the other two give.
    pub when_large: i128,
}

pub(super) fn percents(cx: &Context, graph: &Graph, plan: &Plan) -> Percents {
    let run = Run::of(graph, plan);
    if run.buffers.len().saturating_mul(run.most_live()) > MOST_FOLLOWED_PAIRS {
        return UNFOLLOWED;
    }
    let (mut numbers, mut large_numbers) = (Numbers(0), Numbers(1));
    let (mut small, mut large) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let sizes: HashMap<_, _> = cx.scope.iter().map(|(name, range)| (&**name, numbers.size(*range))).collect();
        let bytes = run.bytes(graph, &|name| sizes.get(name).copied());
        let scaled_peaks = [numbers.peak(LEAST_PEAK_BYTES), large_numbers.peak(LEAST_LARGE_PEAK_BYTES)];
        if let Some([when_small, when_large]) = run.ratios(&bytes, scaled_peaks) {
            small.push(when_small);
            large.push(when_large);
        }
    }
    // Each choice covers every sample, so the one that is over by the least is taken.
    let worst = |samples: &[Peaks], choice: usize| samples.iter().map(|ratios| ratios[choice]).fold(MARGIN, f64::max);
    let excess = |choice: usize| worst(&small, choice) * small.iter().map(|ratios| ratios[choice].recip()).sum::<f64>();
    let best = (0..TIMES_BESIDE_BLOCK.len()).min_by(|&a, &b| excess(a).total_cmp(&excess(b))).unwrap_or(0);
    let (small, large) = (worst(&small, best), worst(&large, best));
    let percent = |times: f64| (100.0 * times).ceil() as i128;
    Percents {
        in_block: percent(TIMES_IN_BLOCK * small),
        beside_block: percent(TIMES_BESIDE_BLOCK[best] * small),
        when_large: percent(large / small),
    }
}

/// The same numbers for every graph, so that an answer repeats.
struct Numbers(u64);

impl Numbers {
    /// From 0 to 1, by Knuth's linear congruential generator.
    fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as f64 / f64::from(u32::MAX)
    }

    fn peak(&mut self, least_bytes: f64) -> f64 {
        least_bytes * (PEAK_DOUBLINGS * self.fraction()).exp2()
    }

    /// Each doubling of the size is as likely as any other.
    fn size(&mut self, Range { min, max }: Range) -> i64 {
        let spread = max.unwrap_or(i64::MAX).saturating_sub(min).clamp(0, LARGEST_SAMPLED);
        min.saturating_add((spread as f64).powf(self.fraction()).round() as i64).min(max.unwrap_or(i64::MAX))
    }
}

struct Buffer {
    /// Its place among the run's `contents`.
    contents: usize,
    is_in_block: bool,
    /// Its place among the timeline's blocks.
    block: usize,
}

struct Run<'p> {
    timeline: Timeline<'p>,
    /// One for each of the timeline's.
    buffers: Vec<Buffer>,
    /// Each distinct list of tensors that a buffer holds.
    contents: Vec<&'p [TensorTypeId]>,
    /// The timeline's events, parted by where later runs have the buffer.
    in_block: Vec<Event>,
    beside_block: Vec<Event>,
}

impl<'p> Run<'p> {
    fn of(graph: &'p Graph, plan: &'p Plan) -> Self {
        let timeline = Timeline::of(graph, &plan.steps);
        let mut distinct = Vec::new();
        let mut places = HashMap::new();
        let mut buffers = Vec::new();
        for allocation in &timeline.buffers {
            let is_in_block = plan.in_block.contains(&allocation.owner);
            let tensors = graph.value(allocation.owner).kind.tensors().unwrap_or_default();
            let contents = *places.entry(tensors).or_insert_with(|| {
                distinct.push(tensors);
                distinct.len() - 1
            });
            buffers.push(Buffer { contents, is_in_block, block: allocation.block });
        }
        let (in_block, beside_block) = timeline.events.iter().partition(|event| buffers[event.buffer()].is_in_block);
        Self { timeline, buffers, contents: distinct, in_block, beside_block }
    }

    fn most_live(&self) -> usize {
        let mut live = 0_usize;
        let live_after = |event: &Event| {
            live = if matches!(event, Event::Allocate(_)) { live + 1 } else { live - 1 };
            live
        };
        self.timeline.events.iter().map(live_after).max().unwrap_or(0)
    }

    /// The bytes of each buffer. One in a branch that is not taken has none, and nor has one of a negative size.
    fn bytes(&self, graph: &Graph, size_of: &impl Fn(&str) -> Option<i64>) -> Vec<f64> {
        let type_bytes = |&id: &TensorTypeId| {
            let tensor = graph.types.get(id);
            let sizes = tensor.shape.iter().map(|size| size.evaluate(size_of).unwrap_or(0).max(0) as f64);
            sizes.product::<f64>() * f64::from(tensor.dtype.bits().unwrap_or(0)) / 8.0
        };
        let bytes: Vec<f64> = self.contents.iter().map(|tensors| tensors.iter().map(type_bytes).sum()).collect();
        let blocks = self.timeline.blocks.iter();
        let is_taken: Vec<_> = blocks.map(|all| all.iter().all(|one| one.evaluate(size_of) != Some(false))).collect();
        self.buffers.iter().map(|buffer| if is_taken[buffer.block] { bytes[buffer.contents] } else { 0.0 }).collect()
    }

    /// What three runs may take, as a multiple of each peak, once the buffers are scaled so that the first peak is each
    /// of these. `None` if there is nothing to scale.
    fn ratios(&self, bytes: &[f64], scaled_peaks: [f64; 2]) -> Option<[Peaks; 2]> {
        let peaks @ [first, .., all_twice] = self.peaks(bytes);
        if !first.is_normal() || !all_twice.is_normal() {
            return None;
        }
        let scaled = |peak: f64| -> Vec<u64> { bytes.iter().map(|bytes| (bytes / first * peak) as u64).collect() };
        // The layout of the block is the same at any scale.
        let block_share = self.block_bytes(&scaled(LEAST_PEAK_BYTES)) as f64 / LEAST_PEAK_BYTES;
        Some(scaled_peaks.map(|peak| {
            let followed = self.resident_bytes(&scaled(peak), (block_share * peak) as u64) as f64 / peak * first;
            let taken = (MARGIN * followed).max(ALL_MOVED * all_twice / 2.0);
            peaks.map(|peak| taken / peak)
        }))
    }

    fn peaks(&self, bytes: &[f64]) -> Peaks {
        let (mut in_block, mut beside_block) = (0.0, 0.0);
        let mut peaks = Peaks::default();
        for event in &self.timeline.events {
            let index = event.buffer();
            let live = if self.buffers[index].is_in_block { &mut in_block } else { &mut beside_block };
            if matches!(event, Event::Free(_)) {
                *live -= bytes[index];
                continue;
            }
            *live += bytes[index];
            for (peak, times) in peaks.iter_mut().zip(TIMES_BESIDE_BLOCK) {
                *peak = peak.max(TIMES_IN_BLOCK * in_block + times * beside_block);
            }
        }
        peaks
    }

    fn block_bytes(&self, bytes: &[u64]) -> u64 {
        let mut pattern = Pattern::default();
        let mut offsets = vec![0; bytes.len()];
        for event in &self.in_block {
            match *event {
                Event::Allocate(index) => offsets[index] = pattern.allocate(bytes[index]),
                Event::Free(index) => pattern.free(offsets[index]),
            }
        }
        pattern.bytes
    }

    /// A run leaves the arena empty, so the third is like the second.
    fn resident_bytes(&self, bytes: &[u64], block_bytes: u64) -> u64 {
        let mut arena = Arena::new();
        let mut addresses = vec![0; bytes.len()];
        let mut follow = |arena: &mut Arena, events: &[Event]| {
            for event in events {
                match *event {
                    Event::Allocate(index) => addresses[index] = arena.allocate(bytes[index]),
                    Event::Free(index) => arena.free(addresses[index]),
                }
            }
        };
        follow(&mut arena, &self.timeline.events);
        arena.allocate(block_bytes);
        follow(&mut arena, &self.beside_block);
        arena.resident_bytes()
    }
}
