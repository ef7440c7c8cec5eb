//! The tower stack that every request passes through.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::Either;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::validate_request::ValidateRequestHeaderLayer;

use super::layers::{self, Authorize, CallQuotas, Tokens};
use super::resources::{Buffers, ConnectionState, Shutdown, Workers};
use super::telemetry::Metrics;
use super::web::{self, AllowedOrigins, Pages};

/// The state that the layers of all connections share.
pub(crate) struct Stack {
    routes: Routes,
    authorize: Authorize,
    origins: AllowedOrigins,
    quotas: Arc<CallQuotas>,
    buffers: Arc<Buffers>,
    workers: Arc<Workers>,
    metrics: Arc<Metrics>,
    shutdown: Shutdown,
}

impl Stack {
    pub(super) fn new(
        routes: Routes,
        tokens: Option<Tokens>,
        origins: AllowedOrigins,
        metrics: Arc<Metrics>,
        shutdown: Shutdown,
    ) -> Self {
        Self {
            routes,
            authorize: Authorize(tokens.map(Arc::new)),
            origins,
            quotas: Arc::new(CallQuotas::new(shutdown.clone(), &metrics)),
            buffers: Arc::new(Buffers::new(&metrics)),
            workers: Arc::new(Workers::new(&metrics)),
            metrics,
            shutdown,
        }
    }

    /// The service for one connection.
    pub(super) fn service(
        &self,
        connection: Arc<ConnectionState>,
    ) -> impl hyper::service::Service<Request<Incoming>, Response = Response<Body>, Error = Infallible, Future: Send> + use<>
    {
        let Self { quotas, buffers, workers, metrics, .. } = self;
        let grpc = ServiceBuilder::new()
            // Outermost, so that every refusal below gets its span and its metrics.
            .layer_fn(|inner| layers::report(inner, metrics.clone()))
            // Before admission, so that a caller with no token takes nothing from those who have one.
            .layer(ValidateRequestHeaderLayer::custom(self.authorize.clone()))
            // From here down, a service or a body fails with a `Status`.
            .layer_fn(|inner| layers::Rescue { inner })
            .layer_fn(|inner| layers::admit(inner, quotas.clone()))
            // Above the rest, so that time spent receiving and queueing counts.
            .layer_fn(layers::enforce_deadline)
            // From here down, a call may be running on a worker.
            .layer_fn(|inner| layers::offload(inner, workers.clone(), connection.clone()))
            .layer_fn(|inner| layers::deliver(inner, buffers.clone(), connection.clone()))
            // From here down, each frame of a request's body is one whole message.
            .layer_fn(|inner| layers::guard(inner, buffers.clone(), connection.clone()))
            .layer_fn(|inner| layers::count_stream_buffers(inner, buffers.clone()))
            .map_err(|never: Infallible| -> Status { match never {} })
            .service(self.routes.clone());

        // Each of these turns its protocol into gRPC, so all pass the same tokens, limits and metrics.
        let web = ServiceBuilder::new()
            .layer(ValidateRequestHeaderLayer::custom(self.origins.clone()))
            .layer(web::cors())
            .layer(ValidateRequestHeaderLayer::custom(Pages(self.shutdown.clone())))
            .layer_fn(|inner| web::connect(inner, buffers.clone(), workers.clone(), connection.clone()))
            .layer(tonic_web::GrpcWebLayer::new())
            .layer_fn(web::cut_up_for_base64)
            .service(grpc.clone());

        hyper::service::service_fn(move |request: Request<Incoming>| {
            let call = connection.begin_call(&request);
            let mut request = request.map(Body::new);
            request.extensions_mut().insert(connection.clone());
            let responding = if web::is_plain_grpc(&request) {
                Either::Left(grpc.clone().oneshot(request))
            } else {
                Either::Right(Box::pin(web.clone().oneshot(request)))
            };
            // The call is open until its response's body is dropped.
            responding.map_ok(|response| {
                response.map(|body| {
                    Body::new(body.inspect_frame(move |_| {
                        let _open = &call;
                    }))
                })
            })
        })
    }
}
