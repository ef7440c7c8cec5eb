//! Hands each call to the gRPC stack, whatever its protocol, so that all pass the same tokens, limits and metrics.

use std::convert::Infallible;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode, Version};
use tonic::body::Body;

use super::protocol::Protocol;
use super::{connect, grpc_web, json};
use crate::server::layers::middleware::Next;
use crate::server::methods::Method;
use crate::server::stack::Stack;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// The state of the routes that serve calls.
#[derive(Clone)]
pub(super) struct Calls {
    stack: &'static Stack,
    /// tonic's services, inside the layers of `stack`.
    grpc: Next<Infallible>,
}

impl Calls {
    pub(super) fn new(stack: &'static Stack, grpc: Next<Infallible>) -> Self {
        Self { stack, grpc }
    }

    /// Refuses a request that never became a call. A host that is not allowed learns nothing but that.
    fn refuse(&self, request: &Request, status: StatusCode, failure: Failure) -> Response {
        match self.stack.hosts.check(request) {
            Ok(()) => json::error_response(status, &failure.into()),
            Err(wrong_host) => json::error_response(StatusCode::FORBIDDEN, &wrong_host.into()),
        }
    }
}

pub(super) async fn serve(State(calls): State<Calls>, request: Request) -> Response {
    let (media_type, protocol) = match usable_protocol(&request) {
        Ok(found) => found,
        Err(advice) => {
            let failure = Failure::new(Reason::InvalidField, advice);
            return calls.refuse(&request, StatusCode::UNSUPPORTED_MEDIA_TYPE, failure);
        }
    };
    let mut request = request.map(Body::new);
    match protocol {
        Protocol::Grpc => calls.grpc.run(request).await.into_response(),
        Protocol::GrpcWeb => {
            // tonic-web knows each content type only in lower case and without parameters.
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
            grpc_web::serve(calls.grpc, request).await.into_response()
        }
        Protocol::Connect(encoding) => connect::serve(calls.stack, calls.grpc, encoding, request).await,
    }
}

/// Answers a request whose path, or whose HTTP method on that path, has no route.
pub(super) async fn serve_unrouted(State(calls): State<Calls>, request: Request) -> Response {
    // Any POST is taken for a call. The stack counts it, and says in the caller's protocol that the method is unknown.
    if request.method() == http::Method::POST {
        return serve(State(calls), request).await;
    }
    let method = Method::of(&request);
    if method.is_known() {
        let failure = Failure::new(Reason::InvalidField, format!("call {} with POST", method.name));
        calls.refuse(&request, StatusCode::METHOD_NOT_ALLOWED, failure)
    } else {
        let message = format!("there is no page {:?}; GET / says how to call", request.uri().path());
        calls.refuse(&request, StatusCode::NOT_FOUND, Failure::new(Reason::NotFound, message))
    }
}

/// The request's content type and protocol, or what to send instead if that protocol cannot carry this call.
fn usable_protocol(request: &Request) -> Result<(&'static str, Protocol), String> {
    let Some((media_type, protocol)) = Protocol::of(request) else {
        return Err("send the header \"content-type: application/json\", or use gRPC or gRPC-Web".into());
    };
    let method = Method::of(request);
    match protocol {
        Protocol::Connect(_) if !method.is_unary() => {
            Err(format!("{} is a stream; call it with gRPC or gRPC-Web", method.name))
        }
        Protocol::Grpc if request.version() != Version::HTTP_2 => {
            Err("gRPC needs HTTP/2; over HTTP/1, use JSON or gRPC-Web".into())
        }
        _ => Ok((media_type, protocol)),
    }
}
