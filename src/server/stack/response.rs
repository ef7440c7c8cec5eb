//! Writes a call's outcome as an HTTP response, and reports it to the log, the trace and the metrics.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body::{Body, Frame};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::{Code, Status};
use tracing::{Instrument, Span};

use super::{Call, Next, Reply};
use crate::server::methods::Method;
use crate::server::telemetry;
use crate::server::transport::Peer;
use crate::wire::Failure;
use crate::wire::pb::Reason;

pub(super) async fn respond(call: Call, mut next: impl Next) -> Result<Response<ResponseBody>, Infallible> {
    let span = telemetry::call_span(call.method, call.request.headers());
    let (method, peer) = (call.method, call.peer.clone());
    let mut report = Report { method, peer, span, start: Instant::now(), code: Code::Cancelled, reason: None };

    let is_grpc = call.request.headers().get(CONTENT_TYPE).is_some_and(is_grpc_protobuf);
    let outcome = if is_grpc {
        next.call(call).instrument(report.span.clone()).await
    } else {
        Err(Failure::new(Reason::InvalidField, "this is a gRPC server; content-type must be application/grpc"))
    };

    let (mut headers, state) = match outcome {
        Ok(reply) => (HeaderMap::new(), State::Sending(reply)),
        Err(failure) => (report.conclude(Err(failure)), State::Finished),
    };
    headers.insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    let mut response = Response::new(ResponseBody { state, report });
    *response.headers_mut() = headers;
    if !is_grpc {
        // A plain HTTP client would take 200 for success.
        *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
    }
    Ok(response)
}

fn is_grpc_protobuf(content_type: &HeaderValue) -> bool {
    let suffix = content_type.as_bytes().strip_prefix(b"application/grpc");
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(b"+proto") || suffix.starts_with(b";"))
}

pub(in crate::server) struct ResponseBody {
    state: State,
    report: Report,
}

enum State {
    Sending(Reply),
    Sent,
    Finished,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self { state, report } = &mut *self;
        let next = match state {
            State::Sending(Reply::One(message)) => {
                let message = std::mem::take(message);
                *state = State::Sent;
                Some(Ok(message))
            }
            State::Sending(Reply::Many(replies)) => ready!(report.span.in_scope(|| replies.poll_next_unpin(cx))),
            State::Sent => None,
            State::Finished => return Poll::Ready(None),
        };
        let frame = match next.transpose() {
            Ok(Some(message)) => Frame::data(message),
            end => {
                *state = State::Finished;
                Frame::trailers(report.conclude(end.map(drop)))
            }
        };
        Poll::Ready(Some(Ok(frame)))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.state, State::Finished)
    }
}

/// Made on drop, so that a call that its caller abandons counts too, as cancelled.
struct Report {
    method: &'static Method,
    peer: Arc<Peer>,
    span: Span,
    start: Instant,
    code: Code,
    reason: Option<&'static str>,
}

impl Report {
    /// Notes the outcome, and gives the trailers for it.
    fn conclude(&mut self, outcome: Result<(), Failure>) -> HeaderMap {
        let mut trailers = HeaderMap::new();
        let Err(failure) = outcome else {
            self.code = Code::Ok;
            trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
            return trailers;
        };
        self.code = failure.0.code.into();
        self.reason = (self.code != Code::Cancelled).then(|| failure.reason_name());
        match self.code {
            Code::Internal => tracing::error!(method = self.method.name, cause = ?failure.0.message, "a call failed"),
            Code::Unimplemented => drop(trailers.insert("grpc-accept-encoding", HeaderValue::from_static("gzip"))),
            _ => {}
        }
        // The message is percent-encoded and the details are base64, so both are valid in a header.
        let _ = Status::from(failure).add_header(&mut trailers);
        trailers
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.peer.server.metrics.count_call(self.method, self.code, self.reason, self.start);
        telemetry::close_span(&self.span, self.code, self.reason, self.start);
    }
}
