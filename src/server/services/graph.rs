//! GraphService.

use std::sync::Arc;

use tonic::{Request, Response};

use super::graph_share::GraphShare;
use super::handlers::{Handlers, Outcome};
use crate::wire::pb::graph_service_server::GraphService;
use crate::wire::{answer_graph, pb};

#[tonic::async_trait]
impl GraphService for Handlers {
    async fn analyze_graph(&self, request: Request<pb::AnalyzeGraphRequest>) -> Outcome<pb::AnalyzeGraphResponse> {
        let share = Arc::new(GraphShare::of(request.extensions()));
        let supervisor = share.clone();
        let runner = self.runner(request.extensions());
        let outcome = answer_graph(&runner, request.get_ref(), move |held_bytes| supervisor.has_room(held_bytes));
        share.check_not_refused()?;
        Ok(Response::new(outcome?))
    }
}
