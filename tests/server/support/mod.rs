//! What the tests share: the contract, a running server, certificates and a hub.

mod certificates;
mod host;
mod process;

pub use certificates::Certificates;
pub use host::{Host, Reply, SIGNATURE};
pub use process::{Server, command};
use prost::Message;

/// The `tensormeta.v1` package.
#[allow(dead_code, clippy::all)]
pub mod pb {
    use tonic_prost::ProstCodec as Codec;

    tonic::include_proto!("tensormeta.v1");
}

/// The contract as an encoded `FileDescriptorSet`.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The ErrorDetail of a failed call, after checking that the status and the ErrorInfo agree with it.
#[track_caller]
pub fn detail(status: &tonic::Status) -> pb::ErrorDetail {
    let rich = tonic_types::pb::Status::decode(status.details()).unwrap();
    let part = |name: &str| match rich.details.iter().find(|any| any.type_url.ends_with(name)) {
        Some(any) => any.value.as_slice(),
        None => panic!("no {name} in {status:?}"),
    };
    let info = tonic_types::pb::ErrorInfo::decode(part("/google.rpc.ErrorInfo")).unwrap();
    let detail = pb::ErrorDetail::decode(part("/tensormeta.v1.ErrorDetail")).unwrap();
    assert_eq!(info.domain, "tensormeta");
    assert_eq!(format!("REASON_{}", info.reason), detail.reason().as_str_name());
    assert_eq!([rich.code, detail.code], [i32::from(status.code()); 2]);
    assert_eq!([&rich.message, &detail.message], [status.message(); 2]);
    detail
}

/// A tensor given as text.
pub fn text(text: &str) -> Option<pb::TensorRef> {
    Some(pb::TensorRef { source: Some(pb::tensor_ref::Source::Text(text.into())), ..Default::default() })
}

/// A stored tensor.
pub fn named(name: &str) -> Option<pb::TensorRef> {
    Some(pb::TensorRef { source: Some(pb::tensor_ref::Source::Name(name.into())), ..Default::default() })
}
