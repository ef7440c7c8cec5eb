//! The names under which a port with no tokens answers.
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
    /// Also any IP address, since no site can point one elsewhere.
    AddressesAnd(Arc<[String]>),
}

impl AllowedHosts {
    /// A request that names no host passes, since every browser names one.
    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<(), Failure> {
        if matches!(self, Self::Any) {
            return Ok(());
        }
        // HTTP/2 gives its `:authority` as part of the URI.
        if let Some(host) = request.uri().host() {
            self.check_name(host)?;
        }
        for header in request.headers().get_all(HOST) {
            let Ok(authority) = Authority::try_from(header.as_bytes()) else {
                return Err(refusal(&String::from_utf8_lossy(header.as_bytes())));
            };
            self.check_name(authority.host())?;
        }
        Ok(())
    }

    fn check_name(&self, host: &str) -> Result<(), Failure> {
        let name = host.trim_end_matches('.');
        let address = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name).parse::<IpAddr>();
        let is_loopback = match address {
            Ok(address) => address.to_canonical().is_loopback(),
            Err(_) => name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost")),
        };
        let is_among = |named: &[String]| named.iter().any(|allowed| allowed.eq_ignore_ascii_case(name));
        let is_allowed = match self {
            Self::Any => true,
            Self::LoopbackAnd(named) => is_loopback || is_among(named),
            Self::AddressesAnd(named) => is_loopback || address.is_ok() || is_among(named),
        };
        if is_allowed { Ok(()) } else { Err(refusal(host)) }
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
