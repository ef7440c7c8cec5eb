//! Whether a model fits in some memory.

use std::collections::BTreeMap;

use super::error::ReadError;
use super::model::Model;
use crate::api::fit::{FitRequest, Runtime, fit, loading_dtype};
use crate::api::model::ModelError;
use crate::engine::memory::FitOutcome;
use crate::engine::{Capacity, Diagnostic, Dtype, Name};

/// The question that [`Model::fit`] answers. Its fields are the flags of `tensormeta fit`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FitOptions {
    /// The bytes to fit in.
    pub memory_nbytes: i64,
    /// Such as `onnxruntime`. By default the model's format chooses it.
    pub runtime: Option<String>,
    /// Values for sizes.
    pub bindings: BTreeMap<String, i64>,
    /// The size to solve for. By default it is the first size of the inputs that has no value, usually the batch.
    pub largest: Option<String>,
    /// The float type to load safetensors in.
    pub dtype: Option<Dtype>,
    /// The dtype of a checkpoint's key-value cache.
    pub cache_dtype: Option<Dtype>,
    /// The tokens of one prefill step.
    pub chunk: Option<i64>,
}

impl FitOptions {
    /// With every other field at its default.
    pub fn new(memory_nbytes: i64) -> Self {
        let bindings = BTreeMap::new();
        Self { memory_nbytes, runtime: None, bindings, largest: None, dtype: None, cache_dtype: None, chunk: None }
    }

    /// Gives a size a value.
    #[must_use]
    pub fn bind(mut self, symbol: &str, value: i64) -> Self {
        self.bindings.insert(symbol.into(), value);
        self
    }
}

/// What fits. Its fields are those of the server's `FitModelResponse`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// Absent if it is not known. [`unknown_cause`](Self::unknown_cause) then says why.
    pub fits: Option<bool>,
    /// Why there is no verdict.
    pub unknown_cause: Option<String>,
    /// The size that was solved for. Absent if every size has its value.
    pub symbol: Option<String>,
    /// Its largest value that fits, or 0 if none does. Absent if every value fits, or if there is a trade.
    pub largest: Option<i64>,
    /// Whether memory stops it there, and not a limit of the model's own.
    pub is_limited_by_memory: bool,
    /// The other sizes that have no bound, if any.
    pub traded_symbols: Vec<String>,
    /// For each bound on all of those, the largest value of `symbol`. That is absent if every value fits.
    pub trade: BTreeMap<i64, Option<i64>>,
    /// The runtime that the answer is for.
    pub runtime: &'static str,
    /// The weights, once they are loaded. Absent for a config that does not give them.
    pub weight_nbytes: Option<i64>,
    /// Each part is at the sizes of the answer. It is absent if there are no such sizes, or if it is not counted.
    pub cache_nbytes: Option<i64>,
    /// The tensors that are live at once.
    pub activation_nbytes: Option<i64>,
    /// The runtime itself, its copies and its allocator's slack.
    pub overhead_nbytes: Option<i64>,
    /// The sum of the parts.
    pub total_nbytes: Option<i64>,
    /// What the figures assume, and what they leave out.
    pub notes: Vec<Diagnostic>,
}

impl Model {
    /// Sizes the model as it was read, by the rules of `tensormeta fit`.
    ///
    /// ```no_run
    /// use tensormeta::{FitOptions, Model};
    ///
    /// let fit = Model::read("hf://distilbert/distilgpt2")?.fit(&FitOptions::new(4 << 30).bind("seq", 1024))?;
    /// println!("a batch of {:?} fits", fit.largest);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fit(&self, options: &FitOptions) -> Result<Fit, ReadError> {
        self.try_fit(options).map_err(ReadError)
    }

    fn try_fit(&self, options: &FitOptions) -> Result<Fit, ModelError> {
        let misuse = |field: &str, advice: &str| ModelError::Misuse(format!("{field}: {advice}"));
        let runtime = options.runtime.as_deref().map(str::parse::<Runtime>).transpose();
        let dtype = options.dtype.map(|dtype| loading_dtype(dtype.name())).transpose();
        let request = FitRequest {
            memory: options.memory_nbytes,
            runtime: runtime.map_err(|advice| misuse("runtime", &advice))?,
            overrides: self.as_read.overrides.clone(),
            bindings: options.bindings.clone(),
            largest: options.largest.as_deref().map(Name::from),
            dtype: dtype.map_err(|advice| misuse("dtype", advice))?,
            cache_dtype: options.cache_dtype,
            chunk: options.chunk,
        };
        let report = fit(&self.as_read.model, &request)?;
        let mut answer = Fit {
            fits: report.fits().ok(),
            unknown_cause: report.fits().err().map(|unknown| unknown.to_string()),
            symbol: None,
            largest: None,
            is_limited_by_memory: false,
            traded_symbols: Vec::new(),
            trade: BTreeMap::new(),
            runtime: report.runtime.name(),
            weight_nbytes: report.has_weights.then_some(report.weights),
            cache_nbytes: report.cache.bytes,
            activation_nbytes: report.activations.bytes,
            overhead_nbytes: report.overhead.bytes,
            total_nbytes: report.total_bytes(),
            notes: report.diagnostics,
        };
        match report.outcome {
            Ok(FitOutcome::Largest { symbol, capacity, .. }) => {
                answer.symbol = Some(symbol.to_string());
                answer.largest = capacity.largest();
                answer.is_limited_by_memory = matches!(capacity, Capacity::Nothing | Capacity::Memory(_));
            }
            Ok(FitOutcome::Trade { symbol, others, rows }) => {
                answer.symbol = Some(symbol.to_string());
                answer.traded_symbols = others.iter().map(ToString::to_string).collect();
                answer.trade = rows.into_iter().map(|(bound, capacity)| (bound, capacity.largest())).collect();
            }
            Ok(FitOutcome::Verdict { .. } | FitOutcome::Unbounded(_)) | Err(_) => {}
        }
        Ok(answer)
    }
}
