//! The `compute`, `layers` and `pasted` suites, as `conformance/agreement.py` judges them.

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
    /// Refused by name, or under an assumption that is false.
    Open,
    /// In validity, strides or aliasing.
    Differs(String),
}

fn differs(case: &Case, how: String) -> Verdict {
    Verdict::Differs(format!("{} on {:?}: {how}", case.program, case.inputs))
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
    use Reason::{DependsOnSymbols, DynamicSizeAccess, LimitExceeded};
    let response = match reply(client.evaluate(request).await) {
        Ok(response) => response,
        Err(error) => {
            let is_open =
                error.is_unsupported || matches!(error.reason(), DependsOnSymbols | DynamicSizeAccess | LimitExceeded);
            return Ok(match &case.values {
                None if is_open || error.reason() == Reason::UnknownName => Verdict::Agrees,
                None => refused(&Err::<(), _>(error), &[]).map(|_| Verdict::Agrees)?,
                Some(_) if is_open => Verdict::Open,
                Some(_) => differs(case, format!("refused with {}: {}", reason(&error), error.message)),
            });
        }
    };
    let has_static_inputs = point.is_empty();
    for (value, want) in response.values.iter().zip(case.values.iter().flatten()) {
        add_data_sizes(value, want, &mut point);
    }
    for finding in &response.findings {
        match evaluate(&finding.condition, &point) {
            Ok(0) if !finding.is_required => return Ok(Verdict::Open),
            Ok(0) if case.values.is_none() => return Ok(Verdict::Agrees),
            Ok(0) => return Ok(differs(case, format!("runs without {}", finding.condition))),
            // It rests on a size that depends on data.
            Err(_) if finding.condition.contains('_') => return Ok(Verdict::Open),
            outcome => outcome?,
        };
    }
    let Some(wanted) = &case.values else { return Ok(differs(case, "accepted, but PyTorch refuses".into())) };
    same("number of values", response.values.len(), wanted.len())?;
    // Dynamic sizes get the general layout, which a size of 1 can change.
    let has_unit = case.inputs.values().flat_map(Tensor::static_shape).flatten().any(|size| size < 2);
    let has_layout =
        has_static_inputs || (!has_unit && case.inputs.values().all(|input| input.dense_order().is_some()));
    let mut pairs = response.values.iter().zip(wanted);
    pairs.clone().try_for_each(|(value, want)| check_value(value, want, &point))?;
    let placed = pairs.try_for_each(|(value, want)| check_place(value, want, &point, has_layout));
    Ok(placed.map_or_else(|how| differs(case, how), |()| Verdict::Agrees))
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
    let (aliases, is_view) = (truth(value.aliases_input), want["aliases"] == true);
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
