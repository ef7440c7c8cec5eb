//! Compares the models of an import with those that they replace.

use std::collections::BTreeMap;

use super::context::Context;
use super::rows::read_tensor;
use super::summary::summarize_tensors;
use crate::api::compare::{CompareOptions, Comparison, Version, compare};
use crate::api::error::Error;
use crate::encoding::saved::SavedSignature;
use crate::engine::limits::MAX_STEPS;
use crate::engine::onnx::Allowance;
use crate::engine::{Budget, Signature, Totals};
use crate::store::{SharedRow, StoredNames};

/// Each costs a read of the store, and a repository has far fewer.
const MOST_COMPARED: usize = 1024;
/// For all of an import's models together.
const MOST_STEPS: u64 = 4 * MAX_STEPS;

/// By the name of each signature that is stored already. `tensors` are in the order of their names, and replace all under
/// `replace_prefix`.
pub(super) async fn compare_with_stored(
    context: &Context,
    signatures: &BTreeMap<String, Vec<u8>>,
    replace_prefix: &str,
    tensors: &[SharedRow],
) -> Result<BTreeMap<String, Comparison>, Error> {
    let mut comparisons = BTreeMap::new();
    let mut steps_left = MOST_STEPS;
    for (name, new_row) in signatures.iter().take(MOST_COMPARED) {
        let stored = context.store.fetch(&StoredNames { signatures: vec![name], ..StoredNames::default() }).await?;
        let Some(old_row) = stored.signature(name) else { continue };
        let prefix = format!("{name}/");
        let weights = if !replace_prefix.is_empty() && prefix.starts_with(replace_prefix) {
            // An import is also how damaged rows are repaired, so they must not fail it.
            let old_total = summarize_tensors(context, &prefix, 0).await.ok().map(|summary| summary.total);
            [old_total, total_under(&prefix, tensors)].map(|total| total?.nbytes.exact?.as_int())
        } else {
            [None, None]
        };
        let budget = Budget::new(steps_left.min(MAX_STEPS));
        comparisons.insert(name.clone(), compare_rows([old_row, new_row], weights, &budget));
        steps_left = steps_left.saturating_sub(budget.used());
    }
    Ok(comparisons)
}

/// The rows and the weights' bytes are each the old model's, and then the new one's.
fn compare_rows(rows: [&[u8]; 2], weights: [Option<i64>; 2], budget: &Budget) -> Comparison {
    match rows.map(|row| signature_in(row, budget)) {
        [Ok(old), Ok(new)] => {
            let old = Version::stated(Some(&old), weights[0]);
            let new = Version::stated(Some(&new), weights[1]);
            compare(old, new, CompareOptions::default(), &Allowance::unlimited, budget)
        }
        [Err(cause), _] | [_, Err(cause)] => Comparison::undecided(format!("a signature could not be read: {cause}")),
    }
}

fn signature_in(row: &[u8], budget: &Budget) -> Result<Signature, String> {
    let saved = SavedSignature::from_row(row).map_err(|error| error.to_string())?;
    budget.start_share(MAX_STEPS);
    saved.parse(budget).and_then(|spec| spec.resolve(budget)).map_err(|error| error.to_string())
}

fn total_under(prefix: &str, tensors: &[SharedRow]) -> Option<Totals> {
    let first = tensors.partition_point(|(name, _)| &**name < prefix);
    let mut total = Totals::default();
    for (name, row) in tensors[first..].iter().take_while(|(name, _)| name.starts_with(prefix)) {
        total.add(&read_tensor(name, row, &Budget::default()).ok()?).ok()?;
    }
    Some(total)
}
