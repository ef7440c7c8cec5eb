//! What the questions of one request may cost.

use crate::engine::{Error, limits};

/// What a server lets one graph take in memory, by an estimate.
pub(super) const MAX_GRAPH_BYTES: usize = 128 << 20;
/// Questions in one query.
pub(crate) const MAX_QUESTIONS: usize = 10_000;
/// A query gets one request's steps of work for every so many questions, rounded up.
const QUESTIONS_PER_ALLOWANCE: usize = 2000;
/// What the answers to one request may take in memory, by an estimate that their encoding never exceeds.
pub(super) const MAX_ANSWER_BYTES: u64 = 24 << 20;

pub(crate) fn check_question_count(count: usize) -> Result<(), Error> {
    if count > MAX_QUESTIONS {
        return Err(Error::limit("questions in one query", MAX_QUESTIONS).subject("questions").actual(count));
    }
    Ok(())
}

/// The steps of work that a query of this many questions gets.
pub(crate) fn steps_for_questions(count: usize) -> u64 {
    limits::MAX_STEPS * count.clamp(1, MAX_QUESTIONS).div_ceil(QUESTIONS_PER_ALLOWANCE) as u64
}

/// The estimated bytes of a value of this many parts: a message's own fields, and at most 16 bytes of text for each part.
pub(super) fn bytes_for(parts: u64) -> u64 {
    320 + 16 * parts
}

/// These limits and the engine's, as `GetCapabilities` reports them.
pub(crate) fn reported_limits() -> impl Iterator<Item = (&'static str, i64)> {
    [
        ("max_rank", limits::MAX_RANK as i64),
        ("max_program_bytes", limits::MAX_PROGRAM_BYTES as i64),
        ("max_nesting", limits::MAX_NESTING as i64),
        ("max_call_depth", limits::MAX_CALL_DEPTH as i64),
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
        ("max_graph_nodes", limits::MAX_GRAPH_NODES as i64),
        ("max_graph_depth", limits::MAX_GRAPH_DEPTH as i64),
        ("max_graph_bytes", MAX_GRAPH_BYTES as i64),
        ("max_questions", MAX_QUESTIONS as i64),
        ("max_answer_bytes", MAX_ANSWER_BYTES as i64),
    ]
    .into_iter()
}
