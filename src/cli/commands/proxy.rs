//! `tensormeta proxy`

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use http::Uri;

use crate::cli::arguments::{byte_count, distinct};
use crate::cli::client::seconds;
use crate::cli::error::{Error, Result};
use crate::proxy::{self, Config, Limits, Policy, Sources, UncheckedPolicy, Upstreams};
use crate::serving::settings::{Settings, UnechoedStoreUrl, socket_address, switch};
use crate::store::StoreUrl;

const DEFAULT_BODY_BYTES: usize = 256 << 20;
const DEFAULT_BUFFERED_BYTES: usize = 1 << 30;
/// More than any machine has, and little enough that sums of many such amounts cannot wrap.
const MOST_BYTES: i64 = 1 << 48;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("models").required(true).multiple(true))]
pub(crate) struct Proxy {
    /// Address to take HTTP and gRPC on. Port 0 picks a free one, and the log says which
    #[arg(long, env = "TENSORMETA_PROXY_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8000")]
    #[arg(value_parser = socket_address)]
    listen: SocketAddr,
    /// The inference server's HTTP port, such as 127.0.0.1:9000. Begin with https:// for TLS
    #[arg(long, env = "TENSORMETA_PROXY_UPSTREAM", value_name = "URL", value_parser = upstream, group = "server")]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    upstream: Option<Uri>,
    /// Its gRPC port
    #[arg(long, env = "TENSORMETA_PROXY_GRPC_UPSTREAM", value_name = "URL", value_parser = upstream, group = "server")]
    grpc_upstream: Option<Uri>,
    /// Trust the authorities in this PEM file for the server's certificate, and not the system's
    #[arg(long, env = "TENSORMETA_PROXY_UPSTREAM_CA", value_name = "FILE")]
    upstream_ca: Option<PathBuf>,

    /// Check requests to NAME, or to NAME/VERSION, against this file, folder or link. Repeatable
    #[arg(long, env = "TENSORMETA_PROXY_MODEL", value_name = "NAME=SOURCE", value_parser = named_source, group = "models")]
    model: Vec<(String, PathBuf)>,
    /// Check requests against the models of this Triton repository. Repeatable
    #[arg(long, env = "TENSORMETA_PROXY_REPOSITORY", value_name = "DIR", group = "models")]
    repository: Vec<PathBuf>,
    /// Check requests against the signatures in a server's store: sqlite:PATH or postgres://...
    #[arg(long, env = "TENSORMETA_PROXY_STORE", value_name = "URL", group = "models")]
    #[arg(hide_env_values = true, value_parser = UnechoedStoreUrl)]
    store: Option<StoreUrl>,
    /// The folder of the store that holds the models, such as prod/
    #[arg(long, env = "TENSORMETA_PROXY_STORE_PREFIX", value_name = "PREFIX", requires = "store")]
    store_prefix: Option<String>,

    /// What to do with a request that is neither proved to run nor known to fail
    #[arg(long, env = "TENSORMETA_PROXY_UNCHECKED", value_name = "ACTION", default_value = "pass", ignore_case = true)]
    unchecked: UncheckedPolicy,
    /// Refuse nothing and make nothing wait. Only count
    #[arg(long, env = "TENSORMETA_PROXY_OBSERVE", value_parser = switch)]
    observe: bool,

    /// What the requests in flight may take together in the server, beside its loaded models, such as 2GiB
    #[arg(long, env = "TENSORMETA_PROXY_MEMORY", value_name = "BYTES", value_parser = some_bytes)]
    memory: Option<usize>,
    /// How long a request may wait for memory
    #[arg(long, env = "TENSORMETA_PROXY_QUEUE_SECONDS", value_name = "N", default_value = "30", value_parser = seconds)]
    queue_seconds: Duration,
    /// The bodies that may wait for memory together. By default, half of --max-buffered-bytes
    #[arg(long, env = "TENSORMETA_PROXY_QUEUE_BYTES", value_name = "BYTES", value_parser = bytes)]
    queue_bytes: Option<usize>,
    /// One request's body, also after inflating. By default, 256MiB
    #[arg(long, env = "TENSORMETA_PROXY_MAX_BODY_BYTES", value_name = "BYTES", value_parser = some_bytes)]
    max_body_bytes: Option<usize>,
    /// How long a body may take to arrive
    #[arg(long, env = "TENSORMETA_PROXY_MAX_BODY_SECONDS", value_name = "N", default_value = "60")]
    #[arg(value_parser = seconds)]
    max_body_seconds: Duration,
    /// The bodies that the proxy may hold together. By default, 1GiB
    #[arg(long, env = "TENSORMETA_PROXY_MAX_BUFFERED_BYTES", value_name = "BYTES", value_parser = some_bytes)]
    max_buffered_bytes: Option<usize>,

    #[command(flatten)]
    serving: Settings,
}

impl Proxy {
    pub(super) fn run(self) -> Result {
        self.check()?;
        let config = Config {
            listen: self.listen,
            limits: self.limits()?,
            upstreams: Upstreams { http: self.upstream, grpc: self.grpc_upstream, ca: self.upstream_ca },
            sources: Sources {
                models: distinct("--model", self.model)?,
                repositories: self.repository,
                store: self.store,
                store_prefix: self.store_prefix.as_deref().map(as_folder).unwrap_or_default(),
            },
            policy: Policy { unchecked: self.unchecked, only_observes: self.observe },
            serving: self.serving,
        };
        proxy::serve(&config).map_err(Error::failed)
    }

    fn check(&self) -> Result {
        if matches!(self.store, Some(StoreUrl::Memory)) {
            return Err(Error::Usage("--store memory would stay empty; name the store that a server writes".into()));
        }
        if self.max_body_seconds.is_zero() {
            return Err(Error::Usage("--max-body-seconds 0 leaves a request no time to arrive".into()));
        }
        let is_ours = |address: SocketAddr| {
            let is_this_host =
                address.ip() == self.listen.ip() || (self.listen.ip().is_unspecified() && address.ip().is_loopback());
            is_this_host && address.port() == self.listen.port()
        };
        for upstream in [&self.upstream, &self.grpc_upstream].into_iter().flatten() {
            // A name is looked up only if the ports are the same, since the server's may not be known yet.
            let authority = upstream.authority().filter(|authority| authority.port_u16() == Some(self.listen.port()));
            if authority
                .is_some_and(|authority| authority.as_str().to_socket_addrs().is_ok_and(|mut all| all.any(is_ours)))
            {
                return Err(Error::Usage(format!("{upstream} is the proxy's own address; choose another --listen")));
            }
        }
        Ok(())
    }

    /// Either limit on bodies makes room for the other, unless both are given.
    fn limits(&self) -> Result<Limits> {
        let buffered_bytes =
            self.max_buffered_bytes.unwrap_or(DEFAULT_BUFFERED_BYTES.max(2 * self.max_body_bytes.unwrap_or(0)));
        let body_bytes = self.max_body_bytes.unwrap_or(DEFAULT_BODY_BYTES.min(buffered_bytes / 2));
        if body_bytes > buffered_bytes / 2 {
            let cause = "a compressed body is held in both its forms";
            return Err(Error::Usage(format!("--max-buffered-bytes must be twice --max-body-bytes, since {cause}")));
        }
        Ok(Limits {
            memory: self.memory,
            queue_time: self.queue_seconds,
            queue_bytes: self.queue_bytes.unwrap_or(buffered_bytes / 2),
            body_bytes,
            body_time: self.max_body_seconds,
            buffered_bytes,
        })
    }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    usize::try_from(byte_count(text)?.min(MOST_BYTES)).or(Err("this machine cannot count so many bytes"))
}

fn some_bytes(text: &str) -> Result<usize, &'static str> {
    Some(bytes(text)?).filter(|bytes| *bytes > 0).ok_or("no request fits in 0 bytes")
}

fn as_folder(prefix: &str) -> String {
    match prefix.trim().trim_end_matches('/') {
        "" => String::new(),
        folder => format!("{folder}/"),
    }
}

fn named_source(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=').map(|(name, source)| (name.trim(), source.trim())) {
        // A link may have an equals sign of its own.
        Some((name, source)) if !name.is_empty() && !source.is_empty() && !name.contains("://") => {
            // A shell leaves a tilde alone after the equals sign of an argument.
            let in_home = source.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
            Ok((name.into(), in_home.unwrap_or_else(|| source.into())))
        }
        _ => Err("write the model's name on the server, `=` and its file, such as minilm=model.onnx"),
    }
}

/// A scheme and an authority. Triton's clients take an address with no scheme, so people type one.
fn upstream(text: &str) -> Result<Uri, &'static str> {
    const ADVICE: &str = "write HOST:PORT, http://HOST:PORT or https://HOST:PORT, with no path and no user";
    let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" | "grpc" => "http",
        "https" | "grpcs" => "https",
        _ => return Err(ADVICE),
    };
    let authority: http::uri::Authority = rest.trim_end_matches('/').parse().or(Err(ADVICE))?;
    let has_usable_port = authority.port().is_some() || authority.as_str() == authority.host();
    if rest.contains('@') || !has_usable_port || authority.host().bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(ADVICE);
    }
    Uri::builder().scheme(scheme).authority(authority).path_and_query("/").build().or(Err(ADVICE))
}
