//! The generated contract, and conversions between it and the engine.

mod failure;
mod status;

pub(crate) use failure::Failure;
pub(crate) use status::MAX_TRAILER_BYTES;

/// The `tensormeta.v1` package.
#[allow(dead_code, clippy::all)]
pub(crate) mod pb {
    tonic::include_proto!("tensormeta.v1");
}

/// The contract as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
