//! What importing a model's files puts in a store. The store's own side of an import is in `catalog`.

mod names;
mod plan;

pub(crate) use plan::{ImportPlan, PlannedModel, lost_limits};
