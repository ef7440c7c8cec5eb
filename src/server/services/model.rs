//! ModelService.

use tonic::{Request, Response};

use super::handlers::{Handlers, Outcome};
use super::loading::Loader;
use crate::api::LoadedModel;
use crate::api::catalog::model_name;
use crate::engine::{Error, Overrides};
use crate::formats::{OnnxFile, find_onnx, unless_source_failed};
use crate::store::Snapshot;
use crate::wire::model::{self, ModelSource, decode_source, encode_origin};
use crate::wire::pb::model_service_server::ModelService;
use crate::wire::{Failure, pb};

#[tonic::async_trait]
impl ModelService for Handlers {
    async fn inspect_model(&self, request: Request<pb::InspectModelRequest>) -> Outcome<pb::InspectModelResponse> {
        let (_, call, request) = request.into_parts();
        let loaded = self.model(&call, request.model.as_ref(), "model").await?;
        let response = self
            .runner(&call)
            .run(Ok(&Snapshot::default()), |session| model::answer_inspect(session, &loaded, &request));
        Ok(Response::new(response?))
    }

    async fn fit_model(&self, request: Request<pb::FitModelRequest>) -> Outcome<pb::FitModelResponse> {
        let (_, call, request) = request.into_parts();
        let question = model::decode_fit_request(&request).map_err(Failure::from)?;
        let loaded = self.model(&call, request.model.as_ref(), "model").await?;
        Ok(Response::new(model::answer_fit(&loaded, question, &request, &self.runner(&call).patience)?))
    }

    async fn analyze_model(&self, request: Request<pb::AnalyzeModelRequest>) -> Outcome<pb::AnalyzeModelResponse> {
        let (_, call, request) = request.into_parts();
        Ok(Response::new(analyze(&Loader::new(self, &call), &request).await?))
    }

    async fn check_model(&self, request: Request<pb::CheckModelRequest>) -> Outcome<pb::CheckModelResponse> {
        let (_, call, request) = request.into_parts();
        let loaded = self.model_to_check(&call, request.model.as_ref()).await?;
        let response =
            self.runner(&call).run(Ok(&Snapshot::default()), |session| model::answer_check(session, &loaded, &request));
        Ok(Response::new(response?))
    }

    async fn compare_models(&self, request: Request<pb::CompareModelsRequest>) -> Outcome<pb::CompareModelsResponse> {
        let (_, call, request) = request.into_parts();
        let question = model::decode_compare_request(&request).map_err(Failure::from)?;
        let old = self.model(&call, request.old.as_ref(), "old").await?;
        let new = self.model(&call, request.new.as_ref(), "new").await?;
        let loader = Loader::new(self, &call);
        let response = loader.analyze(|new_allowance| model::answer_compare(&old, &new, &question, new_allowance))?;
        Ok(Response::new(response?))
    }

    async fn import_from_source(
        &self,
        request: Request<pb::ImportFromSourceRequest>,
    ) -> Outcome<pb::ImportFromSourceResponse> {
        let context = self.context(&request);
        let (_, call, request) = request.into_parts();
        let name = model_name(&request.name).map_err(Failure::from)?;
        let (source, overrides) = decode_source(request.model.as_ref(), "model").map_err(Failure::from)?;
        if let ModelSource::Stored(_) = source {
            let advice = "a stored model cannot be imported again; give the uri in its origin";
            return Err(Failure::from(Error::field("model", advice)).into());
        }
        let loader = Loader::new(self, &call);
        let planning = async {
            let loaded = loader.read(source, &loader.locate(source)?, overrides)?;
            model::plan_import(&context, &request, loaded, name).await
        };
        let planned = loader.on_worker_for(source, planning).await?;
        self.catalog(model::store_import(&context, planned)).await
    }
}

async fn analyze(loader: &Loader<'_>, request: &pb::AnalyzeModelRequest) -> Result<pb::AnalyzeModelResponse, Failure> {
    let (source, overrides) = decode_source(request.model.as_ref(), "model")?;
    let overrides = Overrides { bindings: request.bindings.clone(), ..overrides };
    let analysing = async {
        let loaded = if let ModelSource::Stored(name) = source {
            loader.stored(name, overrides.with_bindings_as_ranges()).await?
        } else {
            let location = loader.locate(source)?;
            if let Some(onnx) = find_onnx(&location) {
                let file = unless_source_failed(&location, OnnxFile::read(&onnx))?;
                let analysis =
                    model::answer_analyze_onnx(&loader.runner, request, &file, &overrides, loader.has_room())?;
                let origin = Some(encode_origin(&Loader::origin(source, &location)));
                return Ok(pb::AnalyzeModelResponse { analysis: Some(analysis), origin, ..Default::default() });
            }
            loader.read(source, &location, overrides.with_bindings_as_ranges())?
        };
        let LoadedModel { model, origin, .. } = &loaded;
        Ok(pb::AnalyzeModelResponse {
            analysis: Some(model::answer_analyze_totals(request, model)?),
            origin: Some(encode_origin(origin)),
            no_signature_cause: if model.signature.is_none() { model.lack_of_signature() } else { String::new() },
        })
    };
    loader.on_worker_for(source, analysing).await
}
