//! Every method that the server has: who may call it, and what kind of work it is.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, MethodDescriptor};

use self::Permission::{Admin, Public, Read, Write};
use self::Work::{Analysis, Change, Listing, Question, Summary};
use super::decoded_size::Estimator;
use super::limits::SizeLimit;

/// Each method by its name, and "unknown" for every other path. A test checks that none is missing.
const POLICIES: &[(Permission, Work, &[&str])] = &[
    (Public, Question, &["Check", "Watch"]),
    (Read, Question, &["unknown", "ServerReflectionInfo", "GetCapabilities"]),
    (Read, Question, &["Describe", "GetShape", "GetStrides", "GetDtype", "GetNbytes"]),
    (Read, Question, &["ValidateExpand", "Evaluate", "CheckInputs", "Query", "StreamQuery"]),
    (Read, Analysis, &["AnalyzeGraph", "InspectModel", "FitModel", "AnalyzeModel", "CheckModel", "CompareModels"]),
    (Read, Listing, &["ListTensors", "GetSignature", "ListSignatures"]),
    (Read, Summary, &["SummarizeTensors"]),
    (Write, Change, &["CreateTensor", "BatchCreateTensors", "ImportModel", "DeleteTensor", "PurgeTensors"]),
    (Write, Change, &["PutSignature", "DeleteSignature", "ImportFromSource"]),
    (Admin, Question, &["Record"]),
];

/// What a token must allow. Each includes the ones before it.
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

/// The first entry stands for every unknown path, so that callers cannot invent metric labels.
pub(super) static METHODS: LazyLock<Vec<Method>> = LazyLock::new(|| {
    let mut methods = vec![Method::unknown()];
    for service in DESCRIPTORS.services() {
        for descriptor in service.methods() {
            methods.push(Method::new(methods.len(), descriptor));
        }
    }
    methods
});

pub(crate) struct Method {
    pub(super) path: String,
    pub(super) service: &'static str,
    pub(super) name: &'static str,
    /// Its place in `METHODS`.
    pub(super) index: usize,
    /// `None` if the server has no such method.
    pub(super) descriptor: Option<MethodDescriptor>,
    pub(super) streams_requests: bool,
    pub(super) streams_responses: bool,
    pub(super) permission: Permission,
    pub(super) work: Work,
    pub(super) request_limit: SizeLimit,
    pub(super) decoded_size: Estimator,
}

impl Method {
    pub(super) fn of<B>(request: &http::Request<B>) -> &'static Self {
        let path = request.uri().path();
        Self::all_known().find(|method| method.path == path).unwrap_or(&METHODS[0])
    }

    pub(super) fn all_known() -> impl Iterator<Item = &'static Self> {
        METHODS[1..].iter()
    }

    pub(super) fn is_known(&self) -> bool {
        self.descriptor.is_some()
    }

    pub(super) fn is_unary(&self) -> bool {
        !self.streams_requests && !self.streams_responses
    }

    fn new(index: usize, descriptor: MethodDescriptor) -> Self {
        // Metric labels must be `'static`, and each method is made once.
        let service: &str = descriptor.parent_service().full_name().to_owned().leak();
        let name: &str = descriptor.name().to_owned().leak();
        let (permission, work) = policy(name);
        let request_limit = if work == Analysis {
            SizeLimit::GRAPH
        } else if descriptor.parent_service().package_name() == "tensormeta.v1" {
            SizeLimit::REQUEST
        } else {
            SizeLimit::STANDARD
        };
        Self {
            path: format!("/{service}/{name}"),
            service,
            name,
            index,
            streams_requests: descriptor.is_client_streaming(),
            streams_responses: descriptor.is_server_streaming(),
            permission,
            work,
            request_limit,
            decoded_size: Estimator::new(Some(descriptor.input())),
            descriptor: Some(descriptor),
        }
    }

    fn unknown() -> Self {
        let (permission, work) = policy("unknown");
        Self {
            path: String::new(),
            service: "unknown",
            name: "unknown",
            index: 0,
            descriptor: None,
            streams_requests: false,
            streams_responses: false,
            permission,
            work,
            request_limit: SizeLimit::STANDARD,
            decoded_size: Estimator::new(None),
        }
    }
}

fn policy(name: &str) -> (Permission, Work) {
    match POLICIES.iter().find(|(_, _, names)| names.contains(&name)) {
        Some(&(permission, work, _)) => (permission, work),
        // A method that was left out of the table is closed to all but admins.
        None => (Admin, Change),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_method_is_in_the_table_once() {
        // The two versions of reflection share theirs.
        let methods = METHODS.iter().filter(|method| !method.service.contains("v1alpha"));
        let mut methods: Vec<_> = methods.map(|method| method.name).collect();
        let mut rows: Vec<_> = POLICIES.iter().flat_map(|(.., names)| names.iter().copied()).collect();
        methods.sort_unstable();
        rows.sort_unstable();
        assert_eq!(methods, rows);
        assert!(rows.windows(2).all(|pair| pair[0] != pair[1]), "two services have a method of one name");
    }
}
