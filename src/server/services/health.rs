//! gRPC's health service.
//!
//! The protocol keeps a `Watch` of an unknown service open. tonic-health's server ends it, so we use only its messages.

use futures_util::stream::BoxStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::handlers::Outcome;
use crate::server::methods::DESCRIPTORS;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// Health does not depend on the store: questions about inline tensors work without it, and restarting the server
/// would not bring it back.
pub(super) struct Health {
    pub(super) draining: CancellationToken,
}

impl Health {
    fn status(&self, name: &str) -> ServingStatus {
        let is_whole_server = name.is_empty();
        let is_our_service = DESCRIPTORS
            .services()
            .any(|service| service.full_name() == name && service.package_name() == "tensormeta.v1");
        if !is_whole_server && !is_our_service {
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
        let draining = self.draining.clone();
        Ok(Response::new(Box::pin(async_stream::stream! {
            yield Ok(HealthCheckResponse { status: status.into() });
            if status == ServingStatus::Serving {
                draining.cancelled().await;
                yield Ok(HealthCheckResponse { status: ServingStatus::NotServing.into() });
            }
            // The admission layer ends the stream when the server stops.
            std::future::pending::<()>().await;
        })))
    }
}
