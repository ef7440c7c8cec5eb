//! Seeded fuzzing of the reader and of every op's rule. Nothing may panic, read past the end or give a negative size.

use std::io::Cursor;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::annotate::annotate;
use super::parse::parse;
use crate::engine::onnx::model::{Attribute, Constant, Data, Declared, Dimension, Graph, Model, Node, Type, ValueId};
use crate::engine::onnx::{Details, all_ops, analyze};
use crate::engine::{Dtype, Overrides, Size};
use crate::formats::Problem;
use crate::formats::fuzz::{config, damaged, read_onnx};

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

/// Each case tries one op in this many.
const OP_STRIDE: usize = 16;
#[rustfmt::skip]
const INTEGER_ATTRIBUTES: &[&str] = &[
    "K", "N", "allowzero", "antialias", "axis", "batch_dims", "bits", "block_size", "blocksize", "ceil_mode",
    "channels_last", "dilation", "do_rotary", "dtype", "end", "exclusive", "expert_weight_bits", "fmod", "gather_axis",
    "group", "group_size", "hidden_size", "ignore_index", "inverse", "is_packed_batching", "k", "keepdims",
    "kv_cache_bit_width", "kv_num_heads", "layout", "ndim", "new_axis", "noop_with_empty_axes", "num_groups",
    "num_heads", "num_outputs", "num_scan_inputs", "offset_group", "onesided", "output_datatype", "output_dtype",
    "output_height", "output_type", "output_width", "past_present_share_buffer", "q_num_heads", "qk_output",
    "quantize_axis", "radix", "reverse", "rotary_embedding_dim", "sample_size", "sliding_window_cache", "spatial",
    "start", "stash_type", "state_window", "storage_order", "swiglu_fusion", "time_axis", "to", "training_mode",
    "transA", "transB", "transBatchA", "transBatchB", "use_sparse_mixer", "v_num_heads", "weights_prepacked",
];
#[rustfmt::skip]
const LIST_ATTRIBUTES: &[&str] = &[
    "axes", "dilations", "ends", "kernel_shape", "mrope_section", "ngram_indexes", "output_padding", "output_shape",
    "pads", "perm", "pooled_shape", "qkv_hidden_sizes", "scan_input_axes", "scan_output_axes", "shape", "split",
    "starts", "strides",
];
#[rustfmt::skip]
const TEXT_ATTRIBUTES: &[(&str, &str)] = &[
    ("activation_type", "swiglu"), ("auto_pad", "SAME_UPPER"), ("auto_pad", "VALID"),
    ("coordinate_transformation_mode", "tf_crop_and_resize"), ("direction", "bidirectional"),
    ("equation", "...ij,...jk->...ik"), ("keep_aspect_ratio_policy", "not_larger"), ("mode", "reflect"),
    ("mode", "linear"), ("reduction", "none"), ("update_rule", "linear"),
];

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

/// The name of an attribute that some rule reads, and a value of its type.
#[derive(Clone, Debug)]
enum Setting {
    Integer(&'static str, i64),
    List(&'static str, Vec<i64>),
    Text(&'static str, &'static str),
}

impl Setting {
    fn attribute(&self) -> (&'static str, Attribute<'static>) {
        match self {
            Self::Integer(name, value) => (name, Attribute::Int(*value)),
            Self::List(name, values) => (name, Attribute::Ints(values.clone())),
            Self::Text(name, text) => (name, Attribute::Text(text.as_bytes())),
        }
    }
}

fn setting() -> impl Strategy<Value = Setting> {
    prop_oneof![
        7 => (select(INTEGER_ATTRIBUTES), number()).prop_map(|(name, value)| Setting::Integer(name, value)),
        2 => (select(LIST_ATTRIBUTES), vec(number(), 1..5)).prop_map(|(name, values)| Setting::List(name, values)),
        1 => select(TEXT_ATTRIBUTES).prop_map(|(name, text)| Setting::Text(name, text)),
    ]
}

/// The analysis may refuse the model. If it does not, the sizes that it gives must be possible.
fn check_analysis(model: &mut Model) -> Result<(), TestCaseError> {
    let Ok(analysis) = analyze(model, &Overrides::default(), EVERYTHING) else { return Ok(()) };
    for value in &analysis.values {
        let Ok((_, shape)) = &value.tensor else { continue };
        let is_possible = shape.iter().filter_map(Size::as_int).all(|size| size >= 0);
        prop_assert!(is_possible, "{} gives the shape {:?}", value.op, shape);
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_damaged_graph_is_read_or_refused(file in damaged(file())) {
        let outcome = read_onnx(&file);
        prop_assert!(!matches!(outcome, Err(Problem::Io(_))));
        // A server parses bytes that were not skimmed first.
        if let Ok(mut model) = parse(&file) {
            check_analysis(&mut model)?;
        }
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
        check_analysis(&mut model)?;
    }

    #[test]
    fn every_rule_takes_any_operands(
        operands in prop_oneof![vec(operand(), 1..4), vec(operand(), 0..10)],
        settings in vec(setting(), 0..150),
        (opset, outputs, first) in (5..31_i64, 1..5_u32, 0..OP_STRIDE),
    ) {
        for (domain, op) in all_ops().into_iter().skip(first).step_by(OP_STRIDE) {
            let attributes = settings.iter().map(Setting::attribute).collect();
            let node = Node { op, domain, attributes, outputs: (1..=outputs).map(ValueId).collect(), ..Node::default() };
            let names = "_abcdefghijklmnop".split_inclusive(|_| true).collect();
            let graph = graph_of(node, &operands);
            let functions = Vec::new();
            let mut model = Model { ir_version: 10, imports: [("", opset)].into(), graph, functions, names };
            check_analysis(&mut model)?;
        }
    }
}
