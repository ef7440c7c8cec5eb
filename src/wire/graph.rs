//! `AnalyzeGraph`.

use prost::Message;

use super::failure::Failure;
use crate::api::{Runner, Session, analyze_graph};
use crate::encoding::pb;
use crate::encoding::signature::encode_signature;
use crate::encoding::spec::{decode_declarations, encode_declaration, encode_dtype};
use crate::encoding::values::{encode_diagnostic, encode_quantity};
use crate::engine::limits::MAX_STEPS;
use crate::engine::onnx::{Allowance, Analysis, Details, Memory, NamedValue};
use crate::engine::{Error, Overrides, Signature, Size};
use crate::store::Snapshot;

/// `has_room` is as for `Runner::graph_allowance`.
pub(crate) fn answer_graph(
    runner: &Runner,
    request: &pb::AnalyzeGraphRequest,
    has_room: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> Result<pb::AnalyzeGraphResponse, Failure> {
    let allowance = runner.graph_allowance(has_room);
    let overrides = Overrides {
        symbols: decode_declarations(&request.symbols)?,
        constraints: request.constraints.clone(),
        bindings: request.bindings.clone(),
        ..Overrides::default()
    };
    let details = Details {
        values: request.include_values,
        memory: request.include_memory,
        stops_at_failure: request.stop_at_failure,
    };
    runner.run(Ok(&Snapshot::default()), |session| {
        session.start_question()?;
        let analysis = analyze_graph(&request.onnx, &overrides, details, &allowance)?;
        Ok(Encoder::new(session, &allowance).analysis(analysis)?)
    })
}

/// Any ports that the overrides replace must be in the model's bytes already.
pub(crate) fn encode_graph_request(onnx: &[u8], overrides: &Overrides, details: Details) -> pb::AnalyzeGraphRequest {
    pb::AnalyzeGraphRequest {
        onnx: onnx.to_vec(),
        symbols: overrides.symbols.iter().map(encode_declaration).collect(),
        constraints: overrides.constraints.clone(),
        bindings: overrides.bindings.clone(),
        include_values: details.values,
        include_memory: details.memory,
        stop_at_failure: details.stops_at_failure,
    }
}

/// For an analysis that no server made. The message is held to the same size as a server's answer.
pub(crate) fn encode_analysis(analysis: Analysis) -> Result<pb::AnalyzeGraphResponse, Error> {
    let nothing_stored = Snapshot::default();
    Encoder::new(&Session::new(Ok(&nothing_stored), MAX_STEPS), &Allowance::unlimited()).analysis(analysis)
}

/// Pays twice for each part of the message: in the session's room for answers, and in the graph's memory.
struct Encoder<'a> {
    session: &'a Session<'a>,
    allowance: &'a Allowance,
    /// Most of a graph's sizes are the same few, so each is printed once.
    printed: foldhash::HashMap<Size, String>,
}

impl<'a> Encoder<'a> {
    fn new(session: &'a Session<'a>, allowance: &'a Allowance) -> Self {
        Self { session, allowance, printed: foldhash::HashMap::default() }
    }

    fn analysis(&mut self, analysis: Analysis) -> Result<pb::AnalyzeGraphResponse, Error> {
        let signature = self.signature(&analysis.signature)?;
        let values = analysis.values.into_iter().map(|value| self.value(value)).collect::<Result<_, _>>()?;
        let diagnostics: Vec<_> = analysis.diagnostics.into_iter().map(encode_diagnostic).collect();
        for diagnostic in &diagnostics {
            // The message is in `warnings` too.
            let bytes = diagnostic.encoded_len() + diagnostic.message.len();
            self.session.reserve(16 + bytes as u64)?;
            self.allowance.hold(2 * bytes)?;
        }
        Ok(pb::AnalyzeGraphResponse {
            signature: Some(signature),
            values,
            weight_nbytes: Some(encode_quantity(&analysis.weight_nbytes)),
            peak_nbytes: Some(encode_quantity(&analysis.peak_nbytes)),
            warnings: diagnostics.iter().map(|diagnostic| diagnostic.message.clone()).collect(),
            diagnostics,
            memory: analysis.memory.map(|memory| self.memory(memory)).transpose()?,
        })
    }

    fn signature(&self, signature: &Signature) -> Result<pb::Signature, Error> {
        self.session.reserve_ports(signature)?;
        let encoded = encode_signature(signature);
        let port_bytes: usize = encoded.inputs.iter().chain(&encoded.outputs).map(Message::encoded_len).sum();
        self.session.reserve((encoded.encoded_len() - port_bytes) as u64)?;
        self.allowance.hold(signature.estimated_bytes() as usize + 3 * encoded.encoded_len())?;
        Ok(encoded)
    }

    fn value(&mut self, NamedValue { name, op, tensor }: NamedValue) -> Result<pb::GraphValue, Error> {
        let mut value = pb::GraphValue { name, op, ..Default::default() };
        match tensor {
            Ok((dtype, shape)) => {
                let print = |size: &Size| self.printed.entry(size.clone()).or_insert_with(|| size.to_string()).clone();
                value.dtype = encode_dtype(dtype);
                value.shape = shape.iter().map(print).collect();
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
