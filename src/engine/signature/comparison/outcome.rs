//! A whole comparison of two signatures: the proof, the search for examples, and the change in memory.

use std::cell::Cell;

use super::cases::{AnalyzeCase, Case, Cases};
use super::change::Change;
use super::evidence::Evidence;
use super::memory::{MemoryChange, MemoryProbe};
use super::proof::{Proof, stated_region};
use super::region::Region;
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::signature::definition::Signature;

/// One of the two models.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub signature: &'a Signature,
    pub analyze_case: AnalyzeCase<'a>,
}

pub(crate) struct Differences {
    /// The models are proved to be compatible if all of these are harmless.
    pub changes: Vec<Change>,
    pub memory: Option<MemoryChange>,
}

/// `is_same_model` says that both were read from one place. If the budget runs out, that is an undecided change.
pub(crate) fn compare_signatures(old: Side, new: Side, is_same_model: bool, budget: &Budget) -> Differences {
    let digest = &old.signature.graph_digest;
    let proof = Proof {
        old_cases: Cases::new(old.analyze_case),
        new_cases: Cases::new(new.analyze_case),
        is_same_graph: is_same_model || (!digest.is_empty() && *digest == new.signature.graph_digest),
        budget,
        made_symbols: Cell::new(0),
    };
    let (old, new) = (old.signature, new.signature);
    let mut evidence = Evidence::new(old, new, budget);
    let memory = match find_changes(old, new, &proof, &mut evidence) {
        Ok(common) => {
            let probe = MemoryProbe { old, new, evidence: &evidence, budget };
            // Bytes that cannot be worked out are unknown, which fails only a limit on them.
            common.and_then(|common| probe.worst_change(&common).unwrap_or(None))
        }
        Err(error) => {
            evidence.changes.push(Change::unchecked(format!("the comparison could not be finished: {error}")));
            None
        }
    };
    Differences { changes: evidence.changes, memory }
}

/// Gives the requests that both models are likely to take.
fn find_changes<'a>(
    old: &Signature,
    new: &Signature,
    proof: &Proof<'a>,
    evidence: &mut Evidence,
) -> Result<Option<Region<'a>>> {
    evidence.compare_inputs();
    evidence.compare_argument_rules();
    let stated = stated_region(old, proof.budget)?;
    let accepted = stated.map(|stated| evidence.try_usual_requests(&stated)).transpose()?.flatten();
    evidence.compare_outputs(accepted.as_ref());

    let mut gaps = Vec::new();
    // A proof that ends in an error may have found gaps before it, and their examples are still worth having.
    let common = proof.cover(Case::whole(old), new, &mut gaps);
    gaps.into_iter().try_for_each(|gap| evidence.search(gap))?;
    common
}
