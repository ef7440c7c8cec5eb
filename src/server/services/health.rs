//! gRPC's health service. tonic-health's own ends a `Watch` of an unknown service, which the protocol keeps open.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::handlers::Outcome;
use crate::server::methods::DESCRIPTORS;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// Never asks the store: without it inline questions still work, and a restart would not bring it back.
pub(super) struct Health {
    pub(super) draining: CancellationToken,
}

impl Health {
    /// The empty name is the whole server.
    fn status(&self, name: &str) -> ServingStatus {
        let service = DESCRIPTORS.services().find(|service| service.full_name() == name);
        if !name.is_empty() && service.is_none_or(|service| service.package_name() != "tensormeta.v1") {
            ServingStatus::ServiceUnknown
        } else if self.draining.is_cancelled() {
            ServingStatus::NotServing
        } else {
            ServingStatus::Serving
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Outcome<HealthCheckResponse> {
        let name = &request.get_ref().service;
        match self.status(name) {
            ServingStatus::ServiceUnknown => {
                Err(Failure::new(Reason::NotFound, format!("there is no service {name:?}")).subject("service").into())
            }
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Outcome<Self::WatchStream> {
        let status = self.status(&request.get_ref().service);
        let drain = (status == ServingStatus::Serving).then(|| self.draining.clone());
        let change = stream::iter(drain).then(CancellationToken::cancelled_owned).map(|()| ServingStatus::NotServing);
        let statuses = stream::iter([status]).chain(change).chain(stream::pending());
        Ok(Response::new(statuses.map(|status| Ok(HealthCheckResponse { status: status.into() })).boxed()))
    }
}
