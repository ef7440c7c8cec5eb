//! `CompareModels`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::import::decode_values;
use crate::api::{CompareOptions, LoadedModel, NewAllowance, compare_within_values};
use crate::encoding::pb::{self, model_source::Source};
use crate::encoding::values::encode_diagnostic;
use crate::engine::Error;
use crate::wire::compare::encode_comparison;
use crate::wire::failure::Failure;

pub(crate) struct CompareQuestion {
    max_growth: Option<f64>,
    values: BTreeMap<String, RangeInclusive<i64>>,
    has_one_source: bool,
}

pub(crate) fn decode_compare_request(request: &pb::CompareModelsRequest) -> Result<CompareQuestion, Error> {
    if let Some(percent) = request.max_growth_percent.filter(|percent| !(percent.is_finite() && *percent >= 0.0)) {
        let message = format!("max_growth_percent is {percent}; give 0 or more, such as 10");
        return Err(Error::field("max_growth_percent", message));
    }
    let [old, new] = [&request.old, &request.new].map(|model| model.as_ref()?.source.as_ref());
    // The bytes of a request may lack their weights, so equal ones need not be of one model.
    let has_one_source = old == new && matches!(old, Some(Source::Name(_) | Source::Uri(_)));
    Ok(CompareQuestion {
        max_growth: request.max_growth_percent,
        values: decode_values(&request.values)?,
        has_one_source,
    })
}

pub(crate) fn encode_compare_request(
    [old, new]: [pb::ModelSource; 2],
    max_growth_percent: Option<f64>,
    values: BTreeMap<String, RangeInclusive<i64>>,
) -> pb::CompareModelsRequest {
    let values =
        values.into_iter().map(|(name, range)| (name, pb::ElementRange { min: *range.start(), max: *range.end() }));
    pb::CompareModelsRequest { old: Some(old), new: Some(new), max_growth_percent, values: values.collect() }
}

pub(crate) fn answer_compare(
    old: &LoadedModel,
    new: &LoadedModel,
    question: &CompareQuestion,
    new_allowance: NewAllowance,
) -> Result<pb::CompareModelsResponse, Failure> {
    let options = CompareOptions {
        is_same_model: question.has_one_source && old.origin.digest == new.origin.digest,
        is_old_narrowed: !old.overrides.is_empty(),
    };
    let (old, new) = (&old.model, &new.model);
    let comparison = compare_within_values(old.version()?, new.version()?, &question.values, options, new_allowance)?;
    let diagnostics = [old, new].map(|model| model.diagnostics.iter().cloned().map(encode_diagnostic).collect());
    Ok(pb::CompareModelsResponse {
        diagnostics: name_sides(diagnostics),
        ..encode_comparison(comparison, question.max_growth)
    })
}

/// The diagnostics of the old model and of the new one as one list, in which each says whose it is.
pub(crate) fn name_sides(diagnostics: [Vec<pb::Diagnostic>; 2]) -> Vec<pb::Diagnostic> {
    let mut named = Vec::new();
    for (side, own) in ["old", "new"].into_iter().zip(diagnostics) {
        named.extend(
            own.into_iter().map(|one| pb::Diagnostic { message: format!("{side} model: {}", one.message), ..one }),
        );
    }
    named
}
