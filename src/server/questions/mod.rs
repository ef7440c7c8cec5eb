//! The one path of a question: decode, resolve the tensor, call the engine, encode. It does no I/O.

mod batch;
mod check;
mod evaluate;
mod parsed;
mod recorder;
mod session;
mod tensor;

pub(crate) use batch::MAX_QUESTIONS;
pub(crate) use session::{QUICK_STEPS, Session};

use crate::engine::limits;
use crate::store::Wanted;
use crate::wire::Failure;

/// A request that is answered from itself and from the stored names that it mentions.
pub(crate) trait Ask {
    type Answer;

    fn wanted<'a>(&'a self, wanted: &mut Wanted<'a>);

    /// Gives the same answer in any session that it does not spend.
    fn answer(&self, session: &mut Session) -> Result<Self::Answer, Failure>;
}

pub(crate) fn engine_limits() -> impl Iterator<Item = (&'static str, i64)> {
    [
        ("max_rank", limits::MAX_RANK as i64),
        ("max_program_bytes", limits::MAX_PROGRAM_BYTES as i64),
        ("max_nesting", limits::MAX_NESTING as i64),
        ("max_tuple_items", limits::MAX_TUPLE_ITEMS as i64),
        ("max_symbols", limits::MAX_SYMBOLS as i64),
        ("max_symbol_bytes", limits::MAX_SYMBOL_BYTES as i64),
        ("max_expression_terms", limits::MAX_TERMS as i64),
        ("max_expression_degree", limits::MAX_DEGREE.into()),
        ("max_expression_parts", limits::MAX_EXPRESSION_PARTS.into()),
        ("max_expression_depth", limits::MAX_EXPRESSION_DEPTH.into()),
        ("max_steps", limits::MAX_STEPS as i64),
        ("max_question_steps", limits::MAX_QUESTION_STEPS as i64),
        ("max_proof_steps", limits::MAX_PROOF_STEPS as i64),
        ("max_questions", MAX_QUESTIONS as i64),
        ("max_answer_bytes", session::MAX_ANSWER_BYTES as i64),
    ]
    .into_iter()
}
