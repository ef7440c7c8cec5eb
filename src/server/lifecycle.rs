//! Starting, serving and stopping.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::config::Config;
use super::error::ServeError;
use super::layers::auth::Tokens;
use super::limits::STACK_BYTES;
use super::resources::{Quota, Shutdown};
use super::services;
use super::signals::{self, Signals};
use super::stack::Stack;
use super::telemetry::{Logs, Metrics};
use super::transport::{self, Connections};
use super::web::{self, AllowedOrigins};
use crate::store::Store;

/// After the drain, how long the last statuses have to reach their callers. Abandoned work then has as long to end.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const DRAIN_CHECK: Duration = Duration::from_millis(10);

/// Serves until SIGTERM or Ctrl-C. Every setting is checked before a port is bound.
pub(crate) fn serve(config: Config) -> Result<(), ServeError> {
    // This runtime accepts connections and waits for signals. Its pool of blocking threads supplies the workers.
    let runtime =
        Builder::new_current_thread().enable_all().thread_name("worker").thread_stack_size(STACK_BYTES).build()?;
    let logs = runtime.block_on(async {
        signals::survive_file_size_limit()?;
        Logs::start(config.log_format)
    })?;
    let outcome = open_and_serve(&config, &runtime);
    runtime.block_on(logs.finish());
    runtime.shutdown_timeout(GRACE_PERIOD);
    outcome
}

fn open_and_serve(config: &Config, runtime: &Runtime) -> Result<(), ServeError> {
    config.check_exposure()?;
    let tokens = config.token_file.as_deref().map(Tokens::read).transpose()?;
    let tls = transport::tls_acceptor(config)?;
    let store = Store::open(&config.store)
        .map_err(|error| ServeError(format!("cannot open the store {}: {error}", config.store)))?;
    std::thread::scope(|scope| {
        let stop = CancellationToken::new();
        let _stop_on_return = stop.drop_guard_ref();
        let threads = transport::start_threads(scope, &stop)?;
        runtime.block_on(listen(config, &threads, tls, tokens, store.clone()))
    })?;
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
) -> Result<(), ServeError> {
    let mut signals = Signals::watch()?;
    let metrics = Arc::new(Metrics::new(config.metrics_listen.is_some()));
    let shutdown = Shutdown::default();
    let origins = AllowedOrigins(config.allow_origin.iter().filter(|origin| !origin.is_empty()).cloned().collect());
    let stack = Stack::new(tokens, config.hosts_of_calls(), metrics.clone(), shutdown.clone());
    let services = services::routes(store, &shutdown, metrics.clone());
    let connections = Connections {
        router: web::router(stack, services, origins),
        draining: shutdown.draining.clone(),
        tls,
        max_age: Duration::from_secs(config.max_connection_age_seconds.into()),
    };
    let open = Quota::new("connections", config.max_connections.get() as usize, &metrics);

    let (listener, address) = transport::bind("--listen", config.listen).await?;
    if let Some(address) = config.metrics_listen {
        let (listener, address) = transport::bind("--metrics-listen", address).await?;
        let router = web::metrics_router(config.hosts_of_open_port(address), metrics.clone(), shutdown.clone());
        tokio::spawn(transport::serve_metrics(listener, router, metrics));
        tracing::info!("metrics on {address}");
    }
    config.warn_of_exposure();
    let version = env!("CARGO_PKG_VERSION");
    let tls = connections.tls.is_some();
    tracing::info!(version, store = %config.store, tls, "listening on {address}");
    let detached = CancellationToken::new();
    if config.attached {
        writeln!(io::stdout(), "{address}")?;
        signals::cancel_when_input_closes(detached.clone())?;
    }

    tokio::select! {
        () = transport::feed(threads, listener, &open, Arc::new(connections)) => {}
        () = signals.next() => {}
        () = detached.cancelled() => {}
    }
    tracing::info!(seconds = config.drain_seconds, "draining");
    shutdown.draining.cancel();
    tokio::select! {
        () = all_closed(&open) => {}
        () = sleep(Duration::from_secs(config.drain_seconds.into())) => {}
        () = signals.next() => {}
    }
    shutdown.closing.cancel();
    if timeout(GRACE_PERIOD, all_closed(&open)).await.is_err() {
        tracing::warn!("closing connections that are still open");
    }
    Ok(())
}

async fn all_closed(connections: &Quota) {
    while !connections.is_unused() {
        sleep(DRAIN_CHECK).await;
    }
}
