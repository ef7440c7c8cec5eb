//! What the server answers to a GET.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::CONTENT_TYPE;

use crate::server::resources::Shutdown;
use crate::server::telemetry::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const USAGE: &str = concat!(
    "tensormeta ",
    env!("CARGO_PKG_VERSION"),
    r#" speaks gRPC, gRPC-Web and JSON on this port.

    curl ADDRESS/tensormeta.v1.TensorService/Describe \
      -H 'content-type: application/json' -d '{"tensor": {"text": "f32[2, 3]"}}'

    grpcurl -plaintext HOST:PORT describe

If the server has tokens, add the header "authorization: Bearer TOKEN".
GET /healthz says whether it is serving.
"#
);

pub(super) async fn usage() -> &'static str {
    USAGE
}

/// The answer of the health service, for probes that do not speak gRPC.
pub(super) async fn health(State(shutdown): State<Shutdown>) -> (StatusCode, &'static str) {
    if shutdown.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "NOT_SERVING\n")
    } else {
        (StatusCode::OK, "SERVING\n")
    }
}

pub(super) async fn metrics(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], metrics.text())
}
