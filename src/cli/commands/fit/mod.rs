//! `tensormeta fit`

mod json;
mod text;

use std::ffi::OsStr;
use std::str::FromStr;

use clap::builder::{PossibleValue, TypedValueParser};

use crate::api::fit::{FitRequest, Runtime, cache_dtype, fit, loading_dtype};
use crate::cli::arguments::{Bindings, byte_count};
use crate::cli::client::ClientOptions;
use crate::cli::error::{Error, Result};
use crate::cli::model_file::ModelFile;
use crate::cli::output::{Output, to_json};
use crate::engine::{Dtype, Name};
use crate::wire::model::{encode_fit_report, encode_fit_request};

#[derive(clap::Args)]
pub(crate) struct Fit {
    #[command(flatten)]
    file: ModelFile,
    /// The memory to fit in, such as 24GiB or '24 GB'
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    memory: i64,
    /// The runtime that will serve the model. By default the model's format chooses it
    #[arg(long, value_parser = RuntimeParser)]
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
    /// The tokens of one prefill step in llama.cpp, where it is --ubatch-size and 512 by default, or in the ideal runtime
    #[arg(long, value_name = "TOKENS")]
    chunk: Option<i64>,
    /// For the Python package: with --json, print the FitModelResponse
    #[arg(long, hide = true)]
    message: bool,
    #[command(flatten)]
    client: ClientOptions,
}

/// Takes any of a runtime's names, and lists the usual ones in the help and the completions.
#[derive(Clone)]
struct RuntimeParser;

impl TypedValueParser for RuntimeParser {
    type Value = Runtime;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<Runtime, clap::Error> {
        Runtime::from_str.parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(Runtime::ALL.iter().map(|runtime| PossibleValue::new(runtime.name()))))
    }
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
        let answer = match self.file.for_server(&self.client)? {
            Some(model) => {
                let client = self.client.connect()?;
                let mut answer =
                    client.call_about_model(client.models().fit_model(encode_fit_request(model, &request)))?;
                out.diagnose_encoded(std::mem::take(&mut answer.diagnostics));
                answer
            }
            None => encode_fit_report(&fit(&self.file.read_any_model(out, &request.overrides)?, &request)?),
        };
        if out.is_json() {
            out.json(if self.message { to_json(&answer)? } else { json::of(&answer)? })?;
        } else {
            text::print(out, &answer)?;
        }
        match answer.fits {
            Some(true) => Ok(()),
            Some(false) => Err(Error::AnsweredNo),
            None if answer.advice.is_empty() => Err(Error::failed(answer.unknown_cause)),
            None => Err(Error::failed(answer.unknown_cause).hint(answer.advice)),
        }
    }
}
