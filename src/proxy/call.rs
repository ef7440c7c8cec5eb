//! What the handler of any one call is given.

use axum::body::Body;
use axum::response::Response;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use scopeguard::{ScopeGuard, guard_on_success};
use tracing::Instrument;

use super::gate::Gate;
use super::upstream::Upstream;
use crate::wire::Failure;

pub(super) struct Call {
    /// With only the headers that the server is to get.
    pub(super) head: Parts,
    pub(super) body: Incoming,
    pub(super) gate: &'static Gate,
    /// The server's port for this call's protocol.
    pub(super) upstream: &'static Upstream,
}

impl Call {
    /// Streams the request to the server unread, and the response back.
    pub(super) async fn pass_on(self) -> Result<http::Response<Incoming>, Failure> {
        self.upstream.send(self.head, Body::new(self.body)).await
    }
}

/// The same response, which keeps `guard` until its body has been sent or its caller has left.
pub(super) fn holding(response: Response, guard: impl Send + 'static) -> Response {
    response.map(|body| {
        Body::new(body.inspect_frame(move |_| {
            let _owned = &guard;
        }))
    })
}

/// Awaits an exchange with the server. If the caller leaves, it goes on as a task of its own, since the model does too.
pub(super) async fn outliving_the_caller<T: Send + 'static>(exchange: impl Future<Output = T> + Send + 'static) -> T {
    let mut exchange = guard_on_success(Box::pin(exchange.in_current_span()), |rest| drop(tokio::spawn(rest)));
    let outcome = (&mut *exchange).await;
    drop(ScopeGuard::into_inner(exchange));
    outcome
}
