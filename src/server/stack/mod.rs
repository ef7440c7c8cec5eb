//! The tower stack that every call passes through.

mod access;
mod admission;
mod around;
mod deadline;
mod panics;
mod response;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use hyper::body::Incoming;
use tower::{Service, ServiceBuilder, service_fn};

pub(super) use self::access::{Scope, Tokens};
pub(super) use self::admission::Admission;
use self::around::Around;
pub(super) use self::panics::internal_fault;
use self::response::ResponseBody;
use super::intake;
use super::methods::Method;
use super::transport::Peer;
use crate::wire::Failure;

/// The service for one connection.
pub(super) fn build(
    peer: Arc<Peer>,
) -> impl Service<http::Request<Incoming>, Response = http::Response<ResponseBody>, Error = Infallible, Future: Send> + Clone
{
    let mut layers = ServiceBuilder::new()
        // Outermost, so that every failure below gets its status, its span and its metrics.
        .layer(Around(response::respond))
        .layer(Around(panics::contain))
        // Before admission, so that a caller with no token takes nothing from those who have one.
        .layer(Around(access::authorize))
        .layer(Around(admission::admit))
        // Around intake, so that time spent receiving and queueing counts.
        .layer(Around(deadline::enforce))
        .service(service_fn(intake::serve));
    service_fn(move |request: http::Request<Incoming>| {
        let call = Parts { method: Method::at(request.uri().path()), deadline: None, peer: peer.clone(), request };
        layers.call(Box::new(call))
    })
}

/// Boxed, because each layer's future has room for it. It carries the server's state, so the layers have none.
pub(super) type Call = Box<Parts>;

pub(super) struct Parts {
    pub(super) method: &'static Method,
    pub(super) deadline: Option<Instant>,
    pub(super) peer: Arc<Peer>,
    pub(super) request: http::Request<Incoming>,
}

/// Response messages, already framed.
pub(super) enum Reply {
    One(Bytes),
    Many(Replies),
}

/// Ends at its first failure.
pub(super) type Replies = BoxStream<'static, Result<Bytes, Failure>>;

/// The layers below. They refuse rather than make a call wait, so they are always ready.
trait Next: Service<Call, Response = Reply, Error = Failure> {}
impl<S: Service<Call, Response = Reply, Error = Failure>> Next for S {}

/// Fails the stream with `end` when that comes, after the replies that are ready by then.
fn cut_short(replies: Replies, end: impl Future<Output = Failure> + Send + 'static) -> Replies {
    let steps = stream::try_unfold((replies, Box::pin(end)), |(mut replies, mut end)| async {
        let reply = tokio::select! {
            biased;
            reply = replies.next() => reply.transpose()?,
            failure = &mut end => return Err(failure),
        };
        Ok(reply.map(|reply| (reply, (replies, end))))
    });
    steps.boxed()
}
