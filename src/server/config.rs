//! The settings of `tensormeta serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::hosts::host_name;
use crate::serving::settings::{Settings, UnechoedStoreUrl, socket_address, switch};
use crate::source::LinkPrefix;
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

    /// With no tokens, answer to this host name as well as localhost. Repeatable
    #[arg(long, env = "TENSORMETA_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', value_parser = host_name)]
    pub(super) allow_host: Vec<String>,

    /// Let web pages from this origin call, such as https://app.example.com, or * for all. Repeatable
    #[arg(long, env = "TENSORMETA_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub(super) allow_origin: Vec<String>,

    /// The hub that hf:// sources are read from. By default it is huggingface.co
    #[arg(long, env = "HF_ENDPOINT", value_name = "URL", hide_env_values = true)]
    pub(super) hub: Option<String>,

    /// Read the hub with the token in this file, for every caller. HF_TOKEN is never used
    #[arg(long, env = "TENSORMETA_HUB_TOKEN_FILE", value_name = "FILE", hide_env_values = true)]
    pub(super) hub_token_file: Option<String>,

    /// Read nothing from the hub
    #[arg(long, env = "TENSORMETA_OFFLINE", value_parser = switch)]
    pub(super) offline: bool,

    /// Read models from links under this prefix, such as https://bucket.example.com/models/. Repeatable
    #[arg(long, env = "TENSORMETA_ALLOW_SOURCE", value_name = "PREFIX", value_delimiter = ',', value_parser = prefix)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub(super) allow_source: Vec<SourcePrefix>,

    /// Read models from paths inside this folder
    #[arg(long, env = "TENSORMETA_MODELS", value_name = "DIR")]
    pub(super) models: Option<String>,

    /// For a server that a program starts: print the address on standard output, and stop when standard input closes
    #[arg(long, env = "TENSORMETA_ATTACHED", value_parser = switch)]
    pub(super) attached: bool,

    #[command(flatten)]
    pub(super) serving: Settings,
}

/// An empty variable allows none.
#[derive(Clone, Debug)]
pub(super) struct SourcePrefix(pub(super) Option<LinkPrefix>);

fn prefix(text: &str) -> Result<SourcePrefix, &'static str> {
    Ok(SourcePrefix(if text.trim().is_empty() { None } else { Some(text.parse()?) }))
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
