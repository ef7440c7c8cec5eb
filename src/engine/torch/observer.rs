//! Lets a profiler watch ops run.

use super::value::{BoundArguments, Value};
use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Scope;

/// Watches ops run. The engine has no clock, so the observer does any timing.
pub(crate) trait Observer {
    fn starting(&self);
    fn finished(&self, op: &str, arguments: &[Value], scope: &Scope, failure: Option<Reason>);
}

/// Runs an op or accessor, names it in any error, and reports it to the observer. `arguments` is called only if there
/// is an observer.
#[inline]
pub(crate) fn run_observed<'c, T>(
    cx: &mut Context<'c>,
    observer: Option<&dyn Observer>,
    op: &'static str,
    arguments: impl FnOnce() -> BoundArguments,
    run: impl FnOnce(&mut Context<'c>) -> Result<T>,
) -> Result<T> {
    if let Some(observer) = observer {
        observer.starting();
    }
    let mut outcome = cx.run_checked(run);
    if let Err(error) = &mut outcome {
        error.name_op(op);
    }
    if let Some(observer) = observer {
        observer.finished(op, &arguments(), &cx.scope, outcome.as_ref().err().map(Error::reason));
    }
    outcome
}
