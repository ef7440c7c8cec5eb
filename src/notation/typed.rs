//! What people type for a tensor, a shape or a number.

use crate::engine::{Declaration, Size};
use crate::wire::{encode_declaration, pb};

/// Tensor text if it has a bracket, and otherwise a stored name. A leading `@` forces a name.
pub(crate) fn tensor_ref(argument: &str) -> pb::TensorRef {
    let source = match argument.strip_prefix('@') {
        None if argument.contains(['[', ']', '(', ')']) => pb::tensor_ref::Source::Text(argument.into()),
        name => pb::tensor_ref::Source::Name(name.unwrap_or(argument).into()),
    };
    pb::TensorRef { source: Some(source), ..Default::default() }
}

/// A number, which may be written like `1_024` or `8 * 2**30`.
pub(crate) fn integer(text: &str) -> Result<i64, &'static str> {
    let size = text.parse::<Size>().ok();
    size.and_then(|size| size.as_int()).ok_or("write a whole number, such as 4096 or 8*2**30")
}

/// Bytes, as a number or with a unit: `16MiB`, `1.5 GB`.
pub(crate) fn byte_count(text: &str) -> Result<i64, &'static str> {
    const ADVICE: &str = "write bytes like 24GiB, '24 GB', 16MiB or 8*2**30";
    let text = text.trim();
    // A comma may mark thousands or a fraction, and a lone G is 2**30 to Docker and 10**9 to Kubernetes.
    let is_ambiguous = text.contains(',') || text.ends_with(|unit: char| "kmgtpe".contains(unit.to_ascii_lowercase()));
    let with_unit = || parse_size::parse_size(text).ok().filter(|_| !is_ambiguous)?.try_into().ok();
    integer(text).ok().or_else(with_unit).filter(|bytes| *bytes >= 0).ok_or(ADVICE)
}

/// `shape` is a list such as `3, 4` or `[batch<=8, -1, 4]`.
pub(crate) fn expand_request(tensor: Option<pb::TensorRef>, shape: &str) -> pb::ValidateExpandRequest {
    let mut request = pb::ValidateExpandRequest { tensor, ..Default::default() };
    for size in sizes(shape) {
        match size.parse::<Declaration>() {
            Ok(symbol) if size.contains(['<', '>']) => {
                request.sym_shape.push(symbol.name.to_string());
                request.symbols.push(encode_declaration(&symbol));
            }
            _ => request.sym_shape.push(size.into()),
        }
    }
    request
}

/// The items of `3, 4`, `[3, 4]`, `(3, min(n, 4),)` or `torch.Size([3, 4])`.
fn sizes(shape: &str) -> Vec<&str> {
    let mut shape = shape.trim().trim_start_matches("torch.Size");
    for _ in 0..2 {
        shape = unwrap_brackets(shape).map_or(shape, str::trim);
    }
    let mut depth = 0;
    let is_separator = |c| {
        depth += depth_change(c);
        c == ',' && depth == 0
    };
    shape.split_terminator(is_separator).map(str::trim).collect()
}

/// What a pair of brackets around the whole text holds. `(a + b)*(c + d)` has no such pair.
fn unwrap_brackets(text: &str) -> Option<&str> {
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let inner = inside('[', ']').or_else(|| inside('(', ')'))?;
    let depth = inner.chars().try_fold(0, |depth, c| Some(depth + depth_change(c)).filter(|&depth| depth >= 0));
    depth.map(|_| inner)
}

fn depth_change(c: char) -> i64 {
    i64::from(matches!(c, '(' | '[')) - i64::from(matches!(c, ')' | ']'))
}
