//! Stored tensors and declared types.

use smallvec::SmallVec;

use super::numbers::{kind, sparse, tensor};
use super::wire::{Field, fields, malformed};
use crate::engine::limits::{MAX_GRAPH_DEPTH, MAX_INDEX_TABLE_ELEMENTS, MAX_KNOWN_ELEMENTS, MAX_RANK};
use crate::engine::onnx::model::{Constant, DTYPES, Data, Dimension, Type, dtype_of};
use crate::engine::onnx::{is_index, most_known};
use crate::engine::{Dtype, quoted};
use crate::formats::{Problem, invalid};

pub(super) fn text(bytes: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(bytes).or_else(|_| malformed("a name is not UTF-8"))
}

fn dtype(owner: &str, code: i64) -> Result<Dtype, Problem> {
    let unknown = || invalid(format!("`{owner}` has the data type {code}; this release knows 1 to {}", DTYPES.len()));
    dtype_of(code).map_or_else(unknown, Ok)
}

fn check_rank(rank: usize) -> Result<(), Problem> {
    if rank > MAX_RANK { invalid(format!("a tensor has more than the limit of {MAX_RANK} dimensions")) } else { Ok(()) }
}

/// Refuses a long list before it takes any memory.
fn add_sizes(field: Field, shape: &mut SmallVec<[i64; 4]>) -> Result<(), Problem> {
    if let Field::Bytes(packed) = field {
        // No number takes more than 10 bytes.
        check_rank(packed.len() / 10)?;
    }
    field.add_integers(shape)?;
    check_rank(shape.len())
}

fn check_shape(name: &str, shape: &[i64]) -> Result<(), Problem> {
    match shape.iter().find(|size| size.is_negative()) {
        Some(size) => invalid(format!("tensor `{name}`: its shape has the negative size {size}")),
        None => Ok(()),
    }
}

/// Whether the analysis reads the elements of such a tensor.
pub(super) fn is_small(constant: &Constant) -> bool {
    constant.numel() <= most_known(constant.dtype) as i64
}

/// Whether the analysis reads the least and the greatest element of such a tensor, which may index another.
pub(super) fn is_table(constant: &Constant) -> bool {
    is_index(constant.dtype) && constant.numel() <= MAX_INDEX_TABLE_ELEMENTS as i64
}

fn table(constant: &Constant, raw: &[u8]) -> Option<Data<'static>> {
    let values: Vec<i64> = match constant.dtype {
        Dtype::Int32 => raw.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect(),
        _ => raw.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect(),
    };
    let mut gaps = values.windows(2).map(|pair| pair[1].checked_sub(pair[0]));
    let step = gaps.next()?.filter(|&step| gaps.all(|gap| gap == Some(step)));
    let least = *values.iter().min()?;
    let greatest = *values.iter().max()?;
    (values.len() as i64 == constant.numel()).then_some(Data::Table { least, greatest, step })
}

/// A `TensorProto` with its name.
pub(super) fn dense(message: &[u8]) -> Result<(&str, Constant<'_>), Problem> {
    let mut name = "";
    let mut code = 0;
    let mut shape = SmallVec::new();
    let mut raw = None;
    let mut ints = Vec::new();
    let mut floats = Vec::new();
    fields(message, |number, field| {
        let is_long = matches!(field, Field::Bytes(bytes) if bytes.len() > 10 * MAX_KNOWN_ELEMENTS);
        match (number, field) {
            (tensor::DIMS, _) => add_sizes(field, &mut shape)?,
            (tensor::DATA_TYPE, Field::Integer(value)) => code = value,
            (tensor::NAME, Field::Bytes(bytes)) => name = text(bytes)?,
            (tensor::RAW_DATA, Field::Bytes(bytes)) => raw = Some(bytes),
            _ if is_long || ints.len() + floats.len() > MAX_KNOWN_ELEMENTS => {}
            (tensor::INT32_DATA | tensor::INT64_DATA | tensor::UINT64_DATA, _) => field.add_integers(&mut ints)?,
            (tensor::FLOAT_DATA, _) => field.add_floats(&mut floats),
            (tensor::DOUBLE_DATA, _) => field.add_doubles(&mut floats),
            _ => {}
        }
        Ok(())
    })?;
    check_shape(name, &shape)?;
    let mut constant = Constant { dtype: dtype(name, code)?, shape, data: Data::Absent };
    let is_float = matches!(constant.dtype, Dtype::Float32 | Dtype::Float64);
    if is_small(&constant) {
        constant.data = raw.map_or(if is_float { Data::Floats(floats) } else { Data::Ints(ints) }, Data::Raw);
    } else if let Some(raw) = raw.filter(|raw| is_table(&constant) && raw.len() <= 8 * MAX_INDEX_TABLE_ELEMENTS) {
        constant.data = table(&constant, raw).unwrap_or(Data::Absent);
    }
    Ok((name, constant))
}

/// The dense tensor that a `SparseTensorProto` stands for.
pub(super) fn from_sparse(message: &[u8]) -> Result<(&str, Constant<'_>), Problem> {
    let mut values = &[][..];
    let mut shape = SmallVec::new();
    fields(message, |number, field| {
        match (number, field) {
            (sparse::VALUES, Field::Bytes(bytes)) => values = bytes,
            (sparse::DIMS, _) => add_sizes(field, &mut shape)?,
            _ => {}
        }
        Ok(())
    })?;
    let (name, values) = dense(values)?;
    check_shape(name, &shape)?;
    Ok((name, Constant { dtype: values.dtype, shape, data: Data::Absent }))
}

/// A `TypeProto`. A tensor that states no dtype is any value at all.
pub(super) fn declared_type<'a>(owner: &str, message: &'a [u8], depth: usize) -> Result<Type<'a>, Problem> {
    if depth > MAX_GRAPH_DEPTH {
        return invalid(format!("the type of {} nests past the limit of {MAX_GRAPH_DEPTH} levels", quoted(owner)));
    }
    let mut declared = Type::Other;
    fields(message, |number, field| {
        let Field::Bytes(inner) = field else { return Ok(()) };
        let mut element = None;
        let mut dims = None;
        if matches!(number, kind::TENSOR | kind::SPARSE_TENSOR | kind::SEQUENCE | kind::OPTIONAL) {
            fields(inner, |number, field| {
                match (number, field) {
                    (kind::ELEMENT, _) => element = Some(field),
                    (kind::SHAPE, Field::Bytes(shape)) => dims = Some(dimensions(shape)?),
                    _ => {}
                }
                Ok(())
            })?;
        }
        let item = || {
            if let Some(Field::Bytes(item)) = element { declared_type(owner, item, depth + 1) } else { Ok(Type::Other) }
        };
        match (number, element) {
            (kind::TENSOR | kind::SPARSE_TENSOR, Some(Field::Integer(code))) if code != 0 => {
                declared = Type::Tensor(dtype(owner, code)?, dims);
            }
            (kind::SEQUENCE, _) => declared = Type::Sequence(item()?.into()),
            (kind::OPTIONAL, _) => declared = Type::Optional(item()?.into()),
            (kind::MAP, _) => declared = map_type(owner, inner, depth)?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(declared)
}

fn map_type<'a>(owner: &str, message: &'a [u8], depth: usize) -> Result<Type<'a>, Problem> {
    let mut key = None;
    let mut value = Type::Other;
    fields(message, |number, field| {
        match (number, field) {
            (kind::MAP_KEY, Field::Integer(code)) => key = dtype_of(code),
            (kind::MAP_VALUE, Field::Bytes(bytes)) => value = declared_type(owner, bytes, depth + 1)?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(key.map_or(Type::Other, |key| Type::Map(key, value.into())))
}

fn dimensions(shape: &[u8]) -> Result<Vec<Dimension<'_>>, Problem> {
    let mut dims = Vec::new();
    fields(shape, |number, field| {
        let (kind::DIM, Field::Bytes(message)) = (number, field) else { return Ok(()) };
        let mut dim = Dimension::default();
        fields(message, |number, field| {
            match (number, field) {
                (kind::DIM_VALUE, Field::Integer(value)) => dim.value = Some(value),
                (kind::DIM_LABEL, Field::Bytes(label)) => dim.label = text(label)?,
                _ => {}
            }
            Ok(())
        })?;
        dims.push(dim);
        check_rank(dims.len())
    })?;
    Ok(dims)
}
