//! A context of llama.cpp, as the parts that `fit` sums.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::architectures::ENCODERS;
use super::cache::{self, Cells};
use super::compute::ComputeBuffer;
use super::file::{File, Unknown};
use super::model::Model;
use super::overhead;
use crate::engine::checkpoint::{BATCH, SEQ};
use crate::engine::memory::parts::{Part, Parts};
use crate::engine::{Condition, Descriptor, Dtype, Error, Limit, Name, Size};

/// `n_ubatch`
pub(crate) const DEFAULT_CHUNK: i64 = 512;
pub(crate) const MAX_CHUNK: i64 = 1 << 20;
/// `LLAMA_MAX_SEQ`
const MAX_SEQUENCES: i64 = 256;

pub(crate) struct LlamaCpp<'a> {
    pub keys: &'a BTreeMap<String, Value>,
    pub tensors: &'a BTreeMap<String, Descriptor>,
    /// One of `CACHE_DTYPES`.
    pub cache_dtype: Dtype,
    /// The tokens of one prefill step, from 1 to `MAX_CHUNK`.
    pub chunk: i64,
}

impl LlamaCpp<'_> {
    pub fn parts(&self, weights: i64) -> Result<Parts, Error> {
        let unknown = |cache: Part, reason: Unknown| {
            let activations = Part::Unknown(reason.clone());
            Parts { weights, cache, activations, overhead: Part::Unknown(reason) }
        };
        let file = File::new(self.keys, self.tensors);
        if file.as_ref().is_ok_and(|file| ENCODERS.contains(&file.architecture)) {
            let reason = "llama.cpp's graphs for encoders are not modelled; --runtime ideal leaves them out";
            return Ok(unknown(Part::of(0), reason.into()));
        }
        let model = match file.and_then(Model::read) {
            Ok(model) => model,
            Err(reason) => return Ok(unknown(Part::Unknown(reason.clone()), reason)),
        };
        let cells = Cells::new(&model, self.chunk);
        let activations = match ComputeBuffer::new(&model, cells, self.chunk, self.cache_dtype) {
            Ok(buffer) => Part::Planned(Rc::new(move |sizes: &BTreeMap<Name, i64>| {
                let [batch, seq] = [BATCH, SEQ].map(|name| sizes.get(name).copied());
                buffer.bytes(batch?, seq?)
            })),
            Err(reason) => Part::Unknown(reason),
        };
        let cache = parsed(cache::formula(&model, cells, self.cache_dtype))?;
        let overhead = parsed(overhead::formula(&model, cells, self.chunk))?;
        Ok(Parts { weights, cache, activations, overhead })
    }

    /// The tokens that the model was trained on.
    pub fn context_length(&self) -> Option<i64> {
        File::new(self.keys, self.tensors).ok()?.key("context_length")?.as_i64().filter(|&tokens| tokens > 0)
    }

    /// The sizes that llama.cpp makes a context for.
    pub fn limits() -> Result<[Limit; 2], Error> {
        let [batch, seq] = [BATCH, SEQ].map(|name| Size::symbol(name.into()));
        let required = |condition, text| Limit { condition, is_required: true, text };
        Ok([
            required(
                Condition::at_least(&MAX_SEQUENCES.into(), &batch)?,
                format!("llama.cpp serves at most {MAX_SEQUENCES} sequences at once"),
            ),
            required(
                Condition::at_least(&seq, &Size::ONE)?,
                "llama.cpp takes a length of 0 for the model's whole context; give that length".into(),
            ),
        ])
    }
}

fn parsed(formula: Result<String, Unknown>) -> Result<Part, Error> {
    match formula {
        Ok(text) => Ok(Part::of(text.parse::<Size>()?)),
        Err(reason) => Ok(Part::Unknown(reason)),
    }
}
