//! From what a model needs to the largest size that fits.

use std::collections::BTreeMap;

use super::needs::Needs;
use super::report::{FitReport, PartReport};
use super::request::FitRequest;
use super::runtime::Runtime;
use crate::api::model::{Model, ModelError};
use crate::engine::memory::{ContextLength, Curve, FitOutcome, FitProblem, Part, Parts};
use crate::engine::{
    Capacity, Diagnostic, DiagnosticCode, Error, Footprint, Limit, Reason, Size, check_declared, mismatch,
};

pub(crate) fn fit<'a>(model: &'a Model, request: &FitRequest) -> Result<FitReport<'a>, ModelError> {
    if let Some(name) = &request.largest
        && request.bindings.contains_key(&**name)
    {
        return Err(ModelError::Misuse(format!(
            "--bind gives {name} a value, so --largest has none to find; keep one"
        )));
    }
    let runtime = Runtime::chosen(model, request.runtime)?;
    let needs = Needs::of(model, runtime, request)?;
    let problem = problem(&needs, request)?;
    let bound = with_bindings(&needs.footprint, &request.bindings)?;
    let outcome = match uncounted_weights(model).or_else(|| needs.parts.unknown()) {
        Some(unknown) => Err(unknown),
        None => Ok(problem.solve(&bound)?),
    };

    // The formulas are simpler where the size that was solved for is not 0.
    let open_sizes = match &outcome {
        Ok(FitOutcome::Largest { symbol, .. } | FitOutcome::Trade { symbol, .. }) => bound.nonempty(symbol),
        _ => bound,
    };
    let counted_sizes = match &outcome {
        // With one part unknown, the others may still be numbers.
        Ok(FitOutcome::Verdict { .. }) | Err(_) => Some(&open_sizes),
        Ok(FitOutcome::Largest { sizes, .. }) => sizes.as_ref(),
        Ok(FitOutcome::Trade { .. } | FitOutcome::Unbounded(_)) => None,
    };
    let [cache, activations, overhead] = part_reports(&needs.parts, &open_sizes, counted_sizes)?;

    let answered_sizes = match &outcome {
        Ok(FitOutcome::Largest { symbol, capacity: Capacity::Memory(most) | Capacity::Model(most), .. }) => {
            open_sizes.capped(symbol, *most)
        }
        _ => open_sizes,
    };
    let mut diagnostics = unchecked_at(model, &answered_sizes)?;
    diagnostics.extend(needs.diagnostics);
    diagnostics.extend(needs.context_length.and_then(|context| past_context_length(&context, &request.bindings)));
    Ok(FitReport {
        memory: request.memory,
        runtime,
        weights: needs.parts.weights,
        has_weights: model.weight_nbytes()?.is_some(),
        cache,
        activations,
        overhead,
        outcome,
        diagnostics,
        unbounded: &model.unbounded,
    })
}

/// The largest batch at each length. `None` if the model has no such sizes, its bytes are not known, or `may_go_on`
/// ends the work.
pub(crate) fn curve(
    model: &Model,
    request: &FitRequest,
    may_go_on: impl Fn() -> bool,
) -> Result<Option<Curve>, ModelError> {
    let needs = Needs::of(model, Runtime::chosen(model, request.runtime)?, request)?;
    if uncounted_weights(model).or_else(|| needs.parts.unknown()).is_some() {
        return Ok(None);
    }
    Ok(problem(&needs, request)?.curve(&needs.footprint, &request.bindings, may_go_on)?)
}

/// Bindings for the curve's usual length, unless the request says anything of the curve's sizes.
pub(crate) fn usual_bindings(curve: &Curve, request: &FitRequest) -> BTreeMap<String, i64> {
    let is_open = curve.lengths.iter().chain([&curve.symbol]).all(|name| !request.bindings.contains_key(&**name));
    curve.usual_point().filter(|_| is_open).map(|point| point.sizes.clone()).unwrap_or_default()
}

fn problem(needs: &Needs, request: &FitRequest) -> Result<FitProblem, Error> {
    let named = request.bindings.keys().map(|name| name.as_str().into()).chain(request.largest.clone());
    check_declared(&needs.scope, named, "the model")?;
    Ok(FitProblem {
        room: request.memory.saturating_sub(needs.parts.weights),
        symbols: needs.request_symbols.clone(),
        largest: request.largest.clone(),
        context_length: needs.context_length.clone(),
    })
}

/// Each growing part, with its formulas over the `open_sizes` and its bytes at the `counted_sizes`.
///
/// A part's bytes are what it adds to the most that those before it take. So the parts sum to the total even under a
/// constraint that lets each be greatest at other sizes.
fn part_reports(
    parts: &Parts,
    open_sizes: &Footprint,
    counted_sizes: Option<&Footprint>,
) -> Result<[PartReport; 3], Error> {
    let mut reports = parts.growing().map(|part| PartReport { part: part.clone(), bytes: None });
    let mut sums = vec![Size::ZERO];
    let mut bytes_so_far = 0;
    for report in &mut reports {
        if let (Part::Planned(plan), Some(sizes)) = (&report.part, counted_sizes) {
            report.bytes = sizes.with_candidates(vec![Size::ZERO]).with_plan(Some(plan.clone())).most_bytes()?;
        }
        let simplified = |formulas: &[Size]| open_sizes.with_candidates(formulas.to_vec()).formulas();
        let earlier = sums;
        sums = report.part.added_to(&earlier)?;
        report.part = match &report.part {
            Part::Bytes(formulas) => Part::Bytes(simplified(formulas)?),
            Part::Rest(_) => match &simplified(&earlier)?[..] {
                [only] => Part::Bytes(simplified(&sums)?.iter().map(|sum| sum.sub(only)).collect::<Result<_, _>>()?),
                _ => Part::Rest(simplified(&sums)?),
            },
            Part::Planned(_) | Part::LeftOut(_) | Part::Unknown(_) => continue,
        };
        if let Some(sizes) = counted_sizes
            && let Some(bytes) = sizes.with_candidates(sums.clone()).most_bytes()?
        {
            report.bytes = Some(bytes - bytes_so_far);
            bytes_so_far = bytes;
        }
    }
    Ok(reports)
}

/// Says which weights the model is known to have beyond those that were read, if any.
fn uncounted_weights(model: &Model) -> Option<String> {
    if let (None, Some(Ok(network))) = (&model.weights, &model.network) {
        return network.undescribed_weights().map(|reason| format!("the weights are not known: {reason}"));
    }
    let omission = model.diagnostics.iter().find(|diagnostic| diagnostic.code == DiagnosticCode::ModuleNotCounted)?;
    Some(format!("the weights are not known: {}", omission.message))
}

/// Fails unless the model is known to run at the bindings.
fn with_bindings(footprint: &Footprint, bindings: &BTreeMap<String, i64>) -> Result<Footprint, ModelError> {
    let mut footprint = footprint.clone();
    for (name, &value) in bindings {
        footprint = footprint.bound(&name.as_str().into(), value)?;
    }
    if footprint.can_run()? {
        return Ok(footprint);
    }
    Err(match footprint.broken_limit()? {
        Some(Limit { is_required: true, text, .. }) => {
            let message = format!("the model does not run at these sizes: {text}");
            mismatch(vec![Error::new(Reason::ConstraintViolated, message)]).into()
        }
        Some(Limit { text, .. }) => {
            ModelError::no_answer(format!("these sizes are unchecked, and may run or fail: {text}"))
        }
        None => ModelError::NoAnswer {
            message: "the model is not known to run at these sizes".into(),
            advice: Some("`inspect` shows its conditions".into()),
        },
    })
}

/// A diagnostic for each unchecked node that the sizes of the answer do not settle. Inputs' values play no part in `fit`.
fn unchecked_at(model: &Model, sizes: &Footprint) -> Result<Vec<Diagnostic>, Error> {
    let entries = model.signature.iter().flat_map(|signature| &signature.unchecked);
    let mut diagnostics = Vec::new();
    for entry in entries.filter(|entry| entry.values.is_none()) {
        if !sizes.settles(entry)? {
            let message = format!("unchecked: {entry}");
            diagnostics.push(Diagnostic::new(DiagnosticCode::SizesUnchecked, &entry.node, message));
        }
    }
    Ok(diagnostics)
}

/// A context length is no hard limit, since positions can be scaled. So a longer sequence may be asked about.
fn past_context_length(context: &ContextLength, bindings: &BTreeMap<String, i64>) -> Option<Diagnostic> {
    let ContextLength { symbol, tokens } = context;
    if bindings.get(&**symbol)? <= tokens {
        return None;
    }
    let message = format!("the model states a context length of only {tokens} tokens");
    Some(Diagnostic::new(DiagnosticCode::PastContextLength, &**symbol, message))
}
