//! An exported program's ports, conditions and peak, as one signature.

use std::collections::{BTreeSet, HashSet};

use super::dataflow::Recorder;
use super::eager::eager;
use super::guards;
use super::ledger::Ledger;
use super::makers::data_sizes;
use super::schema::{Argument, Program};
use super::symbols::Symbols;
use super::tables::Tables;
use super::walk::Walk;
use crate::engine::error::{Error, Result};
use crate::engine::graph::{self, Graph, Precision, Unbounded};
use crate::engine::{
    Budget, Context, Diagnostic, DiagnosticCode, Dtype, Name, PortForm, PortSpec, Range, Signature, SignatureSpec,
    Size, TensorInput, Unchecked, folded, name_after, quoted,
};

/// The steps of work for one program, which are a few seconds' worth.
const MAX_STEPS: u64 = 100_000_000;

pub(crate) struct Analysis {
    pub signature: Signature,
    /// What PyTorch takes to load the program, beside the contents of its file. The error says why the signature has no
    /// `working_nbytes`.
    pub loading_nbytes: std::result::Result<i64, String>,
    /// The sizes that the data decides, which may have no bound.
    pub data_sizes: Vec<Unbounded>,
    pub diagnostics: Vec<Diagnostic>,
}

/// What the archive says of the module that PyTorch loads from it.
#[derive(Clone, Copy)]
pub(crate) struct Module {
    pub enforces_guards: bool,
    /// Such a tensor runs code of its own in place of the ops that the program names.
    pub has_tensor_subclass: bool,
}

pub(crate) fn analyze(program: &Program, mut tables: Tables, module: Module) -> Result<Analysis> {
    let symbols = Symbols::of(program)?;
    let budget = Budget::new(MAX_STEPS);
    let reading = symbols.context(&budget);
    let mut draft = Draft {
        program,
        symbols: &symbols,
        reading: &reading,
        spec: SignatureSpec::default(),
        diagnostics: Vec::new(),
    };
    let input_symbols = draft.add_inputs()?;
    draft.add_outputs()?;

    let walk_with = |tables: &Tables| {
        let mut ledger = Ledger::new(&reading, &input_symbols);
        guards::note(program, &symbols, &reading, module.enforces_guards, &mut ledger);
        let mut walk = Walk::new(&symbols, &reading, ledger);
        let changed_weights = walk.program(&program.graph_module, tables);
        (walk, changed_weights)
    };
    let (mut walk, changed_weights) = walk_with(&tables);
    // If the program changes a weight, the file's values for it hold only in the first call.
    if tables.forget(changed_weights.into_iter()) {
        walk = walk_with(&tables).0;
    }
    let Walk { mut ledger, constraints, has_strided_input, .. } = walk;
    draft.spec.constraints = constraints;
    draft.add_conditions(&mut ledger);
    draft.spec.symbols = symbols.scope.iter().map(|(name, range)| range.declaration(name.clone())).collect();
    let mut graph = draft.add_peak(&ledger);
    let loading_nbytes = if has_strided_input {
        Err("the program was traced on an input that is not contiguous, so its copies are not known".into())
    } else if module.has_tensor_subclass {
        Err("a weight is a tensor subclass, whose kernels are not known".into())
    } else {
        draft.add_working_bytes(&ledger, &mut graph).map_err(|error| error.to_string())
    };
    let data_sizes = data_sizes(&program.graph_module.graph, &symbols, &input_symbols, &draft.spec.peak_nbytes);
    let signature = draft.spec.build(&Budget::default())?;
    Ok(Analysis { signature, loading_nbytes, data_sizes, diagnostics: draft.diagnostics })
}

/// The signature so far.
struct Draft<'s, 'a> {
    program: &'a Program,
    symbols: &'s Symbols<'a>,
    reading: &'s Context<'a>,
    spec: SignatureSpec<'static>,
    diagnostics: Vec<Diagnostic>,
}

/// The arguments that a caller gives. The program's other inputs are its weights.
fn user_inputs(program: &Program) -> impl Iterator<Item = &Argument> {
    program.graph_module.signature.input_specs.iter().filter_map(|spec| Some(&spec.user_input.as_ref()?.arg))
}

impl<'a> Draft<'_, 'a> {
    /// Returns the symbols that a request gives values to.
    fn add_inputs(&mut self) -> Result<BTreeSet<Name>> {
        let mut input_symbols = BTreeSet::new();
        for name in user_inputs(self.program).filter_map(Argument::tensor) {
            let (port, shape) = self.port(name)?;
            input_symbols.extend(shape.iter().flat_map(Size::symbols));
            self.spec.inputs.push(port);
        }
        for name in user_inputs(self.program).filter_map(Argument::integer_name) {
            let stated = self.program.graph_module.graph.sym_int_values.get(name);
            let size = stated.and_then(|size| self.symbols.size(self.reading, size));
            if let Some(symbol) = size.as_ref().and_then(Size::as_symbol) {
                let message = format!("the input `{name}` is an integer and no tensor; give it as the symbol {symbol}");
                self.diagnostics.push(Diagnostic::new(DiagnosticCode::IntegerInput, name, message));
                input_symbols.insert(symbol.clone());
            }
        }
        let specs = &self.program.graph_module.signature.input_specs;
        for fixed in specs.iter().filter_map(|spec| spec.constant_input.as_ref()) {
            let value = match fixed.value.first_key_value() {
                Some((kind, value)) if kind != "as_none" => value.to_string(),
                _ => "None".to_owned(),
            };
            self.spec.argument_rules.push(format!("the argument {} must be {value}", quoted(&fixed.name)));
        }
        Ok(input_symbols)
    }

    fn add_outputs(&mut self) -> Result<()> {
        let specs = &self.program.graph_module.signature.output_specs;
        // A program may return one value twice.
        let mut seen = HashSet::new();
        for output in specs.iter().filter_map(|spec| Some(&spec.user_output.as_ref()?.arg)) {
            if let Some(name) = output.tensor()
                && seen.insert(name)
            {
                let (port, _) = self.port(name)?;
                self.spec.outputs.push(port);
            } else if let Some(name) = output.integer_name()
                && seen.insert(name)
            {
                let scalar = TensorInput::shaped(Dtype::Int64, Vec::new());
                self.spec.outputs.push(PortSpec::new(name.into(), PortForm::Ranked(scalar)));
            }
        }
        Ok(())
    }

    /// The port and its sizes. A port with a size that cannot be read takes any shape.
    fn port(&mut self, name: &str) -> Result<(PortSpec<'static>, Vec<Size>)> {
        let Some(tensor) = self.program.graph_module.graph.tensor_values.get(name) else {
            return Err(Error::argument(format!("the program does not describe its tensor `{name}`")));
        };
        self.reading.budget.start_question();
        let (form, shape) = match (tensor.dtype(), self.symbols.shape(self.reading, tensor)) {
            (Some(dtype), Some(shape)) => (PortForm::Ranked(TensorInput::shaped(dtype, shape.clone())), shape),
            (dtype, _) => {
                let message = format!("the dtype or a size of `{name}` cannot be read, so it may have any shape");
                self.diagnostics.push(Diagnostic::new(DiagnosticCode::UnreadablePort, name, message));
                (PortForm::Unranked(dtype), Vec::new())
            }
        };
        Ok((PortSpec::new(name.into(), form), shape))
    }

    /// Takes the findings, the ranges of values and the unchecked entries from the ledger.
    fn add_conditions(&mut self, ledger: &mut Ledger) {
        let spec = &mut self.spec;
        spec.findings = ledger.findings();
        let has_assumptions = spec.findings.iter().any(|finding| !finding.is_required);
        for port in &mut spec.outputs {
            port.is_inferred = has_assumptions;
        }
        let mut unchecked = std::mem::take(&mut ledger.unchecked);
        for port in &mut spec.inputs {
            port.values = ledger.ranges.get(&port.name).copied().unwrap_or_default();
            if let PortForm::Unranked(_) = port.form {
                let cause = format!("the dtype or a size of the input {} could not be read", quoted(&port.name));
                unchecked.push(Unchecked::new("", "", cause));
            }
        }
        spec.unchecked = folded(unchecked);
        spec.assume_value_limits();
    }

    /// A check gives a peak only where the findings hold, so the pass may take them as facts.
    fn add_peak(&mut self, ledger: &Ledger<'a>) -> Graph<'a> {
        let unknown = name_after("unknown_nbytes", "", |name| self.symbols.scope.contains_key(name));
        let recorder = Recorder::new(self.symbols, self.reading, ledger, Size::symbol(unknown.clone()));
        let inputs = user_inputs(self.program).filter_map(Argument::tensor);
        let graph = recorder.record(&self.program.graph_module.graph, inputs);
        if let Ok(peak) = graph::peak(&ledger.cx, &graph, Precision::Exact) {
            self.spec.peak_nbytes = peak.sums;
        }
        if self.spec.peak_nbytes.is_empty() {
            let message = "the peak of activations is not known: a size cannot be read, or their sum is too long";
            self.diagnostics.push(Diagnostic::new(DiagnosticCode::UnknownPeak, "", message));
        } else if self.spec.peak_nbytes.iter().any(|sum| sum.symbols().contains(&unknown)) {
            self.spec.symbols.push(Range::ANY.declaration(unknown));
        }
        graph
    }

    /// Returns what loading takes.
    fn add_working_bytes(&mut self, ledger: &Ledger<'a>, graph: &mut Graph<'a>) -> Result<i64> {
        let eager = eager(&ledger.cx, graph)?;
        if eager.working_nbytes.iter().flat_map(Size::symbols).any(|name| !self.symbols.scope.contains_key(&name)) {
            return Err(Error::argument("the graph has values whose size is unknown"));
        }
        self.spec.working_nbytes = eager.working_nbytes;
        Ok(eager.loading_nbytes)
    }
}
