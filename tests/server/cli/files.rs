//! Writes small model files.

use flate2::read::GzDecoder;
use prost::encoding;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Writes `start`, a hole of `gap` bytes that takes no room on disk, and `end`.
    pub fn write_sparse(&self, name: &str, start: &[u8], gap: u64, end: &[u8]) -> String {
        let path = self.write(name, start);
        let mut file = std::fs::File::options().append(true).open(&path).unwrap();
        file.set_len(start.len() as u64 + gap).unwrap();
        std::io::Write::write_all(&mut file, end).unwrap();
        path
    }
}

/// The models of a recording in `conformance/memory`.
pub fn recording(name: &str) -> Vec<Value> {
    let file =
        std::fs::File::open(format!("{}/conformance/memory/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let lines = std::io::read_to_string(GzDecoder::new(file)).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn with_header(header: &str, data_bytes: usize) -> Vec<u8> {
    [&header.len().to_le_bytes(), header.as_bytes(), &vec![0; data_bytes]].concat()
}

/// Each tensor is a name, a dtype, a shape and its bytes.
pub fn safetensors(tensors: &[(&str, &str, &[u64], usize)]) -> Vec<u8> {
    let mut header = json!({ "__metadata__": { "format": "pt" } });
    let mut end = 0;
    for &(name, dtype, shape, bytes) in tensors {
        header[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": [end, end + bytes] });
        end += bytes;
    }
    with_header(&header.to_string(), end)
}

pub fn names(tensors: &Value) -> Vec<&str> {
    tensors["tensors"].as_array().into_iter().flatten().map(|tensor| tensor["name"].as_str().unwrap()).collect()
}

/// ONNX's protobuf, by the field numbers of `onnx.proto`.
pub mod onnx {
    use super::encoding;

    pub const FLOAT: i64 = 1;
    pub const INT64: i64 = 7;

    /// The start of a field that holds `length` bytes.
    pub fn opening(number: u32, length: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoding::encode_key(number, encoding::WireType::LengthDelimited, &mut bytes);
        encoding::encode_varint(length, &mut bytes);
        bytes
    }

    pub fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
        [&opening(number, content.as_ref().len() as u64), content.as_ref()].concat()
    }

    pub fn integer(number: u32, value: i64) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoding::int64::encode(number, &value, &mut bytes);
        bytes
    }

    pub fn model(graph: &[Vec<u8>]) -> Vec<u8> {
        [integer(1, 8), field(7, graph.concat()), opsets()].concat()
    }

    pub fn opsets() -> Vec<u8> {
        field(8, integer(2, 17))
    }

    /// The fields of a tensor, without data.
    pub fn tensor(name: &str, dtype: i64, dims: &[i64]) -> Vec<u8> {
        [dims.iter().flat_map(|&size| integer(1, size)).collect(), integer(2, dtype), field(8, name)].concat()
    }

    pub fn initializer(name: &str, dtype: i64, dims: &[i64]) -> Vec<u8> {
        field(5, tensor(name, dtype, dims))
    }

    /// A number is a `dim_value`, `<unset>` is neither field, and other text is a `dim_param`.
    pub fn tensor_type(dtype: i64, dims: &[&str]) -> Vec<u8> {
        let dim = |text: &&str| match text.parse() {
            Ok(size) => field(1, integer(1, size)),
            Err(_) if *text == "<unset>" => field(1, []),
            Err(_) => field(1, field(2, text)),
        };
        field(1, [integer(1, dtype), field(2, dims.iter().flat_map(dim).collect::<Vec<_>>())].concat())
    }

    pub fn node(op: &str, inputs: &[&str], output: &str) -> Vec<u8> {
        field(1, [inputs.iter().flat_map(|input| field(1, input)).collect(), field(2, output), field(4, op)].concat())
    }

    pub fn input_of_type(name: &str, kind: Vec<u8>) -> Vec<u8> {
        field(11, [field(1, name), field(2, kind)].concat())
    }

    pub fn input(name: &str, dims: &[&str]) -> Vec<u8> {
        input_of_type(name, tensor_type(INT64, dims))
    }

    pub fn output(name: &str, dims: &[&str]) -> Vec<u8> {
        field(12, [field(1, name), field(2, tensor_type(FLOAT, dims))].concat())
    }
}

/// GGUF, by its specification.
pub mod gguf {
    use serde_json::Value;

    pub const F32: u32 = 0;
    pub const Q8_0: u32 = 8;
    pub const Q4_K: u32 = 12;

    fn string(text: &str) -> Vec<u8> {
        [&text.len().to_le_bytes(), text.as_bytes()].concat()
    }

    /// A value's type and its bytes.
    fn value(json: &Value) -> (u32, Vec<u8>) {
        match json {
            Value::Bool(flag) => (7, vec![u8::from(*flag)]),
            Value::String(text) => (8, string(text)),
            Value::Array(items) => {
                let start = [&value(&items[0]).0.to_le_bytes()[..], &items.len().to_le_bytes()].concat();
                (9, start.into_iter().chain(items.iter().flat_map(|item| value(item).1)).collect())
            }
            number if number.is_f64() => (6, (number.as_f64().unwrap() as f32).to_le_bytes().into()),
            number => (4, (number.as_u64().unwrap() as u32).to_le_bytes().into()),
        }
    }

    /// A name, a type, the sizes from the innermost on, and the bytes of the data.
    pub type Tensor<'a> = (&'a str, u32, &'a [u64], u64);

    /// Everything before the data, and the data's length.
    pub fn header(keys: &Value, tensors: &[Tensor]) -> (Vec<u8>, u64) {
        let keys = keys.as_object().unwrap();
        let mut bytes = [&b"GGUF\x03\0\0\0"[..], &tensors.len().to_le_bytes(), &keys.len().to_le_bytes()].concat();
        for (key, (kind, content)) in keys.iter().map(|(key, json)| (key, value(json))) {
            bytes.extend([&string(key)[..], &kind.to_le_bytes(), &content].concat());
        }
        let mut end = 0_u64;
        for (name, kind, sizes, length) in tensors {
            let offset = end.next_multiple_of(32);
            bytes.extend(string(name).into_iter().chain((sizes.len() as u32).to_le_bytes()));
            bytes.extend(sizes.iter().flat_map(|size| size.to_le_bytes()));
            bytes.extend(kind.to_le_bytes().into_iter().chain(offset.to_le_bytes()));
            end = offset + length;
        }
        bytes.resize(bytes.len().next_multiple_of(32), 0);
        (bytes, end)
    }

    pub fn file(keys: &Value, tensors: &[Tensor]) -> Vec<u8> {
        let (header, length) = header(keys, tensors);
        [header, vec![0; length as usize]].concat()
    }
}
