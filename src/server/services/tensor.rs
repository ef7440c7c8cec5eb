//! TensorService.

use futures_util::stream::BoxStream;
use tokio::time::timeout;
use tonic::{Request, Response, Status, Streaming};

use super::handlers::{Handlers, Outcome};
use crate::server::limits;
use crate::wire::pb::tensor_service_server::TensorService;
use crate::wire::{Failure, catalog, pb};
use crate::{api, engine};

#[tonic::async_trait]
impl TensorService for Handlers {
    type StreamQueryStream = BoxStream<'static, Result<pb::StreamQueryResponse, Status>>;

    async fn create_tensor(&self, request: Request<pb::CreateTensorRequest>) -> Outcome<pb::CreateTensorResponse> {
        self.catalog(catalog::create_tensor(&self.context(&request), request.into_inner())).await
    }

    async fn batch_create_tensors(
        &self,
        request: Request<pb::BatchCreateTensorsRequest>,
    ) -> Outcome<pb::BatchCreateTensorsResponse> {
        self.catalog(catalog::batch_create_tensors(&self.context(&request), request.into_inner())).await
    }

    async fn import_model(
        &self,
        request: Request<Streaming<pb::ImportModelRequest>>,
    ) -> Outcome<pb::ImportModelResponse> {
        let context = self.context(&request);
        let mut messages = request.into_inner();
        let mut import = api::catalog::OpenImport::default();
        while let Some(message) = next_import_message(&mut messages).await? {
            catalog::add_to_import(&context, &mut import, message).await?;
        }
        self.catalog(catalog::finish_import(&context, import)).await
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
        let response = self.ask(&request).await?;
        self.count_failures(&response.get_ref().answers);
        Ok(response)
    }

    async fn stream_query(
        &self,
        request: Request<Streaming<pb::StreamQueryRequest>>,
    ) -> Outcome<Self::StreamQueryStream> {
        let (_, call, mut queries) = request.into_parts();
        let handlers = self.clone();
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            while let Some(query) = queries.message().await? {
                let response = handlers.answer(&query, &call).await?;
                handlers.count_failures(&response.answers);
                // The stream may wait long for its reader, and nothing counts the memory of the query meanwhile.
                drop(query);
                yield response;
            }
        })))
    }

    async fn get_capabilities(&self, _: Request<pb::GetCapabilitiesRequest>) -> Outcome<pb::GetCapabilitiesResponse> {
        let limits = api::reported_limits().chain(api::catalog::reported_limits()).chain(limits::reported());
        Ok(Response::new(pb::GetCapabilitiesResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            limits: limits.map(|(name, limit)| (name.into(), limit)).collect(),
            ops: engine::op_signatures().collect(),
        }))
    }
}

/// An open import holds memory, so unlike other streams it may not rest for long between messages.
async fn next_import_message(
    messages: &mut Streaming<pb::ImportModelRequest>,
) -> Result<Option<pb::ImportModelRequest>, Status> {
    let Ok(message) = timeout(limits::MAX_TRANSFER, messages.message()).await else {
        let complaint =
            format!("the import's next message did not come within {:?}, so nothing is stored", limits::MAX_TRANSFER);
        return Err(Failure::new(pb::Reason::DeadlineExceeded, complaint).into());
    };
    message
}

impl Handlers {
    fn count_failures(&self, answers: &[pb::Answer]) {
        self.metrics.count_failed_questions(answers.iter().filter_map(|answer| match &answer.kind {
            Some(pb::answer::Kind::Error(error)) => Some(error.reason()),
            _ => None,
        }));
    }
}
