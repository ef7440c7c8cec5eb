//! The shapes that requests and responses have, by a config.

use std::collections::BTreeSet;

use super::config::{Config, PortConfig, VARIABLE};
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{Budget, Declaration, Name, PortForm, PortSpec, Signature, SignatureSpec, Size, TensorInput};
use crate::formats::error::{Problem, invalid};
use crate::formats::symbol_names::name_after;

pub(super) const BATCH: &str = "batch";

impl Config {
    pub(super) fn batch_range(&self) -> Option<Declaration> {
        (self.max_batch_size > 0).then(|| Declaration {
            name: BATCH.into(),
            min: Some(1),
            max: Some(self.max_batch_size),
        })
    }

    /// The signature of a model that we know only by its config.
    pub(super) fn signature(&self) -> Result<Signature, Problem> {
        let mut symbols = FreshSymbols::beside([]);
        let mut ports =
            |ports: &[PortConfig]| ports.iter().map(|port| symbols.port(self, port)).collect::<Result<_, _>>();
        let (inputs, outputs) = (ports(&self.inputs)?, ports(&self.outputs)?);
        let symbols = symbols.declared.into_iter().chain(self.batch_range()).collect();
        Ok(SignatureSpec { inputs, outputs, symbols, ..Default::default() }.build(&Budget::default())?)
    }
}

/// Makes a symbol for each size that varies.
pub(super) struct FreshSymbols {
    taken: BTreeSet<Name>,
    pub(super) declared: Vec<Declaration>,
}

impl FreshSymbols {
    pub(super) fn beside(taken: impl IntoIterator<Item = Name>) -> Self {
        Self { taken: taken.into_iter().collect(), declared: Vec::new() }
    }

    /// The port as the config alone states it.
    pub(super) fn port(&mut self, config: &Config, port: &PortConfig) -> Result<PortSpec<'static>, Problem> {
        let mut sizes = Vec::from_iter(config.batches(port).then(|| Size::symbol(BATCH.into())));
        for &dim in &port.dims {
            sizes.push(if dim == VARIABLE { self.symbol(&port.name, sizes.len())? } else { dim.into() });
        }
        let form = PortForm::Ranked(TensorInput::shaped(port.dtype, sizes));
        Ok(PortSpec { is_optional: port.is_optional, ..PortSpec::new(port.name.clone(), form) })
    }

    pub(super) fn symbol(&mut self, port: &str, dim: usize) -> Result<Size, Problem> {
        if self.taken.len() >= MAX_SYMBOLS {
            return invalid(format!("the config's sizes have more than the limit of {MAX_SYMBOLS} symbols"));
        }
        let name = name_after(port, &format!("_dim{dim}"), |name| self.taken.contains(name));
        self.taken.insert(name.clone());
        // Triton takes an empty dimension.
        self.declared.push(Declaration { name: name.clone(), min: Some(0), max: None });
        Ok(Size::symbol(name))
    }
}
