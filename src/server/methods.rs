//! Every method that the server has: who may call it, and what kind of work it is.

use std::collections::HashMap;
use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, MethodDescriptor};

use self::Permission::{Admin, Public, Read, Write};
use self::Work::{Analysis, Change, Listing, Question, Summary};
use super::decoded_size::Estimator;
use super::limits::{MAX_REQUEST_BYTES, MAX_STANDARD_REQUEST_BYTES};

/// One row for each method, by its name. A test checks that none is missing.
const POLICIES: &[(&str, Permission, Work)] = &[
    ("Check", Public, Question),
    ("Watch", Public, Question),
    ("ServerReflectionInfo", Read, Question),
    ("GetCapabilities", Read, Question),
    ("Describe", Read, Question),
    ("GetShape", Read, Question),
    ("GetStrides", Read, Question),
    ("GetDtype", Read, Question),
    ("GetNbytes", Read, Question),
    ("ValidateExpand", Read, Question),
    ("Evaluate", Read, Question),
    ("CheckInputs", Read, Question),
    ("Query", Read, Question),
    ("StreamQuery", Read, Question),
    ("AnalyzeGraph", Read, Analysis),
    ("ListTensors", Read, Listing),
    ("GetSignature", Read, Listing),
    ("ListSignatures", Read, Listing),
    ("SummarizeTensors", Read, Summary),
    ("CreateTensor", Write, Change),
    ("BatchCreateTensors", Write, Change),
    ("ImportModel", Write, Change),
    ("DeleteTensor", Write, Change),
    ("PurgeTensors", Write, Change),
    ("PutSignature", Write, Change),
    ("DeleteSignature", Write, Change),
    ("Record", Admin, Question),
];

/// What a token must allow. Each allows what those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permission {
    Public,
    Read,
    Write,
    Admin,
}

/// Decides which thread handles a message.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// Computes, and depends on no earlier message. A small one starts on its connection's thread.
    Question,
    /// Computes for as long as its graph is large, so it always starts on a worker.
    Analysis,
    /// Reads a bounded part of the store.
    Listing,
    /// Reads any amount of the store.
    Summary,
    /// Writes to the store.
    Change,
}

/// The services' descriptors, and those that a client needs to print a status.
pub(super) static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::new();
    for set in [
        crate::wire::DESCRIPTORS,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
        tonic_types::pb::FILE_DESCRIPTOR_SET,
    ] {
        pool.decode_file_descriptor_set(set).expect("the descriptors are compiled in");
    }
    pool
});

/// Each layer looks its call up here, so the hash is a quick one. Callers add no keys.
static BY_PATH: LazyLock<HashMap<String, Method, foldhash::fast::FixedState>> = LazyLock::new(|| {
    let descriptors = DESCRIPTORS.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let methods = descriptors.enumerate().map(|(index, descriptor)| Method::new(index, descriptor));
    methods.map(|method| (format!("/{}/{}", method.service, method.name), method)).collect()
});

/// Stands for every other path, so that callers cannot invent metric labels.
static UNKNOWN: LazyLock<Method> = LazyLock::new(|| Method {
    service: "unknown",
    name: "unknown",
    index: BY_PATH.len(),
    descriptor: None,
    streams_requests: false,
    streams_responses: false,
    permission: Read,
    work: Question,
    max_request_bytes: 0,
    decoded_size: Estimator::default(),
});

pub(crate) struct Method {
    pub(super) service: &'static str,
    pub(super) name: &'static str,
    /// Counts from 0 without gaps.
    pub(super) index: usize,
    /// `None` if the server has no such method.
    pub(super) descriptor: Option<MethodDescriptor>,
    pub(super) streams_requests: bool,
    pub(super) streams_responses: bool,
    pub(super) permission: Permission,
    pub(super) work: Work,
    pub(super) max_request_bytes: usize,
    pub(super) decoded_size: Estimator,
}

impl Method {
    pub(super) fn of<B>(request: &http::Request<B>) -> &'static Self {
        BY_PATH.get(request.uri().path()).unwrap_or_else(|| &UNKNOWN)
    }

    /// In the order of their indices.
    pub(super) fn all() -> Vec<&'static Self> {
        let mut all: Vec<_> = BY_PATH.values().chain([&*UNKNOWN]).collect();
        all.sort_by_key(|method| method.index);
        all
    }

    pub(super) fn is_unary(&self) -> bool {
        !self.streams_requests && !self.streams_responses
    }

    fn new(index: usize, descriptor: MethodDescriptor) -> Self {
        let service = descriptor.parent_service();
        let policy = POLICIES.iter().find(|(name, ..)| *name == descriptor.name());
        let (permission, work) = policy.map_or((Admin, Change), |&(_, permission, work)| (permission, work));
        let is_ours = service.package_name() == "tensormeta.v1";
        Self {
            service: service.full_name().to_owned().leak(),
            name: descriptor.name().to_owned().leak(),
            index,
            streams_requests: descriptor.is_client_streaming(),
            streams_responses: descriptor.is_server_streaming(),
            permission,
            work,
            max_request_bytes: if is_ours { MAX_REQUEST_BYTES } else { MAX_STANDARD_REQUEST_BYTES },
            decoded_size: Estimator::new(&descriptor.input()),
            descriptor: Some(descriptor),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_has_a_row_of_its_own() {
        // The two versions of reflection share theirs.
        let methods = BY_PATH.values().filter(|method| !method.service.contains("v1alpha"));
        let mut methods: Vec<_> = methods.map(|method| method.name).collect();
        let mut rows: Vec<_> = POLICIES.iter().map(|(name, ..)| *name).collect();
        methods.sort_unstable();
        rows.sort_unstable();
        assert_eq!(methods, rows);
        assert!(rows.windows(2).all(|pair| pair[0] != pair[1]), "two services have a method of one name");
    }
}
