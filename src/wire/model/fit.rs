//! `FitModel`.

use std::collections::BTreeMap;

use super::source::encode_origin;
use crate::api::fit::{
    FitReport, FitRequest, PartReport, Runtime, cache_dtype, curve, fit, loading_dtype, usual_bindings,
};
use crate::api::{LoadedModel, ModelError, Patience};
use crate::encoding::pb::{self, FitLimit};
use crate::encoding::values::encode_diagnostic;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::memory::{Curve, FitOutcome, Part};
use crate::engine::{Capacity, Dtype, Error, Name, Overrides, Size};
use crate::wire::failure::Failure;

/// It has no overrides yet. They come with the model.
pub(crate) fn decode_fit_request(request: &pb::FitModelRequest) -> Result<FitRequest, Error> {
    if request.memory_nbytes <= 0 {
        return Err(Error::field("memory_nbytes", "give memory_nbytes, the bytes to fit in, such as 4294967296"));
    }
    if request.bindings.len() > MAX_SYMBOLS {
        return Err(Error::limit("bindings in one scope", MAX_SYMBOLS).subject("bindings"));
    }
    Ok(FitRequest {
        memory: request.memory_nbytes,
        runtime: optional("runtime", &request.runtime, str::parse::<Runtime>)?,
        overrides: Overrides::default(),
        bindings: request.bindings.clone(),
        largest: Some(request.largest.trim()).filter(|name| !name.is_empty()).map(Name::from),
        dtype: optional("dtype", &request.dtype, loading_dtype)?,
        cache_dtype: optional("cache_dtype", &request.cache_dtype, cache_dtype)?,
        chunk: request.chunk,
    })
}

fn optional<T, E: std::fmt::Display>(
    field: &str,
    text: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Error> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    parse(text.trim()).map(Some).map_err(|cause| Error::field(field, format!("{field}: {cause}")))
}

pub(crate) fn encode_fit_request(model: pb::ModelSource, request: &FitRequest) -> pb::FitModelRequest {
    pb::FitModelRequest {
        model: Some(model),
        memory_nbytes: request.memory,
        bindings: request.bindings.clone(),
        runtime: request.runtime.map_or("", Runtime::name).into(),
        largest: request.largest.as_deref().unwrap_or_default().into(),
        dtype: request.dtype.map_or("", Dtype::name).into(),
        cache_dtype: request.cache_dtype.map_or("", Dtype::name).into(),
        chunk: request.chunk,
        include_curve: false,
        choose_length: false,
    }
}

/// `request` is what `decode_fit_request` made of `message`.
pub(crate) fn answer_fit(
    loaded: &LoadedModel,
    request: FitRequest,
    message: &pb::FitModelRequest,
    patience: &Patience,
) -> Result<pb::FitModelResponse, Failure> {
    let mut request = FitRequest { overrides: loaded.overrides.clone(), ..request };
    let needs_curve = message.include_curve || message.choose_length;
    let curve = if needs_curve { curve(&loaded.model, &request, || !patience.has_run_out())? } else { None };
    // A curve that was cut short looks like a model that has none.
    patience.check()?;
    let chosen_bindings = match &curve {
        Some(curve) if message.choose_length => usual_bindings(curve, &request),
        _ => BTreeMap::new(),
    };
    request.bindings.extend(chosen_bindings.clone());
    let report = fit(&loaded.model, &request)?;
    Ok(pb::FitModelResponse {
        curve: curve.filter(|_| message.include_curve).map(encode_curve),
        chosen_bindings,
        diagnostics: loaded.model.diagnostics.iter().cloned().map(encode_diagnostic).collect(),
        origin: Some(encode_origin(&loaded.origin)),
        ..encode_fit_report(&report)
    })
}

fn encode_curve(Curve { symbol, lengths, points }: Curve) -> pb::FitCurve {
    let points = points.into_iter().map(|point| pb::FitPoint {
        length: point.length,
        bindings: point.sizes,
        largest: point.capacity.largest(),
    });
    pb::FitCurve {
        symbol: symbol.to_string(),
        lengths: lengths.iter().map(ToString::to_string).collect(),
        points: points.collect(),
    }
}

pub(crate) fn encode_fit_report(report: &FitReport) -> pb::FitModelResponse {
    let mut response = pb::FitModelResponse {
        runtime: report.runtime.name().into(),
        memory_nbytes: report.memory,
        weight_nbytes: report.has_weights.then_some(report.weights),
        cache_nbytes: report.cache.bytes,
        activation_nbytes: report.activations.bytes,
        overhead_nbytes: report.overhead.bytes,
        total_nbytes: report.total_bytes(),
        notes: report.diagnostics.iter().cloned().map(encode_diagnostic).collect(),
        ..Default::default()
    };
    match report.fits() {
        Ok(fits) => response.fits = Some(fits),
        Err(unknown) => {
            response.unknown_cause = unknown.to_string();
            if let ModelError::NoAnswer { advice: Some(advice), .. } = unknown {
                response.advice = advice;
            }
        }
    }
    if let Ok(outcome) = &report.outcome {
        add_outcome(&mut response, outcome);
    }
    let parts = report.growing_parts().map(|(name, part)| (name, formula_or_remark(part)));
    for (name, text) in parts.into_iter().chain([("total", total_formula(report))]) {
        match text {
            Ok(formula) => response.formulas.insert(name.into(), formula),
            Err(remark) => response.remarks.insert(name.into(), remark),
        };
    }
    response
}

fn add_outcome(response: &mut pb::FitModelResponse, outcome: &FitOutcome) {
    match outcome {
        FitOutcome::Verdict { bytes, .. } => {
            let room = response.memory_nbytes.saturating_sub(response.weight_nbytes());
            response.spare_nbytes = Some(room.saturating_sub(*bytes));
        }
        FitOutcome::Largest { symbol, capacity, limit, .. } => {
            response.symbol = symbol.to_string();
            response.largest = capacity.largest();
            response.limit_cause = limit.as_ref().map(|limit| limit.text.clone()).unwrap_or_default();
            response.set_limit(match capacity {
                Capacity::Nothing | Capacity::Memory(_) => FitLimit::Memory,
                Capacity::Model(_) if limit.as_ref().is_none_or(|limit| limit.is_required) => FitLimit::Refused,
                Capacity::Model(_) => FitLimit::Unchecked,
                Capacity::Unlimited => FitLimit::Unspecified,
            });
        }
        FitOutcome::Trade { symbol, others, rows } => {
            response.symbol = symbol.to_string();
            response.traded_symbols = others.iter().map(ToString::to_string).collect();
            let rows = rows.iter().map(|(&bound, capacity)| pb::FitTrade { bound, largest: capacity.largest() });
            response.trade = rows.collect();
        }
        FitOutcome::Unbounded(_) => {}
    }
}

fn formula_or_remark(report: &PartReport) -> Result<String, String> {
    match &report.part {
        Part::Planned(_) => Err(report.bytes.map_or("planned for each size".into(), |bytes| bytes.to_string())),
        Part::LeftOut(reason) => Err((*reason).into()),
        Part::Rest(_) => Err("the rest; it grows with the sizes".into()),
        Part::Bytes(_) | Part::Unknown(_) => report.formula().ok_or("unknown".into()),
    }
}

/// The sum of the parts. One that is more than a single formula stands in it by name.
fn total_formula(report: &FitReport) -> Result<String, String> {
    if !report.has_weights {
        return Err("unknown".into());
    }
    let mut terms = Vec::new();
    let mut sum = Size::from(report.weights);
    for (name, PartReport { part, .. }) in report.growing_parts() {
        match part {
            Part::Unknown(_) => return Err("unknown".into()),
            Part::LeftOut(_) => {}
            Part::Planned(_) | Part::Rest(_) => terms.push(name.to_owned()),
            Part::Bytes(formulas) => match &formulas[..] {
                [only] if let Ok(grown) = sum.add(only) => sum = grown,
                _ => terms.push(name.to_owned()),
            },
        }
    }
    if sum != Size::ZERO || terms.is_empty() {
        terms.push(sum.to_string());
    }
    Ok(terms.join(" + "))
}
