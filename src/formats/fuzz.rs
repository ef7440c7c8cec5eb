//! Seeded fuzzing of the parsers. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use prost::encoding;

use super::{ModelFile, OnnxFile, Problem, detect, safetensors};
use crate::api::{Model, load};
use crate::engine::{Overrides, Reason};
use crate::source::Memory;

pub(super) fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random { ProptestConfig { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

/// Reads the bytes as ONNX whatever they start with, and analyses the graph.
pub(super) fn read_onnx(bytes: &[u8]) -> Result<Model, Problem> {
    let file = OnnxFile::read(&Memory::file("model", bytes));
    file.and_then(|file| load(ModelFile::Onnx(file), &Overrides::default())).map_err(|error| error.problem)
}

fn read_safetensors(bytes: &[u8]) -> Result<Model, Problem> {
    let location = Memory::file("model", bytes);
    let checkpoint = safetensors::read_single(&location, location.open()?).map_err(|error| error.problem)?;
    load(ModelFile::Checkpoint(checkpoint), &Overrides::default()).map_err(|error| error.problem)
}

fn field(number: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::bytes::encode(number, &parts.concat(), &mut bytes);
    bytes
}

fn integer(number: u32, value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::int64::encode(number, &value, &mut bytes);
    bytes
}

fn port(number: u32, name: &str, labels: &[String]) -> Vec<u8> {
    let dims: Vec<_> = labels.iter().map(|label| field(1, &[field(2, &[label.clone().into()])])).collect();
    field(number, &[field(1, &[name.into()]), field(2, &[field(1, &[integer(1, 1), field(2, &dims)])])])
}

/// A model with these f32 initializers, and one input and one output with these labels.
fn onnx_file(shapes: &[Vec<i64>], input: &[String], output: &[String]) -> Vec<u8> {
    let initializer = |(index, shape): (usize, &Vec<i64>)| {
        let mut dims = Vec::new();
        let encode = if index % 2 == 0 { encoding::int64::encode_packed } else { encoding::int64::encode_repeated };
        encode(1, shape, &mut dims);
        field(5, &[dims, integer(2, 1), field(9, &[vec![0xff; index * 50]]), field(8, &[format!("t{index}").into()])])
    };
    let mut graph: Vec<_> = shapes.iter().enumerate().map(initializer).collect();
    graph.extend([port(11, "x", input), port(12, "y", output)]);
    [integer(1, 8), field(7, &graph), field(8, &[integer(2, 17)])].concat()
}

fn safetensors_file(shapes: &[Vec<i64>]) -> Vec<u8> {
    let mut header = serde_json::json!({ "__metadata__": { "format": "pt" } });
    let mut end = 0;
    for (index, shape) in shapes.iter().enumerate() {
        let start = end;
        end += 4 * shape.iter().product::<i64>();
        header[format!("t{index}")] =
            serde_json::json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, end] });
    }
    let header = header.to_string();
    [&header.len().to_le_bytes(), header.as_bytes(), &vec![0; end as usize]].concat()
}

fn shapes() -> impl Strategy<Value = Vec<Vec<i64>>> {
    prop::collection::vec(prop::collection::vec(0..5i64, 0..4), 0..5)
}

fn shapes_of(model: &Model) -> Vec<Vec<i64>> {
    let tensors = model.weights.iter().flat_map(|weights| weights.tensors.values());
    tensors.map(|tensor| tensor.shape().iter().filter_map(|size| size.as_int()).collect()).collect()
}

fn labels() -> impl Strategy<Value = Vec<String>> {
    #[rustfmt::skip]
    let pieces = select(&[
        "a", "b", "past", "a b", "a_b", "_a", "if", "é", "?", "0", "1", "7", "9223372036854775807", " ", "+", "-", "*", "**",
        "/", "//", "%", "(", ")", ",", "#", "\n", "Min(", "Max(", "PythonMod(", "CeilToInt(IntTrueDiv(", "))",
    ][..]);
    prop::collection::vec(prop::collection::vec(pieces, 1..8).prop_map(|pieces| pieces.concat()), 0..5)
}

/// Replaces runs of up to three bytes with runs of up to ten.
pub(super) fn damaged(file: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), select(&b"\x00\x01\x7f\x80\xff0129,[]\""[..])];
    let run = prop_oneof![3 => prop::collection::vec(byte, 1..2), 1 => prop::collection::vec(Just(0xff), 0..11)];
    (file, prop::collection::vec((any::<Index>(), 0..4usize, run), 1..4)).prop_map(|(mut file, edits)| {
        for (position, length, run) in edits {
            let start = position.index(file.len());
            file.splice(start..file.len().min(start + length), run);
        }
        file
    })
}

/// An expression as an exporter prints it, and its value at a = 7, b = 3.
fn expression() -> impl Strategy<Value = (String, i64)> {
    let leaf = select(vec![("a", 7), ("b", 3), ("2", 2), ("5", 5)]).prop_map(|(text, value)| (text.to_owned(), value));
    leaf.prop_recursive(3, 8, 2, |inner| {
        (0..8, inner.clone(), inner, 1..6i64).prop_map(|(op, (left, l), (right, r), n)| match op {
            0 => (format!("({left} + {right})"), l + r),
            1 => (format!("({left} - {right})"), l - r),
            2 => (format!("{left}*{right}"), l * r),
            3 => (format!("Min({left}, {right})"), l.min(r)),
            4 => (format!("Max({left}, {right}, {n})"), l.max(r).max(n)),
            5 => (format!("PythonMod(-{left}, {n})"), (-l).rem_euclid(n)),
            6 => (format!("FloorDiv({left}, {n})"), l.div_euclid(n)),
            _ => (format!("CeilToInt(IntTrueDiv({left}, {n}))"), -(-l).div_euclid(n)),
        })
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_whole_file_is_read_and_a_cut_one_is_not(shapes in shapes(), cut: Index) {
        type Reader = fn(&[u8]) -> Result<Model, Problem>;
        let files: [(_, Reader); 2] = [(onnx_file(&shapes, &[], &[]), read_onnx), (safetensors_file(&shapes), read_safetensors)];
        for (file, read) in files {
            prop_assert_eq!(&shapes_of(&read(&file)?), &shapes);
            let refusal = read(&file[..cut.index(file.len())]).err().map(|problem| problem.to_string());
            prop_assert!(refusal.as_ref().is_some_and(|text| text.contains("cut short")), "{refusal:?}");
        }
    }

    #[test]
    fn damaged_onnx_is_never_read_past_its_end(
        file in damaged((shapes(), labels(), labels()).prop_map(|(shapes, x, y)| onnx_file(&shapes, &x, &y))),
    ) {
        let _ = detect::format_of(&file, "model");
        prop_assert!(!matches!(read_onnx(&file), Err(Problem::Io(_))));
    }

    #[test]
    fn damaged_safetensors_gives_what_the_reference_reader_gives(
        file in damaged(shapes().prop_map(|shapes| safetensors_file(&shapes))),
    ) {
        if let Ok(model) = read_safetensors(&file) {
            match ::safetensors::SafeTensors::deserialize(&file) {
                Ok(reference) => {
                    let mut tensors = reference.tensors();
                    tensors.sort_by(|a, b| a.0.cmp(&b.0));
                    let shape = |sizes: &[usize]| sizes.iter().map(|&size| size as i64).collect::<Vec<_>>();
                    let shapes: Vec<_> = tensors.iter().map(|(_, view)| shape(view.shape())).collect();
                    prop_assert_eq!(shapes_of(&model), shapes);
                }
                // We skip `__metadata__`, whatever it holds.
                Err(error) => prop_assert!(error.to_string().contains("header"), "{error}"),
            }
        }
    }

    #[test]
    fn any_labels_give_a_signature_unless_no_tensor_has_such_sizes(input in labels(), output in labels()) {
        let input = [vec!["a".into(), "b".into(), "a b".into()], input].concat();
        match read_onnx(&onnx_file(&[], &input, &output)) {
            Err(Problem::Signature(error)) if matches!(error.reason(), Reason::Overflow | Reason::NegativeSize | Reason::LimitExceeded) => {}
            outcome => prop_assert!(outcome?.signature.is_some()),
        }
    }

    #[test]
    fn an_expression_keeps_its_value((label, value) in expression()) {
        let size = crate::engine::onnx::translate(&label, |name| Some(if name == "a" { "7" } else { "3" }));
        prop_assert_eq!(size.and_then(|size| size.as_int()), Some(value));
    }
}
