//! An ensemble's signature: its own ports, with the limits of the models that its steps call.

mod composition;
mod order;
mod tensors;

use std::rc::Rc;

use super::config::Config;
use crate::engine::Signature;
use crate::engine::error::Result;
pub(crate) use composition::Callee;
use composition::Composition;

/// `callees` has the model of each step, or `None` where that could not be read.
pub(crate) fn signature(config: &Config, callees: &[Option<Rc<Callee>>]) -> Result<Signature> {
    let mut composition = Composition::new(config)?;
    for order::Turn { step, always_runs } in order::turns(config)? {
        composition.call(&config.steps[step], callees[step].as_deref(), always_runs)?;
    }
    composition.finish()
}
