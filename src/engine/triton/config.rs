//! What a `config.pbtxt` says about a model's inputs and outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::versions::VersionPolicy;
use crate::engine::{Dtype, Error, Reason};

/// The size of a dimension that varies.
pub(crate) const VARIABLE: i64 = -1;

#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    pub max_batch_size: i64,
    pub inputs: Vec<PortConfig>,
    pub outputs: Vec<PortConfig>,
    /// The model's inputs that Triton fills in by itself: controls, states and facts about the batch.
    pub supplied_inputs: BTreeSet<String>,
    pub batch_inputs: Vec<BatchInput>,
    /// Each `batch_output`, with the input that it takes its sizes from.
    pub scattered_outputs: BTreeMap<String, String>,
    pub has_dynamic_batching: bool,
    pub has_sequence_batching: bool,
    /// Those of an ensemble.
    pub steps: Vec<Step>,
    /// The platform and the backend, if they are stated.
    pub backends: Vec<String>,
    pub model_filename: Option<String>,
    pub version_policy: VersionPolicy,
    pub instance_groups: Vec<InstanceGroup>,
    /// ONNX Runtime is told to have no arena, or to shrink it after each run.
    pub frees_memory: bool,
}

/// Copies of the model that run at the same time.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstanceGroup {
    /// 0 if it is not stated.
    pub count: i64,
    /// A group of any other kind runs on the CPU if the machine has no GPU.
    pub needs_gpu: bool,
}

/// Inputs that Triton fills with facts about another one.
#[derive(Clone, Debug)]
pub(crate) struct BatchInput {
    pub kind: BatchInputKind,
    pub targets: Vec<String>,
    pub source: String,
}

/// Triton's kinds, as far as they differ in shape.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BatchInputKind {
    Count,
    CountAfterZero,
    CountAsShape,
    ItemShapes,
    FlatItemShapes,
}

/// An ensemble's call of another model.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub model: String,
    /// Absent for the newest.
    pub version: Option<i64>,
    /// Each of the model's ports, with the ensemble's tensor that it is.
    pub inputs: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub(crate) struct PortConfig {
    pub name: String,
    pub dtype: Dtype,
    /// What a request has, after the batch.
    pub dims: Vec<i64>,
    /// What the model has instead.
    pub reshape: Option<Vec<i64>>,
    pub is_optional: bool,
    pub is_shape_tensor: bool,
    pub is_ragged: bool,
    /// Whether the config leaves it to the model's file.
    pub is_implied: bool,
}

impl Config {
    /// The sessions that the ONNX Runtime backend makes. A group on GPUs counts as on one of them.
    pub fn instances(&self) -> i64 {
        /// Triton's default for this backend, as for TensorFlow's.
        const ON_A_CPU: i64 = 2;
        let count = |group: &InstanceGroup| match group.count {
            1.. => group.count,
            _ if group.needs_gpu => 1,
            _ => ON_A_CPU,
        };
        self.instance_groups.iter().map(count).reduce(i64::saturating_add).unwrap_or(ON_A_CPU)
    }

    /// Whether the model gets a request's inputs in the shapes that they came in, and nothing else.
    pub fn passes_inputs_unchanged(&self) -> bool {
        let is_unchanged = |port: &PortConfig| port.reshape.is_none() && !port.is_ragged && !port.is_shape_tensor;
        self.inputs.iter().all(is_unchanged) && self.supplied_inputs.is_empty()
    }

    /// Whether the port has a first dimension for the batch, before its `dims`.
    pub fn batches(&self, port: &PortConfig) -> bool {
        self.max_batch_size > 0 && !port.is_shape_tensor
    }
}

impl PortConfig {
    /// Whether Triton can hand it to a model that has a scalar.
    pub fn is_scalar(&self) -> bool {
        self.model_dims().iter().all(|dim| *dim == 1)
    }

    /// What the model itself has, after the batch.
    pub fn model_dims(&self) -> &[i64] {
        self.reshape.as_ref().unwrap_or(&self.dims)
    }
}

/// Refuses a config that contradicts itself or its model.
pub(super) fn invalid<T>(message: String) -> Result<T, Error> {
    Err(Error::new(Reason::InvalidField, message))
}
