//! A model file without what the analysis does not read: large weights, documentation and metadata. Small
//! constants that are in external files are brought in.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use super::numbers::{attribute, entry, function, graph, model, node, sparse, tensor};
use super::protobuf::{Reader, Value};
use super::tensors::{dense, is_small, is_table, text};
use super::wire::{Field, fields, put_bytes, put_header};
use crate::engine::limits::{MAX_GRAPH_DEPTH, MAX_INDEX_TABLE_ELEMENTS, MAX_KNOWN_ELEMENTS};
use crate::engine::{Diagnostic, DiagnosticCode, Error, quoted};
use crate::formats::{Problem, invalid};
use crate::source::{Location, OpenFile};

/// Bytes of what is kept of a model.
const MAX_SKIMMED_BYTES: usize = 512 << 20;
/// Bytes of a name, or of the type of an input or output.
const MAX_NAME_BYTES: u64 = 1 << 20;
/// More than the data of any small constant takes, as a list of tagged varints.
const MAX_DATA_BYTES: u64 = 11 * MAX_KNOWN_ELEMENTS as u64;
/// The raw data of the longest table of indices.
const MAX_TABLE_BYTES: u64 = 8 * MAX_INDEX_TABLE_ELEMENTS as u64;
/// The longest name of a recurrent layer's activation, which is the only text that is read from a list.
const MAX_ACTIVATION_BYTES: u64 = "ThresholdedRelu".len() as u64;

#[derive(Default)]
pub(super) struct Skimmed {
    pub(super) bytes: Vec<u8>,
    pub(super) has_external_data: bool,
    /// What ONNX Runtime holds of the dropped parts, beside the weights at their own width.
    pub(super) parsed_nbytes: u64,
    pub(super) diagnostic: Option<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq)]
enum Message {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Sparse,
    Tensor,
}

enum Action {
    Enter(Message),
    Keep,
    /// Keep a list of numbers, whatever its length.
    KeepList,
    /// Keep that it is there, but not its contents.
    Empty,
    Drop,
}

fn action(message: Message, number: u64, length: u64) -> Action {
    use Message::*;
    match (message, number) {
        (Model, model::GRAPH) | (Attribute, attribute::GRAPH) => Action::Enter(Graph),
        (Model, model::FUNCTION) => Action::Enter(Function),
        (Function, function::NODE) | (Graph, graph::NODE) => Action::Enter(Node),
        (Function, function::DEFAULT) | (Node, node::ATTRIBUTE) => Action::Enter(Attribute),
        (Graph, graph::INITIALIZER) | (Attribute, attribute::TENSOR) | (Sparse, sparse::VALUES) => {
            Action::Enter(Tensor)
        }
        (Graph, graph::SPARSE_INITIALIZER) | (Attribute, attribute::SPARSE_TENSOR) => Action::Enter(Sparse),
        (Attribute, attribute::TEXTS) if length > MAX_ACTIVATION_BYTES => Action::Empty,
        (Attribute, attribute::TEXT) if length > MAX_DATA_BYTES => Action::Empty,
        (Attribute, attribute::INTS | attribute::FLOATS) => Action::KeepList,
        (Model, model::IR_VERSION | model::OPSET_IMPORT)
        | (Function, function::NAME | function::INPUT | function::OUTPUT)
        | (Function, function::OPSET_IMPORT | function::DOMAIN | function::OVERLOAD)
        | (Graph, graph::INPUT | graph::OUTPUT | graph::VALUE_INFO)
        | (Node, node::INPUT | node::OUTPUT | node::NAME | node::OP | node::DOMAIN | node::OVERLOAD)
        | (Attribute, attribute::NAME | attribute::FLOAT | attribute::INT | attribute::TEXT)
        | (Attribute, attribute::TEXTS | attribute::KIND | attribute::REFERENCE)
        | (Sparse, sparse::DIMS)
        | (Tensor, tensor::DIMS | tensor::DATA_TYPE | tensor::NAME) => Action::Keep,
        _ => Action::Drop,
    }
}

fn is_data(number: u64) -> bool {
    use tensor::*;
    matches!(number, FLOAT_DATA | INT32_DATA | INT64_DATA | RAW_DATA | DOUBLE_DATA | UINT64_DATA)
}

/// `folder` is where the model's external files are.
pub(super) fn skim(file: OpenFile, folder: &Location) -> Result<Skimmed, Problem> {
    let mut skimmer = Skimmer { folder, depth: 0, kept: Skimmed::default() };
    skimmer.copy(&mut Reader::new(file.reader, file.length), Message::Model, file.length)?;
    Ok(skimmer.kept)
}

struct Skimmer<'a> {
    folder: &'a Location,
    depth: usize,
    kept: Skimmed,
}

impl Skimmer<'_> {
    fn copy(&mut self, reader: &mut Reader<impl Read + Seek>, message: Message, length: u64) -> Result<(), Problem> {
        let start = self.kept.bytes.len();
        let mut data = Some(Vec::new());
        let mut place = Vec::new();
        let mut is_listed_as_int32 = false;
        let mut dropped = 0;
        reader.fields(length, |reader, number, value| {
            let out = &mut self.kept.bytes;
            let length = value.length();
            match (action(message, number, length), value) {
                (Action::Enter(inner), Value::Bytes(_)) => self.enter(reader, inner, number, length)?,
                (Action::Keep, _) if length > MAX_NAME_BYTES => {
                    return reader
                        .malformed(&format!("a name or type has {length} bytes, past the limit of {MAX_NAME_BYTES}"));
                }
                (Action::Keep | Action::KeepList, _) if out.len() as u64 + length > MAX_SKIMMED_BYTES as u64 => {
                    return Err(Error::limit("bytes in a model, its weights aside", MAX_SKIMMED_BYTES).into());
                }
                (Action::Keep | Action::KeepList, _) => reader.copy(number, value, out)?,
                (Action::Empty, Value::Bytes(_)) => put_header(number, 0, out),
                _ if message == Message::Tensor && is_data(number) => {
                    is_listed_as_int32 |= number == tensor::INT32_DATA;
                    // A tensor's dtype and shape come before its raw data, so a weight is told from a table unread.
                    let is_long_table = number == tensor::RAW_DATA
                        && (MAX_DATA_BYTES..=MAX_TABLE_BYTES).contains(&length)
                        && out.len() < MAX_SKIMMED_BYTES / 2
                        && dense(&out[start..]).is_ok_and(|(_, constant)| is_table(&constant));
                    let most = if is_long_table { MAX_TABLE_BYTES } else { MAX_DATA_BYTES };
                    data = data.take().filter(|data| data.len() as u64 + length <= most);
                    data.as_mut().map_or(Ok(()), |data| reader.copy(number, value, data))?;
                }
                _ if message == Message::Tensor
                    && number == tensor::EXTERNAL_DATA
                    && place.len() as u64 + length <= MAX_DATA_BYTES =>
                {
                    reader.copy(number, value, &mut place)?;
                }
                _ => dropped += length,
            }
            Ok(())
        })?;
        // Documentation is in the parsed file, and again in the graph that is made of that.
        self.add_parsed(dropped.saturating_mul(2));
        if is_listed_as_int32 {
            let (_, constant) = dense(&self.kept.bytes[start..])?;
            if constant.dtype.bits() < Some(i32::BITS) {
                self.add_parsed(constant.numel().unsigned_abs().saturating_mul(size_of::<i32>() as u64));
            }
        }
        if message == Message::Tensor { self.add_data(start, data.unwrap_or_default(), &place) } else { Ok(()) }
    }

    /// The runtime copies a subgraph twice for each level that it is below the main graph.
    fn add_parsed(&mut self, nbytes: u64) {
        let copies = 1 + 2 * self.depth.saturating_sub(1) as u64;
        self.kept.parsed_nbytes = self.kept.parsed_nbytes.saturating_add(nbytes.saturating_mul(copies));
    }

    /// Copies a message inside another. Its length goes before it, once it is known.
    fn enter(
        &mut self,
        reader: &mut Reader<impl Read + Seek>,
        message: Message,
        number: u64,
        length: u64,
    ) -> Result<(), Problem> {
        let start = self.kept.bytes.len();
        let levels = usize::from(message == Message::Graph);
        self.depth += levels;
        if self.depth > MAX_GRAPH_DEPTH + 1 {
            return Err(Error::limit("levels of subgraphs", MAX_GRAPH_DEPTH).into());
        }
        self.copy(reader, message, length)?;
        self.depth -= levels;
        let out = &mut self.kept.bytes;
        let end = out.len();
        put_header(number, (end - start) as u64, out);
        let header = out.len() - end;
        out[start..].rotate_right(header);
        Ok(())
    }

    /// Adds its data to the tensor that starts at `start`, if that is small. `place` says where external data is.
    fn add_data(&mut self, start: usize, data: Vec<u8>, place: &[u8]) -> Result<(), Problem> {
        self.kept.has_external_data |= !place.is_empty();
        let (name, constant) = dense(&self.kept.bytes[start..])?;
        if !(is_small(&constant) || (is_table(&constant) && self.kept.bytes.len() < MAX_SKIMMED_BYTES / 2)) {
            return Ok(());
        }
        let Some(bits) = constant.dtype.bits().filter(|_| !place.is_empty()) else {
            self.kept.bytes.extend(data);
            return Ok(());
        };
        match read_external(self.folder, place, (constant.numel() as usize * bits as usize).div_ceil(8)) {
            Ok(bytes) => put_bytes(tensor::RAW_DATA, &bytes, &mut self.kept.bytes),
            Err(problem) => {
                let message =
                    format!("sizes that rest on external constants are unknown, such as {}: {problem}", quoted(name));
                self.kept.diagnostic.get_or_insert(Diagnostic::new(DiagnosticCode::ExternalDataUnread, name, message));
            }
        }
        Ok(())
    }
}

fn read_external(folder: &Location, place: &[u8], length: usize) -> Result<Vec<u8>, Problem> {
    let mut location = "";
    let mut offset = "0";
    fields(place, |_, field| {
        let (Field::Bytes(pair), mut key, mut value) = (field, "", "") else { return Ok(()) };
        fields(pair, |number, field| {
            match (number, field) {
                (entry::KEY, Field::Bytes(bytes)) => key = text(bytes)?,
                (entry::VALUE, Field::Bytes(bytes)) => value = text(bytes)?,
                _ => {}
            }
            Ok(())
        })?;
        match key {
            "location" => location = value,
            "offset" => offset = value,
            _ => {}
        }
        Ok(())
    })?;
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return invalid(format!("{} is outside the model's folder", quoted(location)));
    }
    let read = || {
        let mut file = folder.join(location).open()?.reader;
        let mut bytes = vec![0; length];
        file.seek(SeekFrom::Start(offset.parse().or_else(|_| invalid("its offset is not a number"))?))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    };
    read().or_else(|problem: Problem| invalid(format!("{}: {problem}", quoted(location))))
}
