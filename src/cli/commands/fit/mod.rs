//! `tensormeta fit`

mod json;
mod text;

use std::str::FromStr;

use clap::builder::PossibleValue;

use crate::api::fit::{FitRequest, Runtime, fit};
use crate::cli::arguments::{Bindings, byte_count};
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::Output;
use crate::engine::{Dtype, Name};
use crate::formats::LOADING_DTYPES;

#[derive(clap::Args)]
pub(crate) struct Fit {
    #[command(flatten)]
    file: ModelFile,
    /// The memory to fit in, such as 24GiB or '24 GB'
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    memory: i64,
    /// The runtime that will serve the model. By default the model's format chooses it
    #[arg(long)]
    runtime: Option<Runtime>,
    #[command(flatten)]
    bindings: Bindings,
    /// Solve for this size. By default fit finds the largest batch, or the next size of the inputs if the batch has a
    /// value. Other sizes are taken at their upper bounds
    #[arg(long, value_name = "SYMBOL")]
    largest: Option<String>,
    /// Load the float weights of safetensors as f16, bf16, f32 or f64, as `from_pretrained(dtype=...)` does
    #[arg(long, value_name = "DTYPE", value_parser = loading_dtype)]
    dtype: Option<Dtype>,
    /// The dtype of a checkpoint's key-value cache, such as f16, fp8 or q8_0. By default it is --dtype, or the config's
    #[arg(long, value_name = "DTYPE", value_parser = cache_dtype)]
    cache_dtype: Option<Dtype>,
    /// The tokens of one prefill step in llama.cpp, which is its --ubatch-size. By default it is 512
    #[arg(long, value_name = "TOKENS")]
    chunk: Option<i64>,
}

impl clap::ValueEnum for Runtime {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

fn loading_dtype(text: &str) -> Result<Dtype, &'static str> {
    match text.parse() {
        Ok(dtype) if LOADING_DTYPES.contains(&dtype) => Ok(dtype),
        _ => Err("give f16, bf16, f32 or f64; to size a quantized model, name its own files"),
    }
}

/// Servers call either 8-bit float `fp8`, and here only its size matters.
fn cache_dtype(text: &str) -> Result<Dtype, <Dtype as FromStr>::Err> {
    if text.trim().eq_ignore_ascii_case("fp8") { Ok(Dtype::Float8E4m3fn) } else { text.parse() }
}

impl Fit {
    pub(super) fn run(self, out: &mut Output) -> Result {
        let bindings = self.bindings.to_map()?;
        let largest = self.largest.as_deref().map(str::trim);
        let request = FitRequest {
            memory: self.memory,
            runtime: self.runtime,
            overrides: self.file.overrides()?,
            bindings,
            largest: largest.map(Name::from),
            dtype: self.dtype,
            cache_dtype: self.cache_dtype,
            chunk: self.chunk,
        };
        let model = self.file.read_any_model(out, &request.overrides)?;
        let report = fit(&model, &request)?;
        if out.is_json() {
            out.json(json::of(&report)?)?;
        } else {
            text::print(out, &report)?;
        }
        if report.fits()? { Ok(()) } else { Err(Error::AnsweredNo) }
    }
}
