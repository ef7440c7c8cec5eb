//! A graph's digest. It leaves out the names of nodes, inner values and sizes, and the weights that steer nothing, so a
//! model keeps it when it is trained further or exported under other labels.

use foldhash::{HashMap, HashSet};

use super::model::{Attribute, Constant, Data, Declared, Graph, Node, Type, ValueId};
use super::state::State;
use super::steering::steering_values;
use crate::engine::signature::GraphDigest;

/// `None` if something that steers the run was not read, such as a large table of indices or a custom op's code.
pub(super) fn digest_of(state: &State) -> Option<String> {
    let model = state.model;
    let mut writer = Writer {
        digest: GraphDigest::new("onnx 1"),
        functions: model.functions.iter().map(|function| (function.domain, function.name)).collect(),
        numbers: [(ValueId::ABSENT, 0)].into_iter().collect(),
        labels: [("", 0)].into_iter().collect(),
    };
    writer.digest.add_number(model.ir_version);
    writer.digest.add_number(model.opset().unwrap_or(-1));
    writer.add_graph(&model.graph, Some(&steering_values(state)))?;
    for port in model.graph.inputs.iter().chain(&model.graph.outputs) {
        writer.digest.add_bytes(model.name(port.id));
    }
    for function in &model.functions {
        [function.domain, function.name, function.overload].iter().for_each(|text| writer.digest.add_bytes(text));
        writer.digest.add_number(function.opset().unwrap_or(-1));
        writer.add_attributes(&function.defaults, true)?;
        writer.add_graph(&function.body, None)?;
    }
    // Whether a model loads also rests on names and imports, which are left out above.
    if let Some(doubt) = &state.doubt_of_loading {
        writer.digest.add_bytes(&doubt.cause);
    }
    Some(writer.digest.finish())
}

struct Writer<'m> {
    digest: GraphDigest,
    functions: HashSet<(&'m str, &'m str)>,
    /// Values and labels are numbered in the order that they come up.
    numbers: HashMap<ValueId, usize>,
    labels: HashMap<&'m str, usize>,
}

impl<'m> Writer<'m> {
    /// With no `steers`, every value is taken to steer.
    fn add_graph(&mut self, graph: &'m Graph<'m>, steers: Option<&[bool]>) -> Option<()> {
        let steers = |id: &ValueId| steers.is_none_or(|steers| steers[id.index()]);
        self.add_declared(graph.inputs.iter().collect());
        self.digest.add_count(graph.nodes.len());
        for node in &graph.nodes {
            let is_weight = node.domain.is_empty() && node.op == "Constant" && !node.outputs.iter().any(steers);
            self.add_node(node, !is_weight)?;
        }
        self.add_declared(graph.outputs.iter().collect());

        // Exporters list these two in any order, and some for values that nothing uses.
        let mut initializers: Vec<_> = graph.initializers.iter().filter(|(id, _)| self.is_used(*id)).collect();
        initializers.sort_by_key(|(id, _)| self.numbers[id]);
        self.digest.add_count(initializers.len());
        for (id, constant) in initializers {
            self.add_value(*id);
            self.add_constant(constant, steers(id))?;
        }
        // The runtime plans its buffers by the declared shapes, and fails where they are wrong.
        let mut declared: Vec<_> = graph.value_info.iter().filter(|value| self.is_used(value.id)).collect();
        declared.sort_by_key(|value| self.numbers[&value.id]);
        self.add_declared(declared);
        Some(())
    }

    fn is_used(&self, id: ValueId) -> bool {
        self.numbers.contains_key(&id)
    }

    fn add_value(&mut self, id: ValueId) {
        let next = self.numbers.len();
        self.digest.add_count(*self.numbers.entry(id).or_insert(next));
    }

    fn add_declared(&mut self, values: Vec<&'m Declared<'m>>) {
        self.digest.add_count(values.len());
        for Declared { id, kind } in values {
            self.add_value(*id);
            self.add_type(kind);
        }
    }

    fn add_type(&mut self, kind: &'m Type<'m>) {
        match kind {
            Type::Other => self.digest.add_bytes("other"),
            Type::Map(..) => self.digest.add_bytes(kind.to_string()),
            Type::Sequence(inner) | Type::Optional(inner) => {
                self.digest.add_bytes(if matches!(kind, Type::Sequence(_)) { "sequence" } else { "optional" });
                self.add_type(inner);
            }
            Type::Tensor(dtype, dims) => {
                self.digest.add_bytes(dtype.name());
                self.digest.add_count(dims.as_ref().map_or(0, |dims| dims.len() + 1));
                for dim in dims.iter().flatten() {
                    let next = self.labels.len();
                    self.digest.add_count(*self.labels.entry(dim.label).or_insert(next));
                    self.digest.add_numbers(dim.value.into_iter());
                }
            }
        }
    }

    fn add_node(&mut self, node: &'m Node<'m>, needs_elements: bool) -> Option<()> {
        if !matches!(node.domain, "" | "com.microsoft") && !self.functions.contains(&(node.domain, node.op)) {
            return None;
        }
        [node.domain, node.op, node.overload].iter().for_each(|text| self.digest.add_bytes(text));
        for values in [&node.inputs, &node.outputs] {
            self.digest.add_count(values.len());
            values.iter().for_each(|&id| self.add_value(id));
        }
        self.add_attributes(&node.attributes, needs_elements)
    }

    fn add_attributes(&mut self, attributes: &'m [(&'m str, Attribute<'m>)], needs_elements: bool) -> Option<()> {
        self.digest.add_count(attributes.len());
        for (name, attribute) in attributes {
            self.digest.add_bytes(name);
            let kind = match attribute {
                Attribute::Int(_) => "int",
                Attribute::Ints(_) => "ints",
                Attribute::Float(_) => "float",
                Attribute::Floats(_) => "floats",
                Attribute::Text(text) if !text.is_empty() => "text",
                Attribute::Reference(_) => "reference",
                Attribute::Tensor(_) => "tensor",
                Attribute::Graph(_) => "graph",
                // The reader keeps none of these, and empties a long text.
                Attribute::Text(_) | Attribute::Texts { .. } | Attribute::Other => return None,
            };
            self.digest.add_bytes(kind);
            match attribute {
                Attribute::Int(number) => self.digest.add_number(*number),
                Attribute::Ints(numbers) => self.digest.add_numbers(numbers.iter().copied()),
                Attribute::Float(number) => self.digest.add_number(number.to_bits().into()),
                Attribute::Floats(numbers) => self.digest.add_numbers(numbers.iter().map(|one| one.to_bits().into())),
                Attribute::Text(text) => self.digest.add_bytes(text),
                Attribute::Reference(name) => self.digest.add_bytes(name),
                Attribute::Tensor(constant) => self.add_constant(constant, needs_elements)?,
                Attribute::Graph(graph) => self.add_graph(graph, None)?,
                Attribute::Texts { .. } | Attribute::Other => {}
            }
        }
        Some(())
    }

    fn add_constant(&mut self, constant: &Constant, needs_elements: bool) -> Option<()> {
        self.digest.add_bytes(constant.dtype.name());
        self.digest.add_numbers(constant.shape.iter().copied());
        if !needs_elements || constant.numel() == 0 {
            self.digest.add_bytes("any elements");
            return Some(());
        }
        match &constant.data {
            Data::Raw(bytes) if !bytes.is_empty() => {
                self.digest.add_bytes("raw");
                self.digest.add_bytes(bytes);
            }
            Data::Ints(numbers) if !numbers.is_empty() => {
                self.digest.add_bytes("ints");
                self.digest.add_numbers(numbers.iter().copied());
            }
            Data::Floats(numbers) if !numbers.is_empty() => {
                self.digest.add_bytes("floats");
                self.digest.add_numbers(numbers.iter().map(|number| number.to_bits().cast_signed()));
            }
            Data::Table { least, greatest, step: Some(step) } => {
                self.digest.add_bytes("ramp");
                self.digest.add_numbers([*least, *greatest, *step].into_iter());
            }
            _ => return None,
        }
        Some(())
    }
}
