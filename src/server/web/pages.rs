//! Answers the requests that are not calls: `GET /`, `GET /healthz`, and those of a method or a content type that
//! no protocol has.

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use tonic::Status;
use tonic::body::Body;
use tower_http::validate_request::ValidateRequest;

use super::json::error_response;
use super::protocol::Protocol;
use crate::server::hosts::AllowedHosts;
use crate::server::methods;
use crate::server::resources::Shutdown;
use crate::wire::Failure;
use crate::wire::pb::Reason;

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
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

/// Lets calls through.
#[derive(Clone)]
pub(super) struct Pages {
    pub(super) hosts: &'static AllowedHosts,
    pub(super) shutdown: &'static Shutdown,
}

impl ValidateRequest<Body> for Pages {
    type ResponseBody = Body;

    fn validate(&mut self, request: &mut Request<Body>) -> Result<(), Response<Body>> {
        // A call to another host is refused further down, in its own protocol.
        self.pass_if_call(request).map_err(|page| match self.hosts.check(request) {
            Ok(()) => page,
            Err(failure) => error_response(StatusCode::FORBIDDEN, &failure.into()),
        })
    }
}

impl Pages {
    #[allow(clippy::result_large_err, reason = "it is the result of `validate`")]
    fn pass_if_call(&self, request: &mut Request<Body>) -> Result<(), Response<Body>> {
        let path = request.uri().path();
        let method = methods::Method::of(request);
        match (request.method(), path) {
            (&Method::POST, _) => {}
            (&Method::GET | &Method::HEAD, "/") => return Err(text_page(StatusCode::OK, PLAIN_TEXT, USAGE.into())),
            (&Method::GET | &Method::HEAD, "/healthz") => return Err(health_page(self.shutdown)),
            _ if method.descriptor.is_none() => {
                let failure =
                    Failure::new(Reason::NotFound, format!("there is no page {path:?}; GET / says how to call"));
                return Err(error_response(StatusCode::NOT_FOUND, &failure.into()));
            }
            _ => {
                let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, format!("call {} with POST", method.name));
                response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                return Err(response);
            }
        }
        let unsupported = |message: String| Err(refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        match Protocol::of(request) {
            None => unsupported("send the header \"content-type: application/json\", or use gRPC or gRPC-Web".into()),
            Some((_, Protocol::Connect(_))) if !method.is_unary() => {
                unsupported(format!("{} is a stream; call it with gRPC or gRPC-Web", method.name))
            }
            Some((_, Protocol::Grpc)) if request.version() != Version::HTTP_2 => {
                unsupported("gRPC needs HTTP/2; over HTTP/1, use JSON or gRPC-Web".into())
            }
            Some((media_type, _)) => {
                // tonic-web knows one spelling of each.
                request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
                Ok(())
            }
        }
    }
}

/// Gives the answer of the health service, for probes that do not speak gRPC.
pub(crate) fn health_page(shutdown: &Shutdown) -> Response<Body> {
    if shutdown.draining.is_cancelled() {
        text_page(StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, "NOT_SERVING\n".into())
    } else {
        text_page(StatusCode::OK, PLAIN_TEXT, "SERVING\n".into())
    }
}

pub(crate) fn text_page(status: StatusCode, content_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(Body::new(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn refusal(status: StatusCode, message: String) -> Response<Body> {
    error_response(status, &Status::from(Failure::new(Reason::InvalidField, message)))
}
