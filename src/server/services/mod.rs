//! The gRPC services: thin glue between tonic and `questions` or `catalog`.

mod context;
mod profiler;
mod recordings;
mod routes;
mod signature;
mod standard;
mod tensor;

use std::sync::Arc;
use std::time::Instant;

use tonic::{Request, Response, Status};

pub(super) use self::context::Context;
use self::recordings::Recordings;
pub(super) use self::routes::{Effort, Refusal, Routes};
pub(super) use self::standard::Health;
use super::StartError;
use super::limits::MAX_REQUEST_BYTES;
use super::questions::Ask;
use super::telemetry::Metrics;
use crate::store::{Store, Wanted};
use crate::wire::Failure;
use crate::wire::pb::Reason;
use crate::wire::pb::profiler_service_server::ProfilerServiceServer;
use crate::wire::pb::signature_service_server::SignatureServiceServer;
use crate::wire::pb::tensor_service_server::TensorServiceServer;

type Outcome<T> = Result<Response<T>, Status>;

pub(super) fn routes(store: Store, health: &Health, metrics: Arc<Metrics>) -> Result<Routes, StartError> {
    let services = Arc::new(Services { store, recordings: Arc::new(Recordings::new(&metrics)), metrics });
    Ok(standard::routes(health)
        .map_err(|error| StartError(format!("cannot start reflection: {error}")))?
        .with(TensorServiceServer::from_arc(services.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .with(SignatureServiceServer::from_arc(services.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .with(ProfilerServiceServer::from_arc(services).max_decoding_message_size(MAX_REQUEST_BYTES)))
}

struct Services {
    store: Store,
    recordings: Arc<Recordings>,
    metrics: Arc<Metrics>,
}

impl Services {
    async fn ask<Q: Ask>(&self, request: &Request<Q>) -> Outcome<Q::Answer> {
        let question = request.get_ref();
        let mut wanted = Wanted::default();
        question.wanted(&mut wanted);
        let stored = if wanted.is_empty() {
            Ok(Default::default())
        } else {
            Box::pin(self.use_store("fetch", async { Ok(self.store.fetch(&wanted).await?) })).await
        };
        let answer =
            context::run(&self.recordings, Effort::of(request), stored.as_ref(), |session| question.answer(session));
        Ok(Response::new(answer?))
    }

    /// For a call of the catalog, which intake always gives a worker.
    fn context<R>(&self, request: &Request<R>) -> Context {
        let deadline = Effort::of(request).deadline;
        Context { store: self.store.clone(), deadline, recordings: self.recordings.clone() }
    }

    async fn catalog<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Outcome<T> {
        Ok(Response::new(self.use_store("catalog", call).await.map_err(Refusal::Failed)?))
    }

    async fn use_store<T>(
        &self,
        operation: &'static str,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let start = self.metrics.is_on.then(Instant::now);
        let outcome = call.await;
        if let Some(start) = start {
            let is_fault =
                |reason: &Reason| matches!(reason, Reason::StoreUnavailable | Reason::StoreFull | Reason::Internal);
            self.metrics.count_store_use(
                operation,
                outcome.as_ref().err().map(Failure::reason).filter(is_fault),
                start,
            );
        }
        outcome
    }
}
