//! How commands reach a server: the options, and blocking calls whose failures name the server.

use std::cell::Cell;
use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Response, Status};

use super::connection_errors::{lost, root_cause, unreachable};
use super::error::{Error, Result};
use crate::tls::{Verifier, pem};
use crate::wire::Failure;
use crate::wire::pb::Reason;
use crate::wire::pb::graph_service_client::GraphServiceClient;
use crate::wire::pb::model_service_client::ModelServiceClient;
use crate::wire::pb::signature_service_client::SignatureServiceClient;
use crate::wire::pb::tensor_service_client::TensorServiceClient;

const DEFAULT_SERVER: &str = "http://127.0.0.1:50051";
const TOKEN_VARIABLE: &str = "TENSORMETA_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// With the default timeout, this outlasts the time that a server gives a model's host.
const TIMEOUTS_PER_MODEL: u32 = 3;
/// Lets a recording notice that its server has vanished.
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Above any answer that the server's limits allow; tonic's default of 4 MiB is not.
pub(super) const MAX_RESPONSE_BYTES: usize = 256 << 20;

// The variables say CLIENT where `serve` has a flag of the same name, since a health check
// runs in the server's environment.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(super) struct ClientOptions {
    /// The server's address. Commands that need one default to http://127.0.0.1:50051
    #[arg(long, value_name = "URL", env = "TENSORMETA_SERVER", hide_env_values = true)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    server: Option<String>,
    /// A file that holds the token. Without it, the token is read from TENSORMETA_TOKEN
    #[arg(long, value_name = "FILE", env = "TENSORMETA_CLIENT_TOKEN_FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE", env = "TENSORMETA_CLIENT_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// The client's PEM certificate
    #[arg(long, value_name = "FILE", env = "TENSORMETA_CLIENT_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The client's PEM key
    #[arg(long, value_name = "FILE", env = "TENSORMETA_CLIENT_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The name in the server's certificate, if it is not the URL's host
    #[arg(long, value_name = "NAME", env = "TENSORMETA_CLIENT_TLS_SERVER_NAME")]
    tls_server_name: Option<String>,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", env = "TENSORMETA_CLIENT_TIMEOUT", default_value = "30", value_parser = seconds)]
    timeout: Duration,
}

/// Compose and CI pass a variable that has no value as an empty one. The server's own variables stay
/// strict, since an empty token file or certificate must not mean "no protection".
pub(super) fn ignore_empty_variable(option: clap::Arg) -> clap::Arg {
    let variable = option.get_env().filter(|name| name.to_string_lossy().starts_with("TENSORMETA_CLIENT_"));
    if variable.and_then(std::env::var_os).is_some_and(|value| value.is_empty()) { option.env(None) } else { option }
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    number.and_then(|number| Duration::try_from_secs_f64(number).ok()).ok_or("write seconds, such as 10 or 0.5")
}

impl ClientOptions {
    /// The server that the user named. An empty variable names none.
    pub(super) fn server(&self) -> Option<&str> {
        self.server.as_deref().map(str::trim).filter(|server| !server.is_empty())
    }

    /// Checks the options. The socket opens with the first call.
    pub(super) fn connect(&self) -> Result<Client> {
        let url = self.url()?;
        let endpoint = endpoint(&url).ok_or_else(|| not_a_server(&url))?;
        let mut endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT).http2_keep_alive_interval(PING_INTERVAL);
        if url.starts_with("https://") {
            let unusable = |error| Error::failed(format!("cannot set up TLS for {url}: {}", root_cause(&error)));
            endpoint = endpoint.tls_config_with_verifier(self.tls()?, Arc::new(self.verifier()?)).map_err(unusable)?;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::failed)?;
        let channel = InterceptedService::new(runtime.block_on(async { endpoint.connect_lazy() }), self.token()?);
        Ok(Client { url, channel, timeout: self.timeout, runtime, has_answered: Cell::new(false) })
    }

    fn url(&self) -> Result<String> {
        let server = self.server().unwrap_or(DEFAULT_SERVER);
        if server.contains('@') {
            return Err(Error::Usage(format!("--server takes no user or password; put a token in {TOKEN_VARIABLE}")));
        }
        let wants_tls = self.tls_ca.is_some() || self.tls_cert.is_some() || self.tls_server_name.is_some();
        let (scheme, address) = server.split_once("://").unwrap_or((if wants_tls { "https" } else { "http" }, server));
        match scheme.to_ascii_lowercase().as_str() {
            "http" if wants_tls => Err(Error::Usage(format!(
                "TLS options were given, but {server} is not encrypted; write --server https://{address}"
            ))),
            scheme @ ("http" | "https") => Ok(format!("{scheme}://{address}")),
            _ => Err(not_a_server(server)),
        }
    }

    fn tls(&self) -> Result<ClientTlsConfig> {
        let mut tls = ClientTlsConfig::new();
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            tls = tls.identity(Identity::from_pem(read_pem(certificate)?, read_pem(key)?));
        }
        if let Some(name) = &self.tls_server_name {
            tls = tls.domain_name(name);
        }
        Ok(tls)
    }

    fn verifier(&self) -> Result<Verifier> {
        let Some(path) = &self.tls_ca else { return Ok(Verifier::trusting_the_system()) };
        let roots = pem::certificates(&read_pem(path)?).map_err(|error| Error::unreadable(path, error))?;
        Verifier::trusting(roots).map_err(|error| Error::failed(format!("cannot use {}: {error}", path.display())))
    }

    fn token(&self) -> Result<Token> {
        let (text, origin) = match &self.token_file {
            // The path is not shown, in case the token itself was given in its place.
            Some(path) => {
                let unreadable = |error| Error::failed(format!("cannot read the file given as --token-file: {error}"));
                (std::fs::read_to_string(path).map_err(unreadable)?, "the file given as --token-file")
            }
            None => (std::env::var_os(TOKEN_VARIABLE).unwrap_or_default().to_string_lossy().into(), TOKEN_VARIABLE),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() && self.token_file.is_none() {
            return Ok(Token(None));
        }
        let is_one_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let header = AsciiMetadataValue::try_from(format!("Bearer {token}")).ok().filter(|_| is_one_word);
        let mut header = header.ok_or_else(|| {
            Error::Usage(format!("{origin} must hold one ASCII token and nothing else: no scope, and no \"Bearer\""))
        })?;
        header.set_sensitive(true);
        Ok(Token(Some(header)))
    }
}

/// None unless there is a host, and any port is a valid one. The transport would take 80 for a mistyped port.
fn endpoint(url: &str) -> Option<Endpoint> {
    let endpoint = Endpoint::from_shared(url.to_owned()).ok()?;
    let authority = endpoint.uri().authority()?;
    let has_usable_port = authority.port().is_some() || authority.as_str() == authority.host();
    (has_usable_port && !authority.host().is_empty()).then_some(endpoint)
}

fn not_a_server(text: &str) -> Error {
    Error::Usage(format!("`{text}` is not a server's address; write http://HOST:PORT or https://HOST:PORT"))
}

fn read_pem(path: &Path) -> Result<String> {
    pem::read(path).map_err(|error| Error::unreadable(path, error))
}

#[derive(Clone)]
pub(super) struct Token(Option<AsciiMetadataValue>);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

type Channel = InterceptedService<tonic::transport::Channel, Token>;

pub(super) struct Client {
    url: String,
    channel: Channel,
    timeout: Duration,
    runtime: Runtime,
    has_answered: Cell<bool>,
}

impl Client {
    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub(super) fn tensors(&self) -> TensorServiceClient<Channel> {
        TensorServiceClient::new(self.channel()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub(super) fn graphs(&self) -> GraphServiceClient<Channel> {
        GraphServiceClient::new(self.channel()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub(super) fn models(&self) -> ModelServiceClient<Channel> {
        ModelServiceClient::new(self.channel()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub(super) fn signatures(&self) -> SignatureServiceClient<Channel> {
        SignatureServiceClient::new(self.channel()).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub(super) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Waits for a call's answer, up to the timeout.
    pub(super) fn call<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        self.call_within(1, call)
    }

    /// `call`, for one that may have the server read a model first.
    pub(super) fn call_about_model<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        self.call_within(TIMEOUTS_PER_MODEL, call).map_err(|error| match error.reason() {
            Reason::SourceNotAllowed | Reason::SourceDenied => error.hint(
                "the server was asked to read it; with no --server, TENSORMETA_SERVER or --on-server it is read here",
            ),
            _ => error,
        })
    }

    /// `call`, for one that does the work of several.
    pub(super) fn call_within<T>(
        &self,
        timeouts: u32,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T> {
        let url = &self.url;
        let timeout = self.timeout.saturating_mul(timeouts);
        let answer = self.block_on(async { tokio::time::timeout(timeout, call).await }).map_err(|_| {
            let message =
                format!("the server at {url} did not answer within {timeout:?}; --timeout sets how long to wait");
            Error::unanswered(Code::DeadlineExceeded, message)
        })?;
        let answer = answer.map_err(|status| self.explain(&status))?;
        self.has_answered.set(true);
        Ok(answer.into_inner())
    }

    pub(super) fn explain(&self, status: &Status) -> Error {
        let url = &self.url;
        if status.source().is_some() {
            return if self.has_answered.get() { lost(url, status) } else { unreachable(url, status) };
        }
        if status.details().is_empty() {
            let message = format!("the server at {url} answered {:?}: {}", status.code(), status.message());
            return Error::unanswered(status.code(), message);
        }
        let error = Error::from(Failure::from_status(status));
        match status.code() {
            Code::Unauthenticated => error.hint(format!("give a token in {TOKEN_VARIABLE} or with --token-file")),
            _ => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::endpoint;

    #[test]
    fn a_mistyped_port_is_not_the_default_one() {
        for url in ["http://a:50051", "http://a:50051/", "https://a", "http://[::1]:50051", "https://[::1]"] {
            assert!(endpoint(url).is_some(), "{url}");
        }
        for url in ["http://a:50051x", "http://a:500511", "http://a:", "http://[::1]:x", "http://:50051", "http://"] {
            assert!(endpoint(url).is_none(), "{url}");
        }
    }
}
