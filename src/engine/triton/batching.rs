//! What Triton does between a request and the model: it flattens ragged inputs, fills in others, joins requests into
//! one batch, and splits the outputs again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::config::{BatchInputKind, Config, PortConfig, VARIABLE, invalid};
use super::ports::BATCH;
use crate::engine::error::Result;
use crate::engine::{Budget, Condition, Name, Port, Signature, SignatureSpec, Size, Unchecked, ValueRange, quoted};

/// The shapes of a request's inputs, by name.
pub(super) type Shapes<'a> = HashMap<&'a str, Vec<Size>>;

fn element_count(sizes: &[Size]) -> Result<Size> {
    sizes.iter().try_fold(Size::ONE, |count, size| count.mul(size))
}

fn doubt(cause: String, unless: Condition) -> Unchecked {
    Unchecked { unless, ..Unchecked::new("", "", cause) }
}

pub(super) fn too_few_rows(output: &PortConfig) -> Unchecked {
    Unchecked::new("", "", format!("the output {} may have fewer rows than the request's batch", quoted(&output.name)))
}

fn source<'s>(request: &'s Shapes, name: &str) -> Result<&'s [Size]> {
    match request.get(name) {
        Some(sizes) => Ok(sizes),
        None => invalid(format!("the source_input `{name}` is not among the config's inputs")),
    }
}

impl Config {
    /// The shape of each input that Triton makes for the model, when a request runs alone.
    fn made_shapes(&self, request: &Shapes) -> Result<Shapes<'_>> {
        let mut made = Shapes::new();
        for port in self.inputs.iter().filter(|port| port.is_ragged) {
            made.insert(&port.name, vec![element_count(source(request, &port.name)?)?]);
        }
        for input in &self.batch_inputs {
            let sizes = source(request, &input.source)?;
            let rows = sizes.first().unwrap_or(&Size::ONE).clone();
            let item_rank = Size::count(sizes.len().saturating_sub(1));
            let shape = match input.kind {
                BatchInputKind::Count => vec![Size::ONE],
                BatchInputKind::CountAfterZero => vec![2.into()],
                BatchInputKind::CountAsShape => vec![element_count(sizes)?],
                BatchInputKind::ItemShapes => vec![rows, item_rank],
                BatchInputKind::FlatItemShapes => vec![rows.mul(&item_rank)?],
            };
            made.extend(input.targets.iter().map(|target| (target.as_str(), shape.clone())));
        }
        Ok(made)
    }

    /// Ties the sizes of the inputs that Triton makes to the request's. Gives the symbols that only those have.
    pub(super) fn tie_made_inputs(
        &self,
        analysed: &Signature,
        request: &Shapes,
        spec: &mut SignatureSpec,
    ) -> Result<BTreeSet<Name>> {
        let made = self.made_shapes(request)?;
        let mut tied = BTreeMap::new();
        let of_request: BTreeSet<_> = request.values().flatten().flat_map(Size::symbols).collect();
        for port in &analysed.inputs {
            let Some((sizes, tensor)) = made.get(port.name.as_str()).zip(port.tensor.as_ref()) else { continue };
            let mut needs = vec![Condition::from(sizes.len() == tensor.rank())];
            for (stated, size) in tensor.shape().iter().zip(sizes) {
                match stated.as_symbol().filter(|name| !of_request.contains(*name)) {
                    Some(name) if !tied.contains_key(name) => {
                        spec.constraints.push(format!("{name} == {size}"));
                        tied.insert(name.clone(), size.clone());
                    }
                    _ => needs.push(Condition::equal(stated, size)?),
                }
            }
            let cause = format!("Triton may give {} another shape than the file declares", quoted(&port.name));
            spec.unchecked.push(doubt(cause, Condition::all(needs)));
        }
        // People know a request's memory by the request's own sizes.
        for formula in spec.peak_nbytes.iter_mut().chain(&mut spec.working_nbytes) {
            *formula = formula.substituted(&tied, &Budget::default())?;
        }
        Ok(tied.into_keys().collect())
    }

    /// No request gives the values of an input that is not its own, so no limit on them can be checked.
    pub(super) fn doubt_hidden_inputs(&self, analysed: &Signature, request: &Shapes, spec: &mut SignatureSpec) {
        for entry in &mut spec.unchecked {
            entry.values.take_if(|limit| !request.contains_key(limit.input.as_str()));
        }
        let is_hidden = |port: &&Port| !request.contains_key(port.name.as_str());
        for port in analysed.inputs.iter().filter(is_hidden).filter(|port| port.values != ValueRange::default()) {
            let cause = format!("the values of {} matter, and do not come from the request", quoted(&port.name));
            spec.unchecked.push(Unchecked::new("", "", cause));
        }
        if self.has_sequence_batching {
            let cause = "a request needs its place in a sequence, and the model's state hangs on earlier ones";
            spec.unchecked.push(Unchecked::new("", "", cause));
        }
    }

    /// An output's sizes in the model, with the request's batch first. Triton cuts that many rows from it.
    pub(super) fn split_output(
        &self,
        port: &PortConfig,
        in_model: &[Size],
        doubts: &mut Vec<Unchecked>,
    ) -> Result<Vec<Size>> {
        let mut sizes = in_model.to_vec();
        if let Some(rows) = sizes.first_mut().filter(|_| self.batches(port)) {
            let batch = Size::symbol(BATCH.into());
            doubts.push(Unchecked { unless: Condition::at_least(rows, &batch)?, ..too_few_rows(port) });
            *rows = batch;
        }
        Ok(sizes)
    }

    /// The sizes of a `batch_output`, which takes those that vary from its source. `None` for any other output.
    pub(super) fn scattered_output(
        &self,
        port: &PortConfig,
        in_file: &Port,
        request: &Shapes,
        doubts: &mut Vec<Unchecked>,
    ) -> Result<Option<Vec<Size>>> {
        let Some(name) = self.scattered_outputs.get(&port.name) else { return Ok(None) };
        let source = source(request, name)?;
        let batch = self.batches(port).then_some(VARIABLE);
        let size =
            |(index, &dim): (usize, &i64)| if dim == VARIABLE { source.get(index).cloned() } else { Some(dim.into()) };
        let Some(sizes) = batch.iter().chain(port.model_dims()).enumerate().map(size).collect::<Option<Vec<_>>>()
        else {
            return invalid(format!("the batch_output `{}` has a -1 where `{name}` has no dimension", port.name));
        };
        let has_enough = match &in_file.tensor {
            Some(tensor) => Condition::at_least(&element_count(tensor.shape())?, &element_count(&sizes)?)?,
            None => false.into(),
        };
        let cause = format!("the output {} may have fewer elements than Triton takes from it", quoted(&port.name));
        doubts.push(doubt(cause, has_enough));
        Ok(Some(sizes))
    }

    /// The dynamic batcher may run a request together with others. That matters where the model has limits on the
    /// batch, or on the `tied` symbols, which then count all of those requests.
    pub(super) fn doubt_shared_batches(&self, tied: &BTreeSet<Name>, spec: &mut SignatureSpec) -> Result<()> {
        if !self.has_dynamic_batching || self.max_batch_size <= 1 {
            return Ok(());
        }
        let findings = spec.findings.iter();
        let entries = spec.unchecked.iter();
        let conditions = findings.map(|finding| &finding.condition).chain(entries.clone().map(|entry| &entry.unless));
        let ends = entries.flat_map(|entry| &entry.values).flat_map(|limit| [&limit.min, &limit.max]);
        let are_values_shared = ends.flat_map(Size::symbols).any(|name| &*name == BATCH || tied.contains(&name));
        let mut needs = vec![Condition::from(!are_values_shared)];
        for condition in conditions.flat_map(Condition::conjuncts) {
            let symbols = condition.symbols();
            if !symbols.is_disjoint(tied) {
                needs.push(false.into());
            } else if symbols.contains(BATCH) {
                needs.push(self.in_any_larger_batch(condition));
            }
        }
        let is_full = Condition::is(&Size::symbol(BATCH.into()), self.max_batch_size)?;
        let cause = "the dynamic batcher may join the request with others, and the model has limits on the whole batch";
        spec.unchecked.push(doubt(cause.into(), Condition::all(needs).or(is_full)));
        Ok(())
    }

    /// What shows that a condition which holds for a request holds in any larger batch too. An inequality that is
    /// linear in the batch holds between two batches at which it does.
    fn in_any_larger_batch(&self, condition: &Condition) -> Condition {
        let budget = Budget::default();
        let mut is_linear = condition.is_inequality();
        let at = |size: &Size, batch: i64| size.substituted(&BTreeMap::from([(BATCH.into(), batch.into())]), &budget);
        let at_most = condition.map_sizes(|size| {
            let start = at(size, 0);
            let slope = at(size, 1).and_then(|one| one.sub(&at(size, 0)?));
            let line = slope.and_then(|slope| slope.mul(&Size::symbol(BATCH.into()))?.add(&start?));
            is_linear &= line.is_ok_and(|line| line == *size);
            at(size, self.max_batch_size)
        });
        match at_most {
            Ok(condition) if is_linear => condition,
            _ => false.into(),
        }
    }
}
