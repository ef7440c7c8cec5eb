//! Compares a new version of a model with an old one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::model::{Model, ModelError, NewAllowance, OnnxGraph};
use crate::engine::limits::MAX_STEPS;
use crate::engine::{
    AnalyzeCase, Budget, Change, ChangeKind, Condition, Effect, Error, Example, Side, Signature, compare_signatures,
};

/// A model whose every layer has a port may change in hundreds of them at once.
const MOST_CHANGES: usize = 128;

/// Whether a new model takes every request that an old one did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compatibility {
    /// It is proved that no request that ran on the old model fails on the new one, and that the outputs keep their
    /// names, dtypes and shapes.
    Compatible,
    /// Some change has [`Effect::Breaks`].
    Broken,
    /// Neither a proof nor a break was found.
    Undecided,
}

/// How a new model differs from an old one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The verdict.
    pub compatibility: Compatibility,
    /// Those that break come first, then the undecided, then the harmless.
    pub changes: Vec<Change>,
    /// How many more there are, past the first 128.
    pub omitted_changes: usize,
    /// The bytes of the weights.
    pub weights: Growth,
    /// What a request adds to the loaded model, at whichever of the largest requests has grown most.
    pub working_memory: Growth,
}

/// Some bytes in an old model and in a new one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Growth {
    /// Absent if they are not known.
    pub old_nbytes: Option<i64>,
    /// Absent if they are not known.
    pub new_nbytes: Option<i64>,
    /// For working memory, the request that the bytes are for.
    pub example: Option<Example>,
    /// Whether the bytes are the peak of activations, since a model does not say what its runtime adds.
    pub is_peak: bool,
}

/// What a comparison needs of one model.
#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub(in crate::api) signature: Option<&'a Signature>,
    pub(in crate::api) graph: Option<&'a OnnxGraph>,
    pub(in crate::api) weight_nbytes: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct CompareOptions {
    /// Both were read from one place, so even their weights are the same.
    pub(crate) is_same_model: bool,
    /// The old signature has the caller's own limits in it, which the new model is not expected to have.
    pub(crate) is_old_narrowed: bool,
}

impl Comparison {
    /// Whether the verdict is [`Compatibility::Compatible`].
    pub fn is_compatible(&self) -> bool {
        self.compatibility == Compatibility::Compatible
    }

    /// Whether the weights and the working memory are both known, and have each grown by at most so many percent.
    pub fn is_within_growth(&self, percent: f64) -> bool {
        self.weights.is_within(percent) && self.working_memory.is_within(percent)
    }

    fn new(mut changes: Vec<Change>, weights: Growth, working_memory: Growth) -> Self {
        changes.sort_by_key(|change| (change.effect, !change.is_refused));
        let compatibility = match changes.first().map(|change| change.effect) {
            Some(Effect::Breaks) => Compatibility::Broken,
            Some(Effect::Undecided) => Compatibility::Undecided,
            Some(Effect::Harmless) | None => Compatibility::Compatible,
        };
        let omitted_changes = changes.len().saturating_sub(MOST_CHANGES);
        changes.truncate(MOST_CHANGES);
        Self { compatibility, changes, omitted_changes, weights, working_memory }
    }

    /// For models of which nothing can be said.
    pub(in crate::api) fn undecided(cause: String) -> Self {
        Self::new(vec![Change::unchecked(cause)], Growth::default(), Growth::default())
    }
}

impl Growth {
    /// Whether both figures are known, and the new one is at most so many percent above the old.
    pub fn is_within(&self, percent: f64) -> bool {
        let Some((old, new)) = self.old_nbytes.zip(self.new_nbytes) else { return false };
        100.0 * (new - old) as f64 <= percent * old as f64
    }
}

impl<'a> Version<'a> {
    /// A model whose files are not at hand.
    pub(crate) fn stated(signature: Option<&'a Signature>, weight_nbytes: Option<i64>) -> Self {
        Self { signature, graph: None, weight_nbytes }
    }
}

impl Model {
    pub(crate) fn version(&self) -> Result<Version<'_>, Error> {
        let weight_nbytes = self.weight_nbytes()?;
        Ok(Version { signature: self.signature.as_ref(), graph: self.onnx_graph.as_ref(), weight_nbytes })
    }
}

/// Compares for only the requests whose inputs keep to `values`.
pub(crate) fn compare_within_values(
    old: Version,
    new: Version,
    values: &BTreeMap<String, RangeInclusive<i64>>,
    options: CompareOptions,
    new_allowance: NewAllowance,
) -> Result<Comparison, ModelError> {
    let budget = Budget::new(MAX_STEPS);
    if values.is_empty() {
        return Ok(compare(old, new, options, new_allowance, &budget));
    }
    let Some(signature) = old.signature else {
        return Err(ModelError::no_answer("the old model has no signature, so it has no inputs to give values for"));
    };
    let signature = signature.with_values(values)?;
    let graph = old.graph.map(|graph| graph.with_values(values));
    let old = Version { signature: Some(&signature), graph: graph.as_ref(), ..old };
    Ok(compare(old, new, CompareOptions { is_old_narrowed: true, ..options }, new_allowance, &budget))
}

pub(in crate::api) fn compare(
    old: Version,
    new: Version,
    options: CompareOptions,
    new_allowance: NewAllowance,
    budget: &Budget,
) -> Comparison {
    let weights = Growth { old_nbytes: old.weight_nbytes, new_nbytes: new.weight_nbytes, ..Growth::default() };
    let (Some(old_signature), Some(new_signature)) = (old.signature, new.signature) else {
        let lacking = match (old.signature, new.signature) {
            (None, None) => "neither model has a",
            (None, _) => "the old model has no",
            _ => "the new model has no",
        };
        let change = Change::unchecked(format!("{lacking} signature, so only the weights are compared"));
        return Comparison::new(vec![change], weights, Growth::default());
    };
    let old_cases = |conditions: &[Condition]| old.graph?.signature_where(conditions, &new_allowance());
    let new_cases = |conditions: &[Condition]| new.graph?.signature_where(conditions, &new_allowance());
    let differences = compare_signatures(
        Side { signature: old_signature, analyze_case: &old_cases as AnalyzeCase },
        Side { signature: new_signature, analyze_case: &new_cases as AnalyzeCase },
        options.is_same_model,
        budget,
    );

    let mut changes = differences.changes;
    if !options.is_old_narrowed {
        // These decide nothing, so there may be too few steps left for them.
        budget.start_question();
        let lost = old_signature.limits_lost_in(new_signature, budget).unwrap_or_default();
        let message = |limit| format!("the new model no longer requires that {limit}");
        changes.extend(lost.into_iter().map(|limit| Change::harmless(ChangeKind::Loosened, "", message(limit))));
    }
    let working_memory = differences.memory.map_or_else(Growth::default, |memory| Growth {
        old_nbytes: Some(memory.old_nbytes),
        new_nbytes: Some(memory.new_nbytes),
        example: Some(memory.example),
        is_peak: memory.is_peak,
    });
    Comparison::new(changes, weights, working_memory)
}
