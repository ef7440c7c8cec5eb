//! From what a model needs to the largest size that fits.

use std::collections::BTreeMap;

use super::needs::Needs;
use super::report::FitReport;
use crate::api::model::{Model, ModelError};
use crate::engine::memory::{FitOutcome, FitProblem};
use crate::engine::{
    Capacity, Diagnostic, DiagnosticCode, Dtype, Error, Footprint, Limit, Name, Overrides, Reason, check_declared,
    mismatch,
};

pub(crate) struct FitRequest {
    /// The bytes to fit in.
    pub(crate) memory: i64,
    /// Those that the model was read with. A checkpoint has no signature to hold them, so they apply to its cache here.
    pub(crate) overrides: Overrides,
    pub(crate) bindings: BTreeMap<String, i64>,
    /// The size to solve for. By default it is the first size of the inputs that has no value, usually the batch.
    pub(crate) largest: Option<Name>,
    /// By default it is the one that a checkpoint's config names.
    pub(crate) cache_dtype: Option<Dtype>,
}

pub(crate) fn fit<'a>(model: &'a Model, request: &FitRequest) -> Result<FitReport<'a>, ModelError> {
    let needs = Needs::of(model, &request.overrides, request.cache_dtype)?;
    let named = request.bindings.keys().map(|name| name.as_str().into()).chain(request.largest.clone());
    check_declared(&needs.scope, named, "the model")?;
    let problem = FitProblem {
        room: request.memory.saturating_sub(needs.weights),
        symbols: needs.request_symbols.clone(),
        largest: request.largest.clone(),
        context_length: needs.context_length,
    };

    let mut formulas = Vec::new();
    let mut answered_sizes = None;
    let outcome = match &needs.footprint {
        Ok(footprint) => {
            let mut footprint = with_bindings(footprint, &request.bindings)?;
            let outcome = problem.solve(&footprint)?;
            // The formulas are simpler where the size that was solved for is not 0.
            if let FitOutcome::Largest { symbol, .. } | FitOutcome::Trade { symbol, .. } = &outcome {
                footprint = footprint.nonempty(symbol);
            }
            formulas = footprint.formulas()?;
            if let FitOutcome::Largest { symbol, capacity: Capacity::Memory(most) | Capacity::Model(most), .. } =
                &outcome
            {
                footprint = footprint.capped(symbol, *most);
            }
            answered_sizes = Some(footprint);
            Ok(outcome)
        }
        Err(reason) => Err(reason.clone()),
    };

    let mut diagnostics = unchecked_at(model, answered_sizes.as_ref())?;
    diagnostics.extend(needs.diagnostics.iter().cloned());
    diagnostics.extend(past_context_length(&needs, &request.bindings, outcome.as_ref().ok()));
    Ok(FitReport {
        memory: request.memory,
        weights: needs.weights,
        part: needs.part,
        formulas,
        outcome,
        diagnostics,
        unbounded: &model.unbounded,
    })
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
fn unchecked_at(model: &Model, sizes: Option<&Footprint>) -> Result<Vec<Diagnostic>, Error> {
    let entries = model.signature.iter().flat_map(|signature| &signature.unchecked);
    let mut diagnostics = Vec::new();
    for entry in entries.filter(|entry| entry.values.is_none()) {
        let is_settled = match sizes {
            Some(sizes) => sizes.settles(entry)?,
            None => false,
        };
        if !is_settled {
            let message = format!("unchecked: {entry}");
            diagnostics.push(Diagnostic::new(DiagnosticCode::SizesUnchecked, &entry.node, message));
        }
    }
    Ok(diagnostics)
}

/// A context length is no hard limit, since positions can be scaled. So a longer sequence is not refused.
fn past_context_length(
    needs: &Needs,
    bindings: &BTreeMap<String, i64>,
    outcome: Option<&FitOutcome>,
) -> Option<Diagnostic> {
    let context_length = needs.context_length?;
    let seq = needs.request_symbols.last()?;
    let tokens = match outcome {
        Some(FitOutcome::Largest { symbol, capacity: Capacity::Memory(tokens), .. }) if symbol == seq => tokens,
        _ => bindings.get(&**seq)?,
    };
    if *tokens <= context_length {
        return None;
    }
    let message = format!("the model states a context length of only {context_length} tokens");
    Some(Diagnostic::new(DiagnosticCode::PastContextLength, &**seq, message))
}
