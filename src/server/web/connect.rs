//! The Connect protocol's unary calls: a POST of one message, in JSON or protobuf.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Request, Version};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use prost_reflect::MethodDescriptor;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::json;
use super::protocol::Encoding;
use crate::server::error::{internal_fault, too_large, unsupported_encoding};
use crate::server::layers::middleware::{HttpRequest, Next, body_of, extension, failure_status};
use crate::server::limits::SizeLimit;
use crate::server::methods::{Method, Work};
use crate::server::resources::{Buffer, Buffers, ConnectionState, Job, QUICK_GZIP_BYTES, Workers};
use crate::server::stack::Stack;
use crate::serving::grpc::{HEADER_BYTES, write_header};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// A larger message is converted to or from JSON on a worker.
const QUICK_JSON_BYTES: usize = 16 * 1024;
/// Memory that a conversion may take for each byte of its input: a few bytes can make a message of several hundred.
const CONVERSION_FACTOR: usize = 200;

/// Makes the request a gRPC call, runs it through `grpc`, and translates the response back.
pub(super) async fn serve(
    stack: &'static Stack,
    grpc: Next<Infallible>,
    encoding: Encoding,
    request: HttpRequest,
) -> Response {
    let method = Method::of(&request);
    let connection = extension::<ConnectionState>(request.extensions()).clone();
    let call = Call { method, encoding, buffers: &stack.buffers, workers: &stack.workers, connection };
    let (mut head, body) = request.into_parts();
    let is_gzip = translate_headers(&mut head);
    // The body is read only when the layers ask for it: after the token is checked and the call admitted. A fault in
    // the headers is reported then too, so that it is counted like any other failed call.
    let reader = call.clone();
    let grpc_body = body_of(stream::once(async move {
        let frame = reader.read_request(body, is_gzip?).await?;
        Ok(Frame::data(frame))
    }));
    let Ok(response) = grpc.run(Request::from_parts(head, grpc_body)).await;
    match call.read_response(response).await {
        Ok(message) => ([(CONTENT_TYPE, HeaderValue::from_static(encoding.media_type()))], message).into_response(),
        Err(status) => json::error_response(json::http_status(status.code()), &status),
    }
}

/// Rewrites Connect's headers as gRPC's, and returns whether the body is compressed.
fn translate_headers(head: &mut Parts) -> Result<bool, Failure> {
    head.version = Version::HTTP_2;
    head.headers.insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    // This only names the compression. The flag in the frame's header says whether it is used.
    head.headers.insert("grpc-encoding", HeaderValue::from_static("gzip"));
    if let Some(timeout) = head.headers.remove("connect-timeout-ms") {
        let Some(translated) = grpc_timeout(&timeout) else {
            let message = format!("connect-timeout-ms is {timeout:?}; write a whole number of milliseconds");
            return Err(Failure::new(Reason::InvalidField, message).subject("connect-timeout-ms"));
        };
        head.headers.insert("grpc-timeout", translated);
    }
    match head.headers.remove(CONTENT_ENCODING) {
        Some(encoding) if encoding == "gzip" => Ok(true),
        Some(encoding) if encoding != "identity" => Err(unsupported_encoding("content-encoding", &encoding)),
        _ => Ok(false),
    }
}

fn grpc_timeout(connect_timeout: &HeaderValue) -> Option<HeaderValue> {
    /// `grpc-timeout` has at most 8 digits, which is over a day.
    const MAX_MILLISECONDS: u64 = 99_999_999;

    let milliseconds: u64 = connect_timeout.to_str().ok()?.parse().ok()?;
    HeaderValue::try_from(format!("{}m", milliseconds.min(MAX_MILLISECONDS))).ok()
}

/// What a conversion does if no worker is free in time.
enum IfBusy {
    Refuse,
    Wait,
}

#[derive(Clone)]
struct Call {
    method: &'static Method,
    encoding: Encoding,
    buffers: &'static Buffers,
    workers: &'static Workers,
    connection: Arc<ConnectionState>,
}

impl Call {
    /// The body as one gRPC frame. An empty body is the empty message, whatever its encoding.
    async fn read_request(self, body: Body, is_gzip: bool) -> Result<Bytes, Status> {
        if self.encoding == Encoding::Protobuf {
            let mut frame = self.receive(body, HEADER_BYTES, self.method.request_limit).await?;
            let has_content = frame.bytes.len() > HEADER_BYTES;
            write_header(&mut frame.bytes, is_gzip && has_content);
            return Ok(frame.freeze());
        }
        let limit = self.method.request_limit.in_json();
        let mut text = self.receive(body, 0, limit).await?.freeze();
        self.connection.wait_for_turn().await;
        if is_gzip && !text.is_empty() {
            text = self.inflate_json(text, limit).await?;
        }
        self.convert(text, IfBusy::Refuse, |this, text| {
            let mut frame = Buffer::default();
            frame.bytes.extend([0; HEADER_BYTES]);
            json::to_protobuf(this.descriptor()?.input(), text, &mut frame.bytes)?;
            write_header(&mut frame.bytes, false);
            frame.permit = this.buffers.take(frame.bytes.len())?;
            Ok(frame.freeze())
        })
        .await
    }

    /// The message of a gRPC response, in the caller's encoding.
    async fn read_response(&self, response: http::Response<Body>) -> Result<Bytes, Status> {
        if let Some(status) = failure_status(response.headers()) {
            return Err(status);
        }
        let message = response.into_body().collect().await?.to_bytes().slice(HEADER_BYTES..);
        if self.encoding == Encoding::Protobuf {
            return Ok(message);
        }
        // A write has been stored by now, so its response must not be refused.
        let if_busy = if self.method.work == Work::Change { IfBusy::Wait } else { IfBusy::Refuse };
        self.convert(message, if_busy, |this, message| {
            let mut text = json::from_protobuf(this.descriptor()?.output(), message)?;
            text.shrink_to_fit();
            this.buffers.hold(text.into(), this.method.work, &this.connection)
        })
        .await
    }

    /// Reads the whole body, and counts it against the buffers as it arrives. The first `headroom` bytes are left free.
    async fn receive(&self, mut body: Body, headroom: usize, limit: SizeLimit) -> Result<Buffer, Status> {
        let refuse = || too_large("is too large", limit);
        let at_most = match body.size_hint().exact() {
            Some(length) if length > limit.bytes as u64 => return Err(refuse().into()),
            Some(length) => headroom + length as usize,
            None => headroom + limit.bytes,
        };
        let mut buffer = Buffer::default();
        buffer.bytes.resize(headroom, 0);
        while let Some(frame) = body.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if buffer.bytes.len() + data.len() > at_most {
                return Err(refuse().into());
            }
            self.buffers.append(&mut buffer, &data, at_most)?;
        }
        Ok(buffer)
    }

    /// A small body is tried here first. If that fails, a worker tries again with the full limit.
    async fn inflate_json(&self, gzip: Bytes, limit: SizeLimit) -> Result<Bytes, Failure> {
        if gzip.len() <= QUICK_GZIP_BYTES
            && let Ok(text) = self.inflate(&gzip, limit.at_most(QUICK_JSON_BYTES))
        {
            return Ok(text);
        }
        let this = self.clone();
        self.workers.run(Job::UNPACK, async move { this.inflate(&gzip, limit) }).await?
    }

    fn inflate(&self, gzip: &[u8], limit: SizeLimit) -> Result<Bytes, Failure> {
        let mut plain = Buffer::default();
        self.buffers.inflate(gzip, &mut plain, limit)?;
        Ok(plain.freeze())
    }

    /// Runs `convert` here if `input` is small, and otherwise on a worker.
    async fn convert(
        &self,
        input: Bytes,
        if_busy: IfBusy,
        convert: fn(&Self, &[u8]) -> Result<Bytes, Failure>,
    ) -> Result<Bytes, Status> {
        if input.len() <= QUICK_JSON_BYTES {
            return Ok(convert(self, &input)?);
        }
        let this = self.clone();
        let job = Job::computing(input.len().saturating_mul(CONVERSION_FACTOR));
        let claim = match if_busy {
            IfBusy::Refuse => self.workers.claim(job).await?,
            IfBusy::Wait => self.workers.wait_for_turn(job).await?,
        };
        Ok(self.workers.run_with(claim, async move { convert(&this, &input) }).await??)
    }

    /// This cannot fail, since the guard layer refuses an unknown method before it reads the body.
    fn descriptor(&self) -> Result<&'static MethodDescriptor, Failure> {
        self.method.descriptor.as_ref().ok_or_else(internal_fault)
    }
}
