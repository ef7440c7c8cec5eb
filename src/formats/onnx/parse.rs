//! The bytes of an `onnx.ModelProto` as the engine's graph.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};

use super::numbers::{attribute, attribute_kind, function, graph, model, node, opset, value_info};
use super::tensors::{declared_type, dense, from_sparse, text};
use super::wire::{Field, fields, malformed};
use crate::engine::Error;
use crate::engine::limits::{MAX_GRAPH_DEPTH, MAX_GRAPH_NODES, MAX_PORTS};
use crate::engine::onnx::Allowance;
use crate::engine::onnx::model::{
    Attribute, Constant, Data, Declared, Dimension, Function, Graph, Imports, Model, Node, Type, ValueId,
};
use crate::formats::{Problem, invalid};

/// About what each of these keeps in memory, with the spare room of the list that it is in.
const NODE_BYTES: usize = 256;
const NAME_BYTES: usize = 96;
const USE_BYTES: usize = 8;
const ATTRIBUTE_BYTES: usize = 128;
const DECLARED_BYTES: usize = 128;
/// This includes the tensor that the analysis makes of it.
const CONSTANT_BYTES: usize = 512;
/// How many texts of a list are kept. Only activations are read, and a bidirectional LSTM names this many.
const MAX_ACTIVATIONS: usize = 6;

pub(super) fn parse(bytes: &[u8]) -> Result<Model<'_>, Problem> {
    parse_within(bytes, &Allowance::unlimited())
}

pub(super) fn parse_within<'a>(bytes: &'a [u8], allowance: &Allowance) -> Result<Model<'a>, Problem> {
    // A name and its uses take 50 bytes or more in exported models.
    let ids = HashMap::with_capacity((bytes.len() / 128).min(MAX_GRAPH_NODES));
    let mut parser = Parser { names: vec![""], ids, nodes: 0, depth: 0, allowance };
    let mut main = None;
    let mut functions = Vec::new();
    let mut ir_version = 0;
    let mut imports = Imports::new();
    fields(bytes, |number, field| {
        match (number, field) {
            (model::IR_VERSION, Field::Integer(value)) => ir_version = value,
            (model::GRAPH, Field::Bytes(message)) => parser.extend(main.get_or_insert_default(), message)?,
            (model::FUNCTION, Field::Bytes(message)) => functions.push(parser.function(message)?),
            (model::OPSET_IMPORT, Field::Bytes(message)) => parser.import(&mut imports, message)?,
            _ => {}
        }
        Ok(())
    })?;
    match main {
        None => invalid("the file is cut short, or is not an ONNX model: it has no graph"),
        // They follow the graph, so a file that ends with the graph has lost them.
        Some(_) if ir_version >= 3 && imports.is_empty() => {
            invalid("the file is cut short: the model has no opset_import")
        }
        Some(graph) => Ok(Model { ir_version, imports, graph, functions, names: parser.names }),
    }
}

/// As much as is UTF-8 of a name that no request will use. Old exporters wrote their system's encoding.
fn label(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

fn domain(bytes: &[u8]) -> &str {
    if bytes == b"ai.onnx" { "" } else { label(bytes) }
}

struct Parser<'a, 'p> {
    names: Vec<&'a str>,
    /// The names of the main graph and its subgraphs, or of one function.
    ids: HashMap<&'a [u8], ValueId>,
    nodes: usize,
    depth: usize,
    allowance: &'p Allowance,
}

impl<'a> Parser<'a, '_> {
    fn id(&mut self, name: &'a [u8]) -> Result<ValueId, Problem> {
        self.allowance.hold(USE_BYTES)?;
        if name.is_empty() {
            return Ok(ValueId::ABSENT);
        }
        Ok(match self.ids.entry(name) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                self.allowance.hold(NAME_BYTES)?;
                self.names.push(label(name));
                *new.insert(ValueId(self.names.len() as u32 - 1))
            }
        })
    }

    fn import(&self, imports: &mut Imports<'a>, message: &'a [u8]) -> Result<(), Problem> {
        let mut name = "";
        let mut version = 0;
        fields(message, |number, field| {
            match (number, field) {
                (opset::DOMAIN, Field::Bytes(bytes)) => name = domain(bytes),
                (opset::VERSION, Field::Integer(value)) => version = value,
                _ => {}
            }
            Ok(())
        })?;
        self.allowance.hold(NAME_BYTES)?;
        imports.insert(name, version);
        Ok(())
    }

    fn keep(&self, constant: Constant<'a>) -> Result<Constant<'a>, Problem> {
        let elements = match &constant.data {
            Data::Ints(ints) => ints.capacity(),
            Data::Floats(floats) => floats.capacity(),
            Data::Absent | Data::Raw(_) | Data::Table { .. } => 0,
        };
        self.allowance.hold(CONSTANT_BYTES + 8 * elements + 32 * constant.shape.len())?;
        Ok(constant)
    }

    fn count_node(&mut self) -> Result<(), Problem> {
        self.nodes += 1;
        if self.nodes > MAX_GRAPH_NODES {
            Err(Error::limit("nodes in a model", MAX_GRAPH_NODES).into())
        } else {
            Ok(self.allowance.hold(NODE_BYTES)?)
        }
    }

    fn extend(&mut self, into: &mut Graph<'a>, message: &'a [u8]) -> Result<(), Problem> {
        fields(message, |number, field| {
            let Field::Bytes(message) = field else { return Ok(()) };
            match number {
                graph::NODE => into.nodes.push(self.node(message)?),
                graph::INITIALIZER | graph::SPARSE_INITIALIZER => {
                    let (name, constant) =
                        if number == graph::INITIALIZER { dense(message) } else { from_sparse(message) }?;
                    if into.initializers.len() == MAX_GRAPH_NODES {
                        return Err(Error::limit("initializers in a graph", MAX_GRAPH_NODES).into());
                    }
                    into.initializers.push((self.id(name.as_bytes())?, self.keep(constant)?));
                }
                graph::INPUT => into.inputs.push(self.declared(message)?),
                graph::OUTPUT => into.outputs.push(self.declared(message)?),
                // It is only a hint, so one that cannot be read is left out.
                graph::VALUE_INFO => {
                    into.value_info.extend(self.declared(message).ok().filter(|one| one.id != ValueId::ABSENT))
                }
                _ => {}
            }
            check_ports(into)
        })
    }

    fn declared(&mut self, message: &'a [u8]) -> Result<Declared<'a>, Problem> {
        let mut name = "";
        let mut kind = &[][..];
        fields(message, |number, field| {
            match (number, field) {
                (value_info::NAME, Field::Bytes(bytes)) => name = text(bytes)?,
                (value_info::TYPE, Field::Bytes(bytes)) => kind = bytes,
                _ => {}
            }
            Ok(())
        })?;
        let kind = declared_type(name, kind, 0)?;
        self.allowance.hold(DECLARED_BYTES + type_bytes(&kind))?;
        Ok(Declared { id: self.id(name.as_bytes())?, kind })
    }

    fn parameter(&mut self, name: &'a [u8]) -> Result<Declared<'a>, Problem> {
        self.allowance.hold(DECLARED_BYTES)?;
        Ok(Declared { id: self.id(name)?, kind: Type::Other })
    }

    fn function(&mut self, message: &'a [u8]) -> Result<Function<'a>, Problem> {
        self.count_node()?;
        let outer = std::mem::take(&mut self.ids);
        let mut it = Function::default();
        fields(message, |number, field| {
            let Field::Bytes(bytes) = field else { return Ok(()) };
            match number {
                function::NAME => it.name = label(bytes),
                function::DOMAIN => it.domain = domain(bytes),
                function::OVERLOAD => it.overload = label(bytes),
                function::INPUT => it.body.inputs.push(self.parameter(bytes)?),
                function::OUTPUT => it.body.outputs.push(self.parameter(bytes)?),
                function::NODE => it.body.nodes.push(self.node(bytes)?),
                function::DEFAULT => it.defaults.push(self.attribute(bytes)?),
                function::OPSET_IMPORT => self.import(&mut it.imports, bytes)?,
                _ => {}
            }
            check_ports(&it.body)
        })?;
        self.ids = outer;
        Ok(it)
    }

    fn node(&mut self, message: &'a [u8]) -> Result<Node<'a>, Problem> {
        self.count_node()?;
        let mut it = Node::default();
        fields(message, |number, field| {
            let Field::Bytes(bytes) = field else { return Ok(()) };
            match number {
                node::INPUT => it.inputs.push(self.id(bytes)?),
                node::OUTPUT => it.outputs.push(self.id(bytes)?),
                node::NAME => it.name = label(bytes),
                node::OP => it.op = label(bytes),
                node::DOMAIN => it.domain = domain(bytes),
                node::OVERLOAD => it.overload = label(bytes),
                node::ATTRIBUTE => it.attributes.push(self.attribute(bytes)?),
                _ => {}
            }
            Ok(())
        })?;
        Ok(it)
    }

    fn subgraph(&mut self, message: &'a [u8]) -> Result<Graph<'a>, Problem> {
        if self.depth == MAX_GRAPH_DEPTH {
            return Err(Error::limit("levels of subgraphs", MAX_GRAPH_DEPTH).into());
        }
        self.count_node()?;
        let mut graph = Graph::default();
        self.depth += 1;
        self.extend(&mut graph, message)?;
        self.depth -= 1;
        Ok(graph)
    }

    fn attribute(&mut self, message: &'a [u8]) -> Result<(&'a str, Attribute<'a>), Problem> {
        let mut name = "";
        let mut kind = 0;
        let mut value = None;
        let mut reference = "";
        let mut ints = Vec::new();
        let mut floats = Vec::new();
        let mut texts = 0;
        let mut first_texts = Vec::new();
        self.allowance.hold(ATTRIBUTE_BYTES)?;
        fields(message, |number, field| {
            match (number, field) {
                (attribute::NAME, Field::Bytes(bytes)) => name = label(bytes),
                (attribute::KIND, Field::Integer(code)) => kind = code,
                (attribute::REFERENCE, Field::Bytes(bytes)) => reference = label(bytes),
                (attribute::INT, Field::Integer(number)) => value = Some(Attribute::Int(number)),
                (attribute::FLOAT, Field::Float(number)) => value = Some(Attribute::Float(number)),
                (attribute::TEXT, Field::Bytes(bytes)) => value = Some(Attribute::Text(bytes)),
                (attribute::TENSOR, Field::Bytes(bytes)) => {
                    value = Some(Attribute::Tensor(self.keep(dense(bytes)?.1)?.into()))
                }
                (attribute::SPARSE_TENSOR, Field::Bytes(bytes)) => {
                    value = Some(Attribute::Tensor(self.keep(from_sparse(bytes)?.1)?.into()))
                }
                (attribute::GRAPH, Field::Bytes(bytes)) => value = Some(Attribute::Graph(self.subgraph(bytes)?.into())),
                (attribute::INTS, _) => {
                    // Each byte of a packed list may be a number.
                    self.allowance.hold(16 * if let Field::Bytes(packed) = field { packed.len() } else { 1 })?;
                    field.add_integers(&mut ints)?
                }
                (attribute::FLOATS, _) => field.add_floats(&mut floats),
                (attribute::TEXTS, Field::Bytes(bytes)) => {
                    texts += 1;
                    if texts <= MAX_ACTIVATIONS {
                        self.allowance.hold(size_of::<&[u8]>())?;
                        first_texts.push(bytes);
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        // A writer may leave out a value that is 0 or empty, and the oldest leave out the kind.
        let value = match (kind, value) {
            _ if name.is_empty() => return malformed("an attribute has no name"),
            _ if !reference.is_empty() => Attribute::Reference(reference),
            _ if kind == attribute_kind::INTS || !ints.is_empty() => Attribute::Ints(ints),
            _ if kind == attribute_kind::FLOATS || !floats.is_empty() => Attribute::Floats(floats),
            _ if kind == attribute_kind::TEXTS || texts > 0 => {
                Attribute::Texts { count: texts, first: first_texts.into() }
            }
            (_, Some(value)) => value,
            (attribute_kind::INT, None) => Attribute::Int(0),
            (attribute_kind::FLOAT, None) => Attribute::Float(0.0),
            (attribute_kind::TEXT, None) => Attribute::Text(&[]),
            _ => Attribute::Other,
        };
        Ok((name, value))
    }
}

fn type_bytes(kind: &Type) -> usize {
    match kind {
        Type::Other => 0,
        Type::Tensor(_, dims) => dims.as_ref().map_or(0, Vec::capacity) * size_of::<Dimension>(),
        Type::Sequence(inner) | Type::Optional(inner) | Type::Map(_, inner) => size_of::<Type>() + type_bytes(inner),
    }
}

fn check_ports(graph: &Graph) -> Result<(), Problem> {
    if graph.inputs.len() + graph.outputs.len() > MAX_PORTS {
        return invalid(format!("the graph has more than the limit of {MAX_PORTS} inputs and outputs"));
    }
    Ok(())
}
