//! Starting, serving and stopping.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::error::ServeError;
use super::limits::STACK_BYTES;
use super::probes;
use super::resources::{Quota, Shutdown};
use super::settings::Settings;
use super::signals::{self, Signals};
use super::telemetry::{Logs, Registry};
use super::transport::{self, Buffering, Connections, HttpService};

/// After the drain, how long the last statuses have to reach their callers. Abandoned work then has as long to end.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const DRAIN_CHECK: Duration = Duration::from_millis(10);

/// Runs `work` with the log started. Its runtime accepts connections and waits for signals, and that runtime's pool of
/// blocking threads supplies the workers.
pub(crate) fn run(
    settings: &Settings,
    work: impl FnOnce(&Runtime) -> Result<(), ServeError>,
) -> Result<(), ServeError> {
    let runtime =
        Builder::new_current_thread().enable_all().thread_name("worker").thread_stack_size(STACK_BYTES).build()?;
    let logs = runtime.block_on(async {
        signals::survive_file_size_limit()?;
        Logs::start(settings.log_format)
    })?;
    let outcome = work(&runtime);
    runtime.block_on(logs.finish());
    runtime.shutdown_timeout(GRACE_PERIOD);
    outcome
}

/// Gives `work` the threads that serve connections, and ends them when it returns.
pub(crate) fn with_threads(work: impl FnOnce(&[Handle]) -> Result<(), ServeError>) -> Result<(), ServeError> {
    std::thread::scope(|scope| {
        let stop = CancellationToken::new();
        let _stop_on_return = stop.drop_guard_ref();
        work(&transport::start_threads(scope, &stop)?)
    })
}

/// The port of `--listen`, once it is bound.
pub(crate) struct Port<'a> {
    pub(crate) address: SocketAddr,
    /// Cancelling it has the effect of SIGTERM.
    pub(crate) stop: CancellationToken,
    listener: TcpListener,
    signals: Signals,
    open_connections: Quota,
    settings: &'a Settings,
    registry: &'a Arc<Registry>,
    shutdown: &'a Shutdown,
}

impl<'a> Port<'a> {
    pub(crate) async fn bind(
        address: SocketAddr,
        settings: &'a Settings,
        registry: &'a Arc<Registry>,
        shutdown: &'a Shutdown,
    ) -> Result<Self, ServeError> {
        let signals = Signals::watch()?;
        let (listener, address) = transport::bind("--listen", address).await?;
        let open_connections = Quota::new("connections", settings.max_connections.get() as usize, registry);
        let stop = CancellationToken::new();
        Ok(Self { address, stop, listener, signals, open_connections, settings, registry, shutdown })
    }

    /// Serves `--metrics-listen` too, if it is given. `restrict` gets that port's address and routes.
    pub(crate) async fn serve_metrics(
        &self,
        restrict: impl FnOnce(SocketAddr, Router) -> Router,
    ) -> Result<(), ServeError> {
        let Some(address) = self.settings.metrics_listen else { return Ok(()) };
        let (listener, address) = transport::bind("--metrics-listen", address).await?;
        let router = restrict(address, probes::router(self.registry.clone(), self.shutdown.clone()));
        tokio::spawn(transport::serve_metrics(listener, router, self.registry.clone()));
        tracing::info!("metrics on {address}");
        Ok(())
    }

    /// Serves until SIGTERM or Ctrl-C, and then drains. Each thread gets a service of its own.
    pub(crate) async fn serve<S: HttpService>(
        self,
        threads: &[Handle],
        tls: Option<TlsAcceptor>,
        buffering: Buffering,
        new_service: impl Fn() -> S,
    ) {
        let Self { stop, listener, mut signals, open_connections, settings, shutdown, .. } = self;
        let connections = || Connections {
            service: new_service(),
            buffering,
            draining: shutdown.draining.clone(),
            tls: tls.clone(),
            max_age: Duration::from_secs(settings.max_connection_age_seconds.into()),
        };
        let threads: Vec<_> = threads.iter().map(|thread| (thread, Arc::new(connections()))).collect();
        tokio::select! {
            () = transport::feed(&threads, listener, &open_connections) => {}
            () = signals.next() => {}
            () = stop.cancelled() => {}
        }
        tracing::info!(seconds = settings.drain_seconds, "draining");
        shutdown.draining.cancel();
        tokio::select! {
            () = all_closed(&open_connections) => {}
            () = sleep(Duration::from_secs(settings.drain_seconds.into())) => {}
            () = signals.next() => {}
        }
        shutdown.closing.cancel();
        if timeout(GRACE_PERIOD, all_closed(&open_connections)).await.is_err() {
            tracing::warn!("closing connections that are still open");
        }
    }
}

async fn all_closed(connections: &Quota) {
    while !connections.is_unused() {
        sleep(DRAIN_CHECK).await;
    }
}
