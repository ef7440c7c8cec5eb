//! Builds a model from text.
//!
//! ```text
//! opset 18; input x f32[batch, 8]; weight w f32[8, 4]; output y; output z f32[batch, 2];
//! v = MatMul(x, w); y, z = Split(v, [2, 2]) axis=1; u = If(c) then_branch={ output x; } ...;
//! ```
//!
//! A number or a list among a node's inputs becomes a `Constant`, of floats if it has a point. `_` is an input or output
//! that is left out. An op may start with `ms.` or `preview.`, for its domain. An attribute is a number, a list, a graph
//! or text, which needs quotes if it has punctuation. The opset is 21 by default. The elements of a weight are not known.

use std::collections::VecDeque;

use smallvec::smallvec;

use crate::engine::onnx::model::{Attribute, Constant, Data, Declared, Dimension, Graph, Model, Node, Type, ValueId};
use crate::engine::tensor::Dtype;

const PUNCTUATION: &str = "()[]{},=;";
const DTYPES: [(&str, Dtype); 12] = [
    ("f16", Dtype::Float16),
    ("f32", Dtype::Float32),
    ("f64", Dtype::Float64),
    ("i8", Dtype::Int8),
    ("i16", Dtype::Int16),
    ("i32", Dtype::Int32),
    ("i64", Dtype::Int64),
    ("u8", Dtype::Uint8),
    ("u16", Dtype::Uint16),
    ("u32", Dtype::Uint32),
    ("bool", Dtype::Bool),
    ("string", Dtype::String),
];

pub(super) fn dtype_name(dtype: Dtype) -> &'static str {
    DTYPES.iter().find(|(_, known)| *known == dtype).expect("the dtype has a name in DTYPES").0
}

pub(super) fn model(text: &str) -> Model<'_> {
    let mut parser = Parser { tokens: tokens(text), names: vec![""], opset: 21 };
    let graph = parser.graph();
    Model { ir_version: 10, imports: [("", parser.opset)].into(), graph, functions: Vec::new(), names: parser.names }
}

fn tokens(text: &str) -> VecDeque<&str> {
    let mut tokens = VecDeque::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if first == '"' {
            2 + rest[1..].find('"').expect("the quote is closed")
        } else if PUNCTUATION.contains(first) {
            1
        } else {
            rest.find(|next: char| next.is_whitespace() || PUNCTUATION.contains(next)).unwrap_or(rest.len())
        };
        tokens.push_back(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

fn are_floats(numbers: &[&str]) -> bool {
    numbers.iter().any(|number| number.contains('.'))
}

fn parsed<T: std::str::FromStr>(numbers: &[&str]) -> Vec<T> {
    numbers.iter().map(|number| number.parse().unwrap_or_else(|_| panic!("{number} is not a number"))).collect()
}

struct Parser<'t> {
    tokens: VecDeque<&'t str>,
    names: Vec<&'t str>,
    opset: i64,
}

impl<'t> Parser<'t> {
    fn next(&mut self) -> &'t str {
        self.tokens.pop_front().expect("the text ends early")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_front_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert_eq!(self.next(), token, "before {:?}", self.tokens);
    }

    /// The tokens up to `end`, without commas.
    fn list_until(&mut self, end: &str) -> Vec<&'t str> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(self.next());
            self.eat(",");
        }
        items
    }

    fn id(&mut self, name: &'t str) -> ValueId {
        if name == "_" {
            return ValueId::ABSENT;
        }
        match self.names.iter().position(|known| *known == name) {
            Some(index) => ValueId(index as u32),
            None => self.new_id(name),
        }
    }

    fn new_id(&mut self, name: &'t str) -> ValueId {
        self.names.push(name);
        ValueId(self.names.len() as u32 - 1)
    }

    fn graph(&mut self) -> Graph<'t> {
        let mut graph = Graph::default();
        while !self.tokens.is_empty() && !self.eat("}") {
            if self.eat("opset") {
                self.opset = self.next().parse().unwrap();
            } else if self.eat("input") {
                graph.inputs.push(self.port());
            } else if self.eat("output") {
                graph.outputs.push(self.port());
            } else if self.eat("weight") {
                graph.initializers.push(self.weight());
            } else {
                self.node(&mut graph.nodes);
            }
            self.expect(";");
        }
        graph
    }

    fn dtype_and_sizes(&mut self) -> (Dtype, Vec<&'t str>) {
        let name = self.next();
        let (_, dtype) = DTYPES.iter().find(|(known, _)| *known == name).unwrap_or_else(|| panic!("no dtype {name}"));
        self.expect("[");
        (*dtype, self.list_until("]"))
    }

    fn port(&mut self) -> Declared<'t> {
        let name = self.next();
        let id = self.id(name);
        if self.tokens[0] == ";" {
            return Declared { id, kind: Type::Other };
        }
        let (dtype, sizes) = self.dtype_and_sizes();
        let dims = sizes.into_iter().map(|size| match size.parse() {
            Ok(value) => Dimension { value: Some(value), label: "" },
            Err(_) => Dimension { value: None, label: size },
        });
        Declared { id, kind: Type::Tensor(dtype, Some(dims.collect())) }
    }

    fn weight(&mut self) -> (ValueId, Constant<'t>) {
        let name = self.next();
        let (dtype, sizes) = self.dtype_and_sizes();
        (self.id(name), Constant { dtype, shape: parsed(&sizes).into(), data: Data::Absent })
    }

    /// Adds the node to `nodes`, after the constants that it reads.
    fn node(&mut self, nodes: &mut Vec<Node<'t>>) {
        let outputs = self.list_until("=").into_iter().map(|name| self.id(name)).collect();
        let op = self.next();
        let (domain, op) = match op.split_once('.') {
            None => ("", op),
            Some(("ms", op)) => ("com.microsoft", op),
            Some(("preview", op)) => ("ai.onnx.preview", op),
            Some(_) => panic!("{op} has no known domain"),
        };
        let mut node = Node { domain, op, outputs, ..Node::default() };
        self.expect("(");
        while !self.eat(")") {
            node.inputs.push(self.operand(nodes));
            self.eat(",");
        }
        while self.tokens.get(1) == Some(&"=") {
            let name = self.next();
            self.expect("=");
            node.attributes.push((name, self.attribute()));
        }
        nodes.push(node);
    }

    fn operand(&mut self, nodes: &mut Vec<Node<'t>>) -> ValueId {
        let (numbers, shape) = match self.next() {
            "[" => {
                let numbers = self.list_until("]");
                let length = numbers.len() as i64;
                (numbers, smallvec![length])
            }
            number if number.parse::<f64>().is_ok() => (vec![number], smallvec![]),
            name => return self.id(name),
        };
        let constant = if are_floats(&numbers) {
            let floats = parsed::<f32>(&numbers).into_iter().map(f64::from).collect();
            Constant { dtype: Dtype::Float32, shape, data: Data::Floats(floats) }
        } else {
            Constant { dtype: Dtype::Int64, shape, data: Data::Ints(parsed(&numbers)) }
        };
        let id = self.new_id("a constant");
        let attributes = vec![("value", Attribute::Tensor(constant.into()))];
        nodes.push(Node { op: "Constant", outputs: smallvec![id], attributes, ..Node::default() });
        id
    }

    fn attribute(&mut self) -> Attribute<'t> {
        match self.next() {
            "{" => Attribute::Graph(self.graph().into()),
            "[" => match self.list_until("]") {
                texts if texts.iter().any(|text| text.starts_with('"')) => {
                    let first = texts.iter().map(|text| text.trim_matches('"').as_bytes()).collect();
                    Attribute::Texts { count: texts.len(), first }
                }
                floats if are_floats(&floats) => Attribute::Floats(parsed(&floats)),
                integers => Attribute::Ints(parsed(&integers)),
            },
            token if let Ok(integer) = token.parse() => Attribute::Int(integer),
            token if let Ok(float) = token.parse() => Attribute::Float(float),
            text => Attribute::Text(text.trim_matches('"').as_bytes()),
        }
    }
}
