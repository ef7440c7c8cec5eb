//! Sends models to a server as one stream, which it stores whole or not at all.

use std::iter;

use super::names::storable;
use crate::cli::client::Client;
use crate::cli::error::Result;
use crate::cli::model_file::progress_bar;
use crate::cli::output::units::counted;
use crate::cli::output::{NOTICE, remark};
use crate::engine::Descriptor;
use crate::formats::Model;
use crate::wire::{encode_spec, pb};

/// So few that a message is light work, which other callers' writes do not wait behind.
const TENSORS_PER_MESSAGE: usize = 500;
/// The timeout is granted once more for each so many tensors.
const TENSORS_PER_TIMEOUT: usize = 100_000;

pub(super) struct Upload {
    pub(super) replace_prefix: String,
    pub(super) signatures: Vec<pb::PutSignatureRequest>,
    /// Each with the name that its tensors go under.
    pub(super) models: Vec<(String, Model)>,
}

impl Upload {
    pub(super) fn send(self, client: &Client) -> Result<pb::ImportModelResponse> {
        let Self { replace_prefix, signatures, models } = self;
        let count: usize = models.iter().map(|(_, model)| model.tensors.len()).sum();
        models.iter().for_each(|(name, model)| warn_of_renamed(name, model));
        let bar = progress_bar("importing")?;
        bar.set_length(count as u64);

        let opening = pb::ImportModelRequest { replace_prefix, ..Default::default() };
        let signatures =
            signatures.into_iter().map(|one| pb::ImportModelRequest { signatures: vec![one], ..Default::default() });
        let mut rest = models.into_iter().flat_map(|(name, model)| tensors_of(name, model));
        let sending = bar.clone();
        let tensors = iter::from_fn(move || {
            let tensors: Vec<_> = rest.by_ref().take(TENSORS_PER_MESSAGE).collect();
            sending.inc(tensors.len() as u64);
            if tensors.is_empty() {
                sending.set_message("committing");
                return None;
            }
            Some(pb::ImportModelRequest { tensors, ..Default::default() })
        });
        let commit = pb::ImportModelRequest { commit: true, ..Default::default() };
        let messages = tokio_stream::iter(iter::once(opening).chain(signatures).chain(tensors).chain([commit]));
        let timeouts = u32::try_from(1 + count / TENSORS_PER_TIMEOUT).unwrap_or(u32::MAX);
        let response = client.call_within(timeouts, client.tensors().import_model(messages));
        bar.finish_and_clear();
        response
    }
}

/// A graph's signature is what its user is after, so a tensor's name must not stand in the way of it. A checkpoint
/// has only its names, and there the server's refusal stands.
fn stored_name(model_name: &str, tensor_name: &str, has_signature: bool) -> (String, bool) {
    let name = format!("{model_name}/{tensor_name}");
    storable(&name).filter(|_| has_signature).map_or((name, false), |renamed| (renamed, true))
}

fn warn_of_renamed(model_name: &str, model: &Model) {
    let names =
        model.tensors.keys().filter(|_| model.signature.is_some()).map(|name| stored_name(model_name, name, true));
    let mut renamed = names.filter(|(_, is_renamed)| *is_renamed);
    if let Some((first, _)) = renamed.next() {
        let count = counted(1 + renamed.count() as i64, "tensor name");
        remark(NOTICE, "warning", &format!("{count} too long or unprintable to store got a checksum, as in {first}"));
    }
}

fn tensors_of(model_name: String, model: Model) -> impl Iterator<Item = pb::CreateTensorRequest> {
    let has_signature = model.signature.is_some();
    model
        .tensors
        .into_iter()
        .map(move |(name, tensor)| create(stored_name(&model_name, &name, has_signature).0, &tensor))
}

fn create(name: String, tensor: &Descriptor) -> pb::CreateTensorRequest {
    // The layout is the default one, so it need not be sent.
    let pb::TensorSpec { dtype, shape, .. } = encode_spec(tensor);
    let source = pb::tensor_ref::Source::Spec(Box::new(pb::TensorSpec { dtype, shape, ..Default::default() }));
    pb::CreateTensorRequest { name, tensor: Some(pb::TensorRef { source: Some(source), ..Default::default() }) }
}
