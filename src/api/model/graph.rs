//! An ONNX graph that is kept beside its signature, to be analysed again for a part of its requests.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::engine::onnx::{Allowance, analyze_case};
use crate::engine::{Condition, Overrides, PortShape, Signature};
use crate::formats::{parse_onnx, with_ports};

/// A larger graph is not kept. It would take seconds for each of its cases.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct OnnxGraph {
    /// The model without its large weights, and with the ports that the overrides give it.
    bytes: Arc<[u8]>,
    overrides: Overrides,
    values: BTreeMap<String, RangeInclusive<i64>>,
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
        is_small.then(|| Self { bytes: bytes.into(), overrides: overrides.clone(), values: BTreeMap::new() })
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
        let mut overrides = self.overrides.clone();
        overrides.constraints.extend(conditions.iter().map(Condition::to_string));
        let mut graph = parse_onnx(&self.bytes, allowance).ok()?;
        let signature = analyze_case(&mut graph, &overrides, allowance).ok()?;
        if self.values.is_empty() { Some(signature) } else { signature.with_values(&self.values).ok() }
    }

    /// The signature that it would have if it declared these inputs. `None` if that analysis gives no answer.
    pub(in crate::api) fn signature_with(&self, inputs: Vec<PortShape>, allowance: &Allowance) -> Option<Signature> {
        let overrides = Overrides { inputs, ..self.overrides.clone() };
        let bytes = with_ports(&self.bytes, &overrides).ok()?;
        let mut graph = parse_onnx(&bytes, allowance).ok()?;
        analyze_case(&mut graph, &overrides, allowance).ok()
    }
}

impl fmt::Debug for OnnxGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnnxGraph").field("nbytes", &self.nbytes()).finish_non_exhaustive()
    }
}
