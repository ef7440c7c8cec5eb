//! A comparison of two models, as its message.

use std::collections::BTreeMap;

use prost::Message;

use crate::api::{Comparison, Compatibility, Growth};
use crate::encoding::pb::{self, input::ElementType};
use crate::encoding::spec::encode_dtype;
use crate::engine::{Change, ChangeKind, Diagnostic, DiagnosticCode, Effect, Example, counted};

/// What the changes and examples of one response may take. Each example repeats every input of a model.
const MOST_DETAIL_BYTES: usize = 1 << 20;

/// `max_growth` is in percent.
pub(crate) fn encode_comparison(comparison: Comparison, max_growth: Option<f64>) -> pb::CompareModelsResponse {
    let mut room = MOST_DETAIL_BYTES;
    encode_within(comparison, max_growth, &mut room)
}

/// Those of one import, which share the room of one response.
pub(super) fn encode_comparisons(
    comparisons: BTreeMap<String, Comparison>,
) -> BTreeMap<String, pb::CompareModelsResponse> {
    let mut room = MOST_DETAIL_BYTES;
    comparisons.into_iter().map(|(name, comparison)| (name, encode_within(comparison, None, &mut room))).collect()
}

/// Warns of each signature that an import has replaced with one that refuses more, or gives other outputs.
pub(crate) fn stricter_models(comparisons: &BTreeMap<String, pb::CompareModelsResponse>) -> Vec<Diagnostic> {
    comparisons.iter().filter_map(|(name, comparison)| stricter_model(name, comparison)).collect()
}

fn stricter_model(name: &str, comparison: &pb::CompareModelsResponse) -> Option<Diagnostic> {
    let is_stricter = |change: &&pb::Change| change.is_refused || change.effect() == pb::Effect::Breaks;
    let mut changes = comparison.changes.iter().filter(is_stricter);
    let mut message = format!("this breaks requests that {name} accepted: {}", changes.next()?.message);
    if let more @ 1.. = changes.count() {
        message += &format!(", and {}", counted(more, "more change"));
    }
    Some(Diagnostic::new(DiagnosticCode::RequestsBroken, name, message))
}

fn encode_within(comparison: Comparison, max_growth: Option<f64>, room: &mut usize) -> pb::CompareModelsResponse {
    let mut has_room = |bytes| room.checked_sub(bytes).map(|left| *room = left).is_some();
    let changes = comparison.changes.iter().map(encode_change);
    let changes: Vec<_> = changes.take_while(|change| has_room(change.encoded_len())).collect();
    let omitted_changes = comparison.omitted_changes + comparison.changes.len() - changes.len();
    let mut encode_growth = |growth: &Growth| pb::Growth {
        old_nbytes: growth.old_nbytes,
        new_nbytes: growth.new_nbytes,
        request: growth.example.as_ref().map(encode_example).filter(|request| has_room(request.encoded_len())),
        is_peak: growth.is_peak,
        is_within_max_growth: max_growth.map(|percent| growth.is_within(percent)),
    };
    let compatibility = match comparison.compatibility {
        Compatibility::Compatible => pb::Compatibility::Compatible,
        Compatibility::Broken => pb::Compatibility::Broken,
        Compatibility::Undecided => pb::Compatibility::Undecided,
    };
    pb::CompareModelsResponse {
        is_compatible: Some(comparison.is_compatible()),
        compatibility: compatibility.into(),
        changes,
        omitted_changes: omitted_changes.try_into().unwrap_or(i32::MAX),
        weights: Some(encode_growth(&comparison.weights)),
        working_memory: Some(encode_growth(&comparison.working_memory)),
        is_within_max_growth: max_growth.map(|percent| comparison.is_within_growth(percent)),
        diagnostics: Vec::new(),
    }
}

fn encode_change(change: &Change) -> pb::Change {
    let kind = match change.kind {
        ChangeKind::InputRequired => pb::ChangeKind::InputRequired,
        ChangeKind::InputRemoved => pb::ChangeKind::InputRemoved,
        ChangeKind::InputAdded => pb::ChangeKind::InputAdded,
        ChangeKind::InputDtype => pb::ChangeKind::InputDtype,
        ChangeKind::InputShape => pb::ChangeKind::InputShape,
        ChangeKind::InputValues => pb::ChangeKind::InputValues,
        ChangeKind::SizeLimit => pb::ChangeKind::SizeLimit,
        ChangeKind::OutputRemoved => pb::ChangeKind::OutputRemoved,
        ChangeKind::OutputAdded => pb::ChangeKind::OutputAdded,
        ChangeKind::OutputDtype => pb::ChangeKind::OutputDtype,
        ChangeKind::OutputShape => pb::ChangeKind::OutputShape,
        ChangeKind::Unchecked => pb::ChangeKind::Unchecked,
        ChangeKind::Loosened => pb::ChangeKind::Loosened,
    };
    let effect = match change.effect {
        Effect::Breaks => pb::Effect::Breaks,
        Effect::Undecided => pb::Effect::Undecided,
        Effect::Harmless => pb::Effect::Harmless,
    };
    pb::Change {
        kind: kind.into(),
        effect: effect.into(),
        subject: change.subject.clone(),
        message: change.message.clone(),
        request: change.example.as_ref().map(encode_example),
        is_refused: change.is_refused,
    }
}

fn encode_example(example: &Example) -> pb::ExampleRequest {
    let inputs = example.inputs.iter().map(|input| pb::Input {
        name: input.name.clone(),
        element_type: Some(ElementType::Dtype(encode_dtype(input.dtype))),
        shape: input.shape.clone(),
        min_value: input.value,
        max_value: input.value,
    });
    pb::ExampleRequest {
        inputs: inputs.collect(),
        outputs: example.output.iter().cloned().collect(),
        check_arguments: example.to_string(),
    }
}
