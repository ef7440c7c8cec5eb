//! What monitoring asks for: metrics and health.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;

use super::resources::Shutdown;
use super::telemetry::Registry;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The port of `--metrics-listen`. Its `/healthz` is for probes that cannot use TLS.
pub(super) fn router(registry: Arc<Registry>, shutdown: Shutdown) -> Router {
    Router::new()
        .route("/metrics", get(metrics).with_state(registry))
        .route("/healthz", get(health).with_state(shutdown))
        .fallback((StatusCode::NOT_FOUND, "there are only /metrics and /healthz\n"))
}

/// The answer of the health service, for probes that do not speak gRPC.
pub(crate) async fn health(State(shutdown): State<Shutdown>) -> (StatusCode, &'static str) {
    if shutdown.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "NOT_SERVING\n")
    } else {
        (StatusCode::OK, "SERVING\n")
    }
}

async fn metrics(State(registry): State<Arc<Registry>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], registry.text())
}
