//! Whether a request is the visitor's own doing. Any site can make a browser send a GET here, by a link, a frame or an
//! image, and that must not make the server fetch or read anything.

use http::Uri;
use http::header::{HOST, REFERER};
use http::request::Parts;
use http::uri::Authority;

/// The host and port under which the browser knows this server.
pub(super) fn authority(request: &Parts) -> Option<Authority> {
    // HTTP/2 gives its `:authority` as part of the URI.
    request.uri.authority().cloned().or_else(|| request.headers.get(HOST)?.as_bytes().try_into().ok())
}

/// True if the visitor typed the address, or came from another screen.
pub(super) fn is_visitors_own(request: &Parts) -> bool {
    // Another site may ask a browser to load a page ahead of time, and that request need not name the site.
    if request.headers.contains_key("sec-purpose") {
        return false;
    }
    match request.headers.get("sec-fetch-site") {
        // `same-site` is not enough: it includes every other port of localhost.
        Some(site) => site == "same-origin" || site == "none",
        // Browsers send that header only over HTTPS and to loopback. Another site can hide its referrer, and so look
        // like an address that was typed, but it cannot claim ours.
        None => is_referred_by_this_server(request),
    }
}

fn is_referred_by_this_server(request: &Parts) -> bool {
    let referrer = request.headers.get(REFERER).and_then(|referrer| Uri::try_from(referrer.as_bytes()).ok());
    match (referrer.as_ref().and_then(Uri::authority), authority(request)) {
        (Some(referrer), Some(own)) => *referrer == own,
        _ => false,
    }
}
