//! The generated contract, and conversions between it and the engine.

#[cfg(feature = "client")]
mod codec;
#[cfg(feature = "server")]
mod descriptors;
#[cfg(feature = "client")]
mod failure;
mod signature;
#[cfg(feature = "models")]
mod signature_json;
mod spec;
#[cfg(feature = "client")]
mod status;
mod values;

#[cfg(feature = "server")]
pub(crate) use descriptors::{decode_spec, named_tensor};
#[cfg(feature = "client")]
pub(crate) use failure::Failure;
#[cfg(feature = "server")]
pub(crate) use signature::decode_unchecked;
pub(crate) use signature::{decode_signature, encode_signature};
#[cfg(feature = "models")]
pub(crate) use signature_json::signature_from_json;
pub(crate) use spec::{
    decode_declarations, decode_dtype, decode_input, decode_spec_into, decode_twins, encode_declaration, encode_dtype,
    encode_numbers, encode_spec, encode_tensor, has_no_symbols,
};
#[cfg(feature = "client")]
pub(crate) use status::MAX_TRAILER_BYTES;
pub(crate) use values::{encode_finding, encode_quantity, encode_totals, encode_truth};

/// The `tensormeta.v1` package.
#[allow(dead_code, missing_docs, clippy::all, rustdoc::all)]
pub(crate) mod pb {
    #[cfg(feature = "client")]
    use super::codec::Codec;

    include!(concat!(env!("OUT_DIR"), "/tensormeta.v1.rs"));
}

/// The contract as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
