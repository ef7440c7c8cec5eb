//! A graph's outputs: what was inferred, under the names that the file gives to sizes that depend on data.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::interface::{DeclaredPort, Interface, port_spec};
use super::long_formulas;
use super::model::Type;
use super::state::State;
use super::value::{Tensor, Value};
use crate::engine::context::Context;
use crate::engine::context::defined_everywhere;
use crate::engine::diagnostic::{Diagnostic, DiagnosticCode};
use crate::engine::error::Result;
use crate::engine::signature::PortSpec;
use crate::engine::symbolic::{Condition, Name, Size, is_anonymous};
use crate::engine::tensor::Dims;
use crate::engine::wording::{listed, quoted};

/// How the symbols that the walk made are shown. A port may have no anonymous one, since those are its own.
#[derive(Default)]
pub(super) struct Naming {
    /// Each anonymous symbol that is a whole size of an output, with that size's name.
    pub renamed: HashMap<Name, Name>,
    /// Each other name that a size of an output goes by, with that size.
    pub defined: Vec<(Name, Size)>,
    /// What each name stands for, and the first name of each size.
    meanings: HashMap<Name, Size>,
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

    /// That each name is the size that it stands for.
    pub fn equalities(&self) -> Result<Condition> {
        let mut meanings: Vec<_> = self.meanings.iter().collect();
        meanings.sort_by_key(|(name, _)| *name);
        Condition::try_all(meanings.into_iter().map(|(name, size)| Condition::equal(&Size::symbol(name.clone()), size)))
    }

    /// Calls the size by this name. False if the name stands for another already.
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
    /// An output whose sizes are too hard to work out is of any shape.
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

    /// A signature refuses the sizes at which a port divides by zero, so no division may rest on a mere assumption.
    fn simplified(&self, size: &Size) -> Result<Size> {
        let size = self.cx.simplify(size)?;
        if size.is_defined()? == true.into() || self.cx.raw_findings().all(|finding| finding.is_required) {
            return Ok(size);
        }
        defined_everywhere(&self.cx.before_findings(), &size)
    }

    /// One size as its port has it, and whether the file's word for it is true.
    fn size(&mut self, port: &str, axis: usize, size: &Size, stated: Option<&Size>) -> Result<(Size, bool)> {
        let is_own = |name: &&Name| !self.interface.input_symbols.contains(*name);
        let label = stated.and_then(Size::as_symbol).filter(is_own);
        let agrees = match stated.filter(|_| label.is_none()) {
            Some(stated) => self.cx.proves(&Condition::equal(stated, size)?)?,
            None => true,
        };
        if size.symbols().iter().all(|name| self.interface.input_symbols.contains(name)) {
            // What the caller says about the label is about this size.
            if let Some(label) = label.filter(|&label| self.interface.mentioned.contains(label)) {
                self.naming.give(label, size);
            }
            return Ok((stated.filter(|_| agrees && label.is_none()).unwrap_or(size).clone(), agrees));
        }
        let name = match label.filter(|label| self.naming.give(label, size)).or(self.naming.names.get(size)) {
            Some(name) => name.clone(),
            None => {
                let name = self.state.labels.unlabelled(port, axis)?;
                self.naming.give(&name, size);
                name
            }
        };
        Ok((Size::symbol(name), agrees))
    }

    fn warn(&mut self, declared: &DeclaredPort, inferred: &Tensor) {
        let dtype = declared.dtype.unwrap_or(inferred.dtype).short_name();
        let stated = declared.shape.as_ref().map_or(dtype.into(), |shape| format!("{dtype}{}", listed(shape)));
        let name = quoted(declared.name);
        let dtype = inferred.dtype.short_name();
        let shape = listed(&inferred.shape);
        let message = || format!("the file declares the output {name} as {stated}, but the graph gives {dtype}{shape}");
        self.state
            .diagnostics
            .add("stale output", || Diagnostic::new(DiagnosticCode::StaleShape, declared.name, message()));
    }
}
