//! The Connect protocol's unary calls: a POST of one message, in JSON or protobuf.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, TryFutureExt};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Request, Response, Version};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full};
use prost_reflect::MethodDescriptor;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::json;
use super::protocol::{Encoding, Protocol};
use crate::server::error::{internal_fault, too_large, unsupported_encoding};
use crate::server::layers::framing::{HEADER_BYTES, write_header};
use crate::server::layers::middleware::{HttpRequest, HttpResult, Next, body_of, extension, failure_status};
use crate::server::limits::SizeLimit;
use crate::server::methods::Method;
use crate::server::resources::{Buffer, Buffers, ConnectionState, Job, QUICK_GZIP_BYTES, Workers};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// More than this is converted on a worker.
const QUICK_JSON_BYTES: usize = 16 * 1024;
/// Memory that a conversion may take for each byte of its input: a few bytes can make a message of several hundred.
const CONVERSION_FACTOR: usize = 200;

pub(super) async fn connect(
    buffers: &'static Buffers,
    workers: &'static Workers,
    request: HttpRequest,
    next: Next<Infallible>,
) -> HttpResult<Infallible> {
    let Some((media_type, Protocol::Connect(encoding))) = Protocol::of(&request) else {
        return next.run(request).await;
    };
    let method = Method::of(&request);
    let connection = extension::<ConnectionState>(request.extensions()).clone();
    let call = Call { method, encoding, buffers, workers, connection };
    let (mut head, body) = request.into_parts();
    let is_gzip = translate_headers(&mut head);
    // The body is read only when the layers below ask for it: after the token is checked and the call admitted.
    let reader = call.clone();
    let frame = async move { reader.read_request(body, is_gzip?).await }.map_ok(Frame::data);
    let response = next.run(Request::from_parts(head, body_of(frame.into_stream()))).await?;
    Ok(match call.read_response(response).await {
        Ok(message) => {
            let mut response = Response::new(Body::new(Full::new(message)));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
            response
        }
        Err(status) => json::error_response(json::http_status(status.code()), &status),
    })
}

/// Makes them those of a gRPC call, and gives whether the body is compressed.
fn translate_headers(head: &mut Parts) -> Result<bool, Failure> {
    /// `grpc-timeout` has at most 8 digits, which is over a day.
    const MAX_MILLISECONDS: u64 = 99_999_999;

    head.version = Version::HTTP_2;
    head.headers.insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    head.headers.insert("grpc-encoding", HeaderValue::from_static("gzip"));
    if let Some(timeout) = head.headers.remove("connect-timeout-ms") {
        let translate = |milliseconds: u64| HeaderValue::try_from(format!("{}m", milliseconds.min(MAX_MILLISECONDS)));
        let translated =
            timeout.to_str().ok().and_then(|text| translate(text.parse().ok()?).ok()).ok_or_else(|| {
                let message = format!("connect-timeout-ms is {timeout:?}; write a whole number of milliseconds");
                Failure::new(Reason::InvalidField, message).subject("connect-timeout-ms")
            })?;
        head.headers.insert("grpc-timeout", translated);
    }
    match head.headers.remove(CONTENT_ENCODING) {
        Some(encoding) if encoding == "gzip" => Ok(true),
        Some(encoding) if encoding != "identity" => Err(unsupported_encoding("content-encoding", &encoding)),
        _ => Ok(false),
    }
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
    /// The body as one gRPC frame. An empty one is the empty message, whatever its encoding.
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
            let quickly = || self.inflate(&text, limit.at_most(QUICK_JSON_BYTES)).ok();
            text = match (text.len() <= QUICK_GZIP_BYTES).then(quickly).flatten() {
                Some(plain) => plain,
                None => {
                    let this = self.clone();
                    self.workers.run(Job::UNPACK, async move { this.inflate(&text, limit) }).await??
                }
            };
        }
        self.convert(text, |this, text| {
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
    async fn read_response(&self, response: Response<Body>) -> Result<Bytes, Status> {
        if let Some(status) = failure_status(response.headers()) {
            return Err(status);
        }
        let message = response.into_body().collect().await?.to_bytes().slice(HEADER_BYTES..);
        if self.encoding == Encoding::Protobuf {
            return Ok(message);
        }
        self.convert(message, |this, message| {
            let mut text = json::from_protobuf(this.descriptor()?.output(), message)?;
            text.shrink_to_fit();
            this.buffers.hold(text.into(), this.method.work, &this.connection)
        })
        .await
    }

    /// Gathers the body after `headroom` bytes, and charges it as it arrives.
    async fn receive(&self, mut body: Body, headroom: usize, limit: SizeLimit) -> Result<Buffer, Status> {
        let refuse = || too_large("is too large", limit);
        let at_most =
            headroom + body.size_hint().exact().map_or(limit.bytes, |length| limit.bytes.min(length as usize));
        if body.size_hint().lower() > limit.bytes as u64 {
            return Err(refuse().into());
        }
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

    fn inflate(&self, gzip: &[u8], limit: SizeLimit) -> Result<Bytes, Failure> {
        let mut plain = Buffer::default();
        self.buffers.inflate(gzip, &mut plain, limit).map(|()| plain.freeze())
    }

    async fn convert(
        &self,
        input: Bytes,
        convert: fn(&Self, &[u8]) -> Result<Bytes, Failure>,
    ) -> Result<Bytes, Status> {
        if input.len() <= QUICK_JSON_BYTES {
            return Ok(convert(self, &input)?);
        }
        let this = self.clone();
        let job = Job::computing(input.len().saturating_mul(CONVERSION_FACTOR));
        Ok(self.workers.run(job, async move { convert(&this, &input) }).await??)
    }

    /// The guard refuses an unknown method before it reads the body.
    fn descriptor(&self) -> Result<&'static MethodDescriptor, Failure> {
        self.method.descriptor.as_ref().ok_or_else(internal_fault)
    }
}
