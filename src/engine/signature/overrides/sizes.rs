//! Overrides of a model's sizes: narrower ranges, more conditions, and other shapes for its ports.

use std::collections::BTreeMap;

use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::python::TensorInput;
use crate::engine::signature::definition::{PortForm, Signature};
use crate::engine::symbolic::{Declaration, Name, Range, Size, check_declared, is_anonymous, name_after};
use crate::engine::tensor::Dtype;
use crate::engine::wording::hint;

/// An ONNX graph is analysed under these, so its outputs follow them. Any other signature gets them by `apply_to`.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    /// Narrower ranges for symbols.
    pub symbols: Vec<Declaration>,
    /// Conditions on the symbols, as text.
    pub constraints: Vec<String>,
    /// Symbols that have one value.
    pub bindings: BTreeMap<String, i64>,
    /// Shapes that replace those that the file declares for its inputs.
    pub inputs: Vec<PortShape>,
    /// The same for outputs, whose labels must follow the inputs' where a graph says nothing of them.
    pub outputs: Vec<PortShape>,
}

#[derive(Clone)]
pub(crate) struct PortShape {
    pub name: String,
    pub dtype: Dtype,
    pub sizes: Vec<Size>,
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty() && self.constraints.is_empty() && self.bindings.is_empty() && self.inputs.is_empty()
    }

    /// Adds inputs that are each a name and tensor text. The ranges in the text join the `symbols`.
    pub fn with_inputs(mut self, inputs: &[(String, String)]) -> Result<Self> {
        let stated = Signature::of_inputs(inputs)?;
        let mut ranges = BTreeMap::new();
        for port in &stated.inputs {
            let Some(tensor) = &port.tensor else { continue };
            let mut sizes = tensor.shape().to_vec();
            for (dim, size) in sizes.iter_mut().enumerate() {
                // A `?` has a name that holds only within this text, so it is named after its place.
                if let Some(unnamed) = size.as_symbol().filter(|name| is_anonymous(name)) {
                    let name = name_after(&port.name, &format!("_dim{dim}"), |name| stated.scope.contains_key(name));
                    if let Some(range) = stated.scope.get(unnamed) {
                        ranges.insert(name.clone(), *range);
                    }
                    *size = Size::symbol(name);
                }
                for name in size.symbols() {
                    if let Some(range) = stated.scope.get(&name) {
                        ranges.insert(name, *range);
                    }
                }
            }
            self.inputs.push(PortShape { name: port.name.to_string(), dtype: tensor.dtype, sizes });
        }
        for (name, Range { min, max }) in ranges {
            // Text gives a symbol the minimum 1 unless it says otherwise. The model's own minimum should stand then.
            let min = if min == 1 { None } else { Some(min) };
            self.symbols.push(Declaration { name, min, max });
        }
        Ok(self)
    }

    /// The same, with each binding stated as a range of one value.
    pub fn with_bindings_as_ranges(&self) -> Self {
        let mut restated = Self { bindings: BTreeMap::new(), ..self.clone() };
        for (name, &value) in &self.bindings {
            restated.symbols.push(Range::only(value).declaration(name.as_str().into()));
        }
        restated
    }

    /// Refuses to replace an input that is not among the `known` ones.
    pub fn check_inputs<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        match self.inputs.iter().find(|input| !known.clone().any(|name| name == input.name)) {
            Some(input) => Err(no_such_input(&input.name, known)),
            None => Ok(()),
        }
    }

    /// Puts the overrides into a signature that was made without them.
    pub fn apply_to(&self, signature: Signature) -> Result<Signature> {
        if self.is_empty() {
            return Ok(signature);
        }
        self.check_inputs(signature.inputs.iter().map(|port| port.name.as_str()))?;
        let symbols = self.with_bindings_as_ranges().symbols;
        let mut known = signature.scope.clone();
        known.extend(self.input_sizes().flat_map(Size::symbols).map(|name| (name, Range { min: 0, max: None })));
        check_declared(&known, symbols.iter().map(|symbol| symbol.name.clone()), "the model")?;

        let mut spec = signature.to_spec();
        for port in &mut spec.inputs {
            if let Some(input) = self.input(&port.name) {
                port.form = PortForm::Ranked(TensorInput::shaped(input.dtype, input.sizes.clone()));
                // The user's word is a limit, whatever else the model would take.
                port.leeway = None;
            }
        }
        spec.symbols.extend(symbols);
        spec.constraints.extend(self.ties(&signature));
        spec.constraints.extend(self.constraints.iter().cloned());
        spec.build(&Budget::default())
    }

    fn input(&self, name: &str) -> Option<&PortShape> {
        self.inputs.iter().find(|input| input.name == name)
    }

    fn input_sizes(&self) -> impl Iterator<Item = &Size> {
        self.inputs.iter().flat_map(|input| &input.sizes)
    }

    /// A symbol that stood for one size of a replaced input, and nowhere else, is tied to the new size there.
    /// Otherwise no request would set the symbol, and its limits and outputs would be lost.
    fn ties(&self, signature: &Signature) -> Vec<String> {
        let old_sizes = signature.inputs.iter().flat_map(|port| &port.tensor).flat_map(|tensor| tensor.shape());
        let mut uses = BTreeMap::<Name, usize>::new();
        for name in old_sizes.chain(self.input_sizes()).flat_map(Size::symbols) {
            *uses.entry(name).or_default() += 1;
        }
        let mut ties = Vec::new();
        for port in &signature.inputs {
            let (Some(tensor), Some(input)) = (&port.tensor, self.input(&port.name)) else { continue };
            if tensor.rank() != input.sizes.len() {
                continue;
            }
            for (old, new) in tensor.shape().iter().zip(&input.sizes) {
                if old.as_symbol().is_some_and(|name| uses.get(name) == Some(&1)) {
                    ties.push(format!("{old} == {new}"));
                }
            }
        }
        ties
    }
}

pub(super) fn no_such_input<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    Error::field(name, format!("the model has no input `{name}`{}", hint(name, known)))
}
