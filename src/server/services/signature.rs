//! SignatureService.

use tonic::Request;

use super::handlers::{Handlers, Outcome};
use crate::wire::pb::signature_service_server::SignatureService;
use crate::wire::{catalog, pb};

#[tonic::async_trait]
impl SignatureService for Handlers {
    async fn put_signature(&self, request: Request<pb::PutSignatureRequest>) -> Outcome<pb::PutSignatureResponse> {
        self.catalog(catalog::put_signature(&self.context(&request), request.into_inner())).await
    }

    async fn get_signature(&self, request: Request<pb::GetSignatureRequest>) -> Outcome<pb::GetSignatureResponse> {
        self.catalog(catalog::get_signature(&self.context(&request), request.into_inner())).await
    }

    async fn list_signatures(
        &self,
        request: Request<pb::ListSignaturesRequest>,
    ) -> Outcome<pb::ListSignaturesResponse> {
        self.catalog(catalog::list_signatures(&self.context(&request), request.into_inner())).await
    }

    async fn delete_signature(
        &self,
        request: Request<pb::DeleteSignatureRequest>,
    ) -> Outcome<pb::DeleteSignatureResponse> {
        self.catalog(catalog::delete_signature(&self.context(&request), request.into_inner())).await
    }

    async fn check_inputs(&self, request: Request<pb::CheckInputsRequest>) -> Outcome<pb::CheckInputsResponse> {
        self.ask(&request).await
    }
}
