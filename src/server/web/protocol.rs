//! Tells the protocols apart.

use http::header::{CONTENT_TYPE, ORIGIN};
use http::{Request, Version};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Grpc,
    GrpcWeb,
    Connect(Encoding),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

const MEDIA_TYPES: [(&str, Protocol); 9] = [
    ("application/grpc", Protocol::Grpc),
    ("application/grpc+proto", Protocol::Grpc),
    ("application/grpc+protobuf", Protocol::Grpc),
    ("application/json", Protocol::Connect(Encoding::Json)),
    ("application/proto", Protocol::Connect(Encoding::Protobuf)),
    ("application/grpc-web", Protocol::GrpcWeb),
    ("application/grpc-web+proto", Protocol::GrpcWeb),
    ("application/grpc-web-text", Protocol::GrpcWeb),
    ("application/grpc-web-text+proto", Protocol::GrpcWeb),
];

impl Protocol {
    /// Also gives the content type without its parameters, in lower case.
    pub(super) fn of<B>(request: &Request<B>) -> Option<(&'static str, Self)> {
        let media_type = request.headers().get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim();
        MEDIA_TYPES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(media_type))
    }
}

/// Whether the request needs none of this module's layers.
pub(super) fn is_plain_grpc<B>(request: &Request<B>) -> bool {
    matches!(Protocol::of(request), Some((_, Protocol::Grpc)))
        && request.version() == Version::HTTP_2
        && !request.headers().contains_key(ORIGIN)
}
