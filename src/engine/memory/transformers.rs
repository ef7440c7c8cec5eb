//! What a checkpoint takes in transformers: its tensors as the source allocates them, and an estimate for a GPU.

use super::parts::{Part, Parts};
use crate::engine::checkpoint::{BATCH, Demand, Network, OptionalSizes, SEQ, Serving};
use crate::engine::error::Result;
use crate::engine::size::Term;
use crate::engine::{Budget, Context, Dtype, Range, Scope, Size};

/// For tensors that the blocks leave out, such as a norm's statistics.
const MARGIN_PERCENT: i128 = 102;
/// A CUDA context with its kernels, and cuBLAS's workspace.
const DEVICE_NBYTES: i64 = 768 << 20;
/// The caching allocator rounds each weight up, and leaves gaps in its segments.
const WEIGHTS_PER_SLACK_BYTE: i64 = 100;
/// A cache that is placed in a freed block keeps the rest of that block from a larger tensor.
const WITH_SLACK_PERCENT: i128 = 125;
/// For each token of the vocabulary, top-p sampling sorts the scores with int64 indices, and sums them.
const SAMPLING_NBYTES: i64 = 32;
/// On a GPU, a few tokens each get a copy of their experts' weights, for as long as transformers takes that to be the
/// faster way. At up to 4 TB/s that is while three times the copies are less than all the experts and these bytes.
const GATHERING_NBYTES: i64 = 4_000_000_000;
const GATHERING_NBYTES_PER_EXPERT: i64 = 70_000_000;

pub(crate) struct Transformers<'a> {
    pub network: &'a Network,
    /// The type that the model is loaded in.
    pub dtype: Dtype,
}

impl Transformers<'_> {
    /// `unlisted_weights` are those that loading allocates beside `weights`: missing, unpacked and tied ones.
    pub fn parts(&self, weights: i64, unlisted_weights: i64, sizes: OptionalSizes) -> Result<Parts> {
        let demand = self.demand(sizes, false)?;
        let overhead = match self.unknown() {
            Some(reason) => Part::Unknown(format!("{reason}; --runtime ideal gives a floor")),
            None => {
                let slack = weights.saturating_add(unlisted_weights) / WEIGHTS_PER_SLACK_BYTE;
                let loaded = [DEVICE_NBYTES, slack, unlisted_weights, self.network.buffer_nbytes()];
                let loaded = Size::from(loaded.into_iter().fold(0, i64::saturating_add));
                let mut sums = self.on_device(&demand)?;
                let scratch = self.network.loading_scratch_nbytes(self.dtype)?;
                sums.extend((scratch > 0).then(|| scratch.into()));
                Part::Rest(sums.iter().map(|sum| sum.add(&loaded)).collect::<Result<_>>()?)
            }
        };
        Ok(Parts { weights, cache: Part::of(demand.cache), activations: Part::Rest(demand.peaks), overhead })
    }

    /// What a request to the network's signature adds to the loaded model. Empty if that is not known.
    pub fn working_nbytes(&self) -> Result<Vec<Size>> {
        if self.network.is_gguf || self.unknown().is_some() {
            return Ok(Vec::new());
        }
        let sizes = self.network.one_pass().sizes;
        self.on_device(&self.demand(sizes, true)?)
    }

    fn unknown(&self) -> Option<&String> {
        self.network.unknown_quantization.as_ref().or(self.network.doubt.as_ref())
    }

    fn demand(&self, sizes: OptionalSizes, is_request: bool) -> Result<Demand> {
        let dtype = self.dtype;
        let serving = Serving { is_fused: false, dtype, cache_dtype: dtype, chunk: None, sizes, is_request };
        let mut demand = self.network.demand(&serving)?;
        demand.peaks = demand.peaks.iter().map(|sum| percent(sum, MARGIN_PERCENT)).collect();
        Ok(demand)
    }

    /// Sums of which the largest is what a request takes on a device.
    fn on_device(&self, demand: &Demand) -> Result<Vec<Size>> {
        let batch = Size::symbol(BATCH.into()).mul(&self.network.beams.into())?;
        let mut sums: Vec<_> = demand.peaks.iter().map(|sum| percent(sum, WITH_SLACK_PERCENT)).collect();
        if let Some(gathered) = self.gathered_experts(&batch)? {
            sums.push(percent(&demand.cache, WITH_SLACK_PERCENT).add(&gathered)?);
        }
        let sampling = batch.mul(&(SAMPLING_NBYTES * self.network.choices()).into())?;
        sums.iter().map(|sum| sum.add(&sampling)).collect()
    }

    fn gathered_experts(&self, batch: &Size) -> Result<Option<Size>> {
        let Some([count, chosen, elements]) = self.network.largest_experts() else { return Ok(None) };
        let one = elements * i64::from(self.dtype.bits().unwrap_or(0) / 8);
        let most = count.saturating_mul(one + GATHERING_NBYTES_PER_EXPERT).saturating_add(GATHERING_NBYTES) / 3;
        let wanted = batch.mul(&Size::symbol(SEQ.into()))?.mul(&chosen.saturating_mul(one).into())?;
        let scope = Scope::from([BATCH, SEQ].map(|name| (name.into(), Range { min: 1, max: None })));
        Context::over(scope, &Budget::default()).min(&wanted, &most.into()).map(Some)
    }
}

/// At least that share of a sum whose factors are never negative. Each coefficient is rounded up.
fn percent(sum: &Size, percent: i128) -> Size {
    let share = |number: i128| number.saturating_mul(percent).saturating_add(99).div_euclid(100);
    if let Some(number) = sum.as_wide() {
        return Size::wide(share(number));
    }
    let terms = sum.terms().iter().map(|term| Term { coefficient: share(term.coefficient), ..term.clone() });
    Size::assemble(terms.collect(), share(sum.constant()))
}
