//! One request for a screen, and the calls that are made for it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::{Html, IntoResponse, Response};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::uri::Authority;
use http::{Request, Version};
use http_body_util::{BodyExt, Full};
use prost::{Message, Name};
use tonic::body::Body;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::address::Address;
use super::commands::{Command, Endpoint};
use super::layout::{Content, Context, frame};
use super::problem::Problem;
use super::{provenance, sign_in};
use crate::server::error::internal_fault;
use crate::server::hosts::AllowedHosts;
use crate::server::layers::auth::PageKey;
use crate::server::layers::middleware::{Next, extension, failure_status};
use crate::server::limits::MAX_PAGE_ANSWER_BYTES;
use crate::server::methods::{Method, Work};
use crate::server::resources::{ConnectionState, Job, Permit};
use crate::server::stack::Stack;
use crate::server::web::json;
use crate::serving::grpc::{HEADER_BYTES, write_header};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

/// Larger responses are decoded and drawn on a worker.
const QUICK_BYTES: usize = 16 * 1024;
/// Memory that a decoded response is taken to need for each of its bytes.
const DECODING_FACTOR: usize = 8;

/// A request that the page may send. None of them changes anything.
pub(super) trait Call: Name {
    type Response: Message + Default + 'static;
}

macro_rules! calls {
    ($($request:ident -> $response:ident;)*) => {$(
        impl Call for pb::$request {
            type Response = pb::$response;
        }
    )*};
}

calls! {
    ListSignaturesRequest -> ListSignaturesResponse;
    InspectModelRequest -> InspectModelResponse;
    FitModelRequest -> FitModelResponse;
    AnalyzeModelRequest -> AnalyzeModelResponse;
    CheckModelRequest -> CheckModelResponse;
    DescribeRequest -> DescribeResponse;
    ValidateExpandRequest -> ValidateExpandResponse;
    EvaluateRequest -> EvaluateResponse;
}

/// The server's settings, as far as the page depends on them.
#[derive(Clone)]
pub(crate) struct Site {
    pub(crate) hosts: AllowedHosts,
    pub(crate) has_tls: bool,
    pub(crate) needs_token: bool,
    pub(crate) needs_certificate: bool,
}

/// The state of the screens' routes.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) site: Site,
    pub(super) stack: &'static Stack,
    /// tonic's services, inside the layers of `stack`.
    pub(super) grpc: Next<Infallible>,
}

pub(super) struct Visit {
    server: Server,
    request: Parts,
    key: Option<PageKey>,
    /// The calls that the answer came from.
    commands: Vec<Command>,
    response_bytes: usize,
    /// These count the decoded responses against the server's buffers.
    permits: Vec<Permit>,
}

impl Visit {
    pub(super) fn new(server: Server, request: Parts) -> Self {
        let key = sign_in::page_key(&request).filter(|_| server.site.needs_token);
        Self { server, request, key, commands: Vec::new(), response_bytes: 0, permits: Vec::new() }
    }

    /// Makes a call that gives the screen's answer, and offers it to the visitor as a command.
    pub(super) async fn ask<C: Call>(&mut self, request: &C) -> Result<C::Response, Problem> {
        let outcome = self.look_up(request).await;
        if outcome.as_ref().err().is_none_or(Problem::is_answer) {
            self.offer(request)?;
        }
        outcome
    }

    /// Offers a call that `look_up` has made.
    pub(super) fn offer<C: Call>(&mut self, request: &C) -> Result<(), Failure> {
        let method = method_of::<C>()?;
        let descriptor = method.descriptor.as_ref().ok_or_else(internal_fault)?;
        let json = json::from_protobuf(descriptor.input(), &request.encode_to_vec())?;
        self.commands.push(Command { path: &method.path, json: String::from_utf8_lossy(&json).into() });
        Ok(())
    }

    /// Makes a call. This is the page's only way to a model or the store, so all that guards them is here.
    pub(super) async fn look_up<C: Call>(&mut self, request: &C) -> Result<C::Response, Problem> {
        self.server.site.hosts.check(&Request::from_parts(self.request.clone(), ()))?;
        if !provenance::is_visitors_own(&self.request) {
            return Err(Problem::Unconfirmed);
        }
        let Ok(response) = self.server.grpc.run(self.grpc_request(request)?).await;
        let message = match failure_status(response.headers()) {
            Some(status) => Err(status),
            None => response.into_body().collect().await.map(|body| body.to_bytes().slice(HEADER_BYTES..)),
        };
        Ok(self.decode(message.map_err(|status| Failure::from_status(&status))?).await?)
    }

    fn grpc_request<C: Call>(&self, message: &C) -> Result<Request<Body>, Failure> {
        let mut frame = vec![0; HEADER_BYTES];
        frame.extend(message.encode_to_vec());
        write_header(&mut frame, false);
        let mut request = Request::post(&method_of::<C>()?.path)
            .version(Version::HTTP_2)
            .header(CONTENT_TYPE, GRPC_CONTENT_TYPE)
            .extension(self.connection().clone());
        // A proxy in front may add the token.
        if let Some(authorization) = self.request.headers.get(AUTHORIZATION) {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(key) = &self.key {
            request = request.extension(key.clone());
        }
        request.body(Body::new(Full::new(Bytes::from(frame)))).map_err(|_| internal_fault())
    }

    async fn decode<R: Message + Default + 'static>(&mut self, message: Bytes) -> Result<R, Failure> {
        self.response_bytes += message.len();
        if self.response_bytes > MAX_PAGE_ANSWER_BYTES {
            let message = format!("the answer has over {MAX_PAGE_ANSWER_BYTES} bytes, which is too much for a page");
            return Err(Failure::new(Reason::LimitExceeded, message));
        }
        self.permits.extend(self.server.stack.buffers.take(message.len() * DECODING_FACTOR)?);
        work(self.server.stack, message.len(), move || R::decode(message)).await?.map_err(|_| internal_fault())
    }

    /// Ends the visit with the page that `draw` gives.
    pub(super) async fn draw(
        mut self,
        address: Address,
        draw: impl FnOnce(&Context) -> Content + Send + 'static,
    ) -> Result<Response, Failure> {
        let stack = self.server.stack;
        let commands = std::mem::take(&mut self.commands);
        let context = Context { address, commands, endpoint: self.endpoint(), is_signed_in: self.key.is_some() };
        let (status, html) = work(stack, self.response_bytes, move || {
            let content = draw(&context);
            (content.status, frame(&context, content).into_string())
        })
        .await?;
        let html = stack.buffers.hold(html.into(), Work::Question, self.connection())?;
        Ok((status, Html(html)).into_response())
    }

    fn connection(&self) -> &Arc<ConnectionState> {
        extension(&self.request.extensions)
    }

    fn endpoint(&self) -> Endpoint {
        let Site { has_tls, needs_token, needs_certificate, .. } = self.server.site;
        let is_forwarded_https = self.request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        Endpoint {
            authority: provenance::authority(&self.request).unwrap_or(Authority::from_static("localhost")),
            is_https: has_tls || is_forwarded_https,
            needs_token,
            needs_certificate,
        }
    }
}

fn method_of<C: Call>() -> Result<&'static Method, Failure> {
    let takes_it = |method: &&Method| method.descriptor.as_ref().is_some_and(|method| method.input().name() == C::NAME);
    Method::all_known().find(takes_it).ok_or_else(internal_fault)
}

/// Runs `job` here if its input is small, and otherwise on a worker.
async fn work<T: Send + 'static>(
    stack: &'static Stack,
    input_bytes: usize,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    if input_bytes <= QUICK_BYTES {
        return Ok(job());
    }
    stack.workers.run(Job::computing(input_bytes), async move { job() }).await
}
