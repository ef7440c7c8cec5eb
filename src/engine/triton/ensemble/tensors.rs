//! The tensors that pass between an ensemble's steps.

use crate::engine::{Condition, Dtype, Error, Size};

#[derive(Clone)]
pub(super) struct Passed {
    pub(super) dtype: Option<Dtype>,
    pub(super) sizes: Vec<Size>,
    /// Whether the model that made it has a batch, which is then its first size.
    pub(super) is_batched: bool,
    /// Whether its sizes hold only where the assumed findings do.
    pub(super) is_inferred: bool,
    /// Which of the ensemble's inputs it is, if it is one.
    pub(super) input: Option<usize>,
}

impl Passed {
    /// Its sizes as a port of this rank gets them, and what that takes. Between a model that batches and one that does
    /// not, Triton adds or drops a batch of 1. `None` if it does not fit.
    pub(super) fn fitted(&self, rank: usize, is_batched: bool) -> Result<Option<(Vec<Size>, Condition)>, Error> {
        Ok(match (self.is_batched, is_batched, &self.sizes[..]) {
            (_, _, sizes) if sizes.len() == rank => Some((sizes.into(), true.into())),
            (false, true, sizes) if sizes.len() + 1 == rank => Some(([&[Size::ONE], sizes].concat(), true.into())),
            (true, false, [batch, rest @ ..]) if rest.len() == rank => Some((rest.into(), Condition::is(batch, 1)?)),
            _ => None,
        })
    }
}
