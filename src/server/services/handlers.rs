//! What the methods of our own services share: the store, the profiler, and the ways to answer.

use std::sync::Arc;
use std::time::Instant;

use tonic::{Extensions, Request, Response, Status};

use super::recordings::Recordings;
use crate::catalog::Context;
use crate::questions::{Question, Runner};
use crate::server::layers::Deadline;
use crate::server::limits::MODEST_BYTES;
use crate::server::resources::{ConnectionState, Job, Placement};
use crate::server::telemetry::Metrics;
use crate::store::{Snapshot, Store, StoredNames};
use crate::wire::Failure;
use crate::wire::pb::{self, Reason};

pub(super) type Outcome<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub(super) struct Handlers {
    store: Store,
    pub(super) recordings: Arc<Recordings>,
    pub(super) metrics: Arc<Metrics>,
}

impl Handlers {
    pub(super) fn new(store: Store, metrics: Arc<Metrics>) -> Self {
        Self { store, recordings: Arc::new(Recordings::new(&metrics)), metrics }
    }

    /// For a method whose request is a `Question`.
    pub(super) async fn ask<Q: Question>(&self, request: &Request<Q>) -> Outcome<Q::Answer> {
        Ok(Response::new(self.answer(request.get_ref(), request.extensions()).await?))
    }

    /// Tries the question where it is, with a small budget, and otherwise starts again on a worker.
    pub(super) async fn answer<Q: Question>(&self, question: &Q, call: &Extensions) -> Result<Q::Answer, Failure> {
        let (runner, placement) = (self.runner(call), Placement::of(call));
        if placement.job().is_none() {
            // The rows are read again after the wait for a worker, so that no waiting call holds any.
            let stored = self.fetch(question, call).await;
            if let Some(answer) = runner.try_quickly(stored.as_ref(), |session| question.answer(session)) {
                return answer;
            }
            drop(stored);
            placement.move_to(Some(Job::computing(MODEST_BYTES))).await;
        }
        runner.answer(self.fetch(question, call).await.as_ref(), question)
    }

    /// Tries a graph beside the other heavy questions, and if it outgrows them starts again as a bulk call.
    pub(super) async fn analyze(
        &self,
        request: &Request<pb::AnalyzeGraphRequest>,
    ) -> Outcome<pb::AnalyzeGraphResponse> {
        let (runner, placement) = (self.runner(request.extensions()), Placement::of(request.extensions()));
        if placement.job() != Some(Job::BULK)
            && let Some(outcome) = runner.try_analysis(request.get_ref())
        {
            return Ok(Response::new(outcome?));
        }
        placement.move_to(Some(Job::BULK)).await;
        Ok(Response::new(runner.analyze(request.get_ref())?))
    }

    /// For a method of the catalog. Its row in `methods` has put the call on a worker.
    pub(super) async fn catalog<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Outcome<T> {
        Ok(Response::new(self.use_store("catalog", call).await?))
    }

    pub(super) fn context<R>(&self, request: &Request<R>) -> Context {
        Context { store: self.store.clone(), runner: self.runner(request.extensions()) }
    }

    fn runner(&self, call: &Extensions) -> Runner {
        Runner { deadline: call.get().map(|Deadline(deadline)| *deadline), events: self.recordings.clone() }
    }

    async fn fetch(&self, question: &impl Question, call: &Extensions) -> Result<Snapshot, Failure> {
        let mut names = StoredNames::default();
        question.stored_names(&mut names);
        if names.is_empty() {
            return Ok(Snapshot::default());
        }
        names.asked = call.get::<Arc<ConnectionState>>().and_then(|connection| connection.last_read());
        // Boxed, so that the usual call has no room to keep for it.
        Box::pin(self.use_store("fetch", async { Ok(self.store.fetch(&names).await?) })).await
    }

    async fn use_store<T>(
        &self,
        operation: &'static str,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let start = self.metrics.is_on.then(Instant::now);
        let outcome = call.await;
        if let Some(start) = start {
            let reason = outcome.as_ref().err().map(Failure::reason);
            let fault = reason
                .filter(|reason| matches!(reason, Reason::StoreUnavailable | Reason::StoreFull | Reason::Internal));
            self.metrics.count_store_use(operation, fault, start);
        }
        outcome
    }
}
