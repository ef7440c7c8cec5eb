//! What the questions answer, beyond the recorded cases.

mod batches;
mod descriptors;
mod dynamic;
mod findings;
mod limits;
mod pasted;
mod programs;
mod signatures;
mod solving;

use std::collections::BTreeMap;

use crate::support::pb::{self, quantity, value};
use crate::support::{Server, detail, text};

fn bindings(values: &[(&str, i64)]) -> BTreeMap<String, i64> {
    values.iter().map(|&(name, value)| (name.to_owned(), value)).collect()
}

fn bound(tensor: &str, values: &[(&str, i64)]) -> Option<pb::TensorRef> {
    Some(pb::TensorRef { bindings: bindings(values), ..text(tensor)? })
}

fn program(program: &str, inputs: &[(&str, &str)]) -> pb::EvaluateRequest {
    let inputs = inputs.iter().map(|&(name, tensor)| (name.to_owned(), text(tensor).unwrap())).collect();
    pb::EvaluateRequest { program: program.to_owned(), inputs, ..Default::default() }
}

/// `16*n in 16..400`, or a number alone.
fn show_quantity(quantity: &pb::Quantity) -> String {
    let [lower, upper] =
        [quantity.lower_bound, quantity.upper_bound].map(|end| end.map_or(String::new(), |end| end.to_string()));
    match &quantity.kind {
        Some(quantity::Kind::Value(value)) if [&lower, &upper] == [&value.to_string(); 2] => value.to_string(),
        Some(quantity::Kind::Expr(expr)) => format!("{expr} in {lower}..{upper}"),
        other => format!("{other:?} in {lower}..{upper}"),
    }
}

/// `[b, 4] by [4, 1]`.
fn show_layout(spec: &pb::TensorSpec) -> String {
    let list = |numbers: &[i64], texts: &[String]| {
        if texts.is_empty() { format!("{numbers:?}") } else { format!("[{}]", texts.join(", ")) }
    };
    format!("{} by {}", list(&spec.shape, &spec.sym_shape), list(&spec.strides, &spec.sym_strides))
}

fn show_value(value: &pb::Value) -> String {
    match value.kind.as_ref().unwrap() {
        value::Kind::Tensor(spec) if value.aliases_input() == pb::Truth::Always => show_layout(spec),
        value::Kind::Tensor(spec) => format!("{}, aliases {:?}", show_layout(spec), value.aliases_input()),
        value::Kind::Integer(quantity) => show_quantity(quantity),
        value::Kind::Truth(truth) => format!("{:?}", pb::Truth::try_from(*truth).unwrap()),
        value::Kind::Real(real) => format!("{real:?}"),
        value::Kind::Dtype(dtype) => format!("{:?}", pb::Dtype::try_from(*dtype).unwrap()),
    }
}

/// The program's values with `; ` between them.
async fn evaluate(server: &Server, request: pb::EvaluateRequest) -> Result<String, pb::ErrorDetail> {
    let response = server.tensors().evaluate(request).await.map_err(|status| detail(&status))?.into_inner();
    Ok(response.values.iter().map(show_value).collect::<Vec<_>>().join("; "))
}
