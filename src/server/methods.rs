//! Every method that the server has, read from the descriptors, and what each is allowed.

use std::collections::HashMap;
use std::sync::LazyLock;

use http::Uri;
use prost::Message;
use prost_types::{FileDescriptorProto, FileDescriptorSet};

use super::intake::Schema;
use super::limits::{MAX_REQUEST_BYTES, MAX_STANDARD_REQUEST_BYTES};
use super::stack::Scope;

/// The services' descriptors, and those that a client needs to print a status.
pub(super) const DESCRIPTOR_SETS: [&[u8]; 5] = [
    crate::wire::DESCRIPTORS,
    tonic_health::pb::FILE_DESCRIPTOR_SET,
    tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
    tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    tonic_types::pb::FILE_DESCRIPTOR_SET,
];

static METHODS: LazyLock<HashMap<&str, Method>> = LazyLock::new(read_descriptors);

/// Stands for every other path, so that callers cannot invent metric labels.
static UNKNOWN: LazyLock<Method> = LazyLock::new(|| Method {
    service: "unknown",
    name: "unknown",
    uri: Uri::default(),
    index: METHODS.len(),
    flow: Flow::Unknown,
    scope: Scope::Read,
    is_catalog: false,
    max_request_bytes: 0,
    request: Schema::default(),
});

pub(super) struct Method {
    pub(super) service: &'static str,
    pub(super) name: &'static str,
    pub(super) uri: Uri,
    /// Counts from 0 without gaps.
    pub(super) index: usize,
    pub(super) flow: Flow,
    pub(super) scope: Scope,
    /// Changes or scans the store, so it never runs on a connection's thread.
    pub(super) is_catalog: bool,
    pub(super) max_request_bytes: usize,
    pub(super) request: Schema,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Unary,
    /// One request, then responses for as long as the caller wants them.
    Feed,
    /// A stream with one response for each request.
    Dialogue,
    Unknown,
}

impl Method {
    pub(super) fn at(path: &str) -> &'static Self {
        METHODS.get(path).unwrap_or_else(|| &UNKNOWN)
    }

    /// In the order of their indices.
    pub(super) fn all() -> Vec<&'static Self> {
        let mut all: Vec<_> = METHODS.values().chain([&*UNKNOWN]).collect();
        all.sort_by_key(|method| method.index);
        all
    }
}

/// A method's scope, and whether the catalog serves it.
fn policy(service: &str, name: &str) -> (Scope, bool) {
    match name {
        _ if service == "grpc.health.v1.Health" => (Scope::Public, false),
        "Describe" | "GetShape" | "GetStrides" | "GetDtype" | "GetNbytes" | "ValidateExpand" | "Evaluate" => {
            (Scope::Read, false)
        }
        "CheckInputs" | "Query" | "StreamQuery" | "GetCapabilities" | "ServerReflectionInfo" => (Scope::Read, false),
        "ListTensors" | "SummarizeTensors" | "GetSignature" | "ListSignatures" => (Scope::Read, true),
        "CreateTensor" | "BatchCreateTensors" | "DeleteTensor" | "PurgeTensors" => (Scope::Write, true),
        "PutSignature" | "DeleteSignature" => (Scope::Write, true),
        _ => (Scope::Admin, false),
    }
}

fn read_descriptors() -> HashMap<&'static str, Method> {
    let decode = |set| FileDescriptorSet::decode(set).expect("the descriptors are compiled in").file;
    let files: Vec<FileDescriptorProto> = DESCRIPTOR_SETS.into_iter().flat_map(decode).collect();
    let mut methods = HashMap::new();
    for (file, service) in files.iter().flat_map(|file| file.service.iter().map(move |service| (file, service))) {
        let is_ours = file.package() == "tensormeta.v1";
        let full_name: &str = format!("{}.{}", file.package(), service.name()).leak();
        for method in &service.method {
            let path: &str = format!("/{full_name}/{}", method.name()).leak();
            let (scope, is_catalog) = policy(full_name, method.name());
            let method = Method {
                service: full_name,
                name: method.name().to_owned().leak(),
                uri: Uri::from_static(path),
                index: methods.len(),
                flow: match (method.client_streaming(), method.server_streaming()) {
                    (true, _) => Flow::Dialogue,
                    (false, true) => Flow::Feed,
                    (false, false) => Flow::Unary,
                },
                scope,
                is_catalog,
                max_request_bytes: if is_ours { MAX_REQUEST_BYTES } else { MAX_STANDARD_REQUEST_BYTES },
                request: Schema::of(method.input_type(), &files),
            };
            methods.insert(path, method);
        }
    }
    methods
}
