//! `TensorSpec` to the engine and back.

use super::pb;
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::{
    Budget, Declaration, Descriptor, Dims, Dtype, Error, MemoryFormat, Name, Scope, Size, Tensor, TensorInput,
    TensorSpec, check_rank, parse_dimension, parse_stated_size, quoted,
};

/// What the numeric field holds where its `sym_` twin has an expression.
const DYNAMIC: i64 = -1;

/// `None` for `DTYPE_UNSPECIFIED`.
#[inline]
pub(crate) fn decode_dtype(number: i32) -> Result<Option<Dtype>, Error> {
    let known = usize::try_from(number).ok().and_then(|number| Dtype::ALL.get(number.checked_sub(1)?));
    if known.is_none() && number != 0 {
        return Err(Error::field("dtype", format!("{number} is not a dtype that this release knows")));
    }
    Ok(known.copied())
}

#[inline]
pub(crate) fn encode_dtype(dtype: Dtype) -> i32 {
    dtype as i32 + 1
}

#[inline(always)]
pub(crate) fn decode_declarations(symbols: &[pb::SymbolRange]) -> Result<Vec<Declaration>, Error> {
    if symbols.is_empty() {
        return Ok(Vec::new());
    }
    if symbols.len() > MAX_SYMBOLS {
        return Err(Error::limit("symbols in one scope", MAX_SYMBOLS).subject("symbols"));
    }
    Ok(symbols
        .iter()
        .map(|symbol| Declaration { name: symbol.name.as_str().into(), min: symbol.min, max: symbol.max })
        .collect())
}

pub(crate) fn encode_declaration(symbol: &Declaration) -> pb::SymbolRange {
    pb::SymbolRange { name: symbol.name.to_string(), min: symbol.min, max: symbol.max }
}

/// Checks that a number given beside an expression says the same. An expression that one release stores as dynamic
/// may be a number to the next, so -1 agrees with any text but a plain number.
fn agreeing(field: &str, number: Option<i64>, text: &str, size: Size) -> Result<Size, Error> {
    match number {
        Some(DYNAMIC) if text.trim().parse::<i64>().is_err() => Ok(size),
        Some(number) if number != size.as_int().unwrap_or(DYNAMIC) => {
            let message = format!(
                "{field} has {number} where sym_{field} has {size}; leave {field} out, or put -1 at each dynamic entry"
            );
            Err(Error::field(field, message))
        }
        _ => Ok(size),
    }
}

/// A list that is given as numbers, as expressions or as both.
#[inline]
fn decode_twins(
    field: &str,
    numbers: &[i64],
    texts: &[String],
    sizes: &mut Dims,
    mut parse: impl FnMut(&str) -> Result<Size, Error>,
) -> Result<(), Error> {
    check_rank(numbers.len().max(texts.len())).map_err(|error| error.subject(field))?;
    if texts.is_empty() {
        sizes.extend(numbers.iter().map(|&number| number.into()));
        return Ok(());
    }
    if !numbers.is_empty() && numbers.len() != texts.len() {
        let message =
            format!("{field} has {} entries and sym_{field} has {}; leave {field} out", numbers.len(), texts.len());
        return Err(Error::field(field, message));
    }
    for (dim, text) in texts.iter().enumerate() {
        let size = parse(text).map_err(|error| in_field(error, &format!("sym_{field}[{dim}]"), text))?;
        sizes.push(agreeing(field, numbers.get(dim).copied(), text, size)?);
    }
    Ok(())
}

fn in_field(error: Error, field: &str, text: &str) -> Error {
    error.while_doing(format_args!("{field}, {}", quoted(text))).subject(field)
}

#[inline(always)]
fn decode_twin(
    field: &str,
    number: Option<i64>,
    text: &str,
    divisors: &mut Vec<Size>,
    budget: &Budget,
) -> Result<Option<Size>, Error> {
    if text.is_empty() {
        return Ok(number.map(Size::from));
    }
    let size =
        parse_stated_size(text, divisors, budget).map_err(|error| in_field(error, &format!("sym_{field}"), text))?;
    agreeing(field, number, text, size).map(Some)
}

pub(crate) fn decode_input(spec: &pb::TensorSpec, budget: &Budget) -> Result<TensorInput<'static>, Error> {
    let mut stated = TensorSpec::default();
    let symbols = decode_spec_into(spec, &mut stated, budget)?;
    Ok(TensorInput::from_spec(stated, symbols))
}

/// Whether the spec is all numbers, and so needs no scope.
#[inline]
pub(crate) fn has_no_symbols(spec: &pb::TensorSpec) -> bool {
    let no_lists = spec.sym_shape.is_empty() && spec.sym_strides.is_empty() && spec.symbols.is_empty();
    no_lists && spec.sym_storage_offset.is_empty() && spec.sym_buffer_nbytes.is_empty()
}

/// Fills a default `TensorSpec` in place, which spares copying it, and gives the symbols that the spec declares.
#[inline]
pub(crate) fn decode_spec_into(
    spec: &pb::TensorSpec,
    stated: &mut TensorSpec,
    budget: &Budget,
) -> Result<Vec<Declaration>, Error> {
    stated.dtype = decode_dtype(spec.dtype)?
        .ok_or_else(|| Error::field("dtype", "dtype is missing; give one such as DTYPE_FLOAT32"))?;
    let mut symbols = decode_declarations(&spec.symbols)?;
    let mut unnamed =
        (0..).map(|index| format!("_{index}")).filter(|name| !spec.sym_shape.iter().any(|text| text.contains(name)));
    decode_twins("shape", &spec.shape, &spec.sym_shape, &mut stated.shape, |text| {
        let (size, symbol) =
            parse_dimension(text, || Name::from(unnamed.next().unwrap_or_default()), &mut stated.divisors, budget)?;
        symbols.extend(symbol);
        Ok(size)
    })?;

    if !(spec.strides.is_empty() && spec.sym_strides.is_empty()) {
        decode_twins("strides", &spec.strides, &spec.sym_strides, stated.strides.get_or_insert_default(), |text| {
            parse_stated_size(text, &mut stated.divisors, budget)
        })?;
    }
    if !spec.dim_order.is_empty() {
        check_rank(spec.dim_order.len()).map_err(|error| error.subject("dim_order"))?;
        stated.dim_order = Some(spec.dim_order.iter().map(|&dim| dim.into()).collect());
    }
    stated.memory_format = match pb::MemoryFormat::try_from(spec.memory_format) {
        Ok(pb::MemoryFormat::Unspecified) => None,
        Ok(pb::MemoryFormat::Contiguous) => Some(MemoryFormat::Contiguous),
        Ok(pb::MemoryFormat::ChannelsLast) => Some(MemoryFormat::ChannelsLast),
        Ok(pb::MemoryFormat::ChannelsLast3d) => Some(MemoryFormat::ChannelsLast3d),
        Err(_) => Err(Error::field(
            "memory_format",
            format!("{} is not a memory format that this release knows", spec.memory_format),
        ))?,
    };
    let offset = Some(spec.storage_offset).filter(|&offset| offset != 0);
    if let Some(offset) = decode_twin("storage_offset", offset, &spec.sym_storage_offset, &mut stated.divisors, budget)?
    {
        stated.offset = offset;
    }
    stated.buffer =
        decode_twin("buffer_nbytes", spec.buffer_nbytes, &spec.sym_buffer_nbytes, &mut stated.divisors, budget)?;
    Ok(symbols)
}

/// Equal descriptors give equal messages.
#[inline]
pub(crate) fn encode_spec(descriptor: &Descriptor) -> pb::TensorSpec {
    encode_tensor(&descriptor.tensor, &descriptor.scope)
}

/// The numeric fields, which are the whole spec of a static tensor.
#[inline(always)]
fn encode_numbers(tensor: &Tensor) -> pb::TensorSpec {
    let number = |size: &Size| size.as_int().unwrap_or(DYNAMIC);
    let layout = &tensor.layout;
    pb::TensorSpec {
        dtype: encode_dtype(tensor.dtype),
        shape: layout.shape.iter().map(number).collect(),
        strides: layout.strides.iter().map(number).collect(),
        dim_order: tensor.kept_order.iter().map(|&dim| dim.into()).collect(),
        storage_offset: number(&layout.offset),
        buffer_nbytes: tensor.buffer.as_ref().map(number),
        ..Default::default()
    }
}

pub(crate) fn encode_tensor(tensor: &Tensor, scope: &Scope) -> pb::TensorSpec {
    let mut spec = encode_numbers(tensor);
    let layout = &tensor.layout;
    if !tensor.is_static() {
        let is_dynamic = |size: &Size| size.as_int().is_none();
        let texts = |sizes: &[Size]| {
            if sizes.iter().any(is_dynamic) { sizes.iter().map(Size::to_string).collect() } else { Vec::new() }
        };
        let text = |size: Option<&Size>| size.filter(|size| is_dynamic(size)).map(Size::to_string).unwrap_or_default();
        spec.sym_shape = texts(&layout.shape);
        spec.sym_strides = texts(&layout.strides);
        spec.sym_storage_offset = text(Some(&layout.offset));
        spec.sym_buffer_nbytes = text(tensor.buffer.as_ref());
        let ranges = tensor.symbols().into_iter().filter_map(|name| Some(scope.get(name)?.declaration(name.clone())));
        spec.symbols = ranges.map(|symbol| encode_declaration(&symbol)).collect();
    }
    spec
}
