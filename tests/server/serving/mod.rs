//! The server as a server: the protocol, access, overload, telemetry and shutdown.

mod access;
mod browsers;
mod cancelling;
mod connections;
mod discovery;
mod exposure;
mod graphs;
pub mod http1;
mod json;
mod overload;
mod page;
mod profiler;
mod protocol;
mod raw;
mod settings;
mod shutdown;
mod streams;
pub mod telemetry;
mod tls;
pub mod watching;
mod worst;

use crate::support::{pb, text};

fn expand(tensor: &str, shape: &[i64]) -> pb::ValidateExpandRequest {
    pb::ValidateExpandRequest { tensor: text(tensor), shape: shape.into(), ..Default::default() }
}

fn expands(count: usize) -> Vec<pb::Question> {
    vec![pb::Question { kind: Some(pb::question::Kind::ValidateExpand(expand("f32[3, 1]", &[3, 4]))) }; count]
}

fn program(source: &str) -> pb::Question {
    let request = pb::EvaluateRequest { program: source.into(), ..Default::default() };
    pb::Question { kind: Some(pb::question::Kind::Evaluate(Box::new(request))) }
}

/// A small query whose answers take megabytes.
fn query_with_large_answers() -> pb::QueryRequest {
    pb::QueryRequest { questions: vec![program("f32[4096, 1000000, 1000000].unbind()"); 16] }
}
