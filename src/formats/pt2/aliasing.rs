//! Which ops give a result that shares the buffer of their input.

use super::schema::{Graph, Node, SymInt, TensorMeta};

#[rustfmt::skip]
const VIEWS: &[&str] = &[
    "_conj", "_neg_view", "_reshape_alias", "_unsafe_view", "adjoint", "alias", "as_strided", "atleast_1d", "atleast_2d",
    "atleast_3d", "broadcast_to", "chunk", "conj", "detach", "diagonal", "dsplit", "expand", "expand_as", "hsplit", "imag",
    "lift_fresh", "linalg_diagonal", "mH", "mT", "matrix_H", "moveaxis", "movedim", "narrow", "numpy_T", "permute",
    "positive", "real", "select", "slice", "split", "split_with_sizes", "squeeze", "swapaxes", "swapdims", "t",
    "tensor_split", "transpose", "unbind", "unflatten", "unfold", "unsafe_chunk", "unsafe_split", "unsqueeze", "view",
    "view_as", "view_as_complex", "view_as_real", "vsplit",
];
/// They copy only where the strides allow no view.
const RESHAPES: &[&str] = &["flatten", "ravel", "reshape", "reshape_as"];
/// They give their input back if it is as they want it.
const CONVERSIONS: &[&str] = &["contiguous", "resolve_conj", "resolve_neg", "to", "type_as"];
/// They give their input back unless they are training.
const DROPOUTS: &[&str] = &["alpha_dropout", "dropout", "feature_alpha_dropout", "feature_dropout"];

#[rustfmt::skip]
const REARRANGING: &[&str] = &[
    "_to_copy", "_unsafe_view", "alias", "clone", "contiguous", "detach", "expand", "expand_as", "flatten", "permute",
    "repeat", "reshape", "squeeze", "t", "to", "transpose", "unsqueeze", "view",
];

/// The tensor whose buffer the node's results share, if they have none of their own.
pub(super) fn shared_input<'a>(graph: &Graph, node: &'a Node) -> Option<&'a str> {
    let (op, source) = (node.op(), node.tensors_read().next()?);
    let (input, output) = (graph.tensor_values.get(source)?, graph.tensor_values.get(node.tensors_written().next()?)?);
    let flag = |name| node.argument(name).and_then(|argument| argument.as_bool);
    let shares = if RESHAPES.contains(&op) {
        // A copy is contiguous, and a view is contiguous only if its input is.
        is_contiguous(input)? || !is_contiguous(output)?
    } else if CONVERSIONS.contains(&op) {
        let is_same =
            |a: &[SymInt], b: &[SymInt]| a == b || a.iter().map(SymInt::example).eq(b.iter().map(SymInt::example));
        (input.dtype, &input.device) == (output.dtype, &output.device)
            && is_same(&input.strides, &output.strides)
            && flag("copy") != Some(true)
    } else if DROPOUTS.contains(&op) {
        flag("train") == Some(false) || node.argument("p")?.as_float.as_ref()? == 0.0
    } else {
        VIEWS.contains(&op) || op == "detach_" || writes_in_place(node)
    };
    shares.then_some(source)
}

/// Such an op ends in `_`, or is one of Python's such as `__iand__`.
pub(super) fn writes_in_place(node: &Node) -> bool {
    let op = node.op();
    op.ends_with('_') && (!op.ends_with("__") || op.starts_with("__i")) && op != "detach_"
}

/// Whether the result has the same elements as the first input, only arranged in another way.
pub(super) fn keeps_elements(graph: &Graph, node: &Node) -> bool {
    let dtype = |name: Option<&str>| graph.tensor_values.get(name?).map(|tensor| tensor.dtype);
    REARRANGING.contains(&node.op()) && dtype(node.tensors_written().next()) == dtype(node.tensors_read().next())
}

/// For the inputs that were traced, where no size that varies is 0 or 1.
fn is_contiguous(tensor: &TensorMeta) -> Option<bool> {
    let mut expected = Some(1_i64);
    for (size, stride) in tensor.sizes.iter().zip(&tensor.strides).rev() {
        if size.example() != Some(1) && stride.example() != expected {
            return Some(false);
        }
        expected = match expected.zip(size.example()) {
            Some((elements, size)) => Some(elements.checked_mul(size)?),
            None => None,
        };
    }
    Some(true)
}
