//! What the methods of our own services share: the store, the profiler, and the ways to answer.

use std::sync::Arc;
use std::time::Instant;

use tonic::{Extensions, Request, Response, Status};

use super::recordings::Recordings;
use super::sources::Sources;
use crate::api::catalog::{Context, StoredModel};
use crate::api::{self, Patience, Runner};
use crate::server::layers::deadline::Deadline;
use crate::server::layers::middleware::extension;
use crate::server::layers::offload::{Place, Placement};
use crate::server::limits::MODEST_BYTES;
use crate::server::resources::Job;
use crate::server::telemetry::Metrics;
use crate::store::{Snapshot, Store, StoredNames};
use crate::wire::{Failure, Question};

pub(super) type Outcome<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(super) struct Handlers {
    store: Store,
    pub(super) sources: Arc<Sources>,
    pub(super) recordings: Arc<Recordings>,
    pub(super) metrics: Arc<Metrics>,
}

impl Handlers {
    pub(super) fn new(store: Store, sources: Sources, metrics: Arc<Metrics>) -> Self {
        Self { store, sources: Arc::new(sources), recordings: Arc::new(Recordings::new(&metrics)), metrics }
    }

    /// Serves a unary method whose request is a `Question`.
    pub(super) async fn ask<Q: Question>(&self, request: &Request<Q>) -> Outcome<Q::Answer> {
        Ok(Response::new(self.answer(request.get_ref(), request.extensions()).await?))
    }

    /// On a connection's thread a question gets a small budget of steps. If it runs out, it starts again on a worker.
    pub(super) async fn answer<Q: Question>(&self, question: &Q, call: &Extensions) -> Result<Q::Answer, Failure> {
        let runner = self.runner(call);
        let placement = extension::<Placement>(call);
        if placement.place() == Place::Inline {
            let stored = self.fetch(question).await;
            if let Some(answer) = runner.try_quickly(stored.as_ref(), |session| question.answer(session)) {
                return answer;
            }
            // A call that waits for a worker must hold no stored rows, so they are fetched again after the wait.
            drop(stored);
            placement.move_to(Place::Worker(Job::computing(MODEST_BYTES))).await;
        }
        let stored = self.fetch(question).await;
        runner.run_within(question.max_steps(), stored.as_ref(), |session| question.answer(session))
    }

    /// Serves a method that stores, lists or deletes. The guard layer has already moved the call to a worker.
    pub(super) async fn catalog<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Outcome<T> {
        Ok(Response::new(self.use_store("catalog", call).await?))
    }

    pub(super) fn context<R>(&self, request: &Request<R>) -> Context {
        Context { store: self.store.clone(), runner: self.runner(request.extensions()) }
    }

    pub(super) fn runner(&self, call: &Extensions) -> Runner {
        let deadline = call.get().map(|Deadline(deadline)| *deadline);
        let patience = Patience { deadline, caller: extension::<Placement>(call).clone() };
        Runner { patience, events: self.recordings.clone() }
    }

    async fn fetch(&self, question: &impl Question) -> Result<Snapshot, api::Error> {
        let mut names = StoredNames::default();
        question.stored_names(&mut names);
        if names.is_empty() {
            return Ok(Snapshot::default());
        }
        self.use_store("fetch", async { Ok(self.store.fetch(&names).await?) }).await
    }

    pub(super) async fn fetch_model(&self, name: &str, wants_record: bool) -> Result<StoredModel, api::Error> {
        self.use_store("fetch", StoredModel::fetch(&self.store, name, wants_record)).await
    }

    /// Awaits a call to the store, and reports its time and outcome to the metrics.
    async fn use_store<T, E: Clone + Into<Failure>>(
        &self,
        operation: &'static str,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let start = Instant::now();
        let outcome = call.await;
        let reason = outcome.as_ref().err().map(|error| error.clone().into().reason());
        self.metrics.count_store_use(operation, reason, start);
        outcome
    }
}
