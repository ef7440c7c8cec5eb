//! A reason why a model may not load.

use crate::engine::onnx::model::{Model, Node};
use crate::engine::signature::Unchecked;

pub(super) struct Doubt<'m> {
    op: &'m str,
    node: &'m str,
    cause: String,
}

impl<'m> Doubt<'m> {
    pub fn of_model(cause: String) -> Self {
        Self { op: "", node: "", cause }
    }

    pub fn of_node(model: &Model<'m>, node: &Node<'m>, cause: String) -> Self {
        Self { op: node.op, node: node.label(&model.names), cause }
    }
}

impl From<Doubt<'_>> for Unchecked {
    fn from(doubt: Doubt) -> Self {
        Self::new(doubt.op, doubt.node, format!("{}, so the model may not load", doubt.cause))
    }
}
