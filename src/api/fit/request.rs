//! The question that `fit` answers.

use std::collections::BTreeMap;

use super::runtime::Runtime;
use crate::engine::{Dtype, Name, Overrides};

#[derive(Default)]
pub(crate) struct FitRequest {
    /// The bytes to fit in.
    pub(crate) memory: i64,
    /// By default the model's format chooses it.
    pub(crate) runtime: Option<Runtime>,
    /// Those that the model was read with. A checkpoint's sizes are not quite its signature's, so they apply again here.
    pub(crate) overrides: Overrides,
    pub(crate) bindings: BTreeMap<String, i64>,
    /// The size to solve for. By default it is the first size of the inputs that has no value, usually the batch.
    pub(crate) largest: Option<Name>,
    /// The float type to load safetensors in, which is one of `LOADING_DTYPES`.
    pub(crate) dtype: Option<Dtype>,
    /// By default it is `dtype`, or else the one that a checkpoint's config names.
    pub(crate) cache_dtype: Option<Dtype>,
    /// The tokens of one prefill step. By default it is the runtime's.
    pub(crate) chunk: Option<i64>,
}
