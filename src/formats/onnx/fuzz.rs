//! Seeded fuzzing of the reader and of every op's rule. Any outcome will do but a panic or a read past the end.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::annotate::annotate;
use super::parse::parse;
use super::read;
use crate::engine::Dtype;
use crate::engine::Overrides;
use crate::engine::onnx::model::{Attribute, Constant, Data, Declared, Dimension, Graph, Model, Node, Type, ValueId};
use crate::engine::onnx::{Details, analyze};
use crate::formats::fuzz::{config, damaged};
use crate::formats::{Limits, Problem};

const EVERYTHING: Details = Details { values: true, memory: true, stops_at_failure: false };
const SMALL_MODELS: [&str; 7] =
    ["branch.text", "loop.text", "cond.dynamo", "squeeze.ts16", "spectrogram.ts17", "detector.ts16", "lstm.ts14"];

fn file() -> impl Strategy<Value = Vec<u8>> {
    let path = |name| format!("{}/conformance/graphs/models/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
    select(SMALL_MODELS.map(|name| std::fs::read(path(name)).unwrap()).to_vec())
}

fn number() -> impl Strategy<Value = i64> + Clone {
    prop_oneof![6 => 1..3_i64, 3 => -3..7_i64, 1 => select(&[i64::MIN, i64::MAX, 1 << 31, 1 << 40, -(1 << 62), 64][..])]
}

fn files_in(path: PathBuf) -> BTreeSet<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(folder) => folder.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => [path].into(),
    }
}

/// The words that each file of rules quotes. So a new op or attribute is fuzzed without being listed here.
static WORDS: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| {
    let paths = files_in(concat!(env!("CARGO_MANIFEST_DIR"), "/src/engine/onnx/rules").into());
    let words = |path| {
        let quoted = std::fs::read_to_string(path).unwrap().leak().split('"').skip(1).step_by(2);
        quoted.filter(|text| text.chars().all(|c| c.is_alphanumeric() || c == '_')).collect()
    };
    paths.into_iter().map(words).collect()
});

#[derive(Clone, Debug)]
enum Operand {
    Absent,
    /// Each size is a number, or else a symbol.
    Input(bool, Vec<i64>),
    Stored(bool, Vec<i64>),
    Scalar(i64),
}

fn operand() -> impl Strategy<Value = Operand> {
    prop_oneof![
        1 => Just(Operand::Absent),
        8 => (any::<bool>(), prop_oneof![vec(-3..5_i64, 3..5), vec(number(), 0..6)]).prop_map(|(a, b)| Operand::Input(a, b)),
        4 => (prop::bool::weighted(0.8), vec(number(), 0..5)).prop_map(|(a, b)| Operand::Stored(a, b)),
        2 => number().prop_map(Operand::Scalar),
    ]
}

fn graph_of<'a>(mut node: Node<'a>, operands: &[Operand]) -> Graph<'a> {
    let mut graph = Graph::default();
    let dtype = |is_integer| if is_integer { Dtype::Int64 } else { Dtype::Float32 };
    for (id, operand) in (5..).map(ValueId).zip(operands) {
        node.inputs.push(if matches!(operand, Operand::Absent) { ValueId::ABSENT } else { id });
        let mut store = |dtype, shape: &[i64], data| {
            graph.initializers.push((id, Constant { dtype, shape: shape.into(), data }));
        };
        match operand {
            Operand::Absent => {}
            Operand::Scalar(value) => store(Dtype::Int64, &[], Data::Ints(vec![*value])),
            Operand::Stored(true, all) => store(Dtype::Int64, &[all.len() as i64], Data::Ints(all.clone())),
            Operand::Stored(false, all) => {
                store(Dtype::Float32, &[all.len() as i64], Data::Floats(all.iter().map(|&n| n as f64 / 2.0).collect()))
            }
            Operand::Input(is_integer, sizes) => {
                let label = |size: i64| if size < 0 { ["a", "b", "c"][size.rem_euclid(3) as usize] } else { "" };
                let dims = sizes.iter().map(|&size| Dimension { value: Some(size), label: label(size) }).collect();
                graph.inputs.push(Declared { id, kind: Type::Tensor(dtype(*is_integer), Some(dims)) });
            }
        }
    }
    graph.outputs.extend(node.outputs.iter().map(|&id| Declared { id, kind: Type::Other }));
    graph.nodes.push(node);
    graph
}

/// Attributes that one file of rules reads, with the type that their names suggest.
fn attributes(words: &[&'static str], values: &[(bool, Vec<i64>)]) -> Vec<(&'static str, Attribute<'static>)> {
    let is_list =
        |name: &str| ["pads", "strides", "dilations", "axes", "perm", "starts", "ends", "split"].contains(&name);
    let attribute = |(&name, (_, numbers)): (&&'static str, &(bool, Vec<i64>))| match name {
        _ if is_list(name) || name.contains("shape") || name.ends_with("sizes") => {
            (name, Attribute::Ints(numbers.clone()))
        }
        "mode" => (name, Attribute::Text(b"reflect")),
        "auto_pad" => (name, Attribute::Text(b"SAME_UPPER")),
        _ => (name, Attribute::Int(numbers[0])),
    };
    let names: BTreeSet<_> = words.iter().chain(&["axis", "axes"]).collect();
    names.into_iter().zip(values).filter(|(_, (is_given, _))| *is_given).map(attribute).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_damaged_graph_is_read_or_refused(file in damaged(file())) {
        let outcome = read(Cursor::new(&file), file.len() as u64, None, &Limits::default());
        prop_assert!(!matches!(outcome, Err(Problem::Io(_))));
        // A server parses bytes that were not skimmed first.
        let _ = parse(&file).map(|mut model| analyze(&mut model, &Overrides::default(), EVERYTHING).map(drop));
        let mut copy = Vec::new();
        if annotate(Cursor::new(&file), file.len() as u64, &[], &mut copy).is_ok() {
            prop_assert_eq!(parse(&copy).is_ok(), parse(&file).is_ok());
        }
    }

    #[test]
    fn a_rewired_graph_is_analysed_or_refused(file in file(), edits in vec((any::<[Index; 3]>(), 0..3, number()), 1..4)) {
        let mut model = parse(&file)?;
        for ([target, source, place], kind, number) in edits {
            let nodes = &mut model.graph.nodes;
            let at = target.index(nodes.len());
            let op = source.get(nodes).op;
            let value = source.get(&nodes[..=at]).outputs[0];
            match (kind, &mut nodes[at]) {
                (0, node) => node.op = op,
                (1, node) if !node.inputs.is_empty() => *place.get_mut(&mut node.inputs) = value,
                (_, node) if !node.attributes.is_empty() => match &mut place.get_mut(&mut node.attributes).1 {
                    Attribute::Tensor(constant) => constant.data = Data::Ints(vec![number]),
                    Attribute::Ints(all) => all.fill(number),
                    other => *other = Attribute::Int(number),
                },
                _ => {}
            }
        }
        let _ = analyze(&mut model, &Overrides::default(), EVERYTHING);
    }

    #[test]
    fn every_rule_takes_any_operands(
        operands in prop_oneof![vec(operand(), 1..4), vec(operand(), 0..10)],
        (family, values) in (any::<Index>(), vec((prop::bool::weighted(0.6), vec(number(), 1..5)), 32)),
        (opset, outputs, first) in (5..31_i64, 1..5_u32, 0..24_usize),
    ) {
        let table = WORDS.iter().max_by_key(|words| words.len()).unwrap();
        for (op, domain) in table.iter().skip(first).step_by(24).flat_map(|op| [(op, ""), (op, "com.microsoft")]) {
            let attributes = attributes(family.get::<Vec<_>>(&WORDS), &values);
            let node = Node { op, domain, attributes, outputs: (1..=outputs).map(ValueId).collect(), ..Node::default() };
            let names = "_abcdefghijklmnop".split_inclusive(|_| true).collect();
            let graph = graph_of(node, &operands);
            let functions = Vec::new();
            let mut model = Model { ir_version: 10, opset: Some(opset), graph, functions, names };
            let _ = analyze(&mut model, &Overrides::default(), Details::default());
        }
    }
}
