//! How much more than their peak a graph's buffers take, for the gaps that the allocators leave.
//!
//! The gaps jump about as the sizes change, and no formula gives them. But how large they get depends on the graph. So
//! the allocators are followed at sizes that are spread over all that a request may have, and the worst case counts.

use foldhash::{HashMap, HashMapExt};

use super::arena::{Arena, Pattern};
use super::plan::Plan;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::{Event, Graph, TensorTypeId, Timeline};
use crate::engine::symbolic::Range;

const SAMPLES: u32 = 32;
/// A symbol is sampled up to this, or up to its own limit.
const LARGEST_SAMPLED: i64 = 1024;
/// Each sample is scaled to a peak from this many bytes up to `PEAK_DOUBLINGS` doublings of it.
const LEAST_PEAK_BYTES: f64 = (64 << 20) as f64;
const PEAK_DOUBLINGS: f64 = 4.0;
/// A margin, for the sizes between the samples and for the rewrites of the optimiser that are not followed.
const MARGIN: f64 = 1.2;
/// The least that counts, as a multiple of the live bytes. One small buffer that is not followed may open a region into
/// which the second run moves everything. The rest is the index of regions that are up to four times what is asked.
const ALL_MOVED: f64 = 2.13;
/// Following an allocator takes time for each buffer and each other one that is live. Past this many pairs, it is not
/// followed.
const MOST_FOLLOWED_PAIRS: usize = 1 << 21;
/// A margin that stands in for the worst case then. It is more than that of any graph in the corpus.
const UNFOLLOWED_RATIO: f64 = 3.0;

/// The memory that runs take, in percent of the peak of the plan.
pub(super) fn percent_of_peak(cx: &Context, graph: &Graph, plan: &Plan) -> Result<i128> {
    let run = Run::of(graph, plan);
    let mut worst = MARGIN;
    if run.buffers.len().saturating_mul(run.most_live()) > MOST_FOLLOWED_PAIRS {
        worst = UNFOLLOWED_RATIO;
    } else {
        let mut numbers = Numbers(0);
        for _ in 0..SAMPLES {
            let sizes: HashMap<_, _> = cx.scope.iter().map(|(name, range)| (&**name, numbers.size(*range))).collect();
            let bytes = run.bytes(graph, &|name| sizes.get(name).copied());
            worst = worst.max(run.ratio(&bytes, LEAST_PEAK_BYTES * (PEAK_DOUBLINGS * numbers.fraction()).exp2()));
        }
    }
    Ok((100.0 * worst).ceil() as i128)
}

/// The same numbers for every graph, so that an answer repeats.
struct Numbers(u64);

impl Numbers {
    /// From 0 to 1, by Knuth's linear congruential generator.
    fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as f64 / f64::from(u32::MAX)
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
}

impl<'p> Run<'p> {
    fn of(graph: &'p Graph, plan: &'p Plan) -> Self {
        let timeline = Timeline::of(graph, &plan.steps);
        let mut distinct = Vec::new();
        let mut places = HashMap::new();
        let mut buffers = Vec::new();
        for allocation in &timeline.buffers {
            let is_in_block = plan.in_block.contains(&allocation.owner);
            let counted = graph.value(allocation.owner).kind.tensors().unwrap_or_default();
            let tensors = if is_in_block { &counted[..counted.len() / 2] } else { counted };
            let contents = *places.entry(tensors).or_insert_with(|| {
                distinct.push(tensors);
                distinct.len() - 1
            });
            buffers.push(Buffer { contents, is_in_block, block: allocation.block });
        }
        Self { timeline, buffers, contents: distinct }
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

    /// What three runs may take, as a multiple of the plan's peak, once the buffers are scaled to give this peak.
    fn ratio(&self, bytes: &[f64], scaled_peak: f64) -> f64 {
        let peak = self.peak(bytes, 2.0);
        if !peak.is_normal() {
            return 0.0;
        }
        let scaled: Vec<_> = bytes.iter().map(|bytes| (bytes / peak * scaled_peak) as u64).collect();
        let followed = self.resident_bytes(&scaled) as f64 / scaled_peak;
        (MARGIN * followed).max(ALL_MOVED * self.peak(bytes, 1.0) / peak)
    }

    /// With each buffer of the block counted this many times.
    fn peak(&self, bytes: &[f64], times: f64) -> f64 {
        let counted = |index: usize| if self.buffers[index].is_in_block { times * bytes[index] } else { bytes[index] };
        let mut live = 0.0;
        let mut peak: f64 = 0.0;
        for event in &self.timeline.events {
            match *event {
                Event::Allocate(index) => live += counted(index),
                Event::Free(index) => live -= counted(index),
            }
            peak = peak.max(live);
        }
        peak
    }

    /// A run leaves the arena empty, so the third is like the second.
    fn resident_bytes(&self, bytes: &[u64]) -> u64 {
        let mut arena = Arena::new();
        let mut pattern = Pattern::default();
        let mut addresses = vec![0; bytes.len()];
        let mut offsets = vec![0; bytes.len()];
        let mut follow = |arena: &mut Arena, event: Event| match event {
            Event::Allocate(index) => addresses[index] = arena.allocate(bytes[index]),
            Event::Free(index) => arena.free(addresses[index]),
        };
        let mut beside_block = Vec::new();
        for &event in &self.timeline.events {
            follow(&mut arena, event);
            match event {
                Event::Allocate(index) if self.buffers[index].is_in_block => {
                    offsets[index] = pattern.allocate(bytes[index]);
                }
                Event::Free(index) if self.buffers[index].is_in_block => pattern.free(offsets[index]),
                _ => beside_block.push(event),
            }
        }
        arena.allocate(pattern.bytes);
        beside_block.into_iter().for_each(|event| follow(&mut arena, event));
        arena.resident_bytes()
    }
}
