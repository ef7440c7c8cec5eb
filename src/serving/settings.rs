//! The flags that `serve` and `proxy` both have, and parsers for those that each declares for itself.

use std::ffi::OsStr;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::TypedValueParser;

use crate::store::StoreUrl;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Settings {
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "TENSORMETA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, env = "TENSORMETA_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Require client certificates signed by an authority in this PEM file
    #[arg(long, env = "TENSORMETA_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_client_ca: Option<PathBuf>,

    /// Address for Prometheus metrics at /metrics and health at /healthz, over plain HTTP
    #[arg(long, env = "TENSORMETA_METRICS_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    pub(crate) metrics_listen: Option<SocketAddr>,

    /// How the log on standard error is written. RUST_LOG filters it
    #[arg(long, env = "TENSORMETA_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub(crate) log_format: LogFormat,

    /// How long calls may run on after SIGTERM
    #[arg(long, env = "TENSORMETA_DRAIN_SECONDS", value_name = "N", default_value_t = 10)]
    pub(crate) drain_seconds: u32,

    /// Open connections at most. Keep it below the limit on open files
    #[arg(long, env = "TENSORMETA_MAX_CONNECTIONS", value_name = "N", default_value = "900")]
    pub(crate) max_connections: NonZeroU32,

    /// Ask clients to reconnect after about this long, so that new replicas get traffic. 0 never asks
    #[arg(long, env = "TENSORMETA_MAX_CONNECTION_AGE_SECONDS", value_name = "N", default_value_t = 300)]
    pub(crate) max_connection_age_seconds: u32,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// The variable of a flag that takes no value. Compose passes one that is not set as an empty one.
pub(crate) fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" | "" => Ok(false),
        _ => Err("write true or false"),
    }
}

pub(crate) fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let advice = "write HOST:PORT, such as 127.0.0.1:50051, 0.0.0.0:50051 or [::]:50051";
    let found = text.trim().to_socket_addrs().map_err(|error| format!("{error}; {advice}"))?;
    // `localhost` may have both kinds of address, and clients default to 127.0.0.1.
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| format!("the host has no address; {advice}"))
}

/// clap's own parsers repeat a value that they refuse, and this one may hold a password.
#[derive(Clone)]
pub(crate) struct UnechoedStoreUrl;

impl TypedValueParser for UnechoedStoreUrl {
    type Value = StoreUrl;

    fn parse_ref(&self, command: &clap::Command, _: Option<&clap::Arg>, url: &OsStr) -> Result<StoreUrl, clap::Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            command.clone().error(clap::error::ErrorKind::ValueValidation, format!("invalid --store: {cause}"))
        };
        url.to_str().ok_or_else(|| refuse(&"it is not UTF-8"))?.parse().map_err(|error| refuse(&error))
    }
}
