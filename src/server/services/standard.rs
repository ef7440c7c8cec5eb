//! gRPC's own services: health and reflection.

use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_reflection::server::{Builder, Error};

use super::Routes;
use crate::server::methods::DESCRIPTOR_SETS;
use crate::wire::pb::{profiler_service_server, signature_service_server, tensor_service_server};

/// The empty name is the whole server.
const HEALTH_NAMES: [&str; 4] = [
    "",
    tensor_service_server::SERVICE_NAME,
    signature_service_server::SERVICE_NAME,
    profiler_service_server::SERVICE_NAME,
];

/// Never asks the store: without it inline questions still work, and a restart would not bring it back.
pub(in crate::server) struct Health(HealthReporter);

impl Health {
    pub(in crate::server) async fn serving() -> Self {
        let health = Self(HealthReporter::new());
        health.set(ServingStatus::Serving).await;
        health
    }

    pub(in crate::server) async fn stop_serving(&self) {
        self.set(ServingStatus::NotServing).await;
    }

    async fn set(&self, status: ServingStatus) {
        for name in HEALTH_NAMES {
            self.0.set_service_status(name, status).await;
        }
    }
}

pub(super) fn routes(health: &Health) -> Result<Routes, Error> {
    let reflection =
        || DESCRIPTOR_SETS.into_iter().fold(Builder::configure(), Builder::register_encoded_file_descriptor_set);
    Ok(Routes::default()
        .with(HealthServer::new(HealthService::from_health_reporter(health.0.clone())))
        .with(reflection().build_v1()?)
        .with(reflection().build_v1alpha()?))
}
