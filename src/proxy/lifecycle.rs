//! Starting the proxy.

use std::convert::Infallible;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;

use super::calls::{Calls, Shared};
use super::config::Config;
use super::gate::Gate;
use super::metrics::Metrics;
use super::models::{self, Catalog};
use super::upstream::{Protocol, Target, Upstream};
use crate::serving::transport::{self, Buffering};
use crate::serving::{self, Port, Quota, ServeError, Shutdown};

const MAX_CALLS: usize = 4096;
const MAX_STREAMS: usize = 1024;

/// Serves until SIGTERM or Ctrl-C. Every setting is checked, and every model read, before a port is bound.
pub(crate) fn serve(config: &Config) -> Result<(), ServeError> {
    serving::run(&config.serving, |runtime| {
        allow_all_files();
        let metrics = forever(Metrics::new());
        let tls = transport::tls_acceptor(&config.serving)?;
        let http = forever(Target::new(Protocol::Http, &config.upstreams, metrics)?);
        let grpc = forever(Target::new(Protocol::Grpc, &config.upstreams, metrics)?);
        let catalog = forever(Catalog::new(metrics, config.limits.memory.is_some()));
        models::follow(&config.sources, catalog)?;
        serving::with_threads(|threads| runtime.block_on(listen(config, threads, tls, [http, grpc], catalog)))?;
        tracing::info!("stopped");
        Ok(())
    })
}

async fn listen(
    config: &Config,
    threads: &[Handle],
    tls: Option<TlsAcceptor>,
    [http, grpc]: [&'static Target; 2],
    catalog: &'static Catalog,
) -> Result<(), ServeError> {
    let metrics = catalog.metrics;
    let shutdown = Shutdown::default();
    let shared = forever(Shared {
        gate: Gate::new(catalog, config.policy, config.limits, metrics, shutdown.closing.clone()),
        open_calls: Quota::new("calls", MAX_CALLS, &metrics.registry),
        open_streams: Quota::new("streams", MAX_STREAMS, &metrics.registry),
        shutdown,
        metrics: config.serving.metrics_listen.map(|_| metrics),
    });
    let port = Port::bind(config.listen, &config.serving, &metrics.registry, &shared.shutdown).await?;
    port.serve_metrics(|_, probes| probes).await?;
    let version = env!("CARGO_PKG_VERSION");
    let observe = config.policy.only_observes;
    tracing::info!(
        version,
        tls = tls.is_some(),
        observe,
        memory = config.limits.memory,
        "listening on {}",
        port.address
    );
    let new_service = || {
        let calls = forever(Calls { shared, http: Upstream::new(http), grpc: Upstream::new(grpc) });
        tower::service_fn(move |request| calls.serve(request).map(Ok::<_, Infallible>))
    };
    port.serve(threads, tls, Buffering::TENSORS, new_service).await;
    Ok(())
}

/// For what is made once, and used by tasks and threads that outlive their calls.
fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Each HTTP request in flight has a connection to the server too, so the usual 1,024 open files are not enough.
#[cfg(unix)]
fn allow_all_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
}

#[cfg(windows)]
fn allow_all_files() {}
