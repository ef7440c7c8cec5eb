//! Comparing two models.

use super::model::Model;
use crate::api::compare::{CompareOptions, Comparison, Version, compare};
use crate::engine::Budget;
use crate::engine::limits::MAX_STEPS;
use crate::engine::onnx::Allowance;

impl Model {
    /// Whether `new` takes every request that this model does, by the rules of `tensormeta diff`. To compare only the
    /// requests that your callers send, read this one with [`read_constrained`](Self::read_constrained).
    ///
    /// ```no_run
    /// use tensormeta::Model;
    ///
    /// let comparison = Model::read("v1.onnx")?.compare(&Model::read("v2.onnx")?);
    /// for change in &comparison.changes {
    ///     println!("{:?}: {}", change.effect, change.message);
    /// }
    /// assert!(comparison.is_compatible() && comparison.is_within_growth(10.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compare(&self, new: &Self) -> Comparison {
        let options = CompareOptions { is_same_model: std::ptr::eq(self, new), ..CompareOptions::default() };
        compare(self.version(), new.version(), options, &Allowance::unlimited, &Budget::new(MAX_STEPS))
    }

    fn version(&self) -> Version<'_> {
        let signature = self.signature.as_ref().map(|signature| &signature.0);
        Version { signature, graph: self.as_read.model.onnx_graph.as_ref(), weight_nbytes: self.weight_nbytes }
    }
}
