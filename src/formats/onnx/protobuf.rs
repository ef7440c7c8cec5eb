//! Walks the fields of a protobuf file and seeks past the unwanted ones, which prost would load.

use std::io::{BufReader, Read, Seek};

use crate::formats::{Problem, invalid};

/// Bytes of one field that is kept, such as a name or the type of an input.
const MAX_KEPT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Value {
    Integer(i64),
    /// A string, a message or a packed list, which starts at the reader's position.
    Bytes(u64),
    Float,
}

pub(super) struct Reader<R> {
    file: BufReader<R>,
    position: u64,
    file_length: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub(super) fn new(file: R, file_length: u64) -> Self {
        Self { file: BufReader::new(file), position: 0, file_length }
    }

    /// Visits each field in the next `length` bytes. Whatever `visit` leaves unread is skipped.
    pub(super) fn fields(
        &mut self,
        length: u64,
        mut visit: impl FnMut(&mut Self, u64, Value) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let end = self.position + length;
        while self.position < end {
            let key = self.varint()?;
            let (value, size) = match (key >> 3, key & 7) {
                (1.., 0) => (Value::Integer(self.varint()?.cast_signed()), 0),
                (1.., 1) => (Value::Float, 8),
                (1.., 2) => self.varint().map(|size| (Value::Bytes(size), size))?,
                (1.., 5) => (Value::Float, 4),
                _ => return self.malformed("no field starts like this"),
            };
            let field_end = self.position.saturating_add(size);
            // Only a field of the outermost message can be cut by the end of the file.
            if field_end > end && length == self.file_length {
                return Err(Problem::CutShort { needed: field_end, found: self.file_length });
            } else if field_end > end {
                return self.malformed("a field runs past the message that holds it");
            }
            visit(self, key >> 3, value)?;
            self.file.seek_relative((field_end - self.position).cast_signed())?;
            self.position = field_end;
        }
        Ok(())
    }

    pub(super) fn bytes(&mut self, length: u64) -> Result<Vec<u8>, Problem> {
        if length > MAX_KEPT_BYTES {
            return self.malformed(&format!("a name or type has {length} bytes, past the limit of {MAX_KEPT_BYTES}"));
        }
        let mut bytes = vec![0; length as usize];
        self.file.read_exact(&mut bytes)?;
        self.position += length;
        Ok(bytes)
    }

    /// Visits each integer of a repeated field's entry, packed or not.
    pub(super) fn integers(
        &mut self,
        value: Value,
        mut visit: impl FnMut(i64) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let end = match value {
            Value::Integer(integer) => return visit(integer),
            Value::Bytes(length) => self.position + length,
            Value::Float => return self.malformed("a size is not an integer"),
        };
        while self.position < end {
            visit(self.varint()?.cast_signed())?;
        }
        if self.position > end { self.malformed("an integer runs past the list that holds it") } else { Ok(()) }
    }

    fn varint(&mut self) -> Result<u64, Problem> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            if self.position == self.file_length {
                return Err(Problem::CutShort { needed: self.position + 1, found: self.file_length });
            }
            let mut byte = [0];
            self.file.read_exact(&mut byte)?;
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        self.malformed("an integer has more than 64 bits")
    }

    pub(super) fn malformed<T>(&self, cause: &str) -> Result<T, Problem> {
        invalid(format!("this is not a valid ONNX model: at byte {}, {cause}", self.position))
    }
}
