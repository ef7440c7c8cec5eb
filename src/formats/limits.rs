//! What the user knows about a model's sizes and its file does not say, or says wrongly.

use std::collections::BTreeMap;

use super::error::{Problem, invalid};
use crate::engine::name_after;
use crate::engine::{
    self, Budget, Declaration, Dtype, PortForm, PortSpec, Range, Signature, SignatureSpec, Size, TensorInput,
    check_declared, hint,
};

#[derive(Clone, Default)]
pub(crate) struct Limits {
    pub(crate) symbols: Vec<Declaration>,
    pub(crate) constraints: Vec<String>,
    /// They stand in for what the file declares.
    pub(crate) inputs: Vec<PortShape>,
    /// The same for outputs, whose labels must follow the inputs' where a graph says nothing of them.
    pub(super) outputs: Vec<PortShape>,
}

#[derive(Clone)]
pub(crate) struct PortShape {
    pub(crate) name: String,
    pub(crate) dtype: Dtype,
    pub(crate) sizes: Vec<Size>,
}

impl Limits {
    pub(crate) fn is_empty(&self) -> bool {
        self.symbols.is_empty() && self.constraints.is_empty() && self.inputs.is_empty()
    }

    /// Each input is a name and tensor text, whose ranges join the `symbols`.
    pub(crate) fn new(
        symbols: Vec<Declaration>,
        constraints: Vec<String>,
        inputs: &[(String, String)],
    ) -> Result<Self, engine::Error> {
        let stated = Signature::of_inputs(inputs)?;
        let mut limits = Self { symbols, constraints, ..Self::default() };
        let mut ranges = BTreeMap::new();
        for (port, tensor) in stated.inputs.iter().filter_map(|port| Some((&port.name, port.tensor.as_ref()?))) {
            let mut sizes = tensor.shape().to_vec();
            for (dim, size) in sizes.iter_mut().enumerate() {
                // A `?` has a name that holds only within this text.
                if let Some(unnamed) = size.as_symbol().filter(|name| name.starts_with('_')).cloned() {
                    let name = name_after(port, &format!("_dim{dim}"), |name| stated.scope.contains_key(name));
                    ranges.extend(stated.scope.get(&unnamed).map(|range| (name.clone(), *range)));
                    *size = Size::symbol(name);
                }
                ranges.extend(
                    size.symbols().into_iter().filter_map(|name| Some((name.clone(), *stated.scope.get(&name)?))),
                );
            }
            limits.inputs.push(PortShape { name: port.to_string(), dtype: tensor.dtype, sizes });
        }
        // Text gives a symbol the minimum 1 unless it says otherwise. The model's own minimum should stand then.
        let declared = ranges.into_iter().map(|(name, Range { min, max })| Declaration {
            name,
            min: (min != 1).then_some(min),
            max,
        });
        limits.symbols.extend(declared);
        Ok(limits)
    }

    /// Refuses an input that is not among these.
    pub(super) fn check_inputs<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Result<(), Problem> {
        match self.inputs.iter().find(|input| !known.clone().any(|name| name == input.name)) {
            Some(PortShape { name, .. }) => invalid(format!("the model has no input `{name}`{}", hint(name, known))),
            None => Ok(()),
        }
    }

    /// Puts the limits into a signature that was made without them.
    pub(super) fn apply_to(&self, signature: Signature) -> Result<Signature, Problem> {
        if self.is_empty() {
            return Ok(signature);
        }
        self.check_inputs(signature.inputs.iter().map(|port| port.name.as_str()))?;
        let added = self.inputs.iter().flat_map(|input| &input.sizes).flat_map(Size::symbols);
        let mut known = signature.scope.clone();
        known.extend(added.map(|name| (name, Range { min: 0, max: None })));
        check_declared(&known, self.symbols.iter().map(|limit| limit.name.clone()), "the model")?;
        edited(&signature, |spec| {
            for input in &self.inputs {
                spec.inputs.iter_mut().filter(|port| port.name == input.name).for_each(|port| input.replace(port));
            }
            spec.constraints.extend(self.ties(&signature));
            spec.symbols.extend(self.symbols.iter().cloned());
            spec.constraints.extend(self.constraints.iter().cloned());
            Ok(())
        })
    }

    /// A symbol that stood for one size of a replaced input, and nowhere else, stands for the new size there.
    /// Otherwise no request would set it, and its limits and outputs would be lost.
    fn ties(&self, signature: &Signature) -> Vec<String> {
        let shapes = || signature.inputs.iter().filter_map(|port| Some((&port.name, port.tensor.as_ref()?.shape())));
        let all_sizes = shapes().flat_map(|(_, sizes)| sizes).chain(self.inputs.iter().flat_map(|input| &input.sizes));
        let mut uses = BTreeMap::<_, usize>::new();
        all_sizes.flat_map(Size::symbols).for_each(|name| *uses.entry(name).or_default() += 1);
        let mut ties = Vec::new();
        for (name, old) in shapes() {
            let new = self.inputs.iter().find(|input| input.name == *name && input.sizes.len() == old.len());
            let pairs = old.iter().zip(new.into_iter().flat_map(|input| &input.sizes));
            let lone = pairs.filter(|(old, _)| old.as_symbol().is_some_and(|name| uses.get(name) == Some(&1)));
            ties.extend(lone.map(|(old, new)| format!("{old} == {new}")));
        }
        ties
    }
}

impl PortShape {
    fn replace(&self, port: &mut PortSpec) {
        port.form = PortForm::Ranked(TensorInput::shaped(self.dtype, self.sizes.clone()));
    }
}

/// A signature like this one, after `edit` has changed how it is stated.
pub(super) fn edited(
    signature: &Signature,
    edit: impl FnOnce(&mut SignatureSpec) -> Result<(), Problem>,
) -> Result<Signature, Problem> {
    let mut spec = signature.to_spec();
    edit(&mut spec)?;
    Ok(spec.build(&Budget::default())?)
}
