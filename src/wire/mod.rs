//! The contract's messages to and from the types of `api`.

#[cfg(feature = "server")]
mod answers;
#[cfg(feature = "server")]
pub(crate) mod catalog;
#[cfg(feature = "server")]
mod check;
#[cfg(feature = "server")]
mod compare;
#[cfg(feature = "server")]
mod evaluate;
#[cfg(feature = "server")]
mod events;
mod failure;
#[cfg(feature = "server")]
mod graph;
#[cfg(feature = "server")]
pub(crate) mod model;
#[cfg(feature = "server")]
mod query;
#[cfg(feature = "server")]
mod question;
#[cfg(feature = "server")]
mod stated;
mod status;
#[cfg(feature = "server")]
mod tensor;

pub(crate) use failure::Failure;
pub(crate) use status::MAX_TRAILER_BYTES;
#[cfg(feature = "server")]
pub(crate) use {
    answers::{decode_spec, encode_named_tensor},
    check::{encode_check_report, encode_check_request},
    compare::{encode_comparison, stricter_models},
    events::encode_event,
    graph::{answer_graph, encode_analysis, encode_graph_request},
    question::Question,
};

#[cfg(feature = "server")]
pub(crate) use crate::encoding::json::unknown_name;
pub(crate) use crate::encoding::signature::{decode_signature, decode_unchecked, encode_signature};
pub(crate) use crate::encoding::spec::{decode_dtype, encode_declaration, encode_spec};
pub(crate) use crate::encoding::values::{encode_diagnostic, encode_quantity, encode_totals};
pub(crate) use crate::encoding::{DESCRIPTORS, pb};
