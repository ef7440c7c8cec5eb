//! What a model does where an assumption of its analysis fails, as one does for an empty batch.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::engine::signature::definition::Signature;
use crate::engine::symbolic::Condition;

/// Each takes a whole analysis.
const MOST_CASES: usize = 16;

/// Analyses a model again, for only the requests that meet some conditions on its inputs' symbols. It gives
/// `None` if the model's graph is not at hand.
pub(crate) type AnalyzeCase<'a> = &'a dyn Fn(&[Condition]) -> Option<Signature>;

/// A model's signature, for the requests that meet `conditions`.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub signature: &'a Signature,
    conditions: &'a [Condition],
}

pub(super) struct AnalysedCase {
    signature: Signature,
    conditions: Vec<Condition>,
}

/// The cases of one model, each of which is analysed when it is first needed.
pub(super) struct Cases<'a> {
    analyze: AnalyzeCase<'a>,
    known: RefCell<HashMap<Vec<Condition>, Option<Rc<AnalysedCase>>>>,
}

impl<'a> Case<'a> {
    pub fn whole(signature: &'a Signature) -> Self {
        Self { signature, conditions: &[] }
    }
}

impl AnalysedCase {
    pub fn as_case(&self) -> Case<'_> {
        Case { signature: &self.signature, conditions: &self.conditions }
    }
}

impl<'a> Cases<'a> {
    pub fn new(analyze: AnalyzeCase<'a>) -> Self {
        Self { analyze, known: RefCell::default() }
    }

    /// The part of a case in which the finding at `index` is the first that fails. `None` if it cannot be analysed.
    pub fn against_finding(&self, case: Case, index: usize) -> Option<Rc<AnalysedCase>> {
        let Signature { findings, model_symbols, .. } = case.signature;
        let is_about_inputs = |condition: &Condition| condition.symbols().is_disjoint(model_symbols);
        let broken = Some(!findings[index].condition.clone()).filter(is_about_inputs)?;
        let earlier = findings[..index].iter().map(|finding| finding.condition.clone()).filter(is_about_inputs);
        let conditions: Vec<_> = case.conditions.iter().cloned().chain(earlier).chain([broken]).collect();

        let mut known = self.known.borrow_mut();
        if known.len() == MOST_CASES && !known.contains_key(&conditions) {
            return None;
        }
        let analysed = known.entry(conditions).or_insert_with_key(|conditions| {
            Some(Rc::new(AnalysedCase { signature: (self.analyze)(conditions)?, conditions: conditions.clone() }))
        });
        analysed.clone()
    }
}
