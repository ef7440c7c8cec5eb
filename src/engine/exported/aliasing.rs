//! Which ops give a result that shares the buffer of their input.

use super::schema::{Graph, Node, SymInt};

#[rustfmt::skip]
const VIEWS: &[&str] = &[
    "_conj", "_neg_view", "_reshape_alias", "_unsafe_view", "adjoint", "alias", "as_strided", "atleast_1d", "atleast_2d",
    "atleast_3d", "broadcast_to", "chunk", "conj", "detach", "diagonal", "dsplit", "expand", "expand_as", "hsplit", "imag",
    "lift_fresh", "linalg_diagonal", "mH", "mT", "matrix_H", "moveaxis", "movedim", "narrow", "numpy_T", "permute",
    "positive", "real", "select", "slice", "split", "split_with_sizes", "squeeze", "swapaxes", "swapdims", "t",
    "tensor_split", "transpose", "unbind", "unflatten", "unfold", "unsafe_chunk", "unsafe_split", "unsqueeze", "view",
    "view_as", "view_as_complex", "view_as_real", "vsplit",
];
/// Ops that copy only if the strides allow no view.
const RESHAPES: &[&str] = &["flatten", "ravel", "reshape", "reshape_as"];
/// Ops that return their input if it needs no conversion.
const CONVERSIONS: &[&str] = &["contiguous", "resolve_conj", "resolve_neg", "to", "type_as"];
/// Ops that return their input unless they are training.
const DROPOUTS: &[&str] = &["alpha_dropout", "dropout", "feature_alpha_dropout", "feature_dropout"];

/// The tensor whose buffer the node's results share, if they have none of their own.
pub(super) fn shared_input<'a>(graph: &Graph, node: &'a Node) -> Option<&'a str> {
    let op = node.op();
    let source = node.tensors_read().next()?;
    let input = graph.tensor_values.get(source)?;
    let output = graph.tensor_values.get(node.tensors_written().next()?)?;
    let shares = if RESHAPES.contains(&op) {
        // A copy is contiguous, and a view is contiguous only if its input is.
        input.is_contiguous()? || !output.is_contiguous()?
    } else if CONVERSIONS.contains(&op) {
        let is_same =
            |a: &[SymInt], b: &[SymInt]| a == b || a.iter().map(SymInt::example).eq(b.iter().map(SymInt::example));
        (input.dtype, &input.device) == (output.dtype, &output.device)
            && is_same(&input.strides, &output.strides)
            && node.flag("copy") != Some(true)
    } else if DROPOUTS.contains(&op) {
        node.flag("train") == Some(false) || node.argument("p")?.as_float.as_ref()? == 0.0
    } else {
        VIEWS.contains(&op) || op == "detach_" || writes_in_place(node)
    };
    shares.then_some(source)
}

/// Whether the op writes to its first argument. Its name then ends in `_`, or is one of Python's such as `__iand__`.
pub(super) fn writes_in_place(node: &Node) -> bool {
    let op = node.op();
    op.ends_with('_') && (!op.ends_with("__") || op.starts_with("__i")) && op != "detach_"
}

/// Whether the op may give a view of its input, at some sizes and strides. Each result of an op on a list of tensors
/// is a view of one of those.
pub(super) fn may_give_view(node: &Node) -> bool {
    let op = node.op();
    [VIEWS, RESHAPES, CONVERSIONS, DROPOUTS].iter().any(|ops| ops.contains(&op))
        || matches!(op, "broadcast_tensors" | "detach_" | "einsum" | "meshgrid")
}

/// Whether the op always gives a view, so that it computes nothing.
pub(super) fn is_view(op: &str) -> bool {
    VIEWS.contains(&op)
}

/// For an op that copies a view, such as `slice_copy`, the view whose rules it shares.
pub(super) fn copied_view(op: &str) -> Option<&str> {
    op.strip_suffix("_copy").filter(|view| VIEWS.contains(view))
}
