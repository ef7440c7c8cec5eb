//! The generated contract, and the engine's tensors and signatures as its messages.
//!
//! It lies below `api` for one reason: stored rows and signature files are in these encodings. `api` uses only `saved`,
//! whose types show no message. Everything else here is for `wire`.

#[cfg(feature = "client")]
mod codec;
#[cfg(feature = "models")]
pub(crate) mod json;
#[cfg(feature = "models")]
pub(crate) mod saved;
pub(crate) mod signature;
pub(crate) mod spec;
pub(crate) mod values;

/// The `tensormeta.v1` package.
#[allow(dead_code, missing_docs, clippy::all, rustdoc::all)]
pub(crate) mod pb {
    #[cfg(feature = "client")]
    use super::codec::Codec;

    include!(concat!(env!("OUT_DIR"), "/tensormeta.v1.rs"));
}

/// The contract as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
