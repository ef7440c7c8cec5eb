//! tonic's generated services. Each method hands its request to `wire`, and so to `api`.

mod graph;
mod graph_share;
mod handlers;
mod health;
mod loading;
mod model;
mod profiler;
mod recordings;
mod reflection;
mod signature;
mod sources;
mod tensor;

use std::sync::Arc;

use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::pb::{v1, v1alpha};

use self::handlers::Handlers;
use self::health::Health;
use self::reflection::Reflection;
pub(super) use self::sources::Sources;
use super::resources::Shutdown;
use super::telemetry::Metrics;
use crate::store::Store;
use crate::wire::pb::graph_service_server::GraphServiceServer;
use crate::wire::pb::model_service_server::ModelServiceServer;
use crate::wire::pb::profiler_service_server::ProfilerServiceServer;
use crate::wire::pb::signature_service_server::SignatureServiceServer;
use crate::wire::pb::tensor_service_server::TensorServiceServer;

/// The guard layer has checked a message's size before tonic sees it.
const ANY_SIZE: usize = usize::MAX;

pub(super) fn routes(store: Store, sources: Sources, shutdown: &Shutdown, metrics: Arc<Metrics>) -> Routes {
    let handlers = Arc::new(Handlers::new(store, sources, metrics));
    Routes::new(TensorServiceServer::from_arc(handlers.clone()).max_decoding_message_size(ANY_SIZE))
        .add_service(SignatureServiceServer::from_arc(handlers.clone()).max_decoding_message_size(ANY_SIZE))
        .add_service(GraphServiceServer::from_arc(handlers.clone()).max_decoding_message_size(ANY_SIZE))
        .add_service(ModelServiceServer::from_arc(handlers.clone()).max_decoding_message_size(ANY_SIZE))
        .add_service(ProfilerServiceServer::from_arc(handlers).max_decoding_message_size(ANY_SIZE))
        .add_service(HealthServer::new(Health { draining: shutdown.draining.clone() }))
        .add_service(v1::server_reflection_server::ServerReflectionServer::new(Reflection))
        .add_service(v1alpha::server_reflection_server::ServerReflectionServer::new(Reflection))
        .prepare()
}
