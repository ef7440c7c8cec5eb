//! What the questions of one request share: a snapshot of the store, limits on work and on answers, a deadline and
//! the profiler. A session does no I/O, so a question can be asked again in another.

mod limits;
mod names;
mod parsed;
mod patience;
mod recorder;
mod runner;
mod state;

pub(crate) use limits::{MAX_QUESTIONS, check_question_count, reported_limits, steps_for_questions};
pub(super) use names::{check_folder, check_name, check_prefix, damaged, not_found};
pub(crate) use patience::{Caller, Patience};
pub(crate) use recorder::{OpEvent, OpInput};
pub(crate) use runner::{EventSink, Runner};
pub(crate) use state::Session;
