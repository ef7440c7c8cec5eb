//! Tells the protocols apart.

use http::Request;
use http::header::CONTENT_TYPE;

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

impl Encoding {
    pub(super) const fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/proto",
        }
    }
}

const MEDIA_TYPES: [(&str, Protocol); 9] = [
    ("application/grpc", Protocol::Grpc),
    ("application/grpc+proto", Protocol::Grpc),
    ("application/grpc+protobuf", Protocol::Grpc),
    (Encoding::Json.media_type(), Protocol::Connect(Encoding::Json)),
    (Encoding::Protobuf.media_type(), Protocol::Connect(Encoding::Protobuf)),
    ("application/grpc-web", Protocol::GrpcWeb),
    ("application/grpc-web+proto", Protocol::GrpcWeb),
    ("application/grpc-web-text", Protocol::GrpcWeb),
    ("application/grpc-web-text+proto", Protocol::GrpcWeb),
];

impl Protocol {
    /// Also gives the content type without its parameters, in lower case.
    pub(super) fn of<B>(request: &Request<B>) -> Option<(&'static str, Self)> {
        let content_type = request.headers().get(CONTENT_TYPE)?.to_str().ok()?;
        let media_type = content_type.split(';').next()?.trim();
        MEDIA_TYPES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(media_type))
    }
}
