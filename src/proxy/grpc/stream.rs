//! `ModelStreamInfer`. One task runs both halves of a stream, and outlives the caller while a request holds memory.

use std::convert::Infallible;

use async_stream::stream;
use axum::body::Body;
use axum::response::Response;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::sync::mpsc::{self, Receiver};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::answers::from_server;
use super::deadline::{self, Deadline};
use super::replies::{Replies, Reply};
use super::requests::Requests;
use crate::proxy::call::Call;
use crate::proxy::reader::Reader;
use crate::proxy::refusal::{grpc_status, grpc_trailers, internal_fault, unavailable};
use crate::wire::Failure;

pub(in crate::proxy) async fn stream(call: Call, closing: CancellationToken) -> Result<Response, Failure> {
    let Call { mut head, body, gate, upstream } = call;
    let deadline = Deadline::of(&head.headers);
    if deadline.is_some_and(|deadline| gate.must_withhold_deadline(deadline.time_left())) {
        head.headers.remove(deadline::HEADER);
    }
    // Each answer's id must be read, and a refusal may have begun the response before the server names an encoding.
    head.headers.insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
    let (to_server, messages) = mpsc::channel(1);
    let (to_ledger, entries) = mpsc::channel(1);
    let (to_caller, replies) = mpsc::channel(1);
    let caller_is_gone = CancellationToken::new();
    let presence = caller_is_gone.clone().drop_guard();

    let sent = upstream.send(head.clone(), Body::from_stream(ReceiverStream::new(messages).map(Ok::<_, Infallible>)));
    let requests = Requests { gate, upstream, head, reader: Reader::new(body), to_server, to_ledger };
    let both_halves = async move {
        let replies = Replies::new(to_caller, caller_is_gone.clone(), entries);
        let requests = async {
            caller_is_gone.run_until_cancelled(requests.forward()).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = requests => {}
            () = replies.relay(from_server(sent), deadline, closing) => {}
        }
    };
    tokio::spawn(both_halves.in_current_span());
    respond(replies, presence).await
}

/// Begins the response with the first reply, be that the server's headers or a refusal.
async fn respond(mut replies: Receiver<Reply>, presence: DropGuard) -> Result<Response, Failure> {
    let (status, mut headers, body) = match replies.recv().await.ok_or_else(internal_fault)? {
        Reply::Head(status, headers) => (status, headers, body_of(None, replies, presence)),
        Reply::Trailers(trailers) => (StatusCode::OK, trailers, Body::empty()),
        data => (StatusCode::OK, HeaderMap::new(), body_of(Some(data), replies, presence)),
    };
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/grpc"));
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

/// hyper drops it when the caller leaves, and `presence` with it.
fn body_of(first: Option<Reply>, others: Receiver<Reply>, presence: DropGuard) -> Body {
    let mut replies = futures_util::stream::iter(first).chain(ReceiverStream::new(others));
    let frames = stream! {
        let _presence = presence;
        let trailers = loop {
            match replies.next().await {
                Some(Reply::Data(bytes)) => yield Frame::data(bytes),
                Some(Reply::Trailers(trailers)) => break trailers,
                _ => break grpc_trailers(&grpc_status(unavailable("the proxy ended the stream, since it was not being read"))),
            }
        };
        yield Frame::trailers(trailers);
    };
    Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)))
}
