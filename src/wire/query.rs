//! `Query` and `StreamQuery`: many questions, each of which succeeds or fails by itself.

use prost::Message;

use super::failure::Failure;
use super::question::Question;
use crate::api::{MAX_QUESTIONS, Session, check_question_count, steps_for_questions};
use crate::encoding::pb::{self, answer, question};
use crate::engine::Error;
use crate::store::StoredNames;

/// About what an `ErrorDetail` takes in memory beside its text.
const ERROR_BYTES: u64 = 512;

/// Implements `Question` for the message of that name, whose kinds have answers of the same names.
macro_rules! ask_any_of {
    ($($kind:ident),*) => {
        impl Question for pb::Question {
            type Answer = answer::Kind;

            fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
                match &self.kind {
                    $(Some(question::Kind::$kind(request)) => request.stored_names(names),)*
                    None => {}
                }
            }

            #[inline]
            fn answer(&self, session: &Session) -> Result<answer::Kind, Failure> {
                // This fails once the query has used up its steps or its room for answers.
                session.reserve(0)?;
                match &self.kind {
                    $(Some(question::Kind::$kind(request)) => Ok(answer::Kind::$kind(request.answer(session)?.into())),)*
                    None => {
                        let message = "the question is empty, or of a kind that this release does not know";
                        Err(Error::field("kind", message).into())
                    }
                }
            }
        }
    };
}

ask_any_of!(Describe, GetShape, GetStrides, GetDtype, GetNbytes, ValidateExpand, Evaluate, CheckInputs);

fn answer_all(questions: &[pb::Question], session: &Session) -> Result<Vec<pb::Answer>, Failure> {
    check_question_count(questions.len())?;
    let mut answers = Vec::with_capacity(questions.len());
    for question in questions {
        session.start_question()?;
        match question.answer(session) {
            Ok(kind) => answers.push(pb::Answer { kind: Some(kind) }),
            Err(failure) => answers.push(failed_answer(failure, session)),
        }
    }
    Ok(answers)
}

/// If the session has no room for the failure, the answer says that instead.
fn failed_answer(failure: Failure, session: &Session) -> pb::Answer {
    let failure = match session.reserve_error(2 * failure.0.encoded_len() as u64 + ERROR_BYTES) {
        Ok(()) => failure,
        Err(no_room) => no_room.into(),
    };
    pb::Answer { kind: Some(answer::Kind::Error(failure.0)) }
}

macro_rules! ask_each_question {
    ($($request:ident -> $response:ident),*) => {$(
        impl Question for pb::$request {
            type Answer = pb::$response;

            fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
                for question in self.questions.iter().take(MAX_QUESTIONS) {
                    question.stored_names(names);
                }
            }

            fn max_steps(&self) -> u64 {
                steps_for_questions(self.questions.len())
            }

            fn answer(&self, session: &Session) -> Result<pb::$response, Failure> {
                Ok(pb::$response { answers: answer_all(&self.questions, session)? })
            }
        }
    )*};
}

ask_each_question!(QueryRequest -> QueryResponse, StreamQueryRequest -> StreamQueryResponse);
