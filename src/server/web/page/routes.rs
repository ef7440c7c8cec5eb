//! The page's routes, and the headers that tell a browser what it may do with them.

use std::convert::Infallible;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, VARY, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::address::{Address, Screen};
use super::layout::ASSETS;
use super::visit::{Server, Site, Visit};
use super::{screens, sign_in};
use crate::server::layers::middleware::Next;
use crate::server::stack::Stack;
use crate::server::web::json;

/// What a caller that is not a browser gets at `/`.
const USAGE: &str = concat!(
    "tensormeta ",
    env!("CARGO_PKG_VERSION"),
    r#" speaks gRPC, gRPC-Web and JSON on this port.

    curl ADDRESS/tensormeta.v1.TensorService/Describe \
      -H 'content-type: application/json' -d '{"tensor": {"text": "f32[2, 3]"}}'

    grpcurl -plaintext HOST:PORT describe

If the server has tokens, add the header "authorization: Bearer TOKEN".
GET /healthz says whether it is serving. A browser at this address gets the page.
"#
);

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";
const SAFETY_HEADERS: [(HeaderName, &str); 5] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_FRAME_OPTIONS, "DENY"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    // `provenance` needs the referrer of our own links.
    (REFERRER_POLICY, "same-origin"),
];
/// An asset's link changes with its contents.
const CACHE_FOR_GOOD: &str = "max-age=31536000, immutable";

pub(crate) fn screen_routes<S>(site: Site, stack: &'static Stack, grpc: Next<Infallible>) -> Router<S> {
    let mut router = Router::new();
    for screen in Screen::ALL {
        router =
            router.route(&format!("/{}", screen.name()), get(move |server, request| show(server, screen, request)));
    }
    for asset in &*ASSETS {
        let headers = [(CONTENT_TYPE, asset.media_type), (CACHE_CONTROL, CACHE_FOR_GOOD)];
        router = router.route(&format!("/{}", asset.name), get((headers, asset.text)));
    }
    router.route_layer(map_response(add_safety_headers)).with_state(Server { site, stack, grpc })
}

/// A browser sends `Origin` with a form, so this route stays clear of the check of origins. It makes its own.
pub(crate) fn sign_in_route<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/sign-in", post(sign_in::sign_in)).route_layer(map_response(add_safety_headers))
}

async fn show(State(server): State<Server>, screen: Screen, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let mut response = if screen == Screen::Start && !accepts_html(&request.headers) {
        USAGE.into_response()
    } else {
        let address = Address::parse(screen, request.uri.query().unwrap_or_default());
        // This fails only if the server has no room left to draw a page in.
        screens::show(Visit::new(server, request), address).await.unwrap_or_else(|failure| {
            (json::http_status(failure.0.code.into()), format!("{failure}\n")).into_response()
        })
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    // A screen depends on who asks and from where, and may show what only a token gives.
    ([(CACHE_CONTROL, "no-store"), (VARY, "accept")], response).into_response()
}

fn accepts_html(headers: &HeaderMap) -> bool {
    headers.get_all(ACCEPT).iter().any(|accepted| accepted.to_str().is_ok_and(|types| types.contains("text/html")))
}

async fn add_safety_headers(response: Response) -> Response {
    (SAFETY_HEADERS, response).into_response()
}
