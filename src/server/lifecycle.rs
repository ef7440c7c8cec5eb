//! Starting, serving and stopping.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::runtime::{Handle, Runtime};
use tokio_rustls::TlsAcceptor;

use super::config::Config;
use super::error::ServeError;
use super::layers::auth::Tokens;
use super::services::{self, Sources};
use super::stack::Stack;
use super::telemetry::Metrics;
use super::web::{self, AllowedOrigins, Site};
use crate::serving::transport::{self, Buffering};
use crate::serving::{self, Port, Shutdown};
use crate::store::Store;

/// Serves until SIGTERM or Ctrl-C. Every setting is checked before a port is bound.
pub(crate) fn serve(config: Config) -> Result<(), ServeError> {
    serving::run(&config.serving, |runtime| open_and_serve(&config, runtime))
}

fn open_and_serve(config: &Config, runtime: &Runtime) -> Result<(), ServeError> {
    config.check_exposure()?;
    let tokens = config.token_file.as_deref().map(Tokens::read).transpose()?;
    let tls = transport::tls_acceptor(&config.serving)?;
    let sources = Sources::new(config)?;
    let store = Store::open(&config.store)
        .map_err(|error| ServeError(format!("cannot open the store {}: {error}", config.store)))?;
    serving::with_threads(|threads| runtime.block_on(listen(config, threads, tls, tokens, store.clone(), sources)))?;
    store.close().map_err(|error| ServeError(format!("cannot close the store {} cleanly: {error}", config.store)))?;
    tracing::info!("stopped");
    Ok(())
}

async fn listen(
    config: &Config,
    threads: &[Handle],
    tls: Option<TlsAcceptor>,
    tokens: Option<Tokens>,
    store: Store,
    sources: Sources,
) -> Result<(), ServeError> {
    let metrics = Arc::new(Metrics::new(config.serving.metrics_listen.is_some()));
    let shutdown = Shutdown::default();
    let origins = AllowedOrigins(config.allow_origin.iter().filter(|origin| !origin.is_empty()).cloned().collect());
    let site = Site {
        hosts: config.hosts_of_page(),
        has_tls: tls.is_some(),
        needs_token: tokens.is_some(),
        needs_certificate: config.serving.tls_client_ca.is_some(),
    };
    let stack = Stack::new(tokens, config.hosts_of_calls(), metrics.clone(), shutdown.clone());
    let services = services::routes(store, sources, &shutdown, metrics.clone());
    let router = web::router(stack, services, origins, site);

    let port = Port::bind(config.listen, &config.serving, &metrics.registry, &shutdown).await?;
    port.serve_metrics(|address, probes| web::metrics_router(config.hosts_of_open_port(address), probes)).await?;
    config.warn_of_exposure();
    let version = env!("CARGO_PKG_VERSION");
    let page = page_address(port.address, tls.is_some());
    tracing::info!(%page, version, store = %config.store, tls = tls.is_some(), "listening on {}", port.address);
    if config.attached {
        writeln!(io::stdout(), "{}", port.address)?;
        serving::cancel_when_input_closes(port.stop.clone())?;
    }
    port.serve(threads, tls, Buffering::MESSAGES, || router.clone()).await;
    Ok(())
}

/// What to open in a browser on this machine.
fn page_address(bound: SocketAddr, has_tls: bool) -> String {
    let scheme = if has_tls { "https" } else { "http" };
    // A browser does not open 0.0.0.0, and a certificate is more often for a name than for 127.0.0.1.
    if bound.ip().is_unspecified() || (has_tls && bound.ip().is_loopback()) {
        return format!("{scheme}://localhost:{}/", bound.port());
    }
    format!("{scheme}://{bound}/")
}
