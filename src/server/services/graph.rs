//! GraphService.

use tonic::Request;

use super::handlers::{Handlers, Outcome};
use crate::wire::pb;
use crate::wire::pb::graph_service_server::GraphService;

#[tonic::async_trait]
impl GraphService for Handlers {
    async fn analyze_graph(&self, request: Request<pb::AnalyzeGraphRequest>) -> Outcome<pb::AnalyzeGraphResponse> {
        self.analyze(&request).await
    }
}
