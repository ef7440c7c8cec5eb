//! The calls that store, list and delete.

use std::collections::BTreeMap;

use prost::Message;

use super::answers::encode_named_tensor;
use super::compare::encode_comparisons;
use super::failure::Failure;
use super::stated::tensor_ref;
use crate::api::catalog::{self, Context, ImportPart, NewSignature, NewTensor, OpenImport, PageRequest};
use crate::api::{NamedTensor, SignatureFields};
use crate::encoding::pb;
use crate::encoding::spec::encode_spec;
use crate::encoding::values::{encode_diagnostic, encode_totals};
use crate::engine::Totals;

fn new_tensor(request: &pb::CreateTensorRequest) -> NewTensor<'_> {
    NewTensor { name: &request.name, tensor: tensor_ref(request.tensor.as_ref()) }
}

fn new_signature(request: &pb::PutSignatureRequest) -> NewSignature<'_> {
    let signature = request.signature.as_ref().map(|signature| signature as &dyn SignatureFields);
    NewSignature { name: &request.name, signature }
}

pub(crate) async fn create_tensor(
    context: &Context,
    request: pb::CreateTensorRequest,
) -> Result<pb::CreateTensorResponse, Failure> {
    let (name, tensor) = catalog::create_tensor(context, new_tensor(&request)).await?;
    Ok(pb::CreateTensorResponse { name, spec: Some(encode_spec(&tensor)) })
}

pub(crate) async fn batch_create_tensors(
    context: &Context,
    request: pb::BatchCreateTensorsRequest,
) -> Result<pb::BatchCreateTensorsResponse, Failure> {
    let tensors: Vec<_> = request.requests.iter().map(new_tensor).collect();
    let batch = catalog::prepare_batch(context, &tensors, &request.replace_prefix).await?;
    // The request takes more memory than its rows, and the wait for the store may be long.
    drop(tensors);
    drop(request);
    Ok(pb::BatchCreateTensorsResponse { stored: batch.commit(context).await? as i64 })
}

pub(crate) async fn add_to_import(
    context: &Context,
    import: &mut OpenImport,
    message: pb::ImportModelRequest,
) -> Result<(), Failure> {
    let part = ImportPart {
        replace_prefix: &message.replace_prefix,
        tensors: message.tensors.iter().map(new_tensor).collect(),
        signatures: message.signatures.iter().map(new_signature).collect(),
        models: message.models.iter().map(|model| (&*model.name, &*model.record)).collect(),
        is_last: message.commit,
    };
    Ok(import.add(context, part).await?)
}

pub(crate) async fn finish_import(context: &Context, import: OpenImport) -> Result<pb::ImportModelResponse, Failure> {
    let (stored, comparisons) = import.finish(context).await?;
    Ok(pb::ImportModelResponse { stored: stored as i64, comparisons: encode_comparisons(comparisons) })
}

pub(crate) async fn list_tensors(
    context: &Context,
    request: pb::ListTensorsRequest,
) -> Result<pb::ListTensorsResponse, Failure> {
    let page = PageRequest { prefix: &request.prefix, size: request.page_size, token: &request.page_token };
    let page = catalog::list_tensors(context, page, page_item).await?;
    Ok(pb::ListTensorsResponse { tensors: page.items, next_page_token: page.next_token })
}

/// A tensor of a page, with the bytes that it adds to the response.
fn page_item(tensor: NamedTensor) -> (pb::NamedTensor, usize) {
    let message = encode_named_tensor(tensor);
    let length = message.encoded_len();
    (message, 1 + prost::length_delimiter_len(length) + length)
}

pub(crate) async fn summarize_tensors(
    context: &Context,
    request: pb::SummarizeTensorsRequest,
) -> Result<pb::SummarizeTensorsResponse, Failure> {
    let summary = catalog::summarize_tensors(context, &request.prefix, request.group_depth).await?;
    let response = pb::SummarizeTensorsResponse {
        total: Some(encode_totals(&summary.total)),
        by_dtype: encode_each(summary.by_dtype),
        by_group: encode_each(summary.by_group),
        diagnostics: summary.diagnostics.into_iter().map(encode_diagnostic).collect(),
    };
    catalog::check_summary_bytes(response.encoded_len(), request.group_depth)?;
    Ok(response)
}

pub(super) fn encode_each(totals: BTreeMap<impl Into<String>, Totals>) -> BTreeMap<String, pb::TensorTotals> {
    totals.into_iter().map(|(key, totals)| (key.into(), encode_totals(&totals))).collect()
}

pub(crate) async fn delete_tensor(
    context: &Context,
    request: pb::DeleteTensorRequest,
) -> Result<pb::DeleteTensorResponse, Failure> {
    catalog::delete_tensor(context, &request.name, request.allow_missing).await?;
    Ok(pb::DeleteTensorResponse {})
}

pub(crate) async fn purge_tensors(
    context: &Context,
    request: pb::PurgeTensorsRequest,
) -> Result<pb::PurgeTensorsResponse, Failure> {
    Ok(pb::PurgeTensorsResponse { deleted: catalog::purge_tensors(context, &request.prefix).await? as i64 })
}

pub(crate) async fn put_signature(
    context: &Context,
    request: pb::PutSignatureRequest,
) -> Result<pb::PutSignatureResponse, Failure> {
    let saved = catalog::put_signature(context, new_signature(&request)).await?;
    Ok(pb::PutSignatureResponse { signature: Some(saved.into()) })
}

pub(crate) async fn get_signature(
    context: &Context,
    request: pb::GetSignatureRequest,
) -> Result<pb::GetSignatureResponse, Failure> {
    Ok(pb::GetSignatureResponse { signature: Some(catalog::get_signature(context, &request.name).await?.into()) })
}

pub(crate) async fn list_signatures(
    context: &Context,
    request: pb::ListSignaturesRequest,
) -> Result<pb::ListSignaturesResponse, Failure> {
    let page = PageRequest { prefix: &request.prefix, size: request.page_size, token: &request.page_token };
    let page = catalog::list_signatures(context, page).await?;
    Ok(pb::ListSignaturesResponse { names: page.items, next_page_token: page.next_token })
}

pub(crate) async fn delete_signature(
    context: &Context,
    request: pb::DeleteSignatureRequest,
) -> Result<pb::DeleteSignatureResponse, Failure> {
    catalog::delete_signature(context, &request.name, request.allow_missing).await?;
    Ok(pb::DeleteSignatureResponse {})
}
