//! The routes of the server's two ports.

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use tonic::service::Routes;

use super::calls::{self, Calls};
use super::json;
use super::origins::{AllowedOrigins, check_origin};
use super::page::{self, Site};
use crate::server::hosts::AllowedHosts;
use crate::server::methods::Method;
use crate::server::stack::Stack;
use crate::serving::health;

/// The main port.
pub(crate) fn router(stack: &'static Stack, services: Routes, origins: AllowedOrigins, site: Site) -> Router {
    let grpc = stack.around(services);
    let mut router = page::screen_routes(site, stack, grpc.clone())
        .route("/healthz", get(health).with_state(stack.shutdown.clone()))
        // This covers the routes above. A call has its host checked in `stack`, which refuses it in its own protocol.
        .route_layer(from_fn_with_state(&stack.hosts, check_host));
    for method in Method::all_known() {
        router = router.route(&method.path, post(calls::serve));
    }
    router
        .method_not_allowed_fallback(calls::serve_unrouted)
        .fallback(calls::serve_unrouted)
        .layer(from_fn_with_state(origins, check_origin))
        .merge(page::sign_in_route().route_layer(from_fn_with_state(&stack.hosts, check_host)))
        .with_state(Calls::new(stack, grpc))
}

/// The routes of `--metrics-listen`, for these hosts only.
pub(crate) fn metrics_router(hosts: AllowedHosts, probes: Router) -> Router {
    probes.layer(from_fn_with_state(hosts, check_metrics_host))
}

async fn check_host(State(hosts): State<&'static AllowedHosts>, request: Request, next: Next) -> Response {
    match hosts.check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => json::error_response(StatusCode::FORBIDDEN, &failure.into()),
    }
}

/// The metrics port refuses in plain text, like its other answers.
async fn check_metrics_host(State(hosts): State<AllowedHosts>, request: Request, next: Next) -> Response {
    match hosts.check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => (StatusCode::FORBIDDEN, format!("{}\n", failure.0.message)).into_response(),
    }
}
