//! One `GET`, with its redirects and retries. It decides where a request may go, and where the token does.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ureq::http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Body};
use url::{Origin, Url};

use super::prefix::AllowedLinks;
use super::resolver::RememberingResolver;
use super::retry::{Setback, asked_pause, with_retries};
use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::{NotAllowed, Unavailable};
use crate::source::parallel::SIDE_BY_SIDE;
use crate::source::reading::Reading;
use crate::tls;

const MAX_REDIRECTS: usize = 10;
/// Of one answer of the hub's API.
const MAX_JSON_BYTES: u64 = 16 << 20;
/// The body of a redirect or a refusal is read up to here, so that its connection can be used again.
const MAX_UNWANTED_BYTES: u64 = 16 << 10;
/// How long a host may be silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise. The hub's own client waits as long.
const SILENCE: Duration = Duration::from_secs(10);

/// A pool of connections. It is made at its first use, since loading the system's certificates takes milliseconds.
#[derive(Default)]
pub(in crate::source) struct Connections(OnceLock<Agent>);

fn new_agent() -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(roots.into()))
        .unversioned_rustls_crypto_provider(tls::provider());
    let stated_silence = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|text| text.trim().parse().ok());
    let silence = stated_silence.filter(|seconds| *seconds > 0).map(|seconds: u32| Duration::from_secs(seconds.into()));
    let silence = Some(silence.unwrap_or(SILENCE));
    // The default takes its proxy from the environment.
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("tensormeta/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // They are followed here, so that each one's target is checked.
        .max_redirects(0)
        .max_idle_connections(4 * SIDE_BY_SIDE)
        .max_idle_connections_per_host(SIDE_BY_SIDE)
        .timeout_connect(silence)
        .timeout_per_read(silence)
        .timeout_per_write(silence);
    Agent::with_parts(config.build(), DefaultConnector::default(), RememberingResolver::default())
}

pub(super) struct Client {
    agent: Agent,
    allowed: AllowedLinks,
    /// An `Authorization` header, and the one origin that gets it.
    credential: Option<(Origin, HeaderValue)>,
    pub(super) reading: Arc<Reading>,
}

pub(super) struct Reply {
    /// Where the redirects ended.
    pub(super) url: Url,
    pub(super) status: StatusCode,
    headers: HeaderMap,
    /// Absent if it is longer than what was asked for. The rest of it is then never fetched.
    pub(super) body: Option<Vec<u8>>,
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn host(&self) -> &str {
        host_of(&self.url)
    }
}

/// With its port, and without a user or a password.
pub(super) fn host_of(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

impl Client {
    pub(super) fn new(
        connections: &Connections,
        allowed: AllowedLinks,
        credential: Option<(Origin, HeaderValue)>,
        reading: Arc<Reading>,
    ) -> Self {
        Self { agent: connections.0.get_or_init(new_agent).clone(), allowed, credential, reading }
    }

    pub(super) fn may_read(&self, url: &Url) -> bool {
        matches!(url.scheme(), "http" | "https") && self.allowed.contain(url)
    }

    /// Any status that will not pass is a reply. A range is not empty.
    pub(super) fn get(&self, url: &Url, range: Option<&Range<u64>>) -> Result<Reply, SourceError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = with_retries(&self.reading, || self.attempt(&url, range))?;
            let Some(target) = reply.header("location").filter(|_| reply.status.is_redirection()) else {
                return Ok(reply);
            };
            let host = reply.host();
            let Ok(target) = url.join(target) else {
                return Err(Unavailable.error(format!("{host} redirects to something that is not a link")));
            };
            if url.scheme() == "https" && target.scheme() == "http" {
                return Err(NotAllowed.error(format!("{host} redirects to a link that is not encrypted")));
            }
            if !self.may_read(&target) {
                let message = format!("{host} redirects to {}, to a link that may not be read", host_of(&target));
                return Err(NotAllowed.error(message));
            }
            url = target;
        }
        Err(Unavailable.error(format!("{} redirects more than {MAX_REDIRECTS} times", host_of(&url))))
    }

    fn attempt(&self, url: &Url, range: Option<&Range<u64>>) -> Result<Reply, Setback> {
        self.reading.count_request()?;
        // A range of a compressed answer would count in the compressed bytes.
        let mut request = self.agent.get(url.as_str()).header(header::ACCEPT_ENCODING, "identity");
        if let Some(range) = range {
            request = request.header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1));
        }
        if let Some((origin, authorization)) = &self.credential
            && *origin == url.origin()
        {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.config().timeout_global(Some(self.reading.time_left()?)).build();
        let response = request.call().map_err(|error| setback(url, error))?;
        let status = response.status();
        if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) {
            let what = if status == StatusCode::TOO_MANY_REQUESTS { "limits the rate of requests" } else { "fails" };
            let cause = format!("{} {what} ({status})", host_of(url));
            return Err(Setback::MayPass { cause, retry_after: asked_pause(response.headers()) });
        }
        let most_bytes = match range {
            _ if !status.is_success() => MAX_UNWANTED_BYTES,
            Some(range) => range.end - range.start,
            None => MAX_JSON_BYTES,
        };
        self.receive(url, response, most_bytes)
    }

    fn receive(&self, url: &Url, response: Response<Body>, most_bytes: u64) -> Result<Reply, Setback> {
        let (head, body) = response.into_parts();
        let mut reply = Reply { url: url.clone(), status: head.status, headers: head.headers, body: None };
        let stated_bytes = body.content_length();
        if stated_bytes.is_some_and(|stated| stated > most_bytes) {
            return Ok(reply);
        }
        // Counted before they come, so that requests side by side cannot pass the limit together.
        self.reading.count_fetched(stated_bytes.unwrap_or_default())?;
        let mut bytes = Vec::with_capacity(stated_bytes.unwrap_or_default() as usize);
        body.into_reader().take(most_bytes + 1).read_to_end(&mut bytes).map_err(|error| setback(url, error.into()))?;
        if stated_bytes.is_none() {
            self.reading.count_fetched(bytes.len() as u64)?;
        }
        reply.body = Some(bytes).filter(|bytes| bytes.len() as u64 <= most_bytes);
        Ok(reply)
    }
}

/// Only causes that are known not to quote the link are passed on.
fn setback(url: &Url, error: ureq::Error) -> Setback {
    let host = host_of(url);
    let may_pass = |cause| Setback::MayPass { cause, retry_after: None };
    let is_final = |cause: String| Setback::Final(Unavailable.error(cause));
    let untrusted = |cause: &rustls::Error| {
        is_final(format!("TLS with {host} fails: {cause}; SSL_CERT_FILE names the authorities to trust"))
    };
    match error {
        ureq::Error::Rustls(cause) => untrusted(&cause),
        ureq::Error::Io(cause) => match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(cause) => untrusted(cause),
            None => may_pass(format!("the connection to {host} fails: {cause}")),
        },
        ureq::Error::Timeout(_) => may_pass(format!("{host} does not answer in time")),
        ureq::Error::ConnectionFailed => may_pass(format!("the connection to {host} fails")),
        ureq::Error::Protocol(_) => may_pass(format!("the answer of {host} is not valid HTTP")),
        ureq::Error::HostNotFound => is_final(format!("the host {host} is not known")),
        ureq::Error::ConnectProxyFailed(cause) => is_final(format!("the proxy does not connect to {host}: {cause}")),
        _ => is_final(format!("the request to {host} cannot be made, or its answer cannot be read")),
    }
}
