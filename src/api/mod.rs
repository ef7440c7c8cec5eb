//! Every job of the product, as Rust functions over plain types. The command line, the server and the public library are
//! adapters over it.
//!
//! A job on a model's files takes a `Location` or a `Model`. A question that may name something stored is a method of
//! `Session`, which does no I/O. The calls in `catalog` read and write a store.

mod analyze;
#[cfg(feature = "server")]
pub(crate) mod catalog;
mod check;
mod compare;
#[cfg(feature = "server")]
mod error;
#[cfg(feature = "server")]
mod evaluate;
pub(crate) mod fit;
#[cfg(feature = "server")]
pub(crate) mod import;
mod inspect;
mod model;
mod overview;
mod printable;
pub(crate) mod public;
#[cfg(feature = "server")]
pub(crate) mod screen;
#[cfg(feature = "server")]
mod session;
#[cfg(feature = "server")]
mod signatures;
#[cfg(feature = "server")]
mod stated;
#[cfg(feature = "server")]
mod tensor;

pub(crate) use analyze::{ModelTotals, analyze_checkpoint, analyze_graph, write_annotated_copy};
pub(crate) use check::{CheckReport, CheckRequest, InputText, RangeRefusal, RequestedInput};
pub(crate) use compare::{CompareOptions, Version, compare_within_values};
pub use compare::{Comparison, Compatibility, Growth};
pub(crate) use inspect::NamedTensor;
#[cfg(feature = "server")]
pub(crate) use model::NewAllowance;
#[cfg(test)]
pub(crate) use model::load;
pub(crate) use model::{
    LoadedModel, Model, ModelError, Origin, Repository, locate_within, read_model, read_model_within, read_repository,
};
pub(crate) use overview::{Overview, example_inputs, named_tensors};
pub(crate) use printable::printable;
#[cfg(feature = "server")]
pub(crate) use {
    error::{Error, Fault, FaultKind},
    evaluate::{ProgramRequest, ProgramStep, ProgramValue},
    model::{ServedVersion, locate, read_served},
    session::{
        Caller, EventSink, MAX_QUESTIONS, OpEvent, OpInput, Patience, Runner, Session, check_question_count,
        reported_limits, steps_for_questions,
    },
    stated::{SignatureFields, SignatureRef, TensorFields, TensorRef, TensorSource},
    tensor::{Dimensions, Dynamism, ExpandTarget},
};
