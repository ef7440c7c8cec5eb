//! Which web pages may call. Without this check, any page that a developer visits could write to the server on
//! their loopback.

use std::sync::Arc;
use std::time::Duration;

use http::header::ORIGIN;
use http::{HeaderName, Method, Request, Response, StatusCode};
use tonic::Status;
use tonic::body::Body;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use tower_http::validate_request::ValidateRequest;

use super::json::error_response;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// The longest that Chromium remembers a preflight.
const PREFLIGHT_AGE: Duration = Duration::from_hours(2);

/// Refuses a request whose `Origin` is not one of these. `*` stands for all.
#[derive(Clone, Default)]
pub(crate) struct AllowedOrigins(pub(crate) Arc<[String]>);

impl ValidateRequest<Body> for AllowedOrigins {
    type ResponseBody = Body;

    fn validate(&mut self, request: &mut Request<Body>) -> Result<(), Response<Body>> {
        let is_allowed = |origin| self.0.iter().any(|allowed| allowed == "*" || allowed == origin);
        let Some(origin) = request.headers().get_all(ORIGIN).iter().find(|origin| !is_allowed(*origin)) else {
            return Ok(());
        };
        let message = format!("pages from {origin:?} may not call this server; serve with --allow-origin to let them");
        let failure = Failure::new(Reason::PermissionDenied, message).subject("origin");
        Err(error_response(StatusCode::FORBIDDEN, &failure.into()))
    }
}

/// Tells browsers that the call is allowed. It belongs below `AllowedOrigins`, which has refused the rest.
pub(super) fn cors() -> CorsLayer {
    let exposed: [HeaderName; 3] = [Status::GRPC_STATUS, Status::GRPC_MESSAGE, Status::GRPC_STATUS_DETAILS];
    CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .allow_private_network(true)
        .expose_headers(exposed)
        .max_age(PREFLIGHT_AGE)
}
