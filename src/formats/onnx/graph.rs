//! The parts of an ONNX model that we keep. The field numbers are those of `onnx.proto`.

use std::io::{Read, Seek};

use prost::Message;

use super::protobuf::{Reader, Value};
use crate::engine::Dtype;
use crate::engine::limits::MAX_RANK;
use crate::formats::{Model, Problem, invalid};

/// Inputs and outputs of one graph.
const MAX_PORTS: usize = 16_384;

const MODEL_IR_VERSION: u64 = 1;
const MODEL_GRAPH: u64 = 7;
const MODEL_OPSET_IMPORT: u64 = 8;
const GRAPH_INITIALIZER: u64 = 5;
const GRAPH_INPUT: u64 = 11;
const GRAPH_OUTPUT: u64 = 12;
const GRAPH_SPARSE_INITIALIZER: u64 = 15;
const TENSOR_DIMS: u64 = 1;
const TENSOR_DATA_TYPE: u64 = 2;
const TENSOR_NAME: u64 = 8;
const SPARSE_VALUES: u64 = 1;
const SPARSE_DIMS: u64 = 3;

/// `TensorProto.DataType`, from 1.
#[rustfmt::skip]
const DTYPES: [&str; 28] = [
    "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16", "float64",
    "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
    "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn",
    "float6_e3m2fn",
];

fn dtype_of(owner: &str, code: i64) -> Result<Dtype, Problem> {
    let name = usize::try_from(code).ok().and_then(|code| DTYPES.get(code.checked_sub(1)?));
    match name {
        Some(name) => Ok(name.parse()?),
        None => invalid(format!("`{owner}` has the data type {code}; this release knows 1 to {}", DTYPES.len())),
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) model: Model,
    pub(super) inputs: Vec<ValueInfo>,
    pub(super) outputs: Vec<ValueInfo>,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(message, optional, tag = "2")]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = "1")]
    tensor: Option<TensorType>,
    #[prost(message, optional, tag = "8")]
    sparse_tensor: Option<TensorType>,
    #[prost(message, optional, tag = "9")]
    optional: Option<()>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int64, tag = "1")]
    elem_type: i64,
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dims: Vec<Dimension>,
}

#[derive(Message)]
pub(super) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub(super) value: Option<i64>,
    #[prost(string, tag = "2")]
    pub(super) label: String,
}

impl ValueInfo {
    fn tensor(&self) -> Option<&TensorType> {
        self.kind.as_ref().and_then(|kind| kind.tensor.as_ref().or(kind.sparse_tensor.as_ref()))
    }

    /// None unless this is a tensor that states its dtype.
    pub(super) fn dtype(&self) -> Result<Option<Dtype>, Problem> {
        let code = self.tensor().map(|tensor| tensor.elem_type).filter(|&code| code != 0);
        code.map(|code| dtype_of(&self.name, code)).transpose()
    }

    /// None unless this is a tensor that states its dtype and its rank.
    pub(super) fn dims(&self) -> Option<&[Dimension]> {
        Some(&self.tensor().filter(|tensor| tensor.elem_type != 0)?.shape.as_ref()?.dims)
    }

    pub(super) fn has_optional_type(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.optional.is_some())
    }
}

pub(super) fn read(file: impl Read + Seek, length: u64) -> Result<Graph, Problem> {
    let (mut graph, mut ir_version, mut has_opsets) = (None::<Graph>, 0, false);
    Reader::new(file, length).fields(length, |reader, number, value| {
        match (number, value) {
            (MODEL_IR_VERSION, Value::Integer(version)) => ir_version = version,
            (MODEL_GRAPH, Value::Bytes(length)) => graph.get_or_insert_default().extend(reader, length)?,
            (MODEL_OPSET_IMPORT, _) => has_opsets = true,
            _ => {}
        }
        Ok(())
    })?;
    match graph {
        None => invalid("the file is cut short, or is not an ONNX model: it has no graph"),
        // They follow the graph, so a file that ends with the graph has lost them.
        Some(_) if ir_version >= 3 && !has_opsets => invalid("the file is cut short: the model has no opset_import"),
        Some(graph) => Ok(graph),
    }
}

impl Graph {
    fn extend(&mut self, reader: &mut Reader<impl Read + Seek>, length: u64) -> Result<(), Problem> {
        reader.fields(length, |reader, number, value| {
            let Value::Bytes(length) = value else { return Ok(()) };
            match number {
                GRAPH_INITIALIZER => Initializer::dense(reader, length)?.add_to(&mut self.model)?,
                GRAPH_SPARSE_INITIALIZER => Initializer::sparse(reader, length)?.add_to(&mut self.model)?,
                GRAPH_INPUT => self.inputs.push(read_port(reader, length)?),
                GRAPH_OUTPUT => self.outputs.push(read_port(reader, length)?),
                _ => {}
            }
            if self.inputs.len() + self.outputs.len() > MAX_PORTS {
                return invalid(format!("the graph has more than the limit of {MAX_PORTS} inputs and outputs"));
            }
            Ok(())
        })
    }
}

fn read_port(reader: &mut Reader<impl Read + Seek>, length: u64) -> Result<ValueInfo, Problem> {
    let port =
        ValueInfo::decode(reader.bytes(length)?.as_slice()).or_else(|error| reader.malformed(&error.to_string()))?;
    match port.tensor().and_then(|tensor| tensor.shape.as_ref()) {
        Some(shape) if shape.dims.len() > MAX_RANK => too_many_dims(),
        _ => Ok(port),
    }
}

fn too_many_dims<T>() -> Result<T, Problem> {
    invalid(format!("a tensor has more than the limit of {MAX_RANK} dimensions"))
}

#[derive(Default)]
struct Initializer {
    name: String,
    data_type: i64,
    dims: Vec<i64>,
}

impl Initializer {
    fn dense(reader: &mut Reader<impl Read + Seek>, length: u64) -> Result<Self, Problem> {
        let mut tensor = Self::default();
        reader.fields(length, |reader, number, value| {
            match (number, value) {
                (TENSOR_DIMS, _) => read_dims(reader, value, &mut tensor.dims)?,
                (TENSOR_DATA_TYPE, Value::Integer(code)) => tensor.data_type = code,
                (TENSOR_NAME, Value::Bytes(length)) => {
                    let name = String::from_utf8(reader.bytes(length)?);
                    tensor.name = name.or_else(|_| reader.malformed("a name is not UTF-8"))?;
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(tensor)
    }

    /// The dense tensor that a sparse one stands for.
    fn sparse(reader: &mut Reader<impl Read + Seek>, length: u64) -> Result<Self, Problem> {
        let (mut values, mut dims) = (Self::default(), Vec::new());
        reader.fields(length, |reader, number, value| {
            match (number, value) {
                (SPARSE_VALUES, Value::Bytes(length)) => values = Self::dense(reader, length)?,
                (SPARSE_DIMS, _) => read_dims(reader, value, &mut dims)?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self { dims, ..values })
    }

    fn add_to(self, model: &mut Model) -> Result<(), Problem> {
        let dtype = dtype_of(&self.name, self.data_type)?;
        model.add(self.name, dtype, &self.dims)
    }
}

fn read_dims(reader: &mut Reader<impl Read + Seek>, value: Value, dims: &mut Vec<i64>) -> Result<(), Problem> {
    reader.integers(value, |size| {
        dims.push(size);
        if dims.len() > MAX_RANK { too_many_dims() } else { Ok(()) }
    })
}
