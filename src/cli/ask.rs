//! Puts a question to a server or to this process. Both get the same request, so both give the same answer.

use super::client::{Client, ClientOptions};
use super::error::{Error, Result};
use crate::api::{self, FaultKind, Session};
use crate::engine::limits::MAX_STEPS;
use crate::wire::pb::{answer, question};
use crate::wire::{Failure, Question, pb};

/// Asks the server if the user named one, and otherwise this process.
pub(super) fn ask(options: &ClientOptions, question: question::Kind) -> Result<answer::Kind> {
    if options.server().is_some() {
        return ask_server(&options.connect()?, question);
    }
    ask_here(question)
}

fn ask_here(question: question::Kind) -> Result<answer::Kind> {
    let advice = "a tensor without brackets is a stored name, which needs --server; write others like 'f32[2, 3]'";
    let no_store = api::Error::failed(FaultKind::NotFound, advice);
    only_answer(query(question).answer(&Session::new(Err(&no_store), MAX_STEPS))?)
}

/// Goes through Query, whose errors are never cut to fit a status.
pub(super) fn ask_server(client: &Client, question: question::Kind) -> Result<answer::Kind> {
    only_answer(client.call(client.tensors().query(query(question)))?)
}

pub(super) fn stored_signature(client: &Client, name: &str) -> Result<pb::Signature> {
    let response = client.call(client.signatures().get_signature(pb::GetSignatureRequest { name: name.into() }))?;
    response.signature.ok_or_else(unexpected_answer)
}

pub(super) fn signature_names(client: &Client, prefix: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut page_token = String::new();
    loop {
        // The server lowers the size of a page to its limit.
        let request = pb::ListSignaturesRequest { prefix: prefix.into(), page_size: i32::MAX, page_token };
        let page = client.call(client.signatures().list_signatures(request))?;
        names.extend(page.names);
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(names);
        }
    }
}

pub(super) fn unexpected_answer() -> Error {
    Error::failed("the server answered another question than the one asked")
}

fn query(question: question::Kind) -> pb::QueryRequest {
    pb::QueryRequest { questions: vec![pb::Question { kind: Some(question) }] }
}

fn only_answer(mut response: pb::QueryResponse) -> Result<answer::Kind> {
    match response.answers.pop().and_then(|answer| answer.kind).ok_or_else(unexpected_answer)? {
        answer::Kind::Error(detail) => Err(Failure(detail).into()),
        answer => Ok(answer),
    }
}
