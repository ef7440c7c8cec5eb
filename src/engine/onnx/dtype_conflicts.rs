//! Dtypes for which ONNX Runtime refuses a whole model. A conversion to float16 often leaves some behind.

use super::model::{Node, Type, ValueId};
use super::state::State;
use super::unchecked;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::signature::Unchecked;
use crate::engine::wording::quoted;

/// Leaves every request unchecked if the main graph has such a conflict.
pub(super) fn note(cx: &Context, state: &mut State) -> Result<()> {
    match between_operands(state).or_else(|| with_a_declaration(state)) {
        Some(entry) => unchecked::note(cx, state, entry),
        None => Ok(()),
    }
}

fn between_operands(state: &State) -> Option<Unchecked> {
    for node in state.model.graph.nodes.iter().filter(|node| node.domain.is_empty()) {
        let mut dtypes = operands_of_one_dtype(node).iter().filter_map(|&id| state.dtype_of(id));
        if let Some(first) = dtypes.next()
            && let Some(other) = dtypes.find(|&dtype| dtype != first)
        {
            let cause = format!("it mixes {first} and {other}, so the model may not load");
            return Some(Unchecked::new(node.op, node.label(&state.model.names), cause));
        }
    }
    None
}

#[rustfmt::skip]
fn operands_of_one_dtype<'n>(node: &'n Node<'_>) -> &'n [ValueId] {
    match node.op {
        "Add" | "Clip" | "Concat" | "Conv" | "ConvTranspose" | "Div" | "Einsum" | "Equal" | "Gemm" | "Greater"
        | "GreaterOrEqual" | "InstanceNormalization" | "Less" | "LessOrEqual" | "MatMul" | "Max" | "Mean" | "Min" | "Mod"
        | "Mul" | "PRelu" | "Range" | "Sub" | "Sum" => node.inputs.as_slice(),
        "Where" => node.inputs.get(1..).unwrap_or_default(),
        _ => &[],
    }
}

fn with_a_declaration(state: &State) -> Option<Unchecked> {
    let graph = &state.model.graph;
    for declared in graph.value_info.iter().chain(&graph.outputs) {
        if let Type::Tensor(stated, _) = declared.kind
            && let Some(inferred) = state.dtype_of(declared.id).filter(|&dtype| dtype != stated)
        {
            let name = quoted(state.model.name(declared.id));
            let cause = format!("{name} is {inferred} but is declared as {stated}, so the model may not load");
            return Some(Unchecked::new("", "", cause));
        }
    }
    None
}
