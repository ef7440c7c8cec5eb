//! What a walk over a graph has found so far.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::allowance::Allowance;
use super::data_sizes::{DataSize, DataSizes};
use super::diagnostics::Diagnostics;
use super::guesses::Guesses;
use super::labels::Labels;
use super::model::{Attribute, Function, Model, Node, ValueId};
use super::value::Value;
use crate::engine::context::Context;
use crate::engine::error::Result;
use crate::engine::graph::{self, Block, Storage};
use crate::engine::signature::Unchecked;
use crate::engine::symbolic::{Condition, Name, Size};
use crate::engine::tensor::Dtype;

/// What a name in the file stands for at the running node.
#[derive(Clone)]
pub(super) struct Slot {
    pub value: Value,
    /// The same value in the graph that is being recorded.
    pub recorded: graph::ValueId,
    /// The version of the facts under which the value's sizes were last simplified, if they ever were.
    pub simplified_at: Option<u64>,
}

/// The function that is running, or the main graph.
pub(super) struct Frame<'m> {
    pub opset: i64,
    pub arguments: Vec<(&'m str, &'m Attribute<'m>)>,
}

/// The number in each constant that holds one float.
pub(super) type Scalars = HashMap<graph::ValueId, f64>;

pub(super) struct State<'m> {
    pub model: &'m Model<'m>,
    pub labels: Labels<'m>,
    pub allowance: &'m Allowance,
    /// The model's functions, by domain, name and overload.
    pub functions: HashMap<[&'m str; 3], &'m Function<'m>>,
    pub frame: Frame<'m>,
    /// The functions that are running, outermost first.
    pub callers: Vec<&'m Function<'m>>,
    /// How many subgraphs and functions enclose the running node.
    pub depth: usize,
    /// Whether some requests may never reach the running node.
    pub is_conditional: bool,
    /// The blocks recorded from running the current node's subgraphs.
    pub inner_runs: Vec<Block<'m>>,
    /// The scratch space of the current node's kernel.
    pub scratch: Option<graph::ValueId>,
    pub scalars: Scalars,
    /// The graph recorded so far, for the passes to read.
    pub graph: graph::Graph<'m>,
    /// The least and greatest value that each of the graph's inputs may hold, by its index.
    pub value_ranges: BTreeMap<usize, (i64, i64)>,
    /// The names of the graph's inputs, by index.
    pub input_names: Vec<&'m str>,
    /// What could not be checked so far, in order.
    pub unchecked: Vec<Unchecked>,
    /// Why the runtime may not load the model. It is found after the walk.
    pub doubt_of_loading: Option<Unchecked>,
    pub data_sizes: DataSizes<'m>,
    pub guesses: Guesses,
    /// Whether a kernel so far gives another shape than the specification does. The runtime allocates the outputs of
    /// later subgraphs by the specification.
    pub has_nonstandard_shape: bool,
    /// The result of broadcasting each pair of sizes, for pairs in which a size depends on data.
    pub joined_sizes: HashMap<(Size, Size), Size>,
    /// How many elements of small tensors are being followed one by one.
    pub listed_elements: usize,
    pub diagnostics: Diagnostics,
    /// The symbols that the inputs' shapes have or define. Any other depends on data.
    pub input_symbols: HashSet<Name>,
    slots: Vec<Option<Slot>>,
    /// The values that some node reads or some graph returns. The set is built on first use.
    used: OnceCell<HashSet<ValueId>>,
    /// What the slots held before the subgraphs that are running wrote to them.
    overwritten: Vec<(ValueId, Option<Slot>)>,
}

impl<'m> State<'m> {
    pub fn new(
        model: &'m Model<'m>,
        labels: Labels<'m>,
        input_symbols: HashSet<Name>,
        allowance: &'m Allowance,
    ) -> Self {
        let keyed = |function: &'m Function| ([function.domain, function.name, function.overload], function);
        Self {
            model,
            labels,
            allowance,
            functions: model.functions.iter().map(keyed).collect(),
            frame: Frame { opset: model.opset().unwrap_or(i64::MAX), arguments: Vec::new() },
            callers: Vec::new(),
            depth: 0,
            is_conditional: false,
            inner_runs: Vec::new(),
            scratch: None,
            scalars: Scalars::default(),
            graph: graph::Graph::default(),
            value_ranges: BTreeMap::new(),
            input_names: Vec::new(),
            unchecked: Vec::new(),
            doubt_of_loading: None,
            data_sizes: DataSizes::default(),
            guesses: Guesses::default(),
            has_nonstandard_shape: false,
            joined_sizes: HashMap::new(),
            listed_elements: 0,
            diagnostics: Diagnostics::default(),
            input_symbols,
            slots: vec![None; model.names.len()],
            used: OnceCell::new(),
            overwritten: Vec::new(),
        }
    }

    pub fn slot(&self, id: ValueId) -> Option<&Slot> {
        self.slots[id.index()].as_ref()
    }

    /// Whether the value is the same for every request. `None` if it is left out, or not yet written.
    pub fn is_constant(&self, id: ValueId) -> Option<bool> {
        Some(self.graph.value(self.slot(id)?.recorded).storage == Storage::Constant)
    }

    /// `None` unless the value is known to be a tensor.
    pub fn dtype_of(&self, id: ValueId) -> Option<Dtype> {
        Some(self.slot(id)?.value.tensor()?.dtype)
    }

    pub fn set(&mut self, id: ValueId, slot: Option<Slot>) {
        let old = std::mem::replace(&mut self.slots[id.index()], slot);
        if self.depth > 0 {
            self.overwritten.push((id, old));
        }
    }

    /// The slot, with its sizes simplified by whatever was learned since it was written.
    pub fn read(&mut self, cx: &Context, id: ValueId) -> Result<Option<&Slot>> {
        let simplified_at = Some(cx.facts_version());
        if let Some(slot) = self.slot(id).filter(|slot| slot.simplified_at != simplified_at)
            && let Value::Tensor(tensor) = &slot.value
        {
            let value = tensor.simplified(cx)?.map_or_else(|| slot.value.clone(), Value::from);
            self.set(id, Some(Slot { value, simplified_at, ..*slot }));
        }
        Ok(self.slot(id))
    }

    /// Runs a subgraph or a function, and afterwards restores the slots that it wrote.
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.overwritten.len();
        let inner_runs = std::mem::take(&mut self.inner_runs);
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        for (id, slot) in self.overwritten.drain(mark..).rev() {
            self.slots[id.index()] = slot;
        }
        self.inner_runs = inner_runs;
        outcome
    }

    /// A new size that the data decides at the running node, from 0 to `most`.
    pub fn data_size(&mut self, cx: &mut Context<'m>, most: Option<&Size>) -> Result<Size> {
        if most == Some(&Size::ZERO) {
            return Ok(Size::ZERO);
        }
        let size = cx.data_symbol(None, most)?;
        if let Some(name) = size.as_symbol() {
            let name = name.clone();
            let most = most.cloned();
            self.data_sizes.push(DataSize { name, site: cx.site, least: Size::ZERO, most, choice: None });
        }
        Ok(size)
    }

    /// Whether any node reads the value, or any graph returns it.
    pub fn is_used(&self, id: ValueId) -> bool {
        let used = self.used.get_or_init(|| {
            let mut used = HashSet::default();
            self.model.visit_graphs(&mut |graph| {
                used.extend(graph.nodes.iter().flat_map(Node::reads).chain(graph.outputs.iter().map(|port| port.id)));
            });
            used
        });
        used.contains(&id)
    }

    /// A condition on the request's sizes that implies `condition`, whatever the data.
    pub fn for_all_data(&self, cx: &Context, condition: &Condition) -> Condition {
        self.data_sizes.for_all_data(cx, &|name| !self.input_symbols.contains(name), condition)
    }

    /// Whether the size has a symbol that the data decides.
    pub fn is_on_data(&self, size: &Size) -> bool {
        let mut is_on_data = false;
        size.visit_symbols(&mut |name| is_on_data |= !self.input_symbols.contains(name));
        is_on_data
    }

    pub fn is_about_data(&self, condition: &Condition) -> bool {
        let mut is_on_data = false;
        condition.visit_sizes(&mut |size| is_on_data |= self.is_on_data(size));
        is_on_data
    }
}
