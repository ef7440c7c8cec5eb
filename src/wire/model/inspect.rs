//! `InspectModel`.

use prost::Message;

use super::source::encode_origin;
use crate::api::{LoadedModel, Model, Overview, Session, example_inputs, named_tensors};
use crate::encoding::pb;
use crate::encoding::signature::encode_signature;
use crate::encoding::values::{encode_diagnostic, encode_totals};
use crate::wire::answers::encode_named_tensor;
use crate::wire::catalog::encode_each;
use crate::wire::failure::Failure;

pub(crate) fn answer_inspect(
    session: &Session,
    LoadedModel { model, origin, .. }: &LoadedModel,
    request: &pb::InspectModelRequest,
) -> Result<pb::InspectModelResponse, Failure> {
    let example = if request.include_example { example_inputs(model)? } else { Vec::new() };
    let example = example.into_iter().map(|(name, text)| pb::InputText { name, text, ..Default::default() });
    let mut response = pb::InspectModelResponse {
        example_inputs: example.collect(),
        origin: Some(encode_origin(origin)),
        diagnostics: model.diagnostics.iter().cloned().map(encode_diagnostic).collect(),
        ..encode_overview(model)?
    };
    session.reserve(response.encoded_len() as u64)?;
    if request.include_tensors {
        for tensor in named_tensors(model) {
            let tensor = encode_named_tensor(tensor?);
            session.start_question()?;
            session.reserve(16 + tensor.encoded_len() as u64).map_err(|error| error.subject("include_tensors"))?;
            response.tensors.push(tensor);
        }
    }
    Ok(response)
}

/// All of the response but the tensors, the origin and the diagnostics.
pub(crate) fn encode_overview(model: &Model) -> Result<pb::InspectModelResponse, Failure> {
    let overview = Overview::of(model)?;
    Ok(pb::InspectModelResponse {
        total: overview.total.as_ref().map(encode_totals),
        signature: model.signature.as_ref().map(encode_signature),
        unnamed: overview.unnamed.as_ref().map(encode_totals),
        by_dtype: encode_each(overview.by_dtype),
        by_layer: encode_each(overview.by_layer),
        weight_nbytes: overview.weight_nbytes,
        runtimes: overview.runtimes.iter().map(|runtime| runtime.name().into()).collect(),
        context_length: overview.context_length,
        ..Default::default()
    })
}
