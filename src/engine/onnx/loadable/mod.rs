//! Whether ONNX Runtime loads a model on a CPU.
//!
//! The runtime looks at every node when it loads, even in a branch that no request takes. So this is a pass apart from
//! the walk, and knows types but no sizes. Another provider or a later release may load what this one does not, so a
//! fault here leaves every request unchecked and refuses none.

mod doubt;
mod file;
mod operands;
mod settings;
mod table;
mod types;
mod value_type;

use super::model::Model;
use crate::engine::budget::Budget;
use crate::engine::signature::Unchecked;

/// The first reason why the model may not load, if there is any.
pub(super) fn doubt_about(model: &Model, budget: &Budget) -> Option<Unchecked> {
    // A graph's digest covers what `types` reads but not what `file` does, so a fault of the file must not be hidden.
    let outcome = file::check(model).and_then(|()| types::check(model, budget));
    outcome.err().map(Unchecked::from)
}
