//! Follows the types of values through every graph, subgraph and call of a function, as the runtime does when it loads.

use foldhash::HashMap;

use super::doubt::Doubt;
use super::operands::{Attributes, Operands, Types};
use super::settings;
use super::table::TABLE;
use super::value_type::ValueType;
use crate::engine::budget::Budget;
use crate::engine::limits::MAX_GRAPH_DEPTH;
use crate::engine::onnx::model::{Attribute, Function, Graph, Model, Node, ValueId};
use crate::engine::tensor::Dtype;
use crate::engine::wording::quoted;

/// What any node costs, which bounds the nodes that functions can multiply to.
const STEPS_PER_NODE: usize = 50;
/// Before this opset, the first input of `Scan` holds the lengths of its sequences.
const FIRST_PLAIN_SCAN: i64 = 9;

type Outcome<'m, T> = Result<T, Doubt<'m>>;

#[derive(Clone, Copy)]
struct Slot {
    kind: ValueType,
    /// That of the graph which defines the value.
    depth: usize,
}

struct Pass<'m, 'b> {
    model: &'m Model<'m>,
    functions: HashMap<[&'m str; 3], &'m Function<'m>>,
    budget: &'b Budget,
    /// The attributes of the node that called the running function.
    arguments: Attributes<'m>,
    /// How many graphs are open, with the main graph as the first.
    depth: usize,
    slots: Vec<Option<Slot>>,
    /// What the slots held before the open graphs wrote to them.
    overwritten: Vec<(ValueId, Option<Slot>)>,
}

pub(super) fn check<'m>(model: &'m Model<'m>, budget: &Budget) -> Outcome<'m, ()> {
    let keyed = |function: &'m Function| ([function.domain, function.name, function.overload], function);
    let mut pass = Pass {
        model,
        functions: model.functions.iter().map(keyed).collect(),
        budget,
        arguments: Attributes::new(),
        depth: 0,
        slots: vec![None; model.names.len()],
        overwritten: Vec::new(),
    };
    let mut inputs = Types::new();
    for input in &model.graph.inputs {
        let Some(kind) = ValueType::declared(&input.kind) else {
            return Err(Doubt::of_model(format!(
                "the type of the input {} is not followed",
                quoted(model.name(input.id))
            )));
        };
        inputs.push(Some(kind));
    }
    pass.graph(&model.graph, &inputs).map(drop)
}

impl<'m> Pass<'m, '_> {
    /// The types of the graph's outputs.
    fn graph(&mut self, graph: &'m Graph<'m>, inputs: &[Option<ValueType>]) -> Outcome<'m, Vec<ValueType>> {
        self.charge(graph.inputs.len() + graph.initializers.len() + graph.value_info.len() + graph.outputs.len())?;
        if self.depth > MAX_GRAPH_DEPTH {
            return Err(Doubt::of_model("its subgraphs and functions nest too deeply to follow".into()));
        }
        self.depth += 1;
        let mark = self.overwritten.len();
        for (port, kind) in graph.inputs.iter().zip(inputs) {
            self.define(port.id, *kind);
        }
        for (id, constant) in &graph.initializers {
            self.define(*id, Some(ValueType::tensor(constant.dtype)));
        }
        graph.nodes.iter().try_for_each(|node| self.node(node))?;
        self.compare_declarations(graph)?;
        let outputs = graph.outputs.iter().map(|output| self.returned(output.id)).collect();
        for (id, slot) in self.overwritten.drain(mark..).rev() {
            self.slots[id.index()] = slot;
        }
        self.depth -= 1;
        outputs
    }

    fn charge(&self, steps: usize) -> Outcome<'m, ()> {
        self.budget.charge(steps as u64).map_err(|_| Doubt::of_model("it has too many nodes to follow".into()))
    }

    fn define(&mut self, id: ValueId, kind: Option<ValueType>) {
        if id != ValueId::ABSENT {
            let slot = kind.map(|kind| Slot { kind, depth: self.depth });
            self.overwritten.push((id, std::mem::replace(&mut self.slots[id.index()], slot)));
        }
    }

    fn type_of(&self, id: ValueId) -> Option<ValueType> {
        Some(self.slots[id.index()]?.kind)
    }

    fn compare_declarations(&self, graph: &Graph) -> Outcome<'m, ()> {
        for declared in graph.inputs.iter().chain(&graph.value_info).chain(&graph.outputs) {
            if let Some(stated) = ValueType::declared(&declared.kind)
                && let Some(inferred) = self.type_of(declared.id).filter(|&inferred| inferred != stated)
            {
                let name = quoted(self.model.name(declared.id));
                return Err(Doubt::of_model(format!("{name} is {inferred} but is declared as {stated}")));
            }
        }
        Ok(())
    }

    /// The runtime does not let a subgraph return an outer value as it is.
    fn returned(&self, id: ValueId) -> Outcome<'m, ValueType> {
        match self.slots[id.index()] {
            Some(slot) if slot.depth == self.depth => Ok(slot.kind),
            _ => {
                Err(Doubt::of_model(format!("no node of its graph writes the output {}", quoted(self.model.name(id)))))
            }
        }
    }

    fn node(&mut self, node: &'m Node<'m>) -> Outcome<'m, ()> {
        let lookups = node.attributes.len().saturating_mul(1 + self.arguments.len());
        self.charge(lookups.saturating_add(STEPS_PER_NODE + node.inputs.len() + node.outputs.len()))?;
        let operands = self.operands(node);
        let outputs = match self.functions.get(&[node.domain, node.op, node.overload]) {
            Some(function) if !TABLE.has_op(node.domain, node.op) => self.call(function, operands)?,
            _ => self.op(&operands)?,
        };
        if outputs.len() < node.outputs.len() {
            return Err(self.doubt(node, "it has too many outputs"));
        }
        for (&id, kind) in node.outputs.iter().zip(outputs) {
            if self.type_of(id).is_some() {
                let name = quoted(self.model.name(id));
                return Err(self.doubt(node, format!("it writes {name}, which an outer graph has too")));
            }
            self.define(id, kind);
        }
        Ok(())
    }

    fn doubt(&self, node: &Node<'m>, cause: impl Into<String>) -> Doubt<'m> {
        Doubt::of_node(self.model, node, cause.into())
    }

    fn operands(&self, node: &'m Node<'m>) -> Operands<'m> {
        let mut attributes = Attributes::new();
        for (name, value) in &node.attributes {
            let value = match value {
                Attribute::Reference(other) => self.arguments.iter().find(|(name, _)| name == other).map(|pair| pair.1),
                value => Some(value),
            };
            attributes.extend(value.map(|value| (*name, value)));
        }
        // The runtime inlines a function, so its nodes too are of the model's opsets.
        let opset = self.model.imports.get(node.domain).copied().or(TABLE.newest_opset(node.domain)).unwrap_or(1);
        Operands { node, opset, inputs: node.inputs.iter().map(|&id| self.type_of(id)).collect(), attributes }
    }

    fn call(&mut self, function: &'m Function<'m>, operands: Operands<'m>) -> Outcome<'m, Types> {
        if operands.inputs.len() > function.body.inputs.len() {
            return Err(self.doubt(operands.node, "it has more inputs than its function"));
        }
        self.charge(function.defaults.len())?;
        let mut arguments = operands.attributes;
        arguments.extend(function.defaults.iter().map(|(name, value)| (*name, value)));
        let outer_arguments = std::mem::replace(&mut self.arguments, arguments);
        let outputs = self.graph(&function.body, &operands.inputs)?;
        self.arguments = outer_arguments;
        Ok(outputs.into_iter().map(Some).collect())
    }

    fn op(&mut self, operands: &Operands<'m>) -> Outcome<'m, Types> {
        let Operands { node, opset, .. } = *operands;
        if node.domain.is_empty() && node.op == "Constant" {
            let kind = operands.constant_type().map_err(|cause| self.doubt(node, cause))?;
            return Ok([Some(kind)].into_iter().collect());
        }
        let Some(form) = TABLE.form(node.domain, node.op, opset) else {
            return Err(self.doubt(node, format!("{} is not known to have the op at opset {opset}", TABLE.runtime)));
        };
        operands
            .check_attributes(form)
            .and_then(|()| settings::check(operands))
            .map_err(|cause| self.doubt(node, cause))?;
        let has_subgraphs = operands.attributes.iter().any(|(_, value)| matches!(value, Attribute::Graph(_)));
        let returned = if has_subgraphs { self.control_flow(operands)? } else { Vec::new() };
        operands.output_types(form, &returned).map_err(|cause| self.doubt(node, cause))
    }

    /// The types that a node's subgraphs give to its outputs.
    fn control_flow(&mut self, operands: &Operands<'m>) -> Outcome<'m, Vec<ValueType>> {
        let Operands { node, opset, inputs, .. } = operands;
        let given_from = |first: usize| inputs.iter().skip(first).flatten().copied();
        let outputs = match node.op {
            "If" => {
                let outputs = self.subgraph(operands, "then_branch", &[])?;
                (outputs == self.subgraph(operands, "else_branch", &[])?).then_some(outputs)
            }
            "Loop" => {
                // The body also takes the trip's number and a condition, and gives the condition back.
                let counters = [Dtype::Int64, Dtype::Bool].map(ValueType::tensor);
                let given: Vec<_> = counters.into_iter().chain(given_from(2)).collect();
                let outputs = self.subgraph(operands, "body", &given)?;
                (inputs.len() == given.len() && outputs.starts_with(&given[1..])).then(|| outputs[1..].to_vec())
            }
            "Scan" => {
                let given: Vec<_> = given_from(usize::from(*opset < FIRST_PLAIN_SCAN)).collect();
                let scanned = operands.int("num_scan_inputs").and_then(|count| count.try_into().ok()).unwrap_or(0);
                let states = &given[..given.len().saturating_sub(scanned)];
                Some(self.subgraph(operands, "body", &given)?).filter(|outputs| outputs.starts_with(states))
            }
            "SequenceMap" => {
                let items: Vec<_> = given_from(0).map(|kind| ValueType::tensor(kind.dtype)).collect();
                let outputs = self.subgraph(operands, "body", &items)?;
                Some(outputs.iter().map(|kind| ValueType::sequence(kind.dtype)).collect())
            }
            _ => return Err(self.doubt(node, "the types in its subgraphs are not known")),
        };
        let outputs = outputs.filter(|outputs| outputs.len() == node.outputs.len());
        outputs.ok_or_else(|| self.doubt(node, "its subgraphs' outputs are not of the number or types that it needs"))
    }

    fn subgraph(&mut self, operands: &Operands<'m>, name: &str, given: &[ValueType]) -> Outcome<'m, Vec<ValueType>> {
        match operands.attribute(name) {
            Some(Attribute::Graph(graph)) if graph.inputs.len() == given.len() => {
                self.graph(graph, &given.iter().copied().map(Some).collect::<Types>())
            }
            _ => Err(self.doubt(operands.node, format!("its {name} has the wrong number of inputs"))),
        }
    }
}
