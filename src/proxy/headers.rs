//! Which headers go on to the other side.

use http::header::{CONNECTION, CONTENT_LENGTH, COOKIE, EXPECT, HOST, HeaderName, TE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Version};
use smallvec::SmallVec;

#[rustfmt::skip]
const HOP_BY_HOP: [&str; 8] = [
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te",
    "transfer-encoding", "upgrade",
];

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    headers
        .get_all(name)
        .into_iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
}

/// Removes the headers that are about one connection, as RFC 9110 asks of a proxy.
pub(super) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let mut names: SmallVec<[HeaderName; 4]> =
        headers.keys().filter(|name| HOP_BY_HOP.contains(&name.as_str())).cloned().collect();
    if names.is_empty() {
        return;
    }
    // Nearly always the only one is `keep-alive`, which is found above.
    let listed = items(headers, CONNECTION).filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
    names.extend(listed.filter_map(|name| HeaderName::from_bytes(name).ok()));
    // The body was read by its chunks, so a length beside them says nothing.
    if names.contains(&TRANSFER_ENCODING) {
        names.push(CONTENT_LENGTH);
    }
    for name in names {
        headers.remove(name);
    }
}

/// Leaves the headers that the server gets.
pub(super) fn prepare_request(request: &mut Parts) {
    let headers = &mut request.headers;
    let takes_trailers = items(headers, TE).any(|item| item.eq_ignore_ascii_case(b"trailers"));
    remove_hop_by_hop(headers);
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    // hyper has answered it.
    headers.remove(EXPECT);
}

/// Spells what HTTP/2 has its own forms for as HTTP/1.1 does.
pub(super) fn spell_for_http1(request: &mut Parts) {
    if std::mem::replace(&mut request.version, Version::HTTP_11) != Version::HTTP_2 {
        return;
    }
    if let Some(host) = request.uri.authority().and_then(|authority| authority.as_str().parse().ok()) {
        request.headers.insert(HOST, host);
    }
    let cookies: Vec<_> = request.headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        request.headers.insert(COOKIE, joined);
    }
}
