//! Joins a config with its ONNX file. The config's sizes go into the graph's analysis, and its ports come out of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;

use super::batching::{Shapes, too_few_rows};
use super::config::{Config, PortConfig, VARIABLE, invalid};
use super::ports::{BATCH, FreshSymbols, ranked};
use crate::engine::error::Result;
use crate::engine::{
    Budget, GraphDigest, Name, Overrides, Port, PortForm, PortShape, PortSpec, Signature, Size, Unchecked, hint,
    listed, name_after,
};

fn contradiction<T>(port: &str, in_config: impl Display, in_file: impl Display) -> Result<T> {
    invalid(format!(
        "the config and the ONNX file disagree: `{port}` has {in_config} in the config, and {in_file} in the file"
    ))
}

fn check_dtype(port: &PortConfig, in_file: &Port) -> Result<()> {
    match in_file.dtype.filter(|&dtype| dtype != port.dtype) {
        Some(dtype) => contradiction(&port.name, format_args!("the dtype {}", port.dtype), dtype),
        None => Ok(()),
    }
}

fn by_name<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> &'a str) -> HashMap<&'a str, &'a T> {
    items.iter().map(|item| (name(item), item)).collect()
}

impl Config {
    /// The sizes that the config hands to the model or takes from it. `None` is one that varies.
    fn model_sizes(&self, port: &PortConfig) -> Vec<Option<Size>> {
        let batch = self.batches(port).then(|| Some(Size::symbol(BATCH.into())));
        batch.into_iter().chain(port.model_dims().iter().map(|&dim| (dim != VARIABLE).then(|| dim.into()))).collect()
    }

    /// The file's sizes for a port, once its dtype, rank and numbers agree with the config's. `None` if the file's
    /// say nothing about a request's.
    fn comparable_sizes<'a>(&self, port: &PortConfig, in_file: &'a Port) -> Result<Option<&'a [Size]>> {
        check_dtype(port, in_file)?;
        let Some(sizes) = in_file.tensor.as_ref().map(|tensor| tensor.shape()) else { return Ok(None) };
        // Triton joins ragged inputs into one row, and has a config state a scalar as [1].
        if port.is_ragged || (sizes.is_empty() && port.is_scalar()) {
            return Ok(None);
        }
        let stated = self.model_sizes(port);
        let clashes = |(stated, size): (&Option<Size>, &Size)| {
            let (Some(stated), Some(fixed)) = (stated, size.as_int()) else { return false };
            match stated.as_int() {
                Some(stated) => stated != fixed,
                // The config's size is the batch, which the file may fix only where it is always 1.
                None => fixed != 1 || self.max_batch_size != 1,
            }
        };
        if stated.len() != sizes.len() || stated.iter().zip(sizes).any(clashes) {
            let stated: Vec<_> = stated.into_iter().map(|size| size.unwrap_or(VARIABLE.into())).collect();
            return contradiction(&port.name, format_args!("the shape {}", listed(&stated)), listed(sizes));
        }
        Ok(Some(sizes))
    }

    /// What the config says about the inputs that the file declares, for the analysis to start from.
    pub fn overrides(&self, declared: &Signature) -> Result<Overrides> {
        let mut known = BTreeMap::<Name, Size>::new();
        let mut stated = Vec::new();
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
        let mut overrides = Overrides::default();
        for (port, sizes) in stated {
            let mut joined = Vec::new();
            for (size, value) in sizes.iter().zip(self.model_sizes(port)) {
                let size = size.substituted(&known, &Budget::default())?;
                if let Some(value) = value.as_ref().filter(|value| **value != size) {
                    overrides.constraints.push(format!("{size} == {value}"));
                }
                joined.push(value.unwrap_or(size));
            }
            overrides.inputs.push(PortShape { name: port.name.clone(), dtype: port.dtype, sizes: joined });
        }
        // The other ports share labels with those.
        let relabelled = |port: &Port| {
            let tensor = port.tensor.as_ref()?;
            let sizes = tensor.shape().iter().map(|size| size.substituted(&known, &Budget::default()));
            let shape = |sizes| PortShape { name: port.name.to_string(), dtype: tensor.dtype, sizes };
            Some(sizes.collect::<Result<_>>().map(shape))
        };
        let done: HashSet<_> = overrides.inputs.iter().map(|input| input.name.clone()).collect();
        for shape in declared.inputs.iter().filter(|port| !done.contains(port.name.as_str())).filter_map(relabelled) {
            overrides.inputs.push(shape?);
        }
        overrides.outputs =
            declared.outputs.iter().filter(|port| !port.is_inferred).filter_map(relabelled).collect::<Result<_>>()?;
        let has_batch =
            overrides.inputs.iter().flat_map(|input| &input.sizes).any(|size| size.symbols().contains(BATCH));
        overrides.symbols.extend(self.batch_range().filter(|_| has_batch));
        Ok(overrides)
    }

    /// The analysed signature, with the config's ports in the shapes that a caller of Triton sees.
    pub fn served(&self, analysed: &Signature, mut doubts: Vec<Unchecked>) -> Result<Signature> {
        let listed_inputs = by_name(&self.inputs, |port| &port.name);
        let is_given =
            |port: &&Port| listed_inputs.contains_key(&*port.name) || self.supplied_inputs.contains(&*port.name);
        if let Some(Port { name, .. }) = analysed.inputs.iter().find(|port| !port.is_optional && !is_given(port)) {
            return invalid(format!("the ONNX file needs the input `{name}`, which the config does not list"));
        }
        let mut spec = analysed.to_spec();
        let mut symbols = FreshSymbols::beside(analysed.scope.keys().cloned());
        let mut request = Shapes::new();
        spec.inputs.clear();
        spec.outputs.clear();
        for (port, in_file) in paired(&self.inputs, &analysed.inputs, "input")? {
            let sizes = match self.comparable_sizes(port, in_file)? {
                Some(sizes) => self.before_reshape(port, sizes)?,
                None => symbols.sizes(self, port)?,
            };
            request.insert(&port.name, self.after_reshape(port, &sizes)?);
            // The graph cannot run without an input that it has no default for, whatever the config allows.
            let is_optional = port.is_optional && in_file.is_optional;
            let Port { values, is_range_assumed, .. } = *in_file;
            spec.inputs.push(PortSpec { is_optional, values, is_range_assumed, ..ranked(port, sizes) });
        }
        for (port, in_file) in paired(&self.outputs, &analysed.outputs, "output")? {
            spec.outputs.push(self.served_output(port, in_file, &request, &mut symbols, &mut doubts)?);
        }
        spec.symbols.extend(symbols.declared.into_iter().chain(self.batch_range()));
        spec.unchecked.append(&mut doubts);
        let tied = self.tie_made_inputs(analysed, &request, &mut spec)?;
        self.doubt_hidden_inputs(analysed, &request, &mut spec);
        self.doubt_shared_batches(&tied, &mut spec)?;
        spec.unchecked.retain(|entry| entry.unless != true.into());
        spec.graph_digest = self.digest_around(&analysed.graph_digest);
        spec.build(&Budget::default())
    }

    /// The graph's digest, with all that the config does to a request on its way there and back.
    fn digest_around(&self, graph_digest: &str) -> String {
        if graph_digest.is_empty() {
            return String::new();
        }
        let Self { inputs, outputs, supplied_inputs, batch_inputs, scattered_outputs, backends, .. } = self;
        // The largest batch is only a limit of the signature, unless Triton joins requests up to it.
        let joins_requests = self.has_dynamic_batching || self.has_sequence_batching;
        let batch = if joins_requests { self.max_batch_size } else { self.max_batch_size.min(1) };
        let batching = (batch, self.has_dynamic_batching, self.has_sequence_batching, batch_inputs, scattered_outputs);
        let mut digest = GraphDigest::new("triton 1");
        digest.add_bytes(graph_digest);
        digest.add_bytes(format!("{:?}", (inputs, outputs, supplied_inputs, backends, batching)));
        digest.finish()
    }

    fn served_output(
        &self,
        port: &PortConfig,
        in_file: &Port,
        request: &Shapes,
        symbols: &mut FreshSymbols,
        doubts: &mut Vec<Unchecked>,
    ) -> Result<PortSpec<'static>> {
        check_dtype(port, in_file)?;
        if let Some(sizes) = self.scattered_output(port, in_file, request, doubts)? {
            return Ok(ranked(port, self.before_reshape(port, &sizes)?));
        }
        if let Some(sizes) = self.comparable_sizes(port, in_file)? {
            let sizes = self.before_reshape(port, &self.split_output(port, sizes, doubts)?)?;
            return Ok(PortSpec { is_inferred: in_file.is_inferred, ..ranked(port, sizes) });
        }
        if self.batches(port) {
            doubts.push(too_few_rows(port));
        }
        Ok(match in_file.tensor {
            None if port.is_implied => PortSpec::new(port.name.clone(), PortForm::Unranked(in_file.dtype)),
            _ => ranked(port, symbols.sizes(self, port)?),
        })
    }
}

/// Each of the config's ports with the file's port of that name.
pub(super) fn paired<'a>(
    ports: &'a [PortConfig],
    in_file: &'a [Port],
    side: &str,
) -> Result<Vec<(&'a PortConfig, &'a Port)>> {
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
