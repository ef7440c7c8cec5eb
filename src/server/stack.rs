//! The tower stack that every call passes through.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::TryFutureExt;
use tonic::service::Routes;
use tower::{ServiceBuilder, ServiceExt};

use super::hosts::AllowedHosts;
use super::layers::admission::{Admission, admit};
use super::layers::auth::{Tokens, authorize};
use super::layers::middleware::{Next, from_fn};
use super::layers::{deadline, delivery, guard, offload, report, rescue, stream_buffers};
use super::resources::{Buffers, Shutdown, Workers};
use super::telemetry::Metrics;

/// The state that the layers share. Workers may go on using it after their calls have ended, so it is made once and
/// lives as long as the process.
pub(crate) struct Stack {
    tokens: Option<Tokens>,
    pub(super) hosts: AllowedHosts,
    admission: Admission,
    pub(super) buffers: Buffers,
    pub(super) workers: Workers,
    pub(super) shutdown: Shutdown,
    metrics: Arc<Metrics>,
}

impl Stack {
    pub(super) fn new(
        tokens: Option<Tokens>,
        hosts: AllowedHosts,
        metrics: Arc<Metrics>,
        shutdown: Shutdown,
    ) -> &'static Self {
        let admission = Admission::new(shutdown.clone(), &metrics);
        let buffers = Buffers::new(&metrics);
        let workers = Workers::new(&metrics);
        Box::leak(Box::new(Self { tokens, hosts, admission, buffers, workers, shutdown, metrics }))
    }

    /// Wraps tonic's services in the layers. The services hold the store, which must be dropped when the server stops,
    /// so they are no part of `self`.
    pub(super) fn around(&'static self, services: Routes) -> Next<Infallible> {
        let services = Next::new(move |request| services.clone().oneshot(request).map_err(|never| match never {}));
        ServiceBuilder::new()
            // Outermost, so that every refusal below gets its span and its metrics.
            .layer(from_fn(|request, next| report::report(&self.metrics, request, next)))
            // From here down, a service or a body fails with a `Status`.
            .layer(from_fn(rescue::rescue))
            // Before admission, so that a caller with no token takes nothing from those who have one.
            .layer(from_fn(|request, next| authorize(self.tokens.as_ref(), &self.hosts, request, next)))
            .layer(from_fn(|request, next| admit(&self.admission, request, next)))
            // Above the rest, so that time spent receiving and queueing counts.
            .layer(from_fn(deadline::enforce))
            // From here down, a call may be running on a worker.
            .layer(from_fn(|request, next| offload::offload(&self.workers, &self.buffers, request, next)))
            // Below `offload`, so that a large response is encoded on the call's worker.
            .layer(from_fn(|request, next| delivery::deliver(&self.buffers, request, next)))
            // From here down, each frame of a request's body is one whole message.
            .layer(from_fn(|request, next| guard::guard(&self.buffers, request, next)))
            // Innermost, so that it sees each message at the size that tonic does.
            .layer(from_fn(|request, next| stream_buffers::count(&self.buffers, request, next)))
            .service(services)
    }
}
