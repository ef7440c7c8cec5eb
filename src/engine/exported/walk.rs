//! Reads the nodes in order. For each, the ledger gets either all that the node needs, or an unchecked entry.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::aliasing::{may_give_view, writes_in_place};
use super::call::Call;
use super::contents::Contents;
use super::ledger::{Demand, Ledger};
use super::memory::{Held, Memory};
use super::ops::{Domain, domain, rule_name};
use super::schema::{Argument, Graph, GraphModule, Node};
use super::symbols::{Symbols, labels};
use super::tables::Tables;
use super::values::Values;
use super::{demands, indices, scalars};
use crate::engine::context::indicator;
use crate::engine::{Condition, Context, Name, Site, Size};

/// Ops that pick some of their first argument's elements.
const SELECTING: &[&str] =
    &["_unique2", "argwhere", "index", "masked_select", "nonzero", "nonzero_numpy", "unique_consecutive", "unique_dim"];
const ASSERTIONS_ON_DATA: &[&str] = &["_assert_async", "_functional_assert_async", "_is_all_true", "_is_any_true"];
const NO_RULE: &str = "there is no rule for the op";
const ASSERTS_ON_DATA: &str = "it asserts something about the data";

type Tensors<'a> = HashMap<&'a str, Held<'a>>;

pub(super) struct Walk<'s, 'a> {
    symbols: &'s Symbols<'a>,
    reading: &'s Context<'a>,
    pub(super) ledger: Ledger<'a>,
    memory: Memory<'a>,
    /// The symbols that are some tensor's size. Any other is a number that `item` took from the data.
    sizes: BTreeSet<Name>,
    /// What bounds or defines the sizes that the file takes from the data.
    pub(super) constraints: Vec<String>,
    /// Whether an input was traced with gaps or permuted strides. A request's tensors are contiguous, so `view` may
    /// then meet other strides than were traced.
    pub(super) has_strided_input: bool,
}

impl<'s, 'a> Walk<'s, 'a> {
    pub(super) fn new(symbols: &'s Symbols<'a>, reading: &'s Context<'a>, ledger: Ledger<'a>) -> Self {
        let sizes = ledger.input_symbols.clone();
        let memory = Memory::default();
        Self { symbols, reading, ledger, memory, sizes, constraints: Vec::new(), has_strided_input: false }
    }

    /// Reads the whole program, and returns the names of the weights that it changes.
    pub(super) fn program(&mut self, module: &'a GraphModule, tables: &Tables) -> Vec<&'a str> {
        let graph = &module.graph;
        let mut tensors = Tensors::new();
        let mut weights = Vec::new();
        let dtype = |name: &str| graph.tensor_values.get(name)?.dtype();
        for spec in &module.signature.input_specs {
            if let Some(name) = spec.user_input.as_ref().and_then(|input| input.arg.tensor()) {
                self.has_strided_input |=
                    graph.tensor_values.get(name).is_some_and(|input| input.is_contiguous() != Some(true));
                tensors.insert(name, self.memory.allocate(Rc::new(Values::of_input(name, dtype(name))), Vec::new()));
            } else if let Some(weight) = &spec.parameter {
                let mut values = Values::any(dtype(&weight.arg.name));
                values.span = values.span.map(|widest| tables.span(&weight.parameter_name).cloned().unwrap_or(widest));
                let held = self.memory.allocate(Rc::new(values), Vec::new());
                weights.push((weight.parameter_name.as_str(), held.storage));
                tensors.insert(&weight.arg.name, held);
            }
        }
        self.graph(graph, tensors);
        let written = weights.into_iter().filter(|(_, storage)| self.memory.is_changed(*storage)).map(|(name, _)| name);
        let replaced = module.signature.output_specs.iter().filter_map(|spec| spec.buffer_mutation.as_ref());
        written.chain(replaced.map(|mutation| mutation.buffer_name.as_str())).collect()
    }

    /// Reads a graph whose inputs are in `tensors`, and returns its outputs.
    fn graph(&mut self, graph: &'a Graph, mut tensors: Tensors<'a>) -> Vec<Option<Held<'a>>> {
        for node in &graph.nodes {
            self.reading.budget.start_question();
            let results = match node.target.strip_prefix("torch.ops.higher_order.") {
                Some("cond") => self.branches(graph, node, &tensors),
                Some("wrap_with_autocast" | "wrap_with_set_grad_enabled") => self.block(graph, node, &tensors),
                _ if node.subgraphs().next().is_some() => None,
                _ => self.op(graph, node, &tensors),
            };
            let results = results.unwrap_or_else(|| self.unknown(graph, node, &tensors));
            tensors.extend(node.tensors_written().zip(results));
        }
        graph.outputs.iter().flat_map(Argument::tensors).map(|name| tensors.get(name).cloned()).collect()
    }

    fn call<'c>(&'c self, graph: &'a Graph, node: &'a Node) -> Call<'c, 'a> {
        Call { node, op: rule_name(node), graph, symbols: self.symbols, reading: self.reading, cx: &self.ledger.cx }
    }

    fn note(&mut self, node: &'a Node, demands: impl IntoIterator<Item = Demand>) {
        let op = if node.op() == "_assert_scalar" { "an assertion" } else { node.op() };
        for demand in demands {
            self.ledger.note(Site { op, node: node.label(), line: 0 }, demand);
        }
    }

    /// Reads a node that has no rule. It may fail, and may return or change any tensor that it is given.
    fn unknown(&mut self, graph: &'a Graph, node: &'a Node, tensors: &Tensors<'a>) -> Vec<Held<'a>> {
        self.note(node, [Demand::doubt(NO_RULE)]);
        let sizes = self.call(graph, node).dynamic_sizes(node.tensors_read());
        self.ledger.trust_shapes_if(sizes.and_then(|sizes| demands::as_traced(sizes.iter())));
        let read: Vec<_> = node.tensors_read().filter_map(|name| Some(tensors.get(name)?.storage)).collect();
        // An ATen op's name says whether it writes to its arguments. Any other op may.
        if rule_name(node).is_empty() || writes_in_place(node) {
            read.iter().for_each(|&storage| self.memory.lose(storage));
        }
        // One storage stands for all the results, so that many results cost no more than one.
        let all = self.memory.allocate(Rc::new(Values::any(None)), read).storage;
        let any = |name| Rc::new(Values::any(graph.tensor_values.get(name).and_then(|tensor| tensor.dtype())));
        node.tensors_written().map(|name| self.memory.view(all, any(name))).collect()
    }

    /// Reads an ordinary node, and returns its results. `None` if it has no rule.
    fn op(&mut self, graph: &'a Graph, node: &'a Node, tensors: &Tensors<'a>) -> Option<Vec<Held<'a>>> {
        let call = self.call(graph, node);
        let read = |name: &str| Some(self.memory.read(call.cx, tensors.get(name)?));
        let contents = Contents { call: &call, read: &read };
        let reads_data =
            node.inputs.iter().flat_map(|input| input.arg.scalars()).any(|name| self.is_from_data(graph, name));
        let is_assertion = call.op == "_assert_scalar" || call.op.starts_with("sym_constrain_range");
        let demands = match domain(call.op) {
            _ if ASSERTIONS_ON_DATA.contains(&call.op) || (is_assertion && reads_data) => {
                Some(vec![Demand::doubt(ASSERTS_ON_DATA)])
            }
            _ if is_assertion => asserted(&call).map(|condition| vec![Demand::Required(condition)]),
            None if !scalars::is_arithmetic(&node.target) => return None,
            None if reads_data && scalars::cannot_fail(&node.target) => Some(Vec::new()),
            _ if reads_data => Some(vec![Demand::doubt("an argument is a number from the data")]),
            None => scalars::demands(&call),
            Some(Domain::SomeValues) => Some(vec![Demand::doubt("it fails on some values, which are not followed")]),
            Some(domain) => demands::of(&call, domain).and_then(|mut demands| {
                demands.extend(indices::demands(&contents)?);
                demands.extend(self.layout_demand(&call, tensors));
                Some(demands)
            }),
        };
        let result = |(place, name)| {
            let dtype = call.dtype(name);
            let known = dtype.filter(|_| !reads_data).and_then(|dtype| contents.of(place, dtype));
            known.unwrap_or_else(|| Rc::new(Values::any(dtype)))
        };
        let results: Vec<_> = node.tensors_written().enumerate().map(result).collect();
        let fresh = if reads_data { BTreeSet::new() } else { self.fresh_sizes(&call) };
        let most = most_selected(&call);

        for name in fresh {
            self.add_data_size(name, most.as_ref());
        }
        // If a size could not be read, the shapes from here on are not known to be the file's.
        self.ledger.may_refuse &= demands.is_some();
        self.note(node, demands.unwrap_or_else(|| vec![Demand::doubt("a size or an argument could not be read")]));
        Some(self.store(graph, node, tensors, results))
    }

    /// Whether a scalar depends on a number that `item` took from a tensor.
    fn is_from_data(&self, graph: &Graph, scalar: &str) -> bool {
        let is_size = |label| self.symbols.name_of(label).is_some_and(|name| self.sizes.contains(name));
        !labels(graph.expression_of(scalar).unwrap_or_default()).all(is_size)
    }

    /// What the op needs of its operands' strides and overlaps, which tracing does not check.
    fn layout_demand(&self, call: &Call, tensors: &Tensors<'a>) -> Option<Demand> {
        if self.has_strided_input && matches!(call.op, "view" | "view_as" | "view_as_complex" | "_unsafe_view") {
            return Some(Demand::doubt("the program was traced on an input that is not contiguous"));
        }
        let mut read = call.node.tensors_read().filter_map(|name| Some((name, tensors.get(name)?.storage)));
        let (target, storage) = read.next().filter(|_| writes_in_place(call.node))?;
        let is_same_view = |name: &str| {
            let layout = |name| call.meta(name).map(|tensor| (&tensor.sizes, &tensor.strides, &tensor.storage_offset));
            domain(call.op) == Some(Domain::Pointwise) && layout(name) == layout(target)
        };
        let overlaps = read.any(|(name, other)| other == storage && !is_same_view(name));
        overlaps.then(|| Demand::doubt("it reads the storage that it writes to"))
    }

    /// Places each result in its storage: the input's if the op writes in place or may give a view, and otherwise a new
    /// one.
    fn store(
        &mut self,
        graph: &Graph,
        node: &Node,
        tensors: &Tensors<'a>,
        results: Vec<Rc<Values<'a>>>,
    ) -> Vec<Held<'a>> {
        let sources: Vec<_> = node.tensors_read().map(|name| tensors.get(name).map(|held| held.storage)).collect();
        let dtype = |name: Option<&str>| graph.tensor_values.get(name?).map(|tensor| tensor.dtype);
        let is_converted = matches!(node.op(), "to" | "type_as")
            && dtype(node.tensors_read().next()) != dtype(node.tensors_written().next());
        let is_listed = node.inputs.first().is_some_and(|input| input.arg.tensor().is_none());
        let source_of = |place: usize| sources.get(if is_listed { place } else { 0 }).copied().flatten();
        let store = |(place, values): (usize, Rc<Values<'a>>)| match source_of(place) {
            Some(storage) if writes_in_place(node) => self.memory.write(storage, values),
            Some(storage) if may_give_view(node) && !is_converted => self.memory.view(storage, values),
            _ => self.memory.allocate(values, Vec::new()),
        };
        results.into_iter().enumerate().map(store).collect()
    }

    /// The symbols that appear for the first time in the shapes of the node's results.
    fn fresh_sizes(&self, call: &Call) -> BTreeSet<Name> {
        let sizes = call.node.tensors_written().filter_map(|name| call.shape(name)).flatten();
        sizes.filter_map(|size| size.as_symbol().filter(|name| !self.sizes.contains(*name)).cloned()).collect()
    }

    /// Adds a size that the data decides, with its upper bound if it has one. `None` if no bound could be stated.
    fn add_data_size(&mut self, name: Name, most: Option<&Size>) -> Option<()> {
        self.sizes.insert(name.clone());
        let cx = &mut self.ledger.cx;
        let mut most = most?.clone();
        // If its branch is not taken the size stands for nothing, so its bound must be one that any request can meet.
        if self.ledger.reached != true.into() || self.ledger.is_up_to_data {
            most = self.reading.max(&most, &self.reading.scope.get(&name)?.min.into()).ok()?;
            if !self.reading.proves(&most.is_defined().ok()?).ok()? {
                return None;
            }
        }
        self.constraints.push(format!("{name} <= {most}"));
        cx.try_learn(&Condition::at_least(&most, &Size::symbol(name)).ok()?).ok().map(drop)
    }

    /// Reads a subgraph on the node's operands, which follow the subgraphs among its arguments.
    fn enter(
        &mut self,
        graph: &Graph,
        node: &'a Node,
        inner: &'a Graph,
        tensors: &Tensors<'a>,
    ) -> Option<Vec<Held<'a>>> {
        let operands = node.inputs.iter().skip_while(|input| input.arg.as_graph.is_none());
        let operands =
            operands.flat_map(|input| input.arg.tensors()).filter(|name| graph.tensor_values.contains_key(*name));
        let operands: Vec<_> = operands.map(|name| tensors.get(name).cloned()).collect::<Option<_>>()?;
        let names: Vec<_> = inner.inputs.iter().filter_map(Argument::tensor).collect();
        if names.len() != operands.len() {
            return None;
        }
        let results: Vec<_> =
            self.graph(inner, names.into_iter().zip(operands).collect()).into_iter().collect::<Option<_>>()?;
        (results.len() == node.tensors_written().count()).then_some(results)
    }

    /// Reads the nodes under `no_grad` or `autocast`, which always run.
    fn block(&mut self, graph: &'a Graph, node: &'a Node, tensors: &Tensors<'a>) -> Option<Vec<Held<'a>>> {
        self.enter(graph, node, node.subgraphs().next()?, tensors)
    }

    /// Reads a `cond`. Each branch is read under its own condition, if the inputs' sizes decide which is taken.
    fn branches(&mut self, graph: &'a Graph, node: &'a Node, tensors: &Tensors<'a>) -> Option<Vec<Held<'a>>> {
        let [yes, no] = node.subgraphs().collect::<Vec<_>>()[..] else { return None };
        let predicate = self.call(graph, node).truth(&node.inputs.first()?.arg);
        let predicate = predicate.and_then(|predicate| self.ledger.resolved(&predicate).ok());
        let predicate = predicate.filter(|predicate| self.ledger.is_about_inputs(predicate));
        let reached = self.ledger.reached.clone();
        let is_up_to_data = self.ledger.is_up_to_data;
        let taken = match &predicate {
            Some(predicate) => [predicate.clone(), !predicate.clone()],
            None => [true.into(), true.into()],
        };
        let mut sides = Vec::new();
        for (inner, taken) in [yes, no].into_iter().zip(taken) {
            self.ledger.reached = reached.clone().and(taken);
            self.ledger.is_up_to_data = is_up_to_data || predicate.is_none();
            sides.push(self.enter(graph, node, inner, tensors));
        }
        self.ledger.reached = reached;
        self.ledger.is_up_to_data = is_up_to_data;
        self.join_sizes(graph, node, [yes, no], predicate.as_ref());

        let [Some(if_yes), Some(if_no)] = &sides[..] else { return None };
        let join = |(yes, no): (&Held<'a>, &Held<'a>)| {
            let cx = &self.ledger.cx;
            let memory = &mut self.memory;
            let first = memory.read(cx, yes);
            let second = memory.read(cx, no);
            // A branch's values rest on assumptions that hold only where it is taken, which is also the only place
            // where its values are used.
            let values = first.either(cx, &second).unwrap_or_else(|| Values::any(first.dtype));
            memory.allocate(Rc::new(values), vec![yes.storage, no.storage])
        };
        Some(if_yes.iter().zip(if_no).map(join).collect())
    }

    /// Where the branches' results differ in a size, the file has a fresh symbol for it. This defines the symbol by the
    /// predicate if it can, and otherwise bounds it by both branches' sizes.
    fn join_sizes(&mut self, graph: &'a Graph, node: &'a Node, sides: [&'a Graph; 2], predicate: Option<&Condition>) {
        let symbols = self.symbols;
        let cx = self.reading;
        let shapes = |graph: &'a Graph, outputs: &'a [Argument]| {
            let shape = move |name: &str| symbols.shape(cx, graph.tensor_values.get(name)?);
            let shapes: Option<Vec<_>> = outputs.iter().flat_map(Argument::tensors).map(shape).collect();
            shapes.unwrap_or_default().concat()
        };
        let [if_yes, if_no] = sides.map(|side| shapes(side, &side.outputs));
        for ((size, yes), no) in shapes(graph, &node.outputs).into_iter().zip(if_yes).zip(if_no) {
            let Some(name) = size.as_symbol().filter(|name| !self.sizes.contains(*name)) else { continue };
            let chosen = || {
                let gap = cx.mul(&indicator(cx, predicate?).ok()?, &cx.sub(&yes, &no).ok()?).ok()?;
                let chosen = cx.add(&no, &gap).ok()?;
                let is_known = chosen.symbols().is_subset(self.ledger.input_symbols);
                (is_known && cx.proves(&chosen.is_defined().ok()?).ok()?).then_some(chosen)
            };
            if let Some(chosen) = chosen() {
                if self.ledger.reached == true.into() && !self.ledger.is_up_to_data {
                    self.constraints.push(format!("{name} == {chosen}"));
                }
                self.ledger.definitions.insert(name.clone(), chosen);
                self.sizes.insert(name.clone());
            } else {
                self.add_data_size(name.clone(), cx.max(&yes, &no).ok().as_ref());
                if let Ok(is_large) = cx.min(&yes, &no).and_then(|least| Condition::at_least(&size, &least)) {
                    // Without the fact, the assertions that follow are only left unchecked.
                    self.ledger.cx.try_learn(&is_large).ok();
                }
            }
        }
    }
}

/// What an assertion on sizes says.
fn asserted(call: &Call) -> Option<Condition> {
    let subject = &call.node.inputs.first()?.arg;
    if call.op == "_assert_scalar" {
        return call.truth(subject);
    }
    let size = call.integer_in(subject)?;
    let is_large_enough = match call.node.argument("min") {
        Some(min) => Condition::at_least(&size, &call.integer_in(min)?).ok()?,
        None if call.op.ends_with("for_size") => Condition::at_least(&size, &Size::ZERO).ok()?,
        None => true.into(),
    };
    let is_small_enough = match call.node.argument("max") {
        Some(max) => Condition::at_least(&call.integer_in(max)?, &size).ok()?,
        None => true.into(),
    };
    Some(is_large_enough.and(is_small_enough))
}

/// For an op that selects elements by their values, the number of elements that it selects from.
fn most_selected(call: &Call) -> Option<Size> {
    if !SELECTING.contains(&call.op) {
        return None;
    }
    let source = match (call.op, &call.node.tensors_read().collect::<Vec<_>>()[..]) {
        // Several masks, or a larger one, might yield more than the source has.
        ("index", [_, mask]) => *mask,
        ("masked_select", [source, mask]) if call.shape(source) == call.shape(mask) => *source,
        (_, [source]) => *source,
        _ => return None,
    };
    call.reading.product(&call.shape(source)?).ok()
}
