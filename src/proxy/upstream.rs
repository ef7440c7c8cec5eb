//! The server behind the proxy.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use http::request::Parts;
use http::uri::{PathAndQuery, Scheme};
use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use prometheus_client::metrics::counter::Counter;
use rustls::ClientConfig;

use super::config::Upstreams;
use super::headers::{remove_hop_by_hop, spell_for_http1};
use super::metrics::Metrics;
use super::refusal::{malformed, unavailable};
use crate::serving::ServeError;
use crate::serving::limits::KEEPALIVE;
use crate::tls::{Verifier, pem, provider};
use crate::wire::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A request that crosses the server's closing of an idle connection is lost, and must not be sent again. So we close
/// first. gunicorn waits 2 seconds, and uvicorn 5.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// What the server may send ahead of a caller's reading.
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
/// All callers of a thread share its connection, so those that do not read must not be able to fill this.
const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Http,
    Grpc,
}

impl Protocol {
    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Grpc => "grpc",
        }
    }

    fn flag(self) -> &'static str {
        match self {
            Self::Http => "--upstream",
            Self::Grpc => "--grpc-upstream",
        }
    }
}

/// One of the server's two ports.
pub(super) struct Target {
    protocol: Protocol,
    address: Option<Uri>,
    tls: ClientConfig,
    errors: Counter,
    /// So that an outage is logged once, and not for each request.
    is_failing: AtomicBool,
}

impl Target {
    pub(super) fn new(protocol: Protocol, upstreams: &Upstreams, metrics: &Metrics) -> Result<Self, ServeError> {
        let address = if protocol == Protocol::Grpc { &upstreams.grpc } else { &upstreams.http };
        let uses_tls = address.as_ref().is_some_and(|address| address.scheme() == Some(&Scheme::HTTPS));
        Ok(Self {
            protocol,
            address: address.clone(),
            tls: tls_config(upstreams.ca.as_deref(), uses_tls)?,
            errors: metrics.upstream_errors(protocol.name()),
            is_failing: AtomicBool::new(false),
        })
    }

    /// Counts and logs a call that got no response, and words it for the caller.
    fn failure(&self, error: &(dyn Error + 'static), was_sent: bool) -> Failure {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let cause = causes().last().unwrap_or(error);
        if causes().filter_map(|error| error.downcast_ref()).any(hyper::Error::is_user) {
            return malformed(format!("the request cannot be passed on: {cause}"));
        }
        self.errors.inc();
        if !self.is_failing.swap(true, Relaxed) {
            tracing::warn!(%cause, "calls to {} fail", self.protocol.flag());
        }
        let what = if was_sent { "did not answer" } else { "cannot be reached" };
        unavailable(format!("the server behind the proxy {what}: {cause}"))
    }
}

/// The system's roots take a while to read, so they are left out if no connection will need them.
fn tls_config(ca: Option<&Path>, uses_tls: bool) -> Result<ClientConfig, ServeError> {
    let fault = |error: rustls::Error| ServeError(format!("cannot use TLS to the server: {error}"));
    let verifier = match ca {
        Some(path) => {
            let roots = pem::read(path).and_then(|text| pem::certificates(&text));
            let roots = roots.map_err(|error| ServeError::file("--upstream-ca", path, error))?;
            Verifier::trusting(roots).map_err(|error| ServeError::file("--upstream-ca", path, error))?
        }
        None if uses_tls => Verifier::trusting_the_system(),
        None => Verifier::trusting(Vec::new()).map_err(fault)?,
    };
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(fault)?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// One thread's connections to a target. With a pool of its own, a request never has to wake another thread.
pub(super) struct Upstream {
    target: &'static Target,
    client: Client<HttpsConnector<HttpConnector>, Body>,
}

impl Upstream {
    pub(super) fn new(target: &'static Target) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        // Not HTTP/2's pings, to which gRPC's servers answer by closing the connection.
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        let connector = HttpsConnectorBuilder::new().with_tls_config(target.tls.clone()).https_or_http();
        // The client tries again on another connection only if it has not begun to write the request.
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new());
        let client = match target.protocol {
            // Without `writev`, hyper may copy a whole body into its own buffer.
            Protocol::Http => builder
                .pool_idle_timeout(IDLE_TIMEOUT)
                .http1_writev(true)
                .build(connector.enable_http1().wrap_connector(tcp)),
            Protocol::Grpc => builder
                .pool_idle_timeout(None)
                .http2_only(true)
                .http2_initial_stream_window_size(STREAM_WINDOW_BYTES)
                .http2_initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .build(connector.enable_http2().wrap_connector(tcp)),
        };
        Self { target, client }
    }

    /// Sends the request once, and gives the response as soon as its headers have come.
    pub(super) async fn send(&self, mut head: Parts, body: Body) -> Result<Response<Incoming>, Failure> {
        let Target { protocol, address, is_failing, .. } = self.target;
        let Some(address) = address else {
            return Err(unavailable(format!("the proxy was started with no {} for this call", protocol.flag())));
        };
        if *protocol == Protocol::Http {
            spell_for_http1(&mut head);
        }
        let mut uri = address.clone().into_parts();
        uri.path_and_query = head.uri.into_parts().path_and_query.or(Some(PathAndQuery::from_static("/")));
        head.uri = Uri::from_parts(uri).map_err(|error| malformed(format!("the path cannot be passed on: {error}")))?;
        let mut request = Request::from_parts(head, body);
        let connection = (*protocol == Protocol::Http).then(|| capture_connection(&mut request));
        let outcome = self.client.request(request).await;
        let mut response = outcome.map_err(|error| self.target.failure(&error, !error.is_connect()))?;
        // uvicorn closes a connection after a 500 with no word, which would lose whoever's request went on it next.
        if response.status() == StatusCode::INTERNAL_SERVER_ERROR
            && let Some(connection) = connection
            && let Some(connected) = &*connection.connection_metadata()
        {
            connected.poison();
        }
        if is_failing.load(Relaxed) && is_failing.swap(false, Relaxed) {
            tracing::info!("calls to {} work again", protocol.flag());
        }
        remove_hop_by_hop(response.headers_mut());
        // Otherwise a server that speaks HTTP/1.0 would end the caller's connection too.
        *response.version_mut() = http::Version::default();
        Ok(response)
    }
}

/// For a response that began and did not end.
pub(super) fn broke_off(error: &hyper::Error) -> Failure {
    unavailable(format!("the server behind the proxy broke off its answer: {error}"))
}
