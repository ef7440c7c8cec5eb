//! The names under which a loopback port with no tokens answers.
//!
//! A web page can point its own name at 127.0.0.1, and a browser then takes the port for part of that site. Only
//! `Host` shows the difference.

use std::net::IpAddr;
use std::sync::Arc;

use http::Request;
use http::header::HOST;
use http::uri::Authority;

use crate::wire::Failure;
use crate::wire::pb::Reason;

#[derive(Clone)]
pub(crate) enum AllowedHosts {
    Any,
    /// The names are as `host_name` gives them.
    LoopbackAnd(Arc<[String]>),
}

impl AllowedHosts {
    /// A request that names no host passes, since every browser names one.
    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<(), Failure> {
        let Self::LoopbackAnd(named) = self else { return Ok(()) };
        // HTTP/2 gives its `:authority` as part of the URI.
        if let Some(host) = request.uri().host() {
            check_name(host, named)?;
        }
        for header in request.headers().get_all(HOST) {
            let Ok(authority) = Authority::try_from(header.as_bytes()) else {
                return Err(refusal(&String::from_utf8_lossy(header.as_bytes())));
            };
            check_name(authority.host(), named)?;
        }
        Ok(())
    }
}

fn check_name(host: &str, named: &[String]) -> Result<(), Failure> {
    let name = host.trim_end_matches('.');
    let is_allowed = is_loopback(name) || named.iter().any(|allowed| allowed.eq_ignore_ascii_case(name));
    if is_allowed { Ok(()) } else { Err(refusal(host)) }
}

fn is_loopback(name: &str) -> bool {
    let address = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name);
    match address.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost")),
    }
}

fn refusal(host: &str) -> Failure {
    let message = format!(
        "this port asks for no token, so it answers only to names such as localhost and 127.0.0.1; serve with \
         --allow-host {host:?} to add that one"
    );
    Failure::new(Reason::PermissionDenied, message).subject("host")
}

/// The host of what a user typed for `--allow-host`, which may be a whole address. Every port is allowed.
pub(super) fn host_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    // An empty variable allows none.
    if text.is_empty() {
        return Ok(String::new());
    }
    if let Ok(IpAddr::V6(address)) = text.parse() {
        return Ok(format!("[{address}]"));
    }
    let advice = "write one name, such as meta.example.com, with no path and no wildcard; --no-auth allows every name";
    let uri: http::Uri = text.parse().map_err(|_| advice)?;
    let name = uri.host().unwrap_or_default();
    let has_path = !matches!(uri.path(), "" | "/");
    if has_path || text.contains(['*', '@']) || name.is_empty() || name.starts_with('.') {
        return Err(advice);
    }
    Ok(name.trim_end_matches('.').into())
}
