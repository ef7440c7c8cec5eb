//! The dtypes of a request to `fit`, as people write them.

use std::str::FromStr;

use crate::engine::Dtype;
use crate::formats::LOADING_DTYPES;

pub(crate) fn loading_dtype(text: &str) -> Result<Dtype, &'static str> {
    match text.parse() {
        Ok(dtype) if LOADING_DTYPES.contains(&dtype) => Ok(dtype),
        _ => Err("give f16, bf16, f32 or f64; to size a quantized model, name its own files"),
    }
}

/// Servers call either 8-bit float `fp8`, and here only its size matters.
pub(crate) fn cache_dtype(text: &str) -> Result<Dtype, <Dtype as FromStr>::Err> {
    if text.trim().eq_ignore_ascii_case("fp8") { Ok(Dtype::Float8E4m3fn) } else { text.parse() }
}
