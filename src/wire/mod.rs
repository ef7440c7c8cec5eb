//! The contract's messages to and from the types of `api`.

#[cfg(feature = "server")]
mod descriptors;
#[cfg(feature = "client")]
mod failure;
#[cfg(feature = "client")]
mod status;

#[cfg(feature = "server")]
pub(crate) use descriptors::{decode_spec, encode_named_tensor};
#[cfg(feature = "client")]
pub(crate) use failure::Failure;
#[cfg(feature = "client")]
pub(crate) use status::MAX_TRAILER_BYTES;

pub(crate) use crate::encoding::signature::{decode_signature, decode_unchecked, encode_signature};
pub(crate) use crate::encoding::spec::{
    decode_declarations, decode_dtype, decode_input, decode_spec_into, decode_twins, encode_declaration, encode_dtype,
    encode_numbers, encode_spec, encode_tensor, has_no_symbols,
};
pub(crate) use crate::encoding::values::{
    encode_diagnostic, encode_finding, encode_quantity, encode_totals, encode_truth,
};
pub(crate) use crate::encoding::{DESCRIPTORS, pb};
