//! GraphService.

use tonic::{Request, Response};

use super::handlers::{Handlers, Outcome};
use crate::server::layers::middleware::extension;
use crate::server::layers::offload::Placement;
use crate::server::resources::Job;
use crate::wire::pb;
use crate::wire::pb::graph_service_server::GraphService;

#[tonic::async_trait]
impl GraphService for Handlers {
    /// Tries a graph beside the other heavy questions, and if it outgrows them starts again as a bulk call.
    async fn analyze_graph(&self, request: Request<pb::AnalyzeGraphRequest>) -> Outcome<pb::AnalyzeGraphResponse> {
        let runner = self.runner(request.extensions());
        let placement = extension::<Placement>(request.extensions());
        if placement.job() != Some(Job::BULK)
            && let Some(outcome) = runner.try_analysis(request.get_ref())
        {
            return Ok(Response::new(outcome?));
        }
        placement.move_to(Some(Job::BULK)).await;
        Ok(Response::new(runner.analyze(request.get_ref())?))
    }
}
