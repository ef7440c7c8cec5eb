//! Takes each request of a connection to its handler, and reports it.

use std::time::Instant;

use axum::body::Body;
use axum::response::Response;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{Method, Request, Version};
use hyper::body::Incoming;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::call::{Call, holding};
use super::gate::Gate;
use super::headers::prepare_request;
use super::metrics::Metrics;
use super::refusal::{self, malformed, overloaded};
use super::route::{DecodedPath, Route};
use super::upstream::Upstream;
use super::{grpc, rest};
use crate::serving::telemetry::{continue_trace, join_trace};
use crate::serving::{Quota, Shutdown};
use crate::wire::Failure;

/// What all threads share.
pub(super) struct Shared {
    pub(super) gate: Gate,
    pub(super) open_calls: Quota,
    /// They count apart, so that streams at rest cannot crowd out calls.
    pub(super) open_streams: Quota,
    pub(super) shutdown: Shutdown,
    /// Absent if nobody can read them.
    pub(super) metrics: Option<&'static Metrics>,
}

/// What serves the connections of one thread.
pub(super) struct Calls {
    pub(super) shared: &'static Shared,
    pub(super) http: Upstream,
    pub(super) grpc: Upstream,
}

impl Calls {
    pub(super) async fn serve(&'static self, request: Request<Incoming>) -> Response {
        let start = Instant::now();
        let (mut head, body) = request.into_parts();
        let is_grpc = is_grpc(&head);
        let uri = head.uri.clone();
        let path = DecodedPath::of(uri.path());
        let route = if head.method == Method::POST { path.route(is_grpc) } else { Route::Other };
        let name = call_name(&route, is_grpc);
        let span = call_span(name, &head);
        prepare_request(&mut head);
        continue_trace(&span, &mut head.headers);

        let call =
            Call { head, body, gate: &self.shared.gate, upstream: if is_grpc { &self.grpc } else { &self.http } };
        let outcome = self.handle(call, route, is_grpc).instrument(span.clone()).await;
        let response = outcome.unwrap_or_else(|failure| {
            tracing::debug!(parent: &span, cause = failure.0.message, "answered by the proxy");
            if matches!(failure.0.code.into(), tonic::Code::Unavailable | tonic::Code::Internal) {
                span.record("otel.status_code", "error");
            }
            if is_grpc { refusal::grpc_status(failure).into_http() } else { refusal::http_response(&failure) }
        });
        span.record("http.response.status_code", response.status().as_u16());
        if let Some(metrics) = self.shared.metrics {
            metrics.time_call(name, start.elapsed());
        }
        response
    }

    async fn handle(&'static self, call: Call, route: Route<'_>, is_grpc: bool) -> Result<Response, Failure> {
        if call.head.method == Method::CONNECT {
            return Err(malformed("the proxy opens no tunnels"));
        }
        let Shared { gate, open_calls, open_streams, shutdown, .. } = self.shared;
        let quota = if route == Route::GrpcStream { open_streams } else { open_calls };
        let permit = match quota.try_take(1, 0) {
            Some(permit) => permit,
            None if gate.policy.only_observes => quota.overdraw(1),
            None => {
                quota.count_refusal();
                return Err(overloaded("the proxy has too many open calls"));
            }
        };
        // Those of gRPC are boxed, or every call would be moved about at their size.
        let response = match route {
            Route::Http { model, version, endpoint } => rest::infer(call, model, version, endpoint).await?,
            Route::GrpcUnary => grpc::infer(call).boxed().await?,
            Route::GrpcStream => grpc::stream(call, shutdown.closing.child_token()).boxed().await?,
            Route::Other if is_grpc => grpc::relayed(call.pass_on().await?),
            Route::Other => call.pass_on().await?.map(Body::new),
        };
        Ok(holding(response, permit))
    }
}

fn is_grpc(head: &Parts) -> bool {
    let subtype = || head.headers.get(CONTENT_TYPE)?.as_bytes().strip_prefix(b"application/grpc");
    // gRPC-Web is `application/grpc-web`.
    head.version == Version::HTTP_2 && matches!(subtype(), Some([] | [b'+' | b';', ..]))
}

fn call_name(route: &Route, is_grpc: bool) -> &'static str {
    match route {
        Route::Http { .. } => "infer",
        Route::GrpcUnary => "ModelInfer",
        Route::GrpcStream => "ModelStreamInfer",
        Route::Other if is_grpc => "other_grpc",
        Route::Other => "other_http",
    }
}

/// It is at debug level, so it costs nothing until a log filter or a collector wants it.
fn call_span(name: &'static str, head: &Parts) -> Span {
    let span = tracing::debug_span!(
        "call",
        otel.name = name,
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = head.method.as_str(),
        url.path = head.uri.path(),
        http.response.status_code = Empty,
        model = Empty,
        verdict = Empty,
        reason = Empty,
    );
    join_trace(&span, &head.headers);
    span
}
