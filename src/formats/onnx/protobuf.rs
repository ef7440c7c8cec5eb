//! Walks the fields of a protobuf file and seeks past the unwanted ones, which prost would load.

use std::io::{Read, Seek, Write};

use super::wire::{put_header, put_integer};
use crate::formats::{Problem, invalid};

#[derive(Clone, Copy)]
pub(super) enum Value {
    Integer(i64),
    /// A string, a message or a packed list, which starts at the reader's position.
    Bytes(u64),
    /// A float of this many bytes, likewise.
    Fixed(u64),
}

impl Value {
    /// The bytes of it that are still to be read.
    pub(super) fn length(self) -> u64 {
        match self {
            Self::Integer(_) => 0,
            Self::Bytes(length) | Self::Fixed(length) => length,
        }
    }
}

/// It reads a byte at a time, so its file must be buffered or in memory.
pub(super) struct Reader<R> {
    file: R,
    position: u64,
    field_start: u64,
    file_length: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub(super) fn new(file: R, file_length: u64) -> Self {
        Self { file, position: 0, field_start: 0, file_length }
    }

    /// Visits each field in the next `length` bytes. Whatever `visit` leaves unread is skipped.
    pub(super) fn fields(
        &mut self,
        length: u64,
        mut visit: impl FnMut(&mut Self, u64, Value) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let end = self.position + length;
        while self.position < end {
            self.field_start = self.position;
            let key = self.varint()?;
            let value = match (key >> 3, key & 7) {
                (1.., 0) => Value::Integer(self.varint()?.cast_signed()),
                (1.., 1) => Value::Fixed(8),
                (1.., 2) => Value::Bytes(self.varint()?),
                (1.., 5) => Value::Fixed(4),
                _ => return self.malformed("no field starts like this"),
            };
            let field_end = self.position.saturating_add(value.length());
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

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// Where the key of the last field that was visited starts.
    pub(super) fn field_start(&self) -> u64 {
        self.field_start
    }

    /// Appends the next `length` bytes, which the file is known to have.
    pub(super) fn read(&mut self, length: u64, out: &mut Vec<u8>) -> Result<(), Problem> {
        let start = out.len();
        out.resize(start + length as usize, 0);
        self.position += length;
        Ok(self.file.read_exact(&mut out[start..])?)
    }

    /// Appends the field that is being visited.
    pub(super) fn copy(&mut self, number: u64, value: Value, out: &mut Vec<u8>) -> Result<(), Problem> {
        match value {
            Value::Integer(integer) => put_integer(number, integer, out),
            Value::Bytes(length) => put_header(number, length, out),
            Value::Fixed(width) => prost::encoding::encode_varint(number << 3 | if width == 8 { 1 } else { 5 }, out),
        }
        self.read(value.length(), out)
    }

    /// Writes a stretch of the file, once all fields are visited.
    pub(super) fn copy_range(&mut self, start: u64, length: u64, out: &mut impl Write) -> Result<(), Problem> {
        self.file.seek_relative(start.cast_signed() - self.position.cast_signed())?;
        self.position = start + std::io::copy(&mut (&mut self.file).take(length), out)?;
        if self.position < start + length {
            Err(Problem::CutShort { needed: start + length, found: self.position })
        } else {
            Ok(())
        }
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
