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
    (Read, Analysis, &["AnalyzeGraph"]),
    (Read, Listing, &["ListTensors", "GetSignature", "ListSignatures"]),
    (Read, Summary, &["SummarizeTensors"]),
    (Write, Change, &["CreateTensor", "BatchCreateTensors", "ImportModel", "DeleteTensor", "PurgeTensors"]),
    (Write, Change, &["PutSignature", "DeleteSignature"]),
    (Admin, Question, &["Record"]),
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

/// The first stands for every unknown path, so that callers cannot invent metric labels.
pub(super) static METHODS: LazyLock<Vec<Method>> = LazyLock::new(|| {
    let known = DESCRIPTORS.services().flat_map(|service| service.methods().map(Some).collect::<Vec<_>>());
    [None].into_iter().chain(known).enumerate().map(|(index, descriptor)| Method::new(index, descriptor)).collect()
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
    /// Few paths have the same length, so a search is quicker than a hash.
    pub(super) fn of<B>(request: &http::Request<B>) -> &'static Self {
        let path = request.uri().path();
        let methods = &**METHODS;
        methods.iter().find(|method| method.path == path).unwrap_or(&methods[0])
    }

    pub(super) fn is_unary(&self) -> bool {
        !self.streams_requests && !self.streams_responses
    }

    fn new(index: usize, descriptor: Option<MethodDescriptor>) -> Self {
        let known = descriptor.as_ref();
        let service = known.map_or("unknown", |method| method.parent_service().full_name().to_owned().leak());
        let name = known.map_or("unknown", |method| method.name().to_owned().leak());
        let &(permission, work, _) =
            POLICIES.iter().find(|(.., names)| names.contains(&name)).unwrap_or(&(Admin, Change, &[]));
        let is_ours = known.is_some_and(|method| method.parent_service().package_name() == "tensormeta.v1");
        Self {
            path: format!("/{service}/{name}"),
            service,
            name,
            index,
            streams_requests: known.is_some_and(MethodDescriptor::is_client_streaming),
            streams_responses: known.is_some_and(MethodDescriptor::is_server_streaming),
            permission,
            work,
            request_limit: match work {
                Analysis => SizeLimit::GRAPH,
                _ if is_ours => SizeLimit::REQUEST,
                _ => SizeLimit::STANDARD,
            },
            decoded_size: Estimator::new(known.map(MethodDescriptor::input)),
            descriptor,
        }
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
