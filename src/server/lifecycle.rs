//! Starting, serving and stopping.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::services::{self, Health};
use super::stack::Tokens;
use super::telemetry::{self, Logs, Metrics};
use super::transport::{self, Settings, Threads};
use super::{Config, STACK_BYTES, Shared, StartError};
use crate::store::Store;

/// For the last statuses to reach their callers, and then for work that nobody awaits to let go of the store.
const LAST_WORDS: Duration = Duration::from_secs(1);
const DRAIN_CHECK: Duration = Duration::from_millis(10);

/// Serves until SIGTERM or Ctrl-C. Every setting is checked before a port is bound.
pub(crate) fn serve(config: Config) -> Result<(), StartError> {
    let runtime =
        Builder::new_current_thread().enable_all().thread_name("worker").thread_stack_size(STACK_BYTES).build()?;
    let logs = runtime.block_on(async { Logs::start(config.log_format) })?;
    let outcome = open_and_serve(&config, &runtime);
    runtime.block_on(logs.finish());
    runtime.shutdown_timeout(LAST_WORDS);
    outcome
}

fn open_and_serve(config: &Config, runtime: &Runtime) -> Result<(), StartError> {
    let tokens = config.token_file.as_deref().map(Tokens::read).transpose()?;
    let max_age = Duration::from_secs(config.max_connection_age_seconds.into());
    let settings = Settings { tls: transport::tls_acceptor(config)?, max_age };
    let store = Store::open(&config.store)
        .map_err(|error| StartError(format!("cannot open the store {}: {error}", config.store)))?;
    // This reference is the last to go, so the store closes here: outside any runtime, and before the exit.
    runtime.block_on(listen(config, settings, tokens, store.clone()))
}

async fn listen(config: &Config, settings: Settings, tokens: Option<Tokens>, store: Store) -> Result<(), StartError> {
    let mut signals = Signals::watch()?;
    let metrics = Arc::new(Metrics::new(config.metrics_listen.is_some()));
    let health = Health::serving().await;
    let routes = services::routes(store, &health, metrics.clone())?;
    let server = Shared::new(routes, tokens, config.max_connections.get() as usize, metrics);
    let threads = Threads::start()?;

    let (listener, address) = transport::bind("--listen", config.listen).await?;
    if let Some(address) = config.metrics_listen {
        let (listener, address) = transport::bind("--metrics-listen", address).await?;
        tokio::spawn(telemetry::serve_metrics(listener, server.clone()));
        tracing::info!("metrics on {address}");
    }
    if !address.ip().to_canonical().is_loopback() {
        warn_of_exposure(config);
    }
    let (version, tls) = (env!("CARGO_PKG_VERSION"), settings.tls.is_some());
    tracing::info!(version, store = %config.store, tls, "listening on {address}");

    tokio::select! {
        () = threads.feed(listener, settings, server.clone()) => {}
        () = signals.next() => {}
    }
    tracing::info!(seconds = config.drain_seconds, "draining");
    health.stop_serving().await;
    server.draining.cancel();
    tokio::select! {
        () = all_closed(&server) => {}
        () = sleep(Duration::from_secs(config.drain_seconds.into())) => {}
        () = signals.next() => {}
    }
    server.closing.cancel();
    if timeout(LAST_WORDS, all_closed(&server)).await.is_err() {
        tracing::warn!("closing connections that are still open");
    }
    drop(threads);
    tracing::info!("stopped");
    Ok(())
}

fn warn_of_exposure(config: &Config) {
    if config.token_file.is_none() {
        tracing::warn!("other hosts can connect, and with no --token-file every caller is admin");
    } else if config.tls_cert.is_none() {
        tracing::warn!("other hosts can connect, and with no --tls-cert their tokens travel in the clear");
    }
}

async fn all_closed(server: &Shared) {
    while !server.connections.is_unused() {
        sleep(DRAIN_CHECK).await;
    }
}

/// SIGTERM and Ctrl-C.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn watch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn watch() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
