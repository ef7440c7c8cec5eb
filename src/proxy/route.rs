//! Which requests run a model.
//!
//! A path counts as an inference if any server might take it for one. That errs towards checking a request to which the
//! server would have said 404, and never lets one past unchecked. The path is passed on as it came.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use smallvec::SmallVec;

const GRPC_SERVICE: &str = "inference.GRPCInferenceService";

#[derive(Debug, PartialEq)]
pub(super) enum Route<'a> {
    /// The version is empty if the path has none.
    Http {
        model: &'a str,
        version: &'a str,
        endpoint: Endpoint,
    },
    GrpcUnary,
    GrpcStream,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Endpoint {
    Infer,
    /// To MLServer this is `infer` by another name. Triton's takes another kind of body.
    Generate,
    /// Likewise, and the model runs for as long as the response does.
    Events,
}

/// A path with its escapes undone. uvicorn undoes them before routing, even that of a slash.
pub(super) struct DecodedPath<'a>(Cow<'a, str>);

impl<'a> DecodedPath<'a> {
    pub(super) fn of(path: &'a str) -> Self {
        Self(percent_decode_str(path).decode_utf8_lossy())
    }

    /// The route of a POST.
    pub(super) fn route(&self, is_grpc: bool) -> Route<'_> {
        let http = |model, version, last| match endpoint(last) {
            Some(endpoint) => Route::Http { model, version, endpoint },
            None => Route::Other,
        };
        match (is_grpc, &self.segments()[..]) {
            (true, [GRPC_SERVICE, "ModelInfer"]) => Route::GrpcUnary,
            (true, [GRPC_SERVICE, "ModelStreamInfer"]) => Route::GrpcStream,
            (false, &["v2", "models", model, last]) => http(model, "", last),
            (false, &["v2", "models", model, "versions", version, last]) => http(model, version, last),
            _ => Route::Other,
        }
    }

    fn segments(&self) -> SmallVec<[&str; 8]> {
        // C ends a string at NUL, and the `$` of Python's patterns matches before a last line break.
        let path = self.0.split('\0').next().unwrap_or_default().trim_end_matches('\n');
        let mut segments = SmallVec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        segments
    }
}

fn endpoint(segment: &str) -> Option<Endpoint> {
    // What follows a semicolon is a parameter of the segment.
    match segment.split(';').next()? {
        "infer" => Some(Endpoint::Infer),
        "generate" => Some(Endpoint::Generate),
        "infer_stream" | "generate_stream" => Some(Endpoint::Events),
        _ => None,
    }
}
