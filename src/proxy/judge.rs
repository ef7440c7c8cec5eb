//! From a request's bytes to a verdict. This only computes, so it can run on any thread, and be run again.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;

use super::intake::Intake;
use super::models::{Catalog, Model};
use super::refusal::{malformed, never_fits};
use crate::api::screen::Accepted;
use crate::engine::{self, Budget, mismatch};
use crate::formats::{Address, Request};
use crate::serving::grpc::HEADER_BYTES;
use crate::wire::Failure;

/// A longer id is cut short.
pub(super) const MAX_ID_BYTES: usize = 1024;

/// A whole request, as it came.
pub(super) struct Case {
    /// For gRPC, a frame with its header.
    pub(super) bytes: Bytes,
    pub(super) compression: Compression,
    pub(super) form: Form,
}

pub(super) enum Form {
    Http {
        model: Arc<Model>,
        /// The header `Inference-Header-Content-Length`.
        json_length: Option<HeaderValue>,
        /// The endpoint may take other kinds of body too.
        may_be_other: bool,
    },
    /// `stream_model` is for a message that names none. MLServer sends a whole stream to its first message's model.
    Grpc { stream_model: Option<Arc<Model>> },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    GzipOrDeflate,
    Other,
}

impl Compression {
    /// Reads a `Content-Encoding` or a `grpc-encoding`.
    pub(super) fn named(header: Option<&HeaderValue>) -> Self {
        let Some(header) = header else { return Self::None };
        match header.as_bytes().trim_ascii().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Self::None,
            b"gzip" | b"x-gzip" | b"deflate" => Self::GzipOrDeflate,
            _ => Self::Other,
        }
    }
}

pub(super) struct Ruling {
    /// Absent if the proxy does not know it, or could not read its name.
    pub(super) model: Option<Arc<Model>>,
    /// Of a gRPC message.
    pub(super) id: String,
    pub(super) continues_sequence: bool,
    pub(super) verdict: Verdict,
}

pub(super) enum Verdict {
    UnknownModel,
    /// Of a model that is known, so it takes from the same memory, by how much nobody can say.
    UnknownVersion,
    Accepted(Accepted),
    Refused(Failure),
}

impl Ruling {
    pub(super) fn new(model: Option<Arc<Model>>, verdict: Verdict) -> Self {
        Self { model, id: String::new(), continues_sequence: false, verdict }
    }
}

impl Case {
    pub(super) fn must_be_inflated(&self) -> bool {
        let is_compressed = matches!(self.form, Form::Http { .. }) || self.bytes.first() != Some(&0);
        is_compressed && self.compression == Compression::GzipOrDeflate
    }
}

pub(super) struct Judge<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) intake: &'a Intake,
    /// What all arenas may take together.
    pub(super) memory: Option<u64>,
    pub(super) budget: &'a Budget,
}

impl Judge<'_> {
    pub(super) fn rule(&self, case: &Case) -> Ruling {
        let mut ruling = Ruling::new(None, Verdict::UnknownModel);
        let verdict = match &case.form {
            Form::Http { model, json_length, may_be_other } => {
                ruling.model = Some(model.clone());
                self.body(case, model, json_length.as_ref(), *may_be_other, &mut ruling)
            }
            Form::Grpc { stream_model } => self.message(case, stream_model.as_ref(), &mut ruling),
        };
        Ruling { verdict: verdict.unwrap_or_else(Verdict::Refused), ..ruling }
    }

    fn body(
        &self,
        case: &Case,
        model: &Model,
        json_length: Option<&HeaderValue>,
        may_be_other: bool,
        ruling: &mut Ruling,
    ) -> Result<Verdict, Failure> {
        let json_length = json_length.map(parse_json_length).transpose()?;
        if json_length == Some(0) {
            return Ok(unread("the body is one raw tensor, which states no shape"));
        }
        let inflated = if case.must_be_inflated() { Some(self.intake.inflate(&case.bytes)?) } else { None };
        let body = inflated.as_ref().unwrap_or(&case.bytes);
        match model.screen.read(|reading| Request::of_body(body, json_length, reading)) {
            Ok(request) => self.check(model, &request, ruling),
            // A plain body under such a header has been read above, as MLServer would read it.
            Err(_) if case.compression == Compression::Other => {
                Ok(unread("its Content-Encoding is not gzip or deflate"))
            }
            Err(_) if may_be_other => Ok(unread("its body is not that of an inference request")),
            Err(error) => Err(error.into()),
        }
    }

    fn message(&self, case: &Case, stream_model: Option<&Arc<Model>>, ruling: &mut Ruling) -> Result<Verdict, Failure> {
        let payload = case.bytes.slice(HEADER_BYTES..);
        let message = match (case.bytes[0], case.compression) {
            (0, _) => payload,
            (1, Compression::GzipOrDeflate) => self.intake.inflate(&payload)?,
            (1, Compression::Other) => return Ok(unread("its grpc-encoding is not gzip or deflate")),
            (1, Compression::None) => {
                return Err(malformed("the message is marked as compressed, but grpc-encoding does not say how"));
            }
            (flag, _) => return Err(malformed(format!("the message's compression flag is {flag}, not 0 or 1"))),
        };
        let Address { model, version, id } = Address::of(&message).map_err(|error| mismatch(vec![error]))?;
        ruling.id = id[..id.floor_char_boundary(MAX_ID_BYTES)].into();
        ruling.model = if model.is_empty() { stream_model.cloned() } else { self.catalog.find(model, version) };
        let Some(model) = ruling.model.clone() else {
            return Ok(if self.catalog.knows(model) { Verdict::UnknownVersion } else { Verdict::UnknownModel });
        };
        let request = model.screen.read(|reading| Request::of_message(&message, reading))?;
        self.check(&model, &request, ruling)
    }

    fn check(&self, model: &Model, request: &Request, ruling: &mut Ruling) -> Result<Verdict, Failure> {
        let has_sequences = model.screen.scheduling.is_some_and(|scheduling| scheduling.has_sequences);
        ruling.continues_sequence = has_sequences && request.continues_sequence;
        let accepted = model.screen.check(request, self.budget)?;
        let arenas = self.catalog.arenas();
        match (accepted.working_nbytes, self.memory.map(|memory| memory / arenas)) {
            (Some(nbytes), Some(memory)) if nbytes > memory => {
                Err(never_fits(nbytes, memory, arenas, model.screen.largest_batch(request, memory, self.budget)))
            }
            _ => Ok(Verdict::Accepted(accepted)),
        }
    }
}

fn unread(cause: &str) -> Verdict {
    Verdict::Accepted(Accepted::unread(cause))
}

fn parse_json_length(header: &HeaderValue) -> Result<usize, engine::Error> {
    const NAME: &str = "Inference-Header-Content-Length";
    header.to_str().ok().and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
        mismatch(vec![engine::Error::field(NAME, format!("the header {NAME} is {header:?}; give the JSON's bytes"))])
    })
}
