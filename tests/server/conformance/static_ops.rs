//! The `expand` and `programs` suites: ops on static tensors give what PyTorch gives, and fail where it fails.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Client;
use super::case::{Outcome, Point, Recorded, Tensor, evaluate_request};
use super::verdict::{
    Checked, dtype_name, layout_at, reason, refused, reply, same, static_layout, static_quantity, succeeded, truth,
};
use crate::support::pb::{self, value::Kind};

#[derive(Deserialize)]
pub struct ExpandCase {
    tensor: Tensor,
    target: Vec<i64>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Deserialize)]
pub struct ProgramCase {
    inputs: BTreeMap<String, Tensor>,
    program: String,
    #[serde(flatten)]
    outcome: Outcome,
}

pub async fn check_expand(mut client: Client, case: ExpandCase) -> Checked {
    let shape = case.tensor.static_shape().ok_or("a dynamic case")?;
    let target = case.target;
    let tensor = Some(case.tensor.to_ref(&[]));
    let request = pb::ValidateExpandRequest { tensor, shape: target.clone(), ..Default::default() };
    let response = reply(client.validate_expand(request).await);
    let (error, dim) = match case.outcome {
        Outcome::Error { reasons, dim, .. } => (refused(&response, &reasons)?, dim),
        Outcome::Values(values) => {
            let spec = succeeded(response)?.spec.ok_or("no spec")?;
            same("result", vec![Recorded::Tensor { layout: layout_at(&spec, &Point::new())?, aliases: true }], values)?;
            return case.tensor.buffer.map_or(Ok(()), |buffer| same("buffer", spec.buffer_nbytes, Some(buffer)));
        }
    };
    same("op", &*error.op, "expand")?;
    for (got, want) in [(&error.shape, &shape), (&error.target_shape, &target)] {
        same("shapes", got, &want.iter().map(i64::to_string).collect())?;
        if !error.message.contains(&format!("{want:?}")) {
            return Err(format!("the message lacks {want:?}: {}", error.message));
        }
    }
    let Some(dim) = dim else { return Ok(()) };
    same("dim", error.dim, Some(dim))?;
    if reason(error) == "EXPAND_SIZE_MISMATCH" {
        let size = shape[dim as usize + shape.len() - target.len()];
        let asked = target[dim as usize];
        same("sizes", (&error.expected, &error.actual), (&size.to_string(), &asked.to_string()))?;
    }
    Ok(())
}

pub async fn check_program(mut client: Client, case: ProgramCase) -> Checked {
    let response = reply(client.evaluate(evaluate_request(&case.program, &case.inputs, Vec::new())).await);
    match case.outcome {
        Outcome::Values(values) => {
            same("values", succeeded(response)?.values.iter().map(static_value).collect::<Checked<_>>()?, values)
        }
        Outcome::Error { line, reasons, .. } => {
            let error = refused(&response, &reasons)?;
            if reason(error).starts_with("EXPAND_") && error.shape.is_empty() && error.target_shape.is_empty() {
                return Err(format!("an expand error without its shapes: {error:?}"));
            }
            same("line and a column", (error.line, error.column > 0), (line, true))
        }
    }
}

fn static_value(value: &pb::Value) -> Checked<Recorded> {
    let decided = |found| truth(found).ok_or_else(|| format!("undecided on a static tensor: {value:?}"));
    Ok(match value.kind.as_ref().ok_or("an empty value")? {
        Kind::Tensor(spec) => Recorded::Tensor { layout: static_layout(spec)?, aliases: decided(value.aliases_input)? },
        Kind::Integer(found) => Recorded::Integer(static_quantity(Some(found))?),
        Kind::Truth(found) => Recorded::Truth(decided(*found)?),
        Kind::Dtype(dtype) => Recorded::Dtype(dtype_name(*dtype)),
        Kind::Real(real) => Err(format!("the float {real}, which no case has"))?,
    })
}
