//! A graph's inputs and outputs as its file declares them, with what the caller knows of their sizes.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::labels::Labels;
use super::model::{Declared, Model, Type, ValueId};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::python::{TensorInput, parse_condition};
use crate::engine::signature::{Overrides, PortForm, PortSpec, Signature, SignatureSpec, Unchecked};
use crate::engine::symbolic::{Condition, Declaration, Declarations, Name, Scope, Size, check_declared, is_anonymous};
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::quoted;

/// From this IR version on, a request may replace an initializer that is also listed as an input.
const FIRST_IR_WITH_DEFAULTS: i64 = 4;

pub(super) struct DeclaredPort<'m> {
    pub id: ValueId,
    pub name: &'m str,
    pub kind: &'m Type<'m>,
    pub dtype: Option<Dtype>,
    /// The shape of the tensor, or of each tensor that a sequence or an optional holds.
    pub shape: Option<Dims>,
    pub has_default: bool,
}

pub(super) struct Interface<'m> {
    pub inputs: Vec<DeclaredPort<'m>>,
    pub outputs: Vec<DeclaredPort<'m>>,
    /// The symbols of the inputs' shapes.
    pub input_symbols: BTreeSet<Name>,
    /// The ranges of the inputs' symbols, and of the symbols that only outputs have.
    pub declarations: Declarations,
    pub constraints: Vec<(String, Condition)>,
    /// The caller's ranges for the symbols that the walk will make, such as `_3`.
    pub anonymous: Vec<Declaration>,
    /// The symbols that the caller says something about.
    pub mentioned: BTreeSet<Name>,
}

impl<'m> Interface<'m> {
    pub fn of(model: &'m Model<'m>, overrides: &Overrides, budget: &Budget) -> Result<(Self, Labels<'m>)> {
        let stored: HashSet<_> = model.graph.initializers.iter().map(|(id, _)| *id).collect();
        let can_be_fed = |input: &&Declared| model.ir_version >= FIRST_IR_WITH_DEFAULTS || !stored.contains(&input.id);
        let inputs: Vec<_> = model.graph.inputs.iter().filter(can_be_fed).collect();
        // A graph may return one value twice, and runtimes give it once, by name.
        let mut returned = HashSet::default();
        let outputs: Vec<_> = model.graph.outputs.iter().filter(|output| returned.insert(output.id)).collect();
        let mut labels = Labels::of(&inputs, &outputs)?;
        let mut port = |declared: &&'m Declared| {
            budget.charge(64)?;
            DeclaredPort::of(declared, model.name(declared.id), stored.contains(&declared.id), &mut labels)
        };
        let inputs = inputs.iter().map(&mut port).collect::<Result<Vec<_>>>()?;
        let outputs = outputs.iter().map(&mut port).collect::<Result<Vec<_>>>()?;
        let input_symbols = inputs.iter().flat_map(DeclaredPort::symbols).collect();

        let mut declarations = Declarations::default();
        // ONNX Runtime runs empty batches, so every symbol starts at 0.
        let from_zero = labels.symbols.iter().map(|name| Declaration { name: name.clone(), min: Some(0), max: None });
        from_zero.into_iter().try_for_each(|symbol| declarations.declare(&symbol))?;
        let (anonymous, named): (Vec<_>, Vec<_>) =
            overrides.symbols.iter().cloned().partition(|symbol| is_anonymous(&symbol.name));
        let stated = named.iter().map(|symbol| symbol.name.clone());
        let mut mentioned: BTreeSet<Name> =
            stated.chain(overrides.bindings.keys().map(|name| name.as_str().into())).collect();
        check_declared(&declarations.scope()?, mentioned.iter().cloned(), "the model")?;
        named.iter().try_for_each(|symbol| declarations.declare(symbol))?;
        overrides.bindings.iter().try_for_each(|(name, value)| declarations.bind(&name.as_str().into(), *value))?;
        let scope = declarations.scope()?;
        let mut constraints = Vec::new();
        for text in &overrides.constraints {
            let blame = |error: Error| error.within("constraint", text);
            let condition = parse_condition(text, budget).map_err(blame)?;
            check_declared(&scope, condition.symbols(), "the model").map_err(blame)?;
            mentioned.extend(condition.symbols());
            constraints.push((text.clone(), condition));
        }
        Ok((Self { inputs, outputs, input_symbols, declarations, constraints, anonymous, mentioned }, labels))
    }

    /// The caller's bounds on sizes that depend on data. `made` has the symbols that the walk has made.
    pub fn bounds_on_data(&self, made: &Scope) -> Result<Condition> {
        check_declared(made, self.anonymous.iter().map(|symbol| symbol.name.clone()), "the model")?;
        let ends = self.anonymous.iter().flat_map(|Declaration { name, min, max }| {
            let symbol = Size::symbol(name.clone());
            let least = min.map(Size::from);
            let most = max.map(Size::from);
            [
                least.map(|least| Condition::at_least(&symbol, &least)),
                most.map(|most| Condition::at_least(&most, &symbol)),
            ]
        });
        Condition::try_all(ends.flatten())
    }

    /// Names the inputs that are no tensors, since the port of a sequence is that of its items, and a map's is empty.
    pub fn argument_rules(&self) -> Vec<String> {
        let mut rules = Vec::new();
        for input in &self.inputs {
            // A caller passes an optional's contents as they are.
            let passed = if let Type::Optional(inner) = input.kind { &**inner } else { input.kind };
            if matches!(passed, Type::Sequence(_) | Type::Map(..)) {
                rules.push(format!("the input {} is a {passed}", quoted(input.name)));
            }
        }
        rules
    }

    /// A signature with only the shapes that the file declares. It proves no request.
    pub fn declared_signature(&self, unchecked: Unchecked, budget: &Budget) -> Result<Signature> {
        let symbols = self.declarations.scope()?.into_iter().map(|(name, range)| range.declaration(name)).collect();
        let spec = SignatureSpec {
            inputs: self.inputs.iter().map(DeclaredPort::as_input).collect(),
            outputs: self.outputs.iter().map(DeclaredPort::as_output).collect(),
            symbols,
            constraints: self.constraints.iter().map(|(text, _)| text.clone()).collect(),
            unchecked: vec![unchecked],
            argument_rules: self.argument_rules(),
            ..SignatureSpec::default()
        };
        spec.build(budget)
    }
}

pub(super) fn port_spec(name: &str, dtype: Option<Dtype>, shape: Option<&[Size]>) -> PortSpec<'static> {
    let form = match (dtype, shape) {
        (Some(dtype), Some(shape)) => PortForm::Ranked(TensorInput::shaped(dtype, shape.to_vec())),
        _ => PortForm::Unranked(dtype),
    };
    PortSpec::new(name.into(), form)
}

impl<'m> DeclaredPort<'m> {
    fn of(declared: &'m Declared<'m>, name: &'m str, has_default: bool, labels: &mut Labels<'m>) -> Result<Self> {
        let (dtype, dims) = declared.kind.element().unzip();
        let is_sequence = declared.kind.is_sequence();
        let size = |(index, dim)| match labels.size(name, index, dim)? {
            // The items of a sequence may differ, so a request's one shape for them says nothing of other ports.
            size if is_sequence && size.as_int().is_none() => labels.unlabelled(name, index).map(Size::symbol),
            size => Ok(size),
        };
        let shape = dims.flatten().map(|dims| dims.iter().enumerate().map(size).collect()).transpose()?;
        Ok(Self { id: declared.id, name, kind: &declared.kind, dtype, shape, has_default })
    }

    pub fn symbols(&self) -> impl Iterator<Item = Name> {
        self.shape.iter().flatten().flat_map(Size::symbols)
    }

    pub fn as_input(&self) -> PortSpec<'static> {
        let is_optional = self.has_default || matches!(self.kind, Type::Optional(_));
        PortSpec { is_optional, ..port_spec(self.name, self.dtype, self.shape.as_deref()) }
    }

    /// A sequence or an optional has no one shape by which to count its bytes, so its port states none.
    pub fn as_output(&self) -> PortSpec<'static> {
        port_spec(self.name, self.dtype.filter(|_| matches!(self.kind, Type::Tensor(..))), self.shape.as_deref())
    }
}
