//! `analyze` of a model that a server reads, or has stored.

use super::{report, stated};
use crate::cli::ask::unexpected_answer;
use crate::cli::client::Client;
use crate::cli::error::Result;
use crate::cli::output::Output;
use crate::engine::onnx::Details;
use crate::wire::pb;

pub(super) struct Served {
    pub(super) client: Client,
    pub(super) request: pb::AnalyzeModelRequest,
}

impl Served {
    pub(super) fn analyze(&self, details: Details) -> Result<pb::AnalyzeModelResponse> {
        let request = pb::AnalyzeModelRequest {
            include_values: details.values,
            include_memory: details.memory,
            stop_at_failure: details.stops_at_failure,
            ..self.request.clone()
        };
        self.client.call_about_model(self.client.models().analyze_model(request))
    }
}

pub(super) fn print(out: &mut Output, response: pb::AnalyzeModelResponse) -> Result {
    let mut analysis = response.analysis.ok_or_else(unexpected_answer)?;
    out.diagnose_encoded(std::mem::take(&mut analysis.diagnostics));
    out.response(&analysis, |out| match analysis.signature {
        Some(_) => report::print(out, &analysis),
        None => stated::print_weights(out, &analysis, &response.no_signature_cause),
    })
}
