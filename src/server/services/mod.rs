//! The gRPC services: thin glue between tonic and `questions` or `catalog`.

mod profiler;
mod recordings;
mod routes;
mod standard;

use std::sync::Arc;

use tonic::{Response, Status};

use self::recordings::Recordings;
pub(super) use self::routes::{Effort, Refusal, Routes};
pub(super) use self::standard::Health;
use super::StartError;
use super::limits::MAX_REQUEST_BYTES;
use super::telemetry::Metrics;
use crate::store::Store;
use crate::wire::pb::profiler_service_server::ProfilerServiceServer;

type Outcome<T> = Result<Response<T>, Status>;

pub(super) fn routes(store: Store, health: &Health, metrics: Arc<Metrics>) -> Result<Routes, StartError> {
    let services = Arc::new(Services { store, recordings: Arc::new(Recordings::new(&metrics)), metrics });
    Ok(standard::routes(health)
        .map_err(|error| StartError(format!("cannot start reflection: {error}")))?
        .with(ProfilerServiceServer::from_arc(services).max_decoding_message_size(MAX_REQUEST_BYTES)))
}

struct Services {
    store: Store,
    recordings: Arc<Recordings>,
    metrics: Arc<Metrics>,
}
