//! `Query` and `StreamQuery`: many questions, each of which succeeds or fails by itself.

use prost::Message;

use super::limits::{MAX_QUESTIONS, QUESTIONS_PER_ALLOWANCE};
use super::question::Question;
use super::session::Session;
use crate::engine::Error;
use crate::engine::limits::MAX_STEPS;
use crate::store::StoredNames;
use crate::wire::Failure;
use crate::wire::pb::{self, answer, question};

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
            fn answer(&self, session: &mut Session) -> Result<answer::Kind, Failure> {
                session.reserve(0)?;
                match &self.kind {
                    $(Some(question::Kind::$kind(request)) => request.answer(session).map(|response| answer::Kind::$kind(response.into())),)*
                    None => Err(Error::field("kind", "the question is empty, or of a kind that this release does not know").into()),
                }
            }
        }
    };
}

ask_any_of!(Describe, GetShape, GetStrides, GetDtype, GetNbytes, ValidateExpand, Evaluate, CheckInputs);

fn answer_all(questions: &[pb::Question], session: &mut Session) -> Result<Vec<pb::Answer>, Failure> {
    if questions.len() > MAX_QUESTIONS {
        return Err(Error::limit("questions in one query", MAX_QUESTIONS)
            .subject("questions")
            .actual(questions.len())
            .into());
    }
    let mut answers = Vec::with_capacity(questions.len());
    for question in questions {
        session.start_question()?;
        match question.answer(session) {
            Ok(kind) => answers.push(pb::Answer { kind: Some(kind) }),
            Err(failure) => {
                // A question that ran out of steps keeps the error that says where.
                session.budget.start_question();
                let refusal = session.reserve(2 * failure.0.encoded_len() as u64 + 512).err();
                answers.push(pb::Answer { kind: Some(answer::Kind::Error(refusal.map_or(failure, Failure::from).0)) });
            }
        }
    }
    Ok(answers)
}

macro_rules! ask_each_question {
    ($($request:ident -> $response:ident),*) => {$(
        impl Question for pb::$request {
            type Answer = pb::$response;

            fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
                self.questions.iter().take(MAX_QUESTIONS).for_each(|question| question.stored_names(names));
            }

            fn max_steps(&self) -> u64 {
                MAX_STEPS * self.questions.len().clamp(1, MAX_QUESTIONS).div_ceil(QUESTIONS_PER_ALLOWANCE) as u64
            }

            fn answer(&self, session: &mut Session) -> Result<pb::$response, Failure> {
                Ok(pb::$response { answers: answer_all(&self.questions, session)? })
            }
        }
    )*};
}

ask_each_question!(QueryRequest -> QueryResponse, StreamQueryRequest -> StreamQueryResponse);
