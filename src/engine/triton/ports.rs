//! The shapes that requests and responses have, by a config.

use std::collections::BTreeSet;

use super::config::{Config, PortConfig, VARIABLE, invalid};
use crate::engine::error::Result;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::name_after;
use crate::engine::{
    Budget, Declaration, Name, PortForm, PortSpec, Signature, SignatureSpec, Size, TensorInput, Unchecked,
};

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
    pub fn signature(&self, unchecked: Option<Unchecked>) -> Result<Signature> {
        let mut symbols = FreshSymbols::beside([]);
        let mut port = |port: &PortConfig| -> Result<_> {
            Ok(PortSpec { is_optional: port.is_optional, ..ranked(port, symbols.sizes(self, port)?) })
        };
        let inputs = self.inputs.iter().map(&mut port).collect::<Result<_>>()?;
        let outputs = self.outputs.iter().map(&mut port).collect::<Result<_>>()?;
        let symbols = symbols.declared.into_iter().chain(self.batch_range()).collect();
        let unchecked = Vec::from_iter(unchecked);
        SignatureSpec { inputs, outputs, symbols, unchecked, ..Default::default() }.build(&Budget::default())
    }

    /// The sizes that a caller sees, from those that the model has.
    pub(super) fn before_reshape(&self, port: &PortConfig, in_model: &[Size]) -> Result<Vec<Size>> {
        match &port.reshape {
            Some(shape) => self.reshaped(port, in_model, shape, &port.dims),
            None => Ok(in_model.into()),
        }
    }

    /// The sizes that the model has, from those that a caller sees.
    pub(super) fn after_reshape(&self, port: &PortConfig, sent: &[Size]) -> Result<Vec<Size>> {
        self.reshaped(port, sent, &port.dims, port.model_dims())
    }

    /// The sizes that vary are the same on both sides of a reshape, and in the same order.
    fn reshaped(&self, port: &PortConfig, sizes: &[Size], from: &[i64], to: &[i64]) -> Result<Vec<Size>> {
        let (batch, rest) = sizes.split_at(usize::from(self.batches(port)));
        let mut varying = rest.iter().zip(from).filter(|(_, dim)| **dim == VARIABLE).map(|(size, _)| size);
        let sizes = to.iter().map(|&dim| if dim == VARIABLE { varying.next().cloned() } else { Some(dim.into()) });
        match batch.iter().cloned().map(Some).chain(sizes).collect() {
            Some(sizes) if varying.next().is_none() => Ok(sizes),
            _ => invalid(format!("`{}` has another number of -1 in its dims than in its reshape", port.name)),
        }
    }
}

/// A required port with these sizes.
pub(super) fn ranked(port: &PortConfig, sizes: Vec<Size>) -> PortSpec<'static> {
    PortSpec::new(port.name.clone(), PortForm::Ranked(TensorInput::shaped(port.dtype, sizes)))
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

    /// The port's sizes as the config alone states them.
    pub(super) fn sizes(&mut self, config: &Config, port: &PortConfig) -> Result<Vec<Size>> {
        let mut sizes = Vec::from_iter(config.batches(port).then(|| Size::symbol(BATCH.into())));
        for &dim in &port.dims {
            sizes.push(if dim == VARIABLE { self.symbol(&port.name, sizes.len())? } else { dim.into() });
        }
        Ok(sizes)
    }

    fn symbol(&mut self, port: &str, dim: usize) -> Result<Size> {
        let name = self.take(name_after(port, &format!("_dim{dim}"), |name| self.taken.contains(name)))?;
        // Triton takes an empty dimension.
        self.declared.push(Declaration { name: name.clone(), min: Some(0), max: None });
        Ok(Size::symbol(name))
    }

    /// A name for a symbol of another model, which the caller declares. An anonymous one stays so.
    pub(super) fn like(&mut self, symbol: &str, model: &str) -> Result<Name> {
        if symbol.starts_with('_') {
            self.take(format!("_{}", self.taken.len()).into())
        } else {
            self.take(name_after(&format!("{model}_{symbol}"), "", |name| self.taken.contains(name)))
        }
    }

    fn take(&mut self, name: Name) -> Result<Name> {
        if self.taken.len() >= MAX_SYMBOLS {
            return invalid(format!("the config's sizes have more than the limit of {MAX_SYMBOLS} symbols"));
        }
        self.taken.insert(name.clone());
        Ok(name)
    }
}
