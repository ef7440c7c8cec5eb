//! Sends models to a server as one stream, which it stores whole or not at all.

use std::iter;

use crate::api::import::ImportPlan;
use crate::cli::client::Client;
use crate::cli::error::Result;
use crate::cli::model_file::progress_bar;
use crate::engine::Descriptor;
use crate::wire::{encode_spec, pb};

/// So few that a message is light work, which other callers' writes do not wait behind.
const TENSORS_PER_MESSAGE: usize = 500;
/// The timeout is granted once more for each so many tensors.
const TENSORS_PER_TIMEOUT: usize = 100_000;

pub(super) fn upload(
    client: &Client,
    plan: ImportPlan,
    signatures: Vec<pb::PutSignatureRequest>,
) -> Result<pb::ImportModelResponse> {
    let count = plan.tensor_count();
    let bar = progress_bar("importing")?;
    bar.set_length(count as u64);

    let opening = pb::ImportModelRequest { replace_prefix: plan.replace_prefix(), ..Default::default() };
    let signatures =
        signatures.into_iter().map(|one| pb::ImportModelRequest { signatures: vec![one], ..Default::default() });
    let records =
        plan.models.iter().map(|model| pb::ModelRecord { name: model.name.clone(), record: model.record.clone() });
    let records: Vec<_> =
        records.map(|one| pb::ImportModelRequest { models: vec![one], ..Default::default() }).collect();
    let mut unsent = plan.into_tensors().map(|(name, tensor)| create(name, &tensor));
    let sending = bar.clone();
    let tensors = iter::from_fn(move || {
        let tensors: Vec<_> = unsent.by_ref().take(TENSORS_PER_MESSAGE).collect();
        sending.inc(tensors.len() as u64);
        if tensors.is_empty() {
            sending.set_message("committing");
            return None;
        }
        Some(pb::ImportModelRequest { tensors, ..Default::default() })
    });
    let commit = pb::ImportModelRequest { commit: true, ..Default::default() };
    let messages =
        tokio_stream::iter(iter::once(opening).chain(signatures).chain(records).chain(tensors).chain([commit]));
    let timeouts = u32::try_from(1 + count / TENSORS_PER_TIMEOUT).unwrap_or(u32::MAX);
    let response = client.call_within(timeouts, client.tensors().import_model(messages));
    bar.finish_and_clear();
    response
}

fn create(name: String, tensor: &Descriptor) -> pb::CreateTensorRequest {
    // The layout is the default one, so it need not be sent.
    let pb::TensorSpec { dtype, shape, .. } = encode_spec(tensor);
    let source = pb::tensor_ref::Source::Spec(Box::new(pb::TensorSpec { dtype, shape, ..Default::default() }));
    pb::CreateTensorRequest { name, tensor: Some(pb::TensorRef { source: Some(source), ..Default::default() }) }
}
