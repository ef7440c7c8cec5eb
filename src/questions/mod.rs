//! The one path of a question: decode, resolve the tensor, call the engine, encode. It does no I/O.

mod batch;
mod check;
mod evaluate;
mod graph;
mod limits;
mod names;
mod parsed;
mod patience;
mod question;
mod recorder;
mod runner;
mod session;
mod tensor;

pub(crate) use check::input_check;
pub(crate) use limits::{MAX_QUESTIONS, reported_limits};
pub(crate) use names::{check_folder, check_name, check_prefix, damaged, not_found};
pub(crate) use patience::{Caller, Patience};
pub(crate) use question::Question;
pub(crate) use runner::{EventSink, Runner};
pub(crate) use session::Session;
