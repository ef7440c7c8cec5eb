//! Whole graphs.

use prost::Message;

use super::limits::MAX_GRAPH_BYTES;
use super::question::Question;
use super::runner::Runner;
use super::session::Session;
use crate::api::analyze_graph;
use crate::engine::Overrides;
use crate::engine::onnx::{Allowance, Details, Memory, NamedValue};
use crate::engine::{Error, Signature, Size};
use crate::store::{Snapshot, StoredNames};
use crate::wire::{self, Failure, encode_quantity, pb};

/// For the command line. A server asks its `Runner`, which sets an allowance.
impl Question for pb::AnalyzeGraphRequest {
    type Answer = pb::AnalyzeGraphResponse;

    fn stored_names<'a>(&'a self, _: &mut StoredNames<'a>) {}

    fn answer(&self, session: &mut Session) -> Result<Self::Answer, Failure> {
        self.answer_within(session, &Allowance::unlimited())
    }
}

impl Runner {
    /// `has_room` is given the bytes that the analysis holds as it grows. It may block, or stop the analysis.
    pub(crate) fn analyze(
        &self,
        request: &pb::AnalyzeGraphRequest,
        has_room: impl Fn(usize) -> bool + Send + Sync + 'static,
    ) -> Result<pb::AnalyzeGraphResponse, Failure> {
        let patience = self.patience.clone();
        let allowance = Allowance::new(MAX_GRAPH_BYTES, move |held| !patience.has_run_out() && has_room(held));
        self.run(Ok(&Snapshot::default()), |session| request.answer_within(session, &allowance))
    }
}

impl pb::AnalyzeGraphRequest {
    fn answer_within(&self, session: &Session, allowance: &Allowance) -> Result<pb::AnalyzeGraphResponse, Failure> {
        session.start_question()?;
        let overrides = Overrides {
            symbols: wire::decode_declarations(&self.symbols)?,
            constraints: self.constraints.clone(),
            bindings: self.bindings.clone(),
            ..Overrides::default()
        };
        let details = Details {
            values: self.include_values,
            memory: self.include_memory,
            stops_at_failure: self.stop_at_failure,
        };
        let analysis = analyze_graph(&self.onnx, &overrides, details, allowance)?;
        let mut encoder = Encoder { session, allowance, printed: foldhash::HashMap::default() };
        Ok(pb::AnalyzeGraphResponse {
            signature: Some(encoder.signature(&analysis.signature)?),
            values: analysis.values.into_iter().map(|value| encoder.value(value)).collect::<Result<_, _>>()?,
            weight_nbytes: Some(encode_quantity(&analysis.weight_nbytes)),
            peak_nbytes: Some(encode_quantity(&analysis.peak_nbytes)),
            warnings: analysis
                .diagnostics
                .iter()
                .map(|one| encoder.text(one.message.clone()))
                .collect::<Result<_, _>>()?,
            diagnostics: analysis.diagnostics.into_iter().map(wire::encode_diagnostic).collect(),
            memory: analysis.memory.map(|memory| encoder.memory(memory)).transpose()?,
        })
    }
}

struct Encoder<'a> {
    session: &'a Session<'a>,
    allowance: &'a Allowance,
    /// Most of a graph's sizes are the same few.
    printed: foldhash::HashMap<Size, String>,
}

impl Encoder<'_> {
    fn signature(&self, signature: &Signature) -> Result<pb::Signature, Error> {
        let encoded = self.session.signature(signature)?;
        let ports: usize = encoded.inputs.iter().chain(&encoded.outputs).map(Message::encoded_len).sum();
        // The session has reserved room for the ports.
        self.session.reserve((encoded.encoded_len() - ports) as u64)?;
        self.allowance.hold(signature.estimated_bytes() as usize + 3 * encoded.encoded_len())?;
        Ok(encoded)
    }

    fn text(&self, text: String) -> Result<String, Error> {
        self.session.reserve(8 + text.len() as u64)?;
        self.allowance.hold(2 * text.len()).map(|()| text)
    }

    fn value(&mut self, NamedValue { name, op, tensor }: NamedValue) -> Result<pb::GraphValue, Error> {
        let mut value = pb::GraphValue { name, op, ..Default::default() };
        match tensor {
            Ok((dtype, shape)) => {
                let print = |size: &Size| self.printed.entry(size.clone()).or_insert_with(|| size.to_string()).clone();
                (value.dtype, value.shape) = (wire::encode_dtype(dtype), shape.iter().map(print).collect());
            }
            Err(reason) => value.unknown = reason.to_string(),
        }
        let encoded_bytes = value.encoded_len();
        self.session.reserve(16 + encoded_bytes as u64)?;
        self.allowance.hold(2 * size_of_val(&value) + 2 * size_of_val(&*value.shape) + encoded_bytes)?;
        Ok(value)
    }

    fn memory(
        &mut self,
        Memory { sizes, live_nbytes, is_lower_bound, peak_index, peak_node, peak_op, at_peak }: Memory,
    ) -> Result<pb::MemoryProfile, Error> {
        self.session.reserve(10 * live_nbytes.len() as u64)?;
        self.allowance.hold(2 * size_of_val(&*live_nbytes))?;
        let live = |(value, nbytes): (_, i64)| Ok(pb::LiveValue { value: Some(self.value(value)?), nbytes });
        Ok(pb::MemoryProfile {
            bindings: sizes,
            live_nbytes,
            is_lower_bound,
            peak_index: peak_index as i32,
            peak_node,
            peak_op,
            live_at_peak: at_peak.into_iter().map(live).collect::<Result<_, Error>>()?,
        })
    }
}
