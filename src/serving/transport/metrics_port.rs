//! The connections of the metrics port: plain HTTP/1, with one request on each.

use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use super::listener::accept;
use crate::serving::limits::MAX_HANDSHAKE;
use crate::serving::resources::Quota;
use crate::serving::telemetry::Registry;

const MAX_CONNECTIONS: usize = 64;

pub(crate) async fn serve(listener: TcpListener, router: Router, registry: Arc<Registry>) {
    let connections = Quota::new("metrics_connections", MAX_CONNECTIONS, &registry);
    loop {
        let (socket, _) = accept(&listener).await;
        let Ok(permit) = connections.take(1) else { continue };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let _permit = permit;
            // A connection that fails or takes too long is closed, and nobody else needs to know.
            let _ = tokio::time::timeout(MAX_HANDSHAKE, connection).await;
        });
    }
}
