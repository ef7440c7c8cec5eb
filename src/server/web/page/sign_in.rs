//! How a browser gives its token: once, in the body of a POST. It then holds a cookie that only the page accepts.

use axum::body::to_bytes;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::request::Parts;
use maud::{Markup, html};
use serde::Deserialize;
use tokio::time::timeout;

use super::address::{Address, Screen};
use super::provenance::{authority, is_visitors_own};
use crate::server::layers::auth::PageKey;
use crate::serving::limits::{MAX_HEADER_BYTES, MAX_TRANSFER};

#[derive(Deserialize)]
struct Form {
    /// Empty to sign out.
    #[serde(default)]
    token: String,
    /// The screen to go back to. Its question is the query of the POST.
    screen: String,
}

/// The token goes unjudged here. The screen's first call is refused if it is wrong, and is counted like any other.
pub(super) async fn sign_in(request: Request) -> Response {
    let (request, body) = request.into_parts();
    if !is_visitors_own(&request) {
        return (StatusCode::FORBIDDEN, "a token is taken only from this server's own page\n").into_response();
    }
    let form = match timeout(MAX_TRANSFER, to_bytes(body, MAX_HEADER_BYTES as usize)).await {
        Ok(Ok(body)) => serde_urlencoded::from_bytes::<Form>(&body).ok(),
        _ => None,
    };
    let Some(form) = form else {
        return (StatusCode::BAD_REQUEST, "this is not the page's form for a token\n").into_response();
    };
    let screen = Screen::ALL.into_iter().find(|screen| screen.name() == form.screen).unwrap_or(Screen::Start);
    let question = Address::parse(screen, request.uri.query().unwrap_or_default());
    ([(SET_COOKIE, cookie(&request, &form.token))], Redirect::to(&question.link())).into_response()
}

fn cookie(request: &Parts, typed: &str) -> String {
    // A token has no spaces. What comes before it is the scope of a line of the token file, or a header's "Bearer".
    let value = match typed.split_whitespace().next_back() {
        Some(token) => PageKey::of(token).0,
        None => "; Max-Age=0".into(),
    };
    // The origin has the scheme that the browser uses, also where a proxy ends its TLS.
    let is_https = request.headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    format!("{}={value}; HttpOnly; SameSite=Strict{}", cookie_name(request), if is_https { "; Secure" } else { "" })
}

/// The servers on one host share their cookies, so the name has the port.
fn cookie_name(request: &Parts) -> String {
    match authority(request).and_then(|authority| authority.port_u16()) {
        Some(port) => format!("tensormeta-{port}"),
        None => "tensormeta".into(),
    }
}

/// The key in the browser's cookie, if it has signed in.
pub(super) fn page_key(request: &Parts) -> Option<PageKey> {
    let prefix = cookie_name(request) + "=";
    // Another program's cookie on the same host need not be ASCII.
    let cookies =
        request.headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    let key = cookies.into_iter().find_map(|cookie| cookie.trim_ascii().strip_prefix(prefix.as_bytes()))?;
    Some(PageKey(String::from_utf8_lossy(key).into()))
}

pub(super) fn token_form(question: &Address, was_wrong: bool) -> Markup {
    html! {
        form.notice.bad[was_wrong] method="post" action=(action(question)) {
            h2 { @if was_wrong { "This server does not know that token" } @else { "This server needs a token" } }
            p { "Any of its tokens will do, since the page only reads." }
            input type="hidden" name="screen" value=(question.screen.name());
            .row {
                label.field.wide {
                    span { "Token" }
                    input type="password" name="token" required autocomplete="current-password";
                }
                button.primary { "Sign in" }
            }
        }
    }
}

pub(super) fn sign_out_form(question: &Address) -> Markup {
    html! {
        form method="post" action=(action(question)) {
            button.quiet name="screen" value=(question.screen.name()) { "Sign out" }
        }
    }
}

fn action(question: &Address) -> String {
    format!("./sign-in?{}", question.query())
}
