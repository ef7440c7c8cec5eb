//! Which web pages may call. Without this check, any page that a developer visits could write to the server on
//! their loopback.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::ORIGIN;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use tonic::Status;
use tower::{Layer, ServiceExt};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::json::error_response;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// The longest that Chromium remembers a preflight.
const PREFLIGHT_AGE: Duration = Duration::from_hours(2);

/// The origins of `--allow-origin`. `*` stands for all.
#[derive(Clone, Default)]
pub(crate) struct AllowedOrigins(pub(crate) Arc<[String]>);

impl AllowedOrigins {
    fn allows(&self, origin: &HeaderValue) -> bool {
        self.0.iter().any(|allowed| allowed == "*" || allowed == origin)
    }
}

/// Refuses a request from a page whose origin is not allowed, and speaks CORS to one whose origin is.
pub(super) async fn check_origin(State(allowed): State<AllowedOrigins>, request: Request, next: Next) -> Response {
    // Other callers are not browsers. CORS headers would show up in the metadata of their gRPC responses.
    if !request.headers().contains_key(ORIGIN) {
        return next.run(request).await;
    }
    if let Some(origin) = request.headers().get_all(ORIGIN).iter().find(|origin| !allowed.allows(origin)) {
        let message = format!("pages from {origin:?} may not call this server; serve with --allow-origin to let them");
        let failure = Failure::new(Reason::PermissionDenied, message).subject("origin");
        return error_response(StatusCode::FORBIDDEN, &failure.into());
    }
    cors().layer(next).oneshot(request).await.into_response()
}

/// Tells a browser that its request is allowed, whatever the origin, so it must come after the check.
fn cors() -> CorsLayer {
    let exposed: [HeaderName; 3] = [Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS];
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .allow_private_network(true)
        .expose_headers(exposed)
        .max_age(PREFLIGHT_AGE)
}
