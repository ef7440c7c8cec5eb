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
    // The file is checked first. A graph's digest leaves out most of what `file` reads, so only the doubt's cause tells a
    // comparison about such a fault.
    let outcome = file::check(model).and_then(|()| types::check(model, budget));
    outcome.err().map(Unchecked::from)
}
