//! The half of a stream that takes the caller's messages to the server, one at a time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::Uri;
use http::request::Parts;
use http_body_util::{BodyExt, Limited};
use prost::Message;
use tokio::sync::mpsc::Sender;

use super::deadline;
use super::ledger::{Entry, Refusal, Sent};
use super::messages::{ServerMetadataResponse, error_frame};
use crate::proxy::gate::Gate;
use crate::proxy::intake::Buffer;
use crate::proxy::judge::{Case, Compression, Form, Ruling, Verdict};
use crate::proxy::models::Model;
use crate::proxy::reader::Reader;
use crate::proxy::refusal::grpc_status;
use crate::proxy::upstream::Upstream;
use crate::serving::grpc::HEADER_BYTES;
use crate::wire::Failure;
use crate::wire::pb::Reason;

const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_METADATA_BYTES: usize = 64 << 10;

pub(super) struct Requests {
    pub(super) gate: &'static Gate,
    pub(super) upstream: &'static Upstream,
    /// That of the stream.
    pub(super) head: Parts,
    pub(super) reader: Reader,
    pub(super) to_server: Sender<Bytes>,
    pub(super) to_ledger: Sender<Entry>,
}

impl Requests {
    /// Returns, and so ends the server's input, when the caller's ends. `None` if the stream was cut short.
    pub(super) async fn forward(mut self) -> Option<()> {
        let compression = Compression::named(self.head.headers.get("grpc-encoding"));
        let mut stream_model: Option<Arc<Model>> = None;
        let mut has_message_errors = None;
        // A stream may rest between messages for as long as it likes.
        while self.reader.has_more().await.ok()? {
            let mut buffer = Buffer::default();
            let outcome = self.gate.intake.read_frame(&mut self.reader, &mut buffer).await;
            let (frame, mut ruling) = match outcome {
                Ok(()) => {
                    let frame = buffer.freeze();
                    let form = Form::Grpc { stream_model: stream_model.clone() };
                    (frame.clone(), self.gate.judge(Case { bytes: frame, compression, form }).await)
                }
                Err(_) if self.reader.is_broken => return None,
                Err(failure) if self.gate.policy.only_observes => return self.pass_on_the_rest(buffer, failure).await,
                Err(failure) => {
                    if !self.skip(buffer, &failure).await {
                        has_message_errors = Some(false);
                    }
                    (Bytes::new(), Ruling::new(None, Verdict::Refused(failure)))
                }
            };
            let (id, model) = (std::mem::take(&mut ruling.id), ruling.model.clone());
            stream_model = stream_model.or_else(|| model.clone());
            // With room reserved in both, memory is never held for a message that cannot go yet.
            let to_server = self.to_server.reserve().await.ok()?;
            let to_ledger = self.to_ledger.reserve().await.ok()?;
            let status = match self.gate.admit(ruling, frame.len(), None).await {
                Ok(lease) => {
                    to_ledger.send(Entry::Sent(Sent::new(&id, lease)));
                    to_server.send(frame);
                    continue;
                }
                Err(failure) => grpc_status(failure),
            };
            if has_message_errors.is_none() {
                has_message_errors = Some(takes_message_errors(self.upstream, &self.head, model.as_deref()).await);
            }
            if has_message_errors == Some(false) {
                to_ledger.send(Entry::Refused(Refusal::OfStream(Box::new(status))));
                break;
            }
            let model = model.as_ref().map_or("", |model| model.series.name());
            to_ledger.send(Entry::Refused(Refusal::OfMessage(error_frame(status.message(), model, &id))));
        }
        Some(())
    }

    /// Passes over a message that could not be taken in. Returns whether the next one can still be read.
    async fn skip(&mut self, start: Buffer, failure: &Failure) -> bool {
        let lacked_room = matches!(failure.reason(), Reason::MessageTooLarge | Reason::Overloaded);
        lacked_room && self.gate.intake.skip_frame(&mut self.reader, start).await.is_ok()
    }

    /// For a proxy that only observes, and could not take a message in.
    async fn pass_on_the_rest(mut self, start: Buffer, failure: Failure) -> Option<()> {
        self.gate.admit(Ruling::new(None, Verdict::Refused(failure)), 0, None).await.ok()?;
        self.to_server.send(start.freeze()).await.ok()?;
        while let Some(piece) = self.reader.take(usize::MAX).await.ok()? {
            self.to_server.send(piece).await.ok()?;
        }
        Some(())
    }
}

/// Whether the caller expects an error in a message. If not, a refusal must end the stream with its status.
async fn takes_message_errors(upstream: &Upstream, head: &Parts, model: Option<&Model>) -> bool {
    if head.headers.get("triton_grpc_error").is_some_and(|value| value == "true") {
        return false;
    }
    if model.is_some_and(|model| model.screen.scheduling.is_some()) {
        return true;
    }
    // MLServer has a method of the same name, whose messages have no place for an error.
    let name = tokio::time::timeout(METADATA_TIMEOUT, server_name(upstream, head.clone())).await;
    !matches!(name, Ok(Some(name)) if name.eq_ignore_ascii_case("mlserver"))
}

/// Asks with the caller's own headers, which hold its credentials.
async fn server_name(upstream: &Upstream, mut head: Parts) -> Option<String> {
    head.uri = Uri::from_static("/inference.GRPCInferenceService/ServerMetadata");
    head.headers.remove(deadline::HEADER);
    head.headers.remove(http::header::CONTENT_LENGTH);
    let empty_message = Body::from(&[0; HEADER_BYTES][..]);
    let response = upstream.send(head, empty_message).await.ok()?;
    let frame = Limited::new(response.into_body(), MAX_METADATA_BYTES).collect().await.ok()?.to_bytes();
    Some(ServerMetadataResponse::decode(frame.get(HEADER_BYTES..)?).ok()?.name)
}
