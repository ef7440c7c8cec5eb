//! `AnalyzeGraph`, and the signatures that it gives.

mod control;
mod corpus;
mod declarations;
mod hostile;
mod kernels;
mod loading;
mod memory;
mod networks;
mod oddities;
mod ports;
mod rules;
pub mod text;
mod values;
mod variations;

use crate::support::pb::graph_service_client::GraphServiceClient;
use crate::support::{Server, detail, pb};

type Outcome = Result<pb::AnalyzeGraphResponse, pb::ErrorDetail>;

fn request(text: &str) -> pb::AnalyzeGraphRequest {
    pb::AnalyzeGraphRequest { onnx: text::model(text), include_values: true, ..Default::default() }
}

async fn ask(server: &Server, request: pb::AnalyzeGraphRequest) -> Outcome {
    let mut client = GraphServiceClient::new(server.channel()).max_decoding_message_size(usize::MAX);
    client.analyze_graph(request).await.map(tonic::Response::into_inner).map_err(|status| detail(&status))
}

async fn analyze(server: &Server, text: &str) -> Outcome {
    ask(server, request(text)).await
}

fn sizes(port: &pb::Port) -> Option<Vec<String>> {
    let Some(pb::port::Source::Spec(spec)) = &port.source else { return None };
    Some(if spec.sym_shape.is_empty() {
        spec.shape.iter().map(i64::to_string).collect()
    } else {
        spec.sym_shape.clone()
    })
}

/// The outputs' shapes, then each finding, then each constraint. An assumed finding starts with `?`.
fn show(response: &pb::AnalyzeGraphResponse) -> String {
    let signature = response.signature.as_ref().unwrap();
    let shapes = signature
        .outputs
        .iter()
        .map(|port| sizes(port).map_or("unknown".into(), |all| format!("[{}]", all.join(", "))));
    let findings = signature
        .findings
        .iter()
        .map(|found| format!("{}{}", if found.is_required { "" } else { "?" }, found.condition));
    let constraints = signature.constraints.iter().map(|constraint| format!("where {constraint}"));
    shapes.chain(findings).chain(constraints).collect::<Vec<_>>().join("; ")
}

/// Compares each graph's `show`, or its error's message, and reports all that differ.
async fn assert_shown(cases: &[(&str, &str)]) {
    let server = Server::start();
    let mut faults = Vec::new();
    for (graph, expected) in cases {
        let shown = analyze(&server, graph).await.map_or_else(|error| error.message, |response| show(&response));
        faults.extend((shown != *expected).then(|| format!("{graph}\n  gives {shown:?}\n  not   {expected:?}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check_request(signature: &pb::Signature, inputs: &[(&str, &[i64])]) -> pb::CheckInputsRequest {
    let input = |(name, shape): &(&str, &[i64])| pb::Input {
        name: (*name).into(),
        shape: shape.to_vec(),
        ..Default::default()
    };
    let source = pb::check_inputs_request::Source::Signature(signature.clone());
    pb::CheckInputsRequest { source: Some(source), inputs: inputs.iter().map(input).collect(), ..Default::default() }
}

async fn check(server: &Server, request: pb::CheckInputsRequest) -> Result<pb::CheckInputsResponse, pb::ErrorDetail> {
    server.signatures().check_inputs(request).await.map(tonic::Response::into_inner).map_err(|status| detail(&status))
}

fn number(quantity: Option<&pb::Quantity>) -> Option<i64> {
    if let pb::quantity::Kind::Value(value) = quantity?.kind.as_ref()? { Some(*value) } else { None }
}
