//! `ImportFromSource`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::source::encode_origin;
use crate::api::LoadedModel;
use crate::api::catalog::{self, Context, OpenImport};
use crate::api::import::{ImportPlan, lost_limits};
use crate::encoding::pb::{self, Reason};
use crate::encoding::signature::encode_signature;
use crate::encoding::values::{encode_diagnostic, encode_totals};
use crate::engine::Error;
use crate::wire::compare::{encode_comparisons, stricter_models};
use crate::wire::failure::Failure;

/// The rows to store, and what to answer once they are.
pub(crate) struct PlannedImport {
    rows: OpenImport,
    response: pb::ImportFromSourceResponse,
}

/// This computes as long as the model is large, and stores nothing.
pub(crate) async fn plan_import(
    context: &Context,
    request: &pb::ImportFromSourceRequest,
    loaded: LoadedModel,
    name: &str,
) -> Result<PlannedImport, Failure> {
    let values = decode_values(&request.values)?;
    let (mut diagnostics, origin) = (loaded.model.diagnostics.clone(), loaded.origin.clone());
    let plan = ImportPlan::of_model(name, loaded, &values)?;
    diagnostics.extend(plan.renamed_tensors());
    let mut response = pb::ImportFromSourceResponse { origin: Some(encode_origin(&origin)), ..Default::default() };
    for planned in &plan.models {
        response.total = planned.total.as_ref().map(encode_totals);
        let Some(new) = &planned.signature else { continue };
        response.signature = Some(encode_signature(new));
        match catalog::get_signature(context, name).await.map_err(Failure::from) {
            Ok(stored) => diagnostics.extend(lost_limits(name, &pb::Signature::from(stored), new)),
            // An import is also how a damaged signature is repaired.
            Err(failure) if matches!(failure.reason(), Reason::NotFound | Reason::Internal) => {}
            Err(failure) => return Err(failure),
        }
    }
    response.diagnostics = diagnostics.into_iter().map(encode_diagnostic).collect();
    Ok(PlannedImport { rows: OpenImport::of_plan(plan)?, response })
}

pub(crate) async fn store_import(
    context: &Context,
    PlannedImport { rows, mut response }: PlannedImport,
) -> Result<pb::ImportFromSourceResponse, Failure> {
    let (stored, comparisons) = rows.finish(context).await?;
    let comparisons = encode_comparisons(comparisons);
    response.diagnostics.extend(stricter_models(&comparisons).into_iter().map(encode_diagnostic));
    Ok(pb::ImportFromSourceResponse { stored: stored as i64, comparisons, ..response })
}

pub(super) fn decode_values(
    ranges: &BTreeMap<String, pb::ElementRange>,
) -> Result<BTreeMap<String, RangeInclusive<i64>>, Error> {
    let mut values = BTreeMap::new();
    for (input, &pb::ElementRange { min, max }) in ranges {
        if min > max {
            return Err(Error::field("values", format!("values gives `{input}` a min of {min}, above its max")));
        }
        values.insert(input.clone(), min..=max);
    }
    Ok(values)
}
