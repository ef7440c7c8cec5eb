//! An ONNX graph that is kept beside its signature, to be analysed again for a part of its requests.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::engine::onnx::{Allowance, analyze_case};
use crate::engine::triton::Config;
use crate::engine::{Condition, Overrides, PortShape, Signature, Unchecked};
use crate::formats::{parse_onnx, with_ports};

/// A larger graph is not kept. It would take seconds for each of its cases.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct OnnxGraph {
    /// The model without its large weights, and with the ports that the overrides give it.
    bytes: Arc<[u8]>,
    overrides: Overrides,
    values: BTreeMap<String, RangeInclusive<i64>>,
    triton: Option<Arc<Served>>,
}

/// What Triton puts around the graph.
struct Served {
    config: Config,
    doubts: Vec<Unchecked>,
}

impl OnnxGraph {
    /// `None` if there is nothing to gain from it, since its analysis assumed nothing.
    pub(super) fn kept_for(signature: &Signature, bytes: &[u8], overrides: &Overrides) -> Option<Self> {
        let has_cases = signature.findings.iter().any(|finding| !finding.is_required);
        if has_cases { Self::kept(bytes, overrides) } else { None }
    }

    /// `None` if it is too large.
    pub(super) fn kept(bytes: &[u8], overrides: &Overrides) -> Option<Self> {
        let is_small = bytes.len() <= MOST_BYTES;
        is_small.then(|| Self {
            bytes: bytes.into(),
            overrides: overrides.clone(),
            values: BTreeMap::new(),
            triton: None,
        })
    }

    /// The graph as Triton serves it. `None` if a request's inputs are not the graph's own, size for size.
    pub(super) fn served_by(self, config: &Config, doubts: Vec<Unchecked>) -> Option<Self> {
        let served = || Arc::new(Served { config: config.clone(), doubts });
        config.passes_inputs_unchanged().then(|| Self { triton: Some(served()), ..self })
    }

    pub(in crate::api) fn nbytes(&self) -> usize {
        self.bytes.len()
    }

    /// The same, with these inputs narrowed to a least and a greatest element.
    pub(in crate::api) fn with_values(&self, values: &BTreeMap<String, RangeInclusive<i64>>) -> Self {
        Self { values: values.clone(), ..self.clone() }
    }

    /// The signature for only the requests that meet the conditions. `None` if that analysis gives no answer.
    pub(in crate::api) fn signature_where(&self, conditions: &[Condition], allowance: &Allowance) -> Option<Signature> {
        // Triton may join a request with others, into a batch that does not meet the conditions.
        if self.triton.is_some() {
            return None;
        }
        let mut overrides = self.overrides.clone();
        overrides.constraints.extend(conditions.iter().map(Condition::to_string));
        let signature = self.analysed(&self.bytes, &overrides, allowance)?;
        if self.values.is_empty() { Some(signature) } else { signature.with_values(&self.values).ok() }
    }

    /// The signature that it would have if it declared these inputs. `None` if that analysis gives no answer.
    pub(in crate::api) fn signature_with(&self, inputs: Vec<PortShape>, allowance: &Allowance) -> Option<Signature> {
        let overrides = Overrides { inputs, ..self.overrides.clone() };
        self.analysed(&with_ports(&self.bytes, &overrides).ok()?, &overrides, allowance)
    }

    fn analysed(&self, bytes: &[u8], overrides: &Overrides, allowance: &Allowance) -> Option<Signature> {
        let mut graph = parse_onnx(bytes, allowance).ok()?;
        let signature = analyze_case(&mut graph, overrides, allowance).ok()?;
        match &self.triton {
            Some(served) => served.config.served(&signature, served.doubts.clone()).ok(),
            None => Some(signature),
        }
    }
}

impl fmt::Debug for OnnxGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnnxGraph").field("nbytes", &self.nbytes()).finish_non_exhaustive()
    }
}
