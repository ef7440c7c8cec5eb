//! `/metrics`, and `/healthz` for probes that cannot speak gRPC over TLS.

use std::convert::Infallible;
use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::server::limits::MAX_HANDSHAKE;
use crate::server::quota::Quota;
use crate::server::{Shared, transport};

const MAX_CONNECTIONS: usize = 64;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(in crate::server) async fn serve(listener: TcpListener, server: Arc<Shared>) {
    let connections = Quota::new("metrics_connections", MAX_CONNECTIONS, &server.metrics);
    loop {
        let (socket, _) = transport::accept(&listener).await;
        let Ok(share) = connections.take(1) else { continue };
        let server = server.clone();
        let pages =
            move |request: Request<_>| std::future::ready(Ok::<_, Infallible>(page(request.uri().path(), &server)));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(socket), hyper::service::service_fn(pages));
        tokio::spawn(async move {
            let _share = share;
            // A client that is slow or rude harms only itself.
            let _ = tokio::time::timeout(MAX_HANDSHAKE, connection).await;
        });
    }
}

fn page(path: &str, server: &Shared) -> Response<String> {
    let (status, content_type, body) = match path {
        "/metrics" => (StatusCode::OK, OPEN_METRICS, server.metrics.text()),
        "/healthz" if server.draining.is_cancelled() => {
            (StatusCode::SERVICE_UNAVAILABLE, "text/plain", "NOT_SERVING\n".into())
        }
        "/healthz" => (StatusCode::OK, "text/plain", "SERVING\n".into()),
        _ => (StatusCode::NOT_FOUND, "text/plain", "there are only /metrics and /healthz\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
