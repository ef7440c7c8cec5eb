//! Calls tonic's services with one measured message, and reads their responses back.

use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full};
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::{Code, Status};
use tower::Service;

use crate::server::intake::malformed;
use crate::server::methods::Method;
use crate::server::stack::Replies;
use crate::wire::Failure;
use crate::wire::pb::Reason;

type Request = http::Request<Full<Bytes>>;
type Responding = BoxFuture<'static, Result<http::Response<Body>, Infallible>>;
type Route = Box<dyn Fn(Request) -> Responding + Send + Sync>;

/// How hard a handler may work. It is a request extension, left out if it is the default.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::server) struct Effort {
    /// Set on a worker. On a connection's thread a handler gives up early, with `Refusal::TooHeavy`.
    pub(in crate::server) is_full: bool,
    pub(in crate::server) deadline: Option<Instant>,
}

impl Effort {
    pub(super) fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().copied().unwrap_or_default()
    }
}

/// Why a handler gave no response.
#[derive(Clone, Debug, thiserror::Error)]
pub(in crate::server) enum Refusal {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("the request needs a worker")]
    TooHeavy,
}

/// A refusal rides through tonic as the source of a bare status, so that it is encoded only once, by the stack.
impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let mut status = Status::unknown("");
        status.set_source(Arc::new(refusal));
        status
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        if let Some(refusal) = status.source().and_then(|source| source.downcast_ref::<Self>()) {
            return refusal.clone();
        }
        Self::Failed(match status.code() {
            Code::NotFound => Failure::new(Reason::NotFound, status.message()),
            // tonic's only INTERNAL for a whole frame is for one that prost cannot decode.
            Code::Internal | Code::InvalidArgument => malformed(status.message()),
            _ => Failure::new(Reason::Internal, status.message()),
        })
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Failed(failure) => failure,
            Refusal::TooHeavy => Self::new(Reason::Internal, refusal.to_string()),
        }
    }
}

#[derive(Default)]
pub(in crate::server) struct Routes(Vec<(&'static str, Route)>);

impl Routes {
    pub(in crate::server) fn with<S>(mut self, service: S) -> Self
    where
        S: Service<Request, Future = Responding> + NamedService + Clone + Send + Sync + 'static,
    {
        self.0.push((S::NAME, Box::new(move |request| service.clone().call(request))));
        self
    }

    /// The one framed response to a framed request.
    pub(in crate::server) async fn answer(
        &self,
        method: &Method,
        frame: Bytes,
        effort: Effort,
    ) -> Result<Bytes, Refusal> {
        let response = next_data(&mut self.call(method, frame, effort).await?).await?;
        // Reflection ends its stream without a word if it cannot decode a request.
        Ok(response.ok_or_else(|| malformed("it cannot be decoded"))?)
    }

    /// The framed responses of a method that sends many.
    pub(in crate::server) async fn feed(&self, method: &Method, frame: Bytes) -> Result<Replies, Failure> {
        let body = self.call(method, frame, Effort::default()).await?;
        Ok(stream::try_unfold(body, |mut body| async { Ok(next_data(&mut body).await?.map(|data| (data, body))) })
            .boxed())
    }

    async fn call(&self, method: &Method, frame: Bytes, effort: Effort) -> Result<Body, Refusal> {
        let Some((_, route)) = self.0.iter().find(|(name, _)| *name == method.service) else {
            return Err(Failure::new(Reason::Internal, format!("{} is not routed", method.service)).into());
        };
        let mut request = http::Request::new(Full::new(frame));
        *request.uri_mut() = method.uri.clone();
        if effort != Effort::default() {
            request.extensions_mut().insert(effort);
        }
        let Ok(mut response) = route(request).await;
        match response.extensions_mut().remove::<Status>() {
            Some(status) => Err(status.into()),
            None => Ok(response.into_body()),
        }
    }
}

async fn next_data(body: &mut Body) -> Result<Option<Bytes>, Refusal> {
    let Some(frame) = body.frame().await.transpose()? else { return Ok(None) };
    match frame.into_data() {
        Ok(data) => Ok(Some(data)),
        Err(trailers) => match trailers.trailers_ref().and_then(Status::from_header_map) {
            Some(status) if status.code() != Code::Ok => Err(status.into()),
            _ => Ok(None),
        },
    }
}
