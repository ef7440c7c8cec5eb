//! States a graph's outputs: the inferred shapes, with the file's names for the sizes that the data decides.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::interface::{DeclaredPort, Interface, port_spec};
use super::long_formulas;
use super::model::Type;
use super::state::State;
use super::value::{Tensor, Value};
use crate::engine::context::{Context, defined_everywhere};
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::Result;
use crate::engine::signature::PortSpec;
use crate::engine::symbolic::{Condition, Name, Size, is_anonymous};
use crate::engine::tensor::Dims;
use crate::engine::wording::{listed, quoted};

/// The names under which the walk's symbols are shown. A port cannot show an anonymous symbol such as `_3`, since each
/// port has its own scope for such names.
#[derive(Default)]
pub(super) struct Naming {
    /// Each anonymous symbol that is a whole size of an output, with that size's name.
    pub renamed: HashMap<Name, Name>,
    /// Each other name that a size of an output goes by, with that size.
    pub defined: Vec<(Name, Size)>,
    /// The size that each name stands for.
    meanings: HashMap<Name, Size>,
    /// The first name that each size was given.
    names: HashMap<Size, Name>,
}

impl Naming {
    /// The size as it is shown: simplified by all that was learned, and with the outputs' names.
    pub fn shown(&self, cx: &Context, size: &Size) -> Result<Size> {
        self.renamed(cx, &cx.simplify(size)?)
    }

    pub fn renamed(&self, cx: &Context, size: &Size) -> Result<Size> {
        let mut is_affected = false;
        size.visit_symbols(&mut |name| is_affected |= self.renamed.contains_key(name));
        if is_affected { size.renamed(&|name| self.renamed.get(name).cloned(), cx.budget) } else { Ok(size.clone()) }
    }

    /// The condition that each name equals the size that it stands for.
    pub fn equalities(&self) -> Result<Condition> {
        let mut meanings: Vec<_> = self.meanings.iter().collect();
        meanings.sort_by_key(|(name, _)| *name);
        Condition::try_all(meanings.into_iter().map(|(name, size)| Condition::equal(&Size::symbol(name.clone()), size)))
    }

    /// Gives the size this name. Returns false if the name already stands for another size.
    fn give(&mut self, name: &Name, size: &Size) -> bool {
        if let Some(meaning) = self.meanings.get(name) {
            return meaning == size;
        }
        self.meanings.insert(name.clone(), size.clone());
        self.names.entry(size.clone()).or_insert_with(|| name.clone());
        match size.as_symbol().filter(|&symbol| is_anonymous(symbol) && !self.renamed.contains_key(symbol)) {
            Some(symbol) => drop(self.renamed.insert(symbol.clone(), name.clone())),
            None if size.as_symbol() == Some(name) => {}
            None => self.defined.push((name.clone(), size.clone())),
        }
        true
    }
}

pub(super) struct Outputs<'o, 'm> {
    pub cx: &'o Context<'o>,
    pub state: &'o mut State<'m>,
    pub interface: &'o Interface<'m>,
    pub naming: Naming,
    /// The symbols of the ports so far.
    pub symbols: BTreeSet<Name>,
}

impl Outputs<'_, '_> {
    /// The port of one output. If its sizes are too hard to work out, the port has no shape.
    pub fn port(&mut self, declared: &DeclaredPort) -> Result<PortSpec<'static>> {
        self.cx.budget.start_question();
        let port = self.cx.budget.unless_too_hard(self.inferred_port(declared))?;
        Ok(port.unwrap_or_else(|| port_spec(declared.name, declared.dtype, None)))
    }

    fn inferred_port(&mut self, declared: &DeclaredPort) -> Result<PortSpec<'static>> {
        let tensor = match self.state.slot(declared.id).map(|slot| slot.value.clone()) {
            Some(Value::Tensor(tensor)) if matches!(declared.kind, Type::Tensor(..) | Type::Other) => tensor,
            value => {
                // A file with no nodes only states an interface.
                if value.is_none() && !self.state.model.graph.nodes.is_empty() {
                    self.state.diagnostics.add("unwritten", || {
                        let message = format!("no node writes the output {}", quoted(declared.name));
                        Diagnostic::new(DiagnosticCode::OutputNotWritten, declared.name, message)
                    });
                }
                self.symbols.extend(declared.symbols().filter(|_| matches!(declared.kind, Type::Tensor(..))));
                return Ok(declared.as_output());
            }
        };
        let stated = declared.shape.as_ref().filter(|shape| shape.len() == tensor.rank());
        let mut is_contradicted = stated.is_none() && declared.shape.is_some();
        let mut shape = Dims::new();
        for (axis, size) in tensor.shape.iter().enumerate() {
            let stated = stated.map(|shape| &shape[axis]);
            let (size, agrees) = self.size(declared.name, axis, &self.simplified(size)?, stated)?;
            is_contradicted |= !agrees;
            self.symbols.extend(size.symbols());
            shape.push(size);
        }
        if is_contradicted || declared.dtype.is_some_and(|dtype| dtype != tensor.dtype) {
            self.warn(declared, &Tensor::new(tensor.dtype, shape.clone()));
        }
        self.cx.budget.hold(4 * size_of::<PortSpec>() + 4 * size_of_val(&*shape))?;
        long_formulas::try_output(&Tensor::new(tensor.dtype, shape.clone()), self.cx.budget)?;
        let is_inferred = declared.shape.as_ref() != Some(&shape) || declared.dtype != Some(tensor.dtype);
        Ok(PortSpec { is_inferred, ..port_spec(declared.name, Some(tensor.dtype), Some(&shape)) })
    }

    /// Simplifies a size for a port. A signature refuses the requests at which a port divides by zero, so a division
    /// must be defined even where an assumption fails.
    fn simplified(&self, size: &Size) -> Result<Size> {
        let size = self.cx.simplify(size)?;
        if size.is_defined()? == true.into() || self.cx.raw_findings().all(|finding| finding.is_required) {
            return Ok(size);
        }
        defined_everywhere(&self.cx.before_findings(), &size)
    }

    /// The size to show on one axis of a port, and whether the size that the file states for it is true.
    fn size(&mut self, port: &str, axis: usize, size: &Size, stated: Option<&Size>) -> Result<(Size, bool)> {
        // A symbol that no input has is only the file's name for the size, and claims nothing about it.
        let label = stated.and_then(Size::as_symbol).filter(|name| !self.interface.input_symbols.contains(*name));
        let claim = if label.is_some() { None } else { stated };
        let agrees = match claim {
            Some(claim) => self.cx.proves(&Condition::equal(claim, size)?)?,
            None => true,
        };
        if size.symbols().iter().all(|name| self.interface.input_symbols.contains(name)) {
            // The caller has bounded or bound the label, so the signature must tie the label to this size.
            if let Some(label) = label.filter(|&label| self.interface.mentioned.contains(label)) {
                self.naming.give(label, size);
            }
            return Ok(match claim {
                Some(claim) if agrees => (claim.clone(), true),
                _ => (size.clone(), agrees),
            });
        }
        let name = if let Some(label) = label
            && self.naming.give(label, size)
        {
            label.clone()
        } else if let Some(name) = self.naming.names.get(size) {
            name.clone()
        } else {
            let name = self.state.labels.unlabelled(port, axis)?;
            self.naming.give(&name, size);
            name
        };
        Ok((Size::symbol(name), agrees))
    }

    fn warn(&mut self, declared: &DeclaredPort, inferred: &Tensor) {
        let dtype = declared.dtype.unwrap_or(inferred.dtype).short_name();
        let stated = match &declared.shape {
            Some(shape) => format!("{dtype}{}", listed(shape)),
            None => dtype.into(),
        };
        let name = quoted(declared.name);
        let dtype = inferred.dtype.short_name();
        let shape = listed(&inferred.shape);
        let message = || format!("the file declares the output {name} as {stated}, but the graph gives {dtype}{shape}");
        self.state
            .diagnostics
            .add("stale output", || Diagnostic::new(DiagnosticCode::StaleShape, declared.name, message()));
    }
}
