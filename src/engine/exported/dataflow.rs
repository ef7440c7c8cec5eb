//! An exported program as the one graph: what each node reads and writes, and which results are views.

use std::collections::HashMap;

use super::aliasing::{shared_input, writes_in_place};
use super::call::Call;
use super::eager::{Kernel, scratch};
use super::ledger::Ledger;
use super::ops::rule_name;
use super::schema::{self, Argument};
use super::symbols::Symbols;
use crate::engine::graph::{Block, Graph, Node, Storage, Type, Value, ValueId};
use crate::engine::{Condition, Context, Size};

/// The values of one block, by their names in the file.
type Names<'a> = HashMap<&'a str, ValueId>;

pub(super) struct Recorder<'s, 'a> {
    symbols: &'s Symbols<'a>,
    reading: &'s Context<'a>,
    ledger: &'s Ledger<'a>,
    /// A symbol for the bytes of an unreadable tensor in a branch. The peak is then known where the branch is not taken.
    unknown_nbytes: Size,
    /// Whether the sizes decide that the block at hand runs.
    is_in_branch: bool,
    graph: Graph<'a>,
}

impl<'s, 'a> Recorder<'s, 'a> {
    pub(super) fn new(
        symbols: &'s Symbols<'a>,
        reading: &'s Context<'a>,
        ledger: &'s Ledger<'a>,
        unknown_nbytes: Size,
    ) -> Self {
        Self { symbols, reading, ledger, unknown_nbytes, is_in_branch: false, graph: Graph::default() }
    }

    /// `inputs` are the tensors of a request. The program's other inputs are its weights.
    pub(super) fn record(mut self, program: &'a schema::Graph, inputs: impl Iterator<Item = &'a str>) -> Graph<'a> {
        let mut names = Names::new();
        let inputs = inputs.map(|name| self.add_value(program, name, Storage::Own, &mut names)).collect();
        let main = Block { inputs, ..self.block(program, names, Storage::Constant) };
        self.graph.main = main;
        self.graph
    }

    /// An input of the block that is not yet among the `names` gets `input_storage`.
    fn block(&mut self, source: &'a schema::Graph, mut names: Names<'a>, input_storage: Storage) -> Block<'a> {
        for name in source.inputs.iter().filter_map(Argument::tensor) {
            if !names.contains_key(name) {
                self.add_value(source, name, input_storage, &mut names);
            }
        }
        let nodes = source.nodes.iter().map(|node| self.node(source, node, &mut names)).collect();
        let returned = source.outputs.iter().flat_map(Argument::tensors);
        let outputs = returned.filter_map(|name| names.get(name).copied()).collect();
        Block { nodes, outputs, hands_over_outputs: true, ..Block::default() }
    }

    fn node(&mut self, source: &'a schema::Graph, node: &'a schema::Node, names: &mut Names<'a>) -> Node<'a> {
        self.reading.budget.start_question();
        let inputs = node.tensors_read().filter_map(|name| names.get(name).copied()).collect();
        let subgraphs = self.subgraphs(source, node);
        let storage = match shared_input(source, node).map(|input| names.get(input)) {
            Some(Some(&input)) => self.graph.view_of(input),
            Some(None) => Storage::Borrowed,
            None => Storage::Own,
        };
        let computes = storage == Storage::Own || writes_in_place(node);
        let scratch = if computes { self.scratch(source, node, names) } else { None };
        let scratch = scratch.map(|kind| self.graph.add_value(Value::new("", kind, Storage::Own)));
        let outputs = node.tensors_written().map(|name| self.add_value(source, name, storage, names)).collect();
        Node { op: node.op(), name: node.label(), inputs, outputs, subgraphs, scratch }
    }

    /// What the node allocates beside its results, if anything. An unknown type has the reason, to follow the node's name.
    fn scratch(&mut self, source: &'a schema::Graph, node: &'a schema::Node, names: &Names<'a>) -> Option<Type> {
        let is_on = |place: usize| node.inputs.get(place).and_then(|input| input.arg.as_bool) != Some(false);
        match node.target.strip_prefix("torch.ops.higher_order.") {
            Some("wrap_with_set_grad_enabled") if is_on(0) => {
                return Some(Type::Unknown("keeps tensors for gradients".into()));
            }
            Some("wrap_with_autocast") if is_on(2) => {
                return Some(Type::Unknown("keeps copies of weights in another dtype".into()));
            }
            Some("cond" | "wrap_with_autocast" | "wrap_with_set_grad_enabled") => return None,
            // It works on numbers alone.
            _ if node.tensors_read().chain(node.tensors_written()).next().is_none() => return None,
            _ => {}
        }
        let (symbols, reading) = (self.symbols, self.reading);
        let call = Call { node, op: rule_name(node), graph: source, symbols, reading, cx: &self.ledger.cx };
        // A subgraph's operand may be a weight too.
        let is_weight = |name: &str| names.get(name).is_none_or(|&id| self.graph.owner(id).is_none());
        let Some(space) = Kernel::of(&call, &is_weight).and_then(|kernel| scratch(&kernel)) else {
            return Some(Type::Unknown("takes scratch space of an unknown size".into()));
        };
        let tensors: Vec<_> = space.iter().map(|tensor| self.graph.types.intern(tensor.dtype, &tensor.shape)).collect();
        (!tensors.is_empty()).then(|| Type::Sequence(tensors.into()))
    }

    fn subgraphs(&mut self, source: &'a schema::Graph, node: &'a schema::Node) -> Vec<Block<'a>> {
        let mut conditions = self.predicate(source, node).into_iter().flat_map(|test| [test.clone(), !test]);
        let was_in_branch = self.is_in_branch;
        let mut blocks = Vec::new();
        for subgraph in node.subgraphs() {
            let taken_if = conditions.next();
            self.is_in_branch = was_in_branch || taken_if.is_some();
            blocks.push(Block { taken_if, ..self.block(subgraph, Names::new(), Storage::Borrowed) });
        }
        self.is_in_branch = was_in_branch;
        blocks
    }

    /// Where a `cond` takes its first branch, if the inputs' sizes decide that.
    fn predicate(&self, source: &schema::Graph, node: &schema::Node) -> Option<Condition> {
        if node.op() != "cond" {
            return None;
        }
        let stated = self.symbols.truth(self.reading, source, &node.inputs.first()?.arg)?;
        let predicate = self.ledger.resolved(&stated).ok()?;
        self.ledger.is_about_inputs(&predicate).then_some(predicate)
    }

    fn add_value(
        &mut self,
        source: &'a schema::Graph,
        name: &'a str,
        storage: Storage,
        names: &mut Names<'a>,
    ) -> ValueId {
        let stated = source.tensor_values.get(name);
        let dtype = stated.and_then(schema::TensorMeta::dtype);
        let shape = stated.and_then(|tensor| self.symbols.shape(self.reading, tensor));
        let kind = match (dtype, shape) {
            (Some(dtype), Some(shape)) => Type::Tensor(self.graph.types.intern(dtype, &shape)),
            _ if self.is_in_branch => self.graph.types.bytes(self.unknown_nbytes.clone()),
            _ => Type::Unknown("its dtype or a size cannot be read".into()),
        };
        let id = self.graph.add_value(Value::new(name, kind, storage));
        names.insert(name, id);
        id
    }
}
