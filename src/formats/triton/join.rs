//! Joins a config with its ONNX file. The config's sizes go into the graph's analysis, and its ports come out of it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use super::config::{Config, PortConfig, VARIABLE};
use super::ports::{BATCH, FreshSymbols};
use crate::engine::{Budget, Dtype, Name, Port, PortForm, PortSpec, Signature, Size, TensorInput, hint, listed};
use crate::formats::error::{Problem, invalid};
use crate::formats::limits::{Limits, PortShape, edited};
use crate::formats::symbol_names::name_after;

fn contradiction<T>(port: &str, in_config: impl Display, in_file: impl Display) -> Result<T, Problem> {
    invalid(format!(
        "the config and the ONNX file disagree: `{port}` has {in_config} in the config, and {in_file} in the file"
    ))
}

fn by_name<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> &'a str) -> HashMap<&'a str, &'a T> {
    items.iter().map(|item| (name(item), item)).collect()
}

impl Config {
    /// Completes a config that lists no inputs or no outputs, as Triton does.
    pub(super) fn complete(&mut self, declared: &Signature) {
        let batch_dims = usize::from(self.max_batch_size > 0);
        let implied = |port: &Port| PortConfig {
            name: port.name.to_string(),
            dtype: port.dtype.unwrap_or(Dtype::Float32),
            dims: port.tensor.iter().flat_map(|tensor| tensor.shape()).skip(batch_dims).map(|_| VARIABLE).collect(),
            reshape: None,
            is_optional: port.is_optional,
            is_shape_tensor: false,
            is_ragged: false,
            is_implied: true,
        };
        for (stated, ports) in [(&mut self.inputs, &declared.inputs), (&mut self.outputs, &declared.outputs)] {
            if stated.is_empty() {
                stated.extend(ports.iter().filter(|port| !self.supplied_inputs.contains(&*port.name)).map(implied));
            }
        }
    }

    /// The sizes that the config hands to the model or takes from it. `None` is one that varies.
    fn model_sizes(&self, port: &PortConfig) -> Vec<Option<Size>> {
        let batch = self.batches(port).then(|| Some(Size::symbol(BATCH.into())));
        batch.into_iter().chain(port.model_dims().iter().map(|&dim| (dim != VARIABLE).then(|| dim.into()))).collect()
    }

    /// The file's sizes for a port, once its dtype, rank and numbers agree with the config's. `None` if the file's
    /// say nothing about a request's.
    fn comparable_sizes<'a>(&self, port: &PortConfig, in_file: &'a Port) -> Result<Option<&'a [Size]>, Problem> {
        if let Some(dtype) = in_file.dtype.filter(|&dtype| dtype != port.dtype) {
            return contradiction(&port.name, format_args!("the dtype {}", port.dtype), dtype);
        }
        let Some(sizes) = in_file.tensor.as_ref().map(|tensor| tensor.shape()) else { return Ok(None) };
        // Triton joins ragged inputs into one row, and has a config state a scalar as [1].
        if port.is_ragged || (sizes.is_empty() && !self.batches(port) && port.model_dims() == [1]) {
            return Ok(None);
        }
        let stated = self.model_sizes(port);
        let clashes = |(stated, size): (&Option<Size>, &Size)| match (stated.as_ref().map(Size::as_int), size.as_int())
        {
            (Some(Some(stated)), Some(size)) => stated != size,
            (Some(None), Some(size)) => (size, self.max_batch_size) != (1, 1),
            _ => false,
        };
        if stated.len() != sizes.len() || stated.iter().zip(sizes).any(clashes) {
            let stated: Vec<_> = stated.into_iter().map(|size| size.unwrap_or(VARIABLE.into())).collect();
            return contradiction(&port.name, format_args!("the shape {}", listed(&stated)), listed(sizes));
        }
        Ok(Some(sizes))
    }

    /// What the config says about the inputs that the file declares, for the analysis to start from.
    pub(super) fn limits(&self, declared: &Signature) -> Result<Limits, Problem> {
        let (mut known, mut stated) = (BTreeMap::<Name, Size>::new(), Vec::new());
        for (port, in_file) in paired(&self.inputs, &declared.inputs, "input")? {
            let Some(sizes) = self.comparable_sizes(port, in_file)? else { continue };
            for (size, value) in sizes.iter().zip(self.model_sizes(port)) {
                if let Some((symbol, value)) = size.as_symbol().zip(value)
                    && let Some(other) = known.insert(symbol.clone(), value.clone()).filter(|other| *other != value)
                {
                    return contradiction(
                        &port.name,
                        value,
                        format_args!("{symbol}, which the config also sets to {other},"),
                    );
                }
            }
            stated.push((port, sizes));
        }
        if self.max_batch_size > 0 && declared.scope.contains_key(BATCH) && !known.contains_key(BATCH) {
            known.insert(BATCH.into(), Size::symbol(name_after(BATCH, "", |name| declared.scope.contains_key(name))));
        }
        let mut limits = Limits::default();
        for (port, sizes) in stated {
            let mut joined = Vec::new();
            for (size, value) in sizes.iter().zip(self.model_sizes(port)) {
                let size = size.substituted(&known, &Budget::default())?;
                limits
                    .constraints
                    .extend(value.iter().filter(|value| **value != size).map(|value| format!("{size} == {value}")));
                joined.push(value.unwrap_or(size));
            }
            limits.inputs.push(PortShape { name: port.name.clone(), dtype: port.dtype, sizes: joined });
        }
        for port in declared.outputs.iter().filter(|port| !port.is_inferred) {
            let Some(tensor) = &port.tensor else { continue };
            let sizes = tensor.shape().iter().map(|size| size.substituted(&known, &Budget::default()));
            limits.outputs.push(PortShape {
                name: port.name.to_string(),
                dtype: tensor.dtype,
                sizes: sizes.collect::<Result<_, _>>()?,
            });
        }
        let has_batch = limits.inputs.iter().flat_map(|input| &input.sizes).any(|size| size.symbols().contains(BATCH));
        limits.symbols.extend(self.batch_range().filter(|_| has_batch));
        Ok(limits)
    }

    /// The analysed signature, with the config's ports in the shapes that a caller of Triton sees.
    pub(super) fn served(&self, analysed: &Signature) -> Result<Signature, Problem> {
        let listed_inputs = by_name(&self.inputs, |port| &port.name);
        let is_given =
            |port: &&Port| listed_inputs.contains_key(&*port.name) || self.supplied_inputs.contains(&*port.name);
        if let Some(Port { name, .. }) = analysed.inputs.iter().find(|port| !port.is_optional && !is_given(port)) {
            return invalid(format!("the ONNX file needs the input `{name}`, which the config does not list"));
        }
        edited(analysed, |spec| {
            let mut symbols = FreshSymbols::beside(analysed.scope.keys().cloned());
            let mut served = |ports, in_file, side| {
                let pairs = paired(ports, in_file, side)?.into_iter();
                pairs.map(|(port, in_file)| self.served_port(port, in_file, &mut symbols)).collect::<Result<_, _>>()
            };
            spec.inputs = served(&self.inputs, &analysed.inputs, "input")?;
            spec.outputs = served(&self.outputs, &analysed.outputs, "output")?;
            spec.symbols.extend(symbols.declared.into_iter().chain(self.batch_range()));
            Ok(())
        })
    }

    fn served_port(
        &self,
        port: &PortConfig,
        in_file: &Port,
        symbols: &mut FreshSymbols,
    ) -> Result<PortSpec<'static>, Problem> {
        let ranked = |sizes| PortForm::Ranked(TensorInput::shaped(port.dtype, sizes));
        let (form, is_inferred) = match self.comparable_sizes(port, in_file)? {
            None if port.is_implied => (PortForm::Unranked(in_file.dtype), false),
            None => (symbols.port(self, port)?.form, false),
            Some(sizes) if port.reshape.is_none() => (ranked(sizes.to_vec()), in_file.is_inferred),
            Some(sizes) => (ranked(self.before_reshape(port, sizes)?), in_file.is_inferred),
        };
        // The graph cannot run without an input that it has no default for, whatever the config allows.
        let is_optional = port.is_optional && in_file.is_optional;
        Ok(PortSpec { name: port.name.clone(), is_optional, form, values: in_file.values, is_inferred })
    }

    /// The sizes that vary are the same on both sides of a reshape, and in the same order.
    fn before_reshape(&self, port: &PortConfig, in_model: &[Size]) -> Result<Vec<Size>, Problem> {
        let (batch, rest) = in_model.split_at(usize::from(self.batches(port)));
        let mut varying = rest.iter().zip(port.model_dims()).filter(|(_, dim)| **dim == VARIABLE).map(|(size, _)| size);
        let sizes =
            port.dims.iter().map(|&dim| if dim == VARIABLE { varying.next().cloned() } else { Some(dim.into()) });
        match batch.iter().cloned().map(Some).chain(sizes).collect() {
            Some(sizes) if varying.next().is_none() => Ok(sizes),
            _ => invalid(format!("`{}` has another number of -1 in its dims than in its reshape", port.name)),
        }
    }
}

/// Each of the config's ports with the file's port of that name.
fn paired<'a>(
    ports: &'a [PortConfig],
    in_file: &'a [Port],
    side: &str,
) -> Result<Vec<(&'a PortConfig, &'a Port)>, Problem> {
    let known = by_name(in_file, |port| &port.name);
    let pair = |port: &'a PortConfig| match known.get(&*port.name) {
        Some(in_file) => Ok((port, *in_file)),
        None => {
            let hint = hint(&port.name, in_file.iter().map(|port| port.name.as_str()));
            invalid(format!("the config has the {side} `{}`, which the ONNX file does not{hint}", port.name))
        }
    };
    ports.iter().map(pair).collect()
}
