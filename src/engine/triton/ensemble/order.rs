//! The order in which an ensemble's steps can run.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::engine::error::Result;
use crate::engine::triton::config::{Config, invalid};

const MAX_STEPS: usize = 1024;

pub(super) struct Turn {
    /// Its place in the config.
    pub(super) step: usize,
    /// Triton leaves out a step if the request asks for no output that needs it.
    pub(super) always_runs: bool,
}

/// Each step comes after those that it reads from, and those that always run come first.
pub(super) fn turns(config: &Config) -> Result<Vec<Turn>> {
    if config.steps.len() > MAX_STEPS {
        return invalid(format!("the ensemble has more than the limit of {MAX_STEPS} steps"));
    }
    let given: HashSet<_> = config.inputs.iter().map(|port| port.name.as_str()).collect();
    let mut writers = HashMap::new();
    for (place, step) in config.steps.iter().enumerate() {
        for tensor in step.outputs.values() {
            if given.contains(tensor.as_str()) || writers.insert(tensor.as_str(), place).is_some() {
                return invalid(format!("the ensemble's tensor `{tensor}` is written twice"));
            }
        }
    }
    let writer = |tensor: &String| match writers.get(tensor.as_str()) {
        None if !given.contains(tensor.as_str()) => invalid(format!("no step of the ensemble writes `{tensor}`")),
        place => Ok(place.copied()),
    };
    let sources =
        config.steps.iter().map(|step| step.inputs.values().filter_map(|tensor| writer(tensor).transpose()).collect());
    let sources: Vec<BTreeSet<usize>> = sources.collect::<Result<_>>()?;
    let last_steps: BTreeSet<_> = config.outputs.iter().map(|port| writer(&port.name)).collect::<Result<_>>()?;

    let mut always_runs = vec![true; sources.len()];
    for last in last_steps {
        let mut is_needed = vec![false; sources.len()];
        let mut waiting = Vec::from_iter(last);
        while let Some(step) = waiting.pop() {
            if !std::mem::replace(&mut is_needed[step], true) {
                waiting.extend(&sources[step]);
            }
        }
        for (always, is_needed) in always_runs.iter_mut().zip(is_needed) {
            *always &= is_needed;
        }
    }
    let mut turns = Vec::new();
    let mut left = BTreeSet::from_iter(0..sources.len());
    while let Some(&first) = left.first() {
        let ready = left.iter().copied().filter(|&step| sources[step].is_disjoint(&left));
        let Some(step) = ready.min_by_key(|&step| !always_runs[step]) else {
            return invalid(format!("the step `{}` never runs: steps wait for each other", config.steps[first].model));
        };
        left.remove(&step);
        turns.push(Turn { step, always_runs: always_runs[step] });
    }
    Ok(turns)
}
