//! Inputs that differ from their ports in a way that the model may allow. Each such way is a *doubt*: the request is
//! not refused, but the signature no longer describes it.

use super::definition::{Leeway, Port};
use super::solve::Solver;
use crate::engine::tensor::{Dtype, Tensor};
use crate::engine::wording::{listed, quoted};

pub(super) fn doubt_about_name(name: &str) -> String {
    format!("the signature does not describe the input {}", quoted(name))
}

impl Leeway {
    /// Whether `other` allows all that this does.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        let is_kept = |[own, others]: [bool; 2]| !own || others;
        let switches = [
            [self.is_dtype_assumed, other.is_dtype_assumed],
            [self.is_shape_assumed, other.is_shape_assumed],
            [self.may_broadcast, other.may_broadcast || other.is_shape_assumed],
            [self.waives_findings, other.waives_findings],
        ];
        switches.into_iter().all(is_kept)
            && self.other_dtypes.iter().all(|dtype| other.other_dtypes.contains(dtype))
            && other.stand_ins.starts_with(&self.stand_ins)
    }
}

impl Port {
    fn allows(&self, what: impl FnOnce(&Leeway) -> bool) -> bool {
        self.leeway.as_deref().is_some_and(what)
    }

    pub(super) fn may_take(&self, dtype: Dtype) -> bool {
        self.allows(|leeway| leeway.is_dtype_assumed || leeway.other_dtypes.contains(&dtype))
    }

    pub(super) fn may_take_other_shapes(&self) -> bool {
        self.allows(|leeway| leeway.is_shape_assumed || leeway.may_broadcast)
    }

    pub(super) fn waives_findings(&self) -> bool {
        self.allows(|leeway| leeway.waives_findings)
    }

    pub(super) fn doubt_about_dtype(&self, given: Option<Dtype>) -> Option<String> {
        let (leeway, stated, given) = (self.leeway.as_deref()?, self.dtype?, given?);
        let is_known = given == stated || leeway.other_dtypes.contains(&given);
        (leeway.is_dtype_assumed && !is_known)
            .then(|| format!("{} is {given}, with which the model is not known to run", self.name.escape_debug()))
    }

    pub(super) fn doubt_about_rank(&self, rank: usize) -> Option<String> {
        let stated = self.tensor.as_deref().filter(|_| self.may_take_other_shapes())?;
        (rank != stated.rank()).then(|| self.doubt_about_shape(&format!("has rank {rank}")))
    }

    /// Call it once the other inputs have given the symbols their values.
    pub(super) fn doubt_about_sizes(&self, shape: &[i64], solver: &Solver) -> Option<String> {
        let stated = self.tensor.as_deref().filter(|_| self.may_take_other_shapes())?;
        let known = stated.shape().iter().zip(shape).filter_map(|(size, &given)| Some((solver.number(size)?, given)));
        let mut differing = known.filter(|(size, given)| size != given).peekable();
        differing.peek()?;
        let may_run =
            self.allows(|leeway| leeway.is_shape_assumed) || differing.all(|(size, given)| size == 1 || given == 1);
        may_run.then(|| self.doubt_about_shape(&format!("is {}", listed(shape))))
    }

    fn doubt_about_shape(&self, difference: &str) -> String {
        let stated = listed(self.tensor.as_deref().map_or(&[][..], Tensor::shape));
        format!("{} {difference}, and the model is known to run only on {stated}", self.name.escape_debug())
    }
}
