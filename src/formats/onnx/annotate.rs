//! Copies a model with shapes written into its main graph, as Netron and ONNX Runtime read them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{Read, Seek, Write};

use super::numbers::{graph, kind, model, value_info};
use super::protobuf::{Reader, Value};
use super::tensors::{declared_type, text};
use super::wire::{Field, fields, put_bytes, put_header, put_integer};
use crate::engine::Dtype;
use crate::engine::onnx::model::{DTYPES, Type};
use crate::formats::Problem;

/// A value with one expression for each dimension.
pub(crate) struct Shaped<'a> {
    pub(crate) name: &'a str,
    pub(crate) dtype: Dtype,
    pub(crate) shape: Cow<'a, [String]>,
}

impl Shaped<'_> {
    /// A `ValueInfoProto`.
    fn encoded(&self) -> Vec<u8> {
        let mut dims = Vec::new();
        let mut tensor = Vec::new();
        let mut whole = Vec::new();
        let mut info = Vec::new();
        for size in self.shape.iter() {
            let mut dim = Vec::new();
            match size.parse() {
                Ok(number) => put_integer(kind::DIM_VALUE, number, &mut dim),
                Err(_) => put_bytes(kind::DIM_LABEL, size.as_bytes(), &mut dim),
            }
            put_bytes(kind::DIM, &dim, &mut dims);
        }
        put_integer(
            kind::ELEMENT,
            DTYPES.iter().position(|&dtype| dtype == self.dtype).map_or(0, |at| at as i64 + 1),
            &mut tensor,
        );
        put_bytes(kind::SHAPE, &dims, &mut tensor);
        put_bytes(kind::TENSOR, &tensor, &mut whole);
        put_bytes(value_info::NAME, self.name.as_bytes(), &mut info);
        put_bytes(value_info::TYPE, &whole, &mut info);
        info
    }
}

/// A stretch of the new file.
enum Piece {
    New(Vec<u8>),
    /// Bytes of the old file, from an offset.
    Old(u64, u64),
}

impl Piece {
    fn length(&self) -> u64 {
        match self {
            Self::New(bytes) => bytes.len() as u64,
            Self::Old(_, length) => *length,
        }
    }
}

/// Copies the weights through, so it takes no more memory than the shapes do. Of two shapes for a name, the last counts.
pub(super) fn annotate(
    file: impl Read + Seek,
    length: u64,
    shapes: &[Shaped],
    out: &mut impl Write,
) -> Result<(), Problem> {
    let mut reader = Reader::new(file, length);
    let mut pieces = Vec::new();
    let mut copied = 0;
    reader.fields(length, |reader, number, value| {
        if let (model::GRAPH, Value::Bytes(length)) = (number, value) {
            pieces.push(Piece::Old(copied, reader.field_start() - copied));
            copied = reader.position() + length;
            let body = annotated_graph(reader, length, shapes)?;
            let mut header = Vec::new();
            put_header(number, body.iter().map(Piece::length).sum(), &mut header);
            pieces.extend([Piece::New(header)].into_iter().chain(body));
        }
        Ok(())
    })?;
    for piece in pieces.into_iter().chain([Piece::Old(copied, length - copied)]) {
        match piece {
            Piece::New(bytes) => out.write_all(&bytes)?,
            Piece::Old(start, length) => reader.copy_range(start, length, out)?,
        }
    }
    Ok(out.flush()?)
}

fn annotated_graph(
    reader: &mut Reader<impl Read + Seek>,
    length: u64,
    shapes: &[Shaped],
) -> Result<Vec<Piece>, Problem> {
    let by_name: foldhash::HashMap<_, _> = shapes.iter().map(|shaped| (shaped.name, shaped)).collect();
    let mut pieces = Vec::new();
    let mut placed = BTreeSet::new();
    let mut copied = reader.position();
    let end = reader.position() + length;
    reader.fields(length, |reader, number, value| {
        let (graph::INPUT | graph::OUTPUT | graph::VALUE_INFO, Value::Bytes(length)) = (number, value) else {
            return Ok(());
        };
        let mut old = Vec::new();
        let mut name = "";
        let mut is_wrapped = false;
        reader.read(length, &mut old)?;
        let mut rest = Vec::new();
        fields(&old, |number, field| {
            match (number, field) {
                (value_info::NAME, Field::Bytes(bytes)) => name = text(bytes).unwrap_or_default(),
                (value_info::TYPE, Field::Bytes(bytes)) => {
                    is_wrapped = matches!(declared_type("", bytes, 0), Ok(Type::Sequence(_) | Type::Optional(_)));
                }
                (_, Field::Bytes(bytes)) => put_bytes(number, bytes, &mut rest),
                _ => {}
            }
            Ok(())
        })?;
        let Some(shaped) = by_name.get(name) else { return Ok(()) };
        placed.insert(shaped.name);
        if !is_wrapped {
            let mut new = Vec::new();
            put_bytes(number, &[shaped.encoded(), rest].concat(), &mut new);
            pieces.extend([Piece::Old(copied, reader.field_start() - copied), Piece::New(new)]);
            copied = reader.position();
        }
        Ok(())
    })?;
    let mut added = Vec::new();
    for shaped in shapes.iter().filter(|shaped| placed.insert(shaped.name)) {
        put_bytes(graph::VALUE_INFO, &shaped.encoded(), &mut added);
    }
    pieces.extend([Piece::Old(copied, end - copied), Piece::New(added)]);
    Ok(pieces)
}
