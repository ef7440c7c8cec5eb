//! `/metrics`, and `/healthz` for probes that cannot use TLS.

use std::convert::Infallible;
use std::sync::Arc;

use http::{Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tonic::body::Body;

use super::listener::accept;
use crate::server::hosts::AllowedHosts;
use crate::server::limits::MAX_HANDSHAKE;
use crate::server::resources::{Quota, Shutdown};
use crate::server::telemetry::Metrics;
use crate::server::web::{health_page, text_page};

const MAX_CONNECTIONS: usize = 64;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(listener: TcpListener, hosts: AllowedHosts, metrics: Arc<Metrics>, shutdown: Shutdown) {
    let connections = Quota::new("metrics_connections", MAX_CONNECTIONS, &metrics);
    loop {
        let (socket, _) = accept(&listener).await;
        let Ok(permit) = connections.take(1) else { continue };
        let hosts = hosts.clone();
        let metrics = metrics.clone();
        let shutdown = shutdown.clone();
        let pages = move |request: Request<_>| {
            std::future::ready(Ok::<_, Infallible>(match hosts.check(&request) {
                Ok(()) => page(request.uri().path(), &metrics, &shutdown),
                Err(failure) => text_page(StatusCode::FORBIDDEN, "text/plain", format!("{}\n", failure.0.message)),
            }))
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(socket), hyper::service::service_fn(pages));
        tokio::spawn(async move {
            let _permit = permit;
            // A client that is slow or rude harms only itself.
            let _ = tokio::time::timeout(MAX_HANDSHAKE, connection).await;
        });
    }
}

fn page(path: &str, metrics: &Metrics, shutdown: &Shutdown) -> Response<Body> {
    match path {
        "/metrics" => text_page(StatusCode::OK, OPEN_METRICS, metrics.text()),
        "/healthz" => health_page(shutdown),
        _ => text_page(StatusCode::NOT_FOUND, "text/plain", "there are only /metrics and /healthz\n".into()),
    }
}
