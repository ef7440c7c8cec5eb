//! The `compute`, `layers` and `pasted` suites: one call gives what PyTorch's kernel gives.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::Client;
use super::case::{Layout, Point, Tensor, evaluate_request};
use super::python::evaluate;
use super::verdict::{Checked, dtype_name, layout_at, quantity_at, reason, refused, reply, same, truth};
use crate::support::pb::{self, Reason, value::Kind};

#[derive(Deserialize)]
pub struct Case {
    inputs: BTreeMap<String, Tensor>,
    program: String,
    /// Absent where PyTorch failed.
    values: Option<Vec<Json>>,
}

/// A wrong shape, dtype or value is none of these, but a fault.
pub enum Verdict {
    Agrees,
    /// The server claims nothing: it lacks the op, cannot decide, or assumes something that is false here.
    Open,
    /// PyTorch fails, and the server refuses the call as unsupported. It counts neither for nor against a goal.
    Unscored,
    /// The validity, strides or aliasing are not PyTorch's. The text is the case's line in a list of known differences.
    Differs(String),
}

fn differs(case: &Case, how: &str) -> Verdict {
    let inputs: Vec<_> = case.inputs.iter().map(|(name, tensor)| format!("{name} = {tensor}")).collect();
    Verdict::Differs(format!("{:?} on {}: {how}", case.program, inputs.join(", ")))
}

pub async fn check_static(client: Client, case: Case) -> Checked<Verdict> {
    let request = evaluate_request(&case.program, &case.inputs, Vec::new());
    judge(client, request, &case, Point::new()).await
}

/// Makes each size a symbol from 0 up, and reads the findings at the recorded sizes.
pub async fn check_symbolic(client: Client, case: Case) -> Checked<Verdict> {
    let mut point = Point::new();
    let inputs = case.inputs.iter().map(|(name, tensor)| (name.clone(), tensor.with_symbols(&mut point))).collect();
    let request =
        pb::EvaluateRequest { program: case.program.clone(), inputs, find_conditions: true, ..Default::default() };
    judge(client, request, &case, point).await
}

async fn judge(mut client: Client, request: pb::EvaluateRequest, case: &Case, mut point: Point) -> Checked<Verdict> {
    let response = match reply(client.evaluate(request).await) {
        Ok(response) => response,
        Err(error) => return judge_refusal(case, error),
    };
    let has_static_inputs = point.is_empty();
    for (value, want) in response.values.iter().zip(case.values.iter().flatten()) {
        add_data_sizes(value, want, &mut point);
    }
    for finding in &response.findings {
        match evaluate(&finding.condition, &point) {
            Ok(0) if !finding.is_required => return Ok(Verdict::Open),
            Ok(0) if case.values.is_none() => return Ok(Verdict::Agrees),
            Ok(0) => return Ok(differs(case, &format!("runs without {}", finding.condition))),
            // The finding names a size that depends on data, such as `_0`.
            Err(_) if finding.condition.contains('_') => return Ok(Verdict::Open),
            outcome => outcome?,
        };
    }
    let Some(wanted) = &case.values else { return Ok(differs(case, "accepted")) };
    same("number of values", response.values.len(), wanted.len())?;
    // Dynamic sizes get the general layout, which a size of 1 can change.
    let has_unit = case.inputs.values().flat_map(Tensor::static_shape).flatten().any(|size| size < 2);
    let has_layout =
        has_static_inputs || (!has_unit && case.inputs.values().all(|input| input.dense_order().is_some()));
    let pairs = || response.values.iter().zip(wanted);
    pairs().try_for_each(|(value, want)| check_value(value, want, &point))?;
    if let Err(how) = pairs().try_for_each(|(value, want)| check_place(value, want, &point, has_layout)) {
        return Ok(differs(case, &how));
    }
    let is_undecided = |value: &pb::Value| matches!(value.kind, Some(Kind::Truth(found)) if truth(found).is_none());
    Ok(if response.values.iter().any(is_undecided) { Verdict::Open } else { Verdict::Agrees })
}

fn judge_refusal(case: &Case, error: Box<pb::ErrorDetail>) -> Checked<Verdict> {
    if error.is_unsupported && case.values.is_none() {
        return Ok(Verdict::Unscored);
    }
    if error.is_unsupported || matches!(error.reason(), Reason::DependsOnSymbols | Reason::DynamicSizeAccess) {
        return Ok(Verdict::Open);
    }
    // The cases are small, so reaching a limit is a difference even where PyTorch refuses too.
    if case.values.is_some() || error.reason() == Reason::LimitExceeded {
        return Ok(differs(case, &format!("refused with {}", reason(&error))));
    }
    if error.reason() != Reason::UnknownName {
        refused(&Err::<(), _>(error), &[])?;
    }
    Ok(Verdict::Agrees)
}

/// Gives each size that depends on data the value in range that gives PyTorch's shape, if one does.
fn add_data_sizes(value: &pb::Value, want: &Json, point: &mut Point) {
    let Some(Kind::Tensor(spec)) = &value.kind else { return };
    let shape: Vec<i64> = serde_json::from_value(want["shape"].clone()).unwrap_or_default();
    for symbol in &spec.symbols {
        if !point.contains_key(&symbol.name) {
            let least = symbol.min.unwrap_or(0);
            let most = shape.iter().copied().max().unwrap_or(0);
            let fits = (least..=most.min(symbol.max.unwrap_or(most))).any(|size| {
                point.insert(symbol.name.clone(), size);
                spec.sym_shape.iter().zip(&shape).all(|(text, &want)| evaluate(text, point).unwrap_or(want) == want)
            });
            if !fits {
                point.insert(symbol.name.clone(), least);
            }
        }
    }
}

fn check_place(value: &pb::Value, want: &Json, point: &Point, has_layout: bool) -> Checked {
    let (Some(Kind::Tensor(spec)), Ok(layout)) = (&value.kind, Layout::deserialize(want)) else { return Ok(()) };
    let aliases = truth(value.aliases_input);
    let is_view = want["aliases"] == true;
    same("aliasing", aliases.unwrap_or(is_view), is_view)?;
    if !has_layout || layout.shape.contains(&0) || (aliases.is_none() && is_view) {
        return Ok(());
    }
    let moving = |strides: &[i64]| -> Vec<i64> {
        strides.iter().zip(&layout.shape).filter(|(_, size)| **size > 1).map(|(stride, _)| *stride).collect()
    };
    same("strides", moving(&layout_at(spec, point)?.strides), moving(&layout.strides))
}

fn check_value(value: &pb::Value, want: &Json, point: &Point) -> Checked {
    let got: Json = match &value.kind {
        Some(Kind::Tensor(spec)) => {
            let got = layout_at(spec, point)?;
            let want = Layout::deserialize(want).map_err(|_| format!("want {want}"))?;
            return same("dtype and shape", (got.dtype, got.shape), (want.dtype, want.shape));
        }
        Some(Kind::Integer(found)) => quantity_at(found, point)?.into(),
        Some(Kind::Truth(found)) => truth(*found).or(want.as_bool()).into(),
        Some(Kind::Dtype(dtype)) => dtype_name(*dtype).into(),
        Some(Kind::Real(real)) => (*real).into(),
        None => Json::Null,
    };
    same("value", &got, want)
}
