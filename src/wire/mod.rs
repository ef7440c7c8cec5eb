//! The generated contract, and conversions between it and the engine.

mod codec;
mod failure;
mod signature;
mod spec;
mod status;
mod values;

pub(crate) use failure::Failure;
pub(crate) use signature::{decode_signature, encode_signature};
pub(crate) use spec::{
    decode_declarations, decode_draft, decode_dtype, decode_source, decode_spec, decode_twins, encode_declaration,
    encode_dtype, encode_spec, encode_tensor, has_no_symbols,
};
pub(crate) use status::MAX_TRAILER_BYTES;
pub(crate) use values::{encode_count, encode_quantity, encode_totals, encode_truth, named_tensor};

/// The `tensormeta.v1` package.
#[allow(dead_code, clippy::all)]
pub(crate) mod pb {
    use super::codec::Codec;

    tonic::include_proto!("tensormeta.v1");
}

/// The contract as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
