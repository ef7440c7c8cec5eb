//! The settings of `tensormeta serve`.

use std::ffi::OsStr;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::TypedValueParser;

use super::hosts::host_name;
use crate::store::StoreUrl;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Config {
    /// Address to serve gRPC, gRPC-Web and JSON on. Port 0 picks a free one, and the log says which
    #[arg(long, env = "TENSORMETA_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:50051")]
    #[arg(value_parser = socket_address)]
    pub(super) listen: SocketAddr,

    /// Where descriptors are kept: sqlite:PATH, memory or postgres://...
    #[arg(long, env = "TENSORMETA_STORE", value_name = "URL", default_value = "sqlite:tensormeta.db")]
    #[arg(hide_env_values = true, value_parser = UnechoedStoreUrl)]
    pub(super) store: StoreUrl,

    /// Require bearer tokens from this file: one "SCOPE TOKEN" a line, where SCOPE is read, write or admin
    #[arg(long, env = "TENSORMETA_TOKEN_FILE", value_name = "FILE")]
    pub(super) token_file: Option<PathBuf>,

    /// Make every caller an admin, even beyond loopback and under any host name
    #[arg(long, env = "TENSORMETA_NO_AUTH", value_parser = switch)]
    pub(super) no_auth: bool,

    /// On loopback with no tokens, answer to this host name as well as localhost. Repeatable
    #[arg(long, env = "TENSORMETA_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', value_parser = host_name)]
    pub(super) allow_host: Vec<String>,

    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "TENSORMETA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, env = "TENSORMETA_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,

    /// Require client certificates signed by an authority in this PEM file
    #[arg(long, env = "TENSORMETA_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_client_ca: Option<PathBuf>,

    /// Let web pages from this origin call, such as https://app.example.com, or * for all. Repeatable
    #[arg(long, env = "TENSORMETA_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub(super) allow_origin: Vec<String>,

    /// Address for Prometheus metrics at /metrics and health at /healthz, over plain HTTP
    #[arg(long, env = "TENSORMETA_METRICS_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    pub(super) metrics_listen: Option<SocketAddr>,

    /// How the log on standard error is written. RUST_LOG filters it
    #[arg(long, env = "TENSORMETA_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub(super) log_format: LogFormat,

    /// How long calls may run on after SIGTERM
    #[arg(long, env = "TENSORMETA_DRAIN_SECONDS", value_name = "N", default_value_t = 10)]
    pub(super) drain_seconds: u32,

    /// Open connections at most. Keep it below the limit on open files
    #[arg(long, env = "TENSORMETA_MAX_CONNECTIONS", value_name = "N", default_value = "900")]
    pub(super) max_connections: NonZeroU32,

    /// Ask clients to reconnect after about this long, so that new replicas get traffic. 0 never asks
    #[arg(long, env = "TENSORMETA_MAX_CONNECTION_AGE_SECONDS", value_name = "N", default_value_t = 300)]
    pub(super) max_connection_age_seconds: u32,

    /// For a server that a program starts: print the address on standard output, and stop when standard input closes
    #[arg(long, env = "TENSORMETA_ATTACHED", value_parser = switch)]
    pub(super) attached: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// The variable of a flag that takes no value. Compose passes one that is not set as an empty one.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" | "" => Ok(false),
        _ => Err("write true or false"),
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let advice = "write HOST:PORT, such as 127.0.0.1:50051, 0.0.0.0:50051 or [::]:50051";
    let found = text.trim().to_socket_addrs().map_err(|error| format!("{error}; {advice}"))?;
    // `localhost` may have both kinds of address, and clients default to 127.0.0.1.
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| format!("the host has no address; {advice}"))
}

/// An origin as browsers send it: in lower case, with no final slash and no default port.
fn origin(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    // An empty variable allows none.
    if text == "*" || text.is_empty() {
        return Ok(text);
    }
    let advice =
        "write SCHEME://HOST or SCHEME://HOST:PORT, such as http://localhost:5173, with no path and no wildcard";
    let uri: http::Uri = text.parse().map_err(|_| advice)?;
    let (Some(scheme), Some(authority)) = (uri.scheme_str(), uri.authority()) else { return Err(advice) };
    let has_usable_port = authority.port().is_some() || authority.as_str() == authority.host();
    if uri.path_and_query().is_some_and(|path| path != "/") || text.contains(['*', '@', '#']) || !has_usable_port {
        return Err(advice);
    }
    Ok(match (scheme, authority.port_u16()) {
        ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{}", authority.host()),
        _ => format!("{scheme}://{authority}"),
    })
}

/// clap's own parsers repeat a value that they refuse, and this one may hold a password.
#[derive(Clone)]
struct UnechoedStoreUrl;

impl TypedValueParser for UnechoedStoreUrl {
    type Value = StoreUrl;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, url: &OsStr) -> Result<StoreUrl, clap::Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            command.clone().error(clap::error::ErrorKind::ValueValidation, format!("invalid --store: {cause}"))
        };
        url.to_str().ok_or_else(|| refuse(&"it is not UTF-8"))?.parse().map_err(|error| refuse(&error))
    }
}
