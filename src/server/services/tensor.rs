//! TensorService.

use tonic::{Request, Response, Status, Streaming};

use super::{Outcome, Services};
use crate::engine;
use crate::server::{catalog, limits, questions};
use crate::wire::pb;
use crate::wire::pb::tensor_service_server::TensorService;

#[tonic::async_trait]
impl TensorService for Services {
    type StreamQueryStream = tokio_stream::Once<Result<pb::StreamQueryResponse, Status>>;

    async fn create_tensor(&self, request: Request<pb::CreateTensorRequest>) -> Outcome<pb::CreateTensorResponse> {
        self.catalog(catalog::create_tensor(&self.context(&request), request.into_inner())).await
    }

    async fn batch_create_tensors(
        &self,
        request: Request<pb::BatchCreateTensorsRequest>,
    ) -> Outcome<pb::BatchCreateTensorsResponse> {
        self.catalog(catalog::batch_create_tensors(&self.context(&request), request.into_inner())).await
    }

    async fn list_tensors(&self, request: Request<pb::ListTensorsRequest>) -> Outcome<pb::ListTensorsResponse> {
        self.catalog(catalog::list_tensors(&self.context(&request), request.into_inner())).await
    }

    async fn summarize_tensors(
        &self,
        request: Request<pb::SummarizeTensorsRequest>,
    ) -> Outcome<pb::SummarizeTensorsResponse> {
        self.catalog(catalog::summarize_tensors(&self.context(&request), request.into_inner())).await
    }

    async fn delete_tensor(&self, request: Request<pb::DeleteTensorRequest>) -> Outcome<pb::DeleteTensorResponse> {
        self.catalog(catalog::delete_tensor(&self.context(&request), request.into_inner())).await
    }

    async fn purge_tensors(&self, request: Request<pb::PurgeTensorsRequest>) -> Outcome<pb::PurgeTensorsResponse> {
        self.catalog(catalog::purge_tensors(&self.context(&request), request.into_inner())).await
    }

    async fn describe(&self, request: Request<pb::DescribeRequest>) -> Outcome<pb::DescribeResponse> {
        self.ask(&request).await
    }

    async fn get_shape(&self, request: Request<pb::GetShapeRequest>) -> Outcome<pb::GetShapeResponse> {
        self.ask(&request).await
    }

    async fn get_strides(&self, request: Request<pb::GetStridesRequest>) -> Outcome<pb::GetStridesResponse> {
        self.ask(&request).await
    }

    async fn get_dtype(&self, request: Request<pb::GetDtypeRequest>) -> Outcome<pb::GetDtypeResponse> {
        self.ask(&request).await
    }

    async fn get_nbytes(&self, request: Request<pb::GetNbytesRequest>) -> Outcome<pb::GetNbytesResponse> {
        self.ask(&request).await
    }

    async fn validate_expand(
        &self,
        request: Request<pb::ValidateExpandRequest>,
    ) -> Outcome<pb::ValidateExpandResponse> {
        self.ask(&request).await
    }

    async fn evaluate(&self, request: Request<pb::EvaluateRequest>) -> Outcome<pb::EvaluateResponse> {
        self.ask(&request).await
    }

    async fn query(&self, request: Request<pb::QueryRequest>) -> Outcome<pb::QueryResponse> {
        self.ask(&request).await.inspect(|response| self.count_failures(&response.get_ref().answers))
    }

    /// Intake calls this once for each message of the caller's stream.
    async fn stream_query(
        &self,
        mut request: Request<Streaming<pb::StreamQueryRequest>>,
    ) -> Outcome<Self::StreamQueryStream> {
        let message = request.get_mut().message().await?.unwrap_or_default();
        let response = self.ask(&request.map(|_| message)).await?;
        self.count_failures(&response.get_ref().answers);
        Ok(response.map(|response| tokio_stream::once(Ok(response))))
    }

    async fn get_capabilities(&self, _: Request<pb::GetCapabilitiesRequest>) -> Outcome<pb::GetCapabilitiesResponse> {
        let limits = questions::engine_limits().chain(catalog::limits()).chain(limits::reported());
        Ok(Response::new(pb::GetCapabilitiesResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            limits: limits.map(|(name, limit)| (name.into(), limit)).collect(),
            ops: engine::op_signatures().collect(),
        }))
    }
}

impl Services {
    fn count_failures(&self, answers: &[pb::Answer]) {
        self.metrics.count_failed_questions(answers.iter().filter_map(|answer| match &answer.kind {
            Some(pb::answer::Kind::Error(error)) => Some(error.reason()),
            _ => None,
        }));
    }
}
