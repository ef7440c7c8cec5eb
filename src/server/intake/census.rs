//! Counts a request's items before it is decoded: two bytes on the wire can be hundreds in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FileDescriptorProto};

use crate::server::limits::{MAX_DECODED_BYTES, MAX_LIST_ITEMS};
use crate::server::questions::MAX_QUESTIONS;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// What one item takes in memory: a message that holds messages, any other, a string and a number.
const WIDE_BYTES: usize = 384;
const NARROW_BYTES: usize = 96;
const STRING_BYTES: usize = 32;
const NUMBER_BYTES: usize = 8;
/// A list or map makes room for several items when it gets its first.
const FIRST_WIDE_BYTES: usize = 8 * WIDE_BYTES;
/// Field numbers of requests are below this.
const FIELDS: usize = 16;

/// A message's fields by number. No request type contains itself.
#[derive(Default)]
pub(in crate::server) struct Schema(Vec<Option<Field>>);

struct Field {
    name: String,
    kind: Kind,
    is_list: bool,
    max_items: usize,
}

enum Kind {
    Number,
    Text,
    Message { schema: Schema, is_wide: bool },
}

impl Schema {
    /// `name` is fully qualified, with a leading dot.
    pub(in crate::server) fn of(name: &str, files: &[FileDescriptorProto]) -> Self {
        let mut fields: Vec<Option<Field>> = Vec::new();
        for field in find(name, files).into_iter().flat_map(|message| &message.field) {
            let kind = match field.r#type() {
                Type::String | Type::Bytes => Kind::Text,
                Type::Message => {
                    let schema = Self::of(field.type_name(), files);
                    let is_wide = schema.0.iter().flatten().any(|field| matches!(field.kind, Kind::Message { .. }));
                    Kind::Message { schema, is_wide }
                }
                _ => Kind::Number,
            };
            let is_list = field.label() == Label::Repeated;
            let max_items = if field.name() == "questions" { MAX_QUESTIONS } else { MAX_LIST_ITEMS };
            let number = field.number() as usize;
            assert!(number < FIELDS, "raise FIELDS for {name}");
            fields.resize_with(fields.len().max(number + 1), || None);
            fields[number] = Some(Field { name: field.name().into(), kind, is_list, max_items });
        }
        Self(fields)
    }

    /// About how many bytes the message takes once decoded.
    pub(super) fn weigh(&self, message: &[u8]) -> Result<usize, Failure> {
        let mut total = 0;
        self.add(message, &mut total)?;
        Ok(total)
    }

    fn add(&self, mut rest: &[u8], total: &mut usize) -> Result<(), Failure> {
        let mut counts = [0u32; FIELDS];
        while !rest.is_empty() {
            let (number, payload) = next_field(&mut rest)?;
            let Some(Some(field)) = self.0.get(number as usize) else { continue };
            let count = &mut counts[number as usize];
            let (items, bytes) = field.cost(payload, *count == 0);
            *count += items as u32;
            *total += bytes;
            if *count as usize > field.max_items || *total > MAX_DECODED_BYTES {
                return Err(field.refusal(*count as usize));
            }
            if let (Kind::Message { schema, .. }, Some(payload)) = (&field.kind, payload) {
                schema.add(payload, total)?;
            }
        }
        Ok(())
    }
}

/// Takes one field: its number, and its bytes if it has a length.
#[inline]
fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Option<&'a [u8]>), Failure> {
    let (number, length) = match **rest {
        // Nearly every field starts with a one-byte key and a one-byte length or number.
        [key @ 8..0x80, value @ ..0x80, ..]
            if key & 7 == WireType::LengthDelimited as u8 || key & 7 == WireType::Varint as u8 =>
        {
            *rest = &rest[2..];
            (u32::from(key >> 3), (key & 7 != WireType::Varint as u8).then_some(usize::from(value)))
        }
        _ => match decode_key(rest).map_err(malformed)? {
            (number, WireType::LengthDelimited) => {
                (number, Some(usize::try_from(decode_varint(rest).map_err(malformed)?).unwrap_or(usize::MAX)))
            }
            (number, other) => {
                skip_field(other, number, rest, DecodeContext::default()).map(|()| (number, None)).map_err(malformed)?
            }
        },
    };
    let payload = length
        .map(|length| rest.split_off(..length).ok_or_else(|| malformed("a field runs past the end of its message")));
    Ok((number, payload.transpose()?))
}

impl Field {
    #[cold]
    fn refusal(&self, count: usize) -> Failure {
        let (name, limit) = (&self.name, self.max_items);
        if count > limit {
            let message = format!("`{name}` has more than {limit} items, which is the limit; send fewer at once");
            return Failure::new(Reason::LimitExceeded, message).subject(name);
        }
        let message = format!(
            "the request has so many items that it would take over {MAX_DECODED_BYTES} bytes once decoded, \
             which is the limit; split it into several"
        );
        Failure::new(Reason::LimitExceeded, message)
    }

    /// The list items and the bytes that one occurrence adds, apart from the messages inside it.
    fn cost(&self, payload: Option<&[u8]>, is_first: bool) -> (usize, usize) {
        match self.kind {
            Kind::Text => (self.is_list.into(), STRING_BYTES + payload.map_or(0, <[u8]>::len)),
            _ if !self.is_list => (0, 0),
            Kind::Number => {
                // In a packed list, each number ends with a byte whose top bit is clear.
                let items = payload.map_or(1, |packed| packed.iter().filter(|byte| **byte < 0x80).count());
                (items, items * NUMBER_BYTES)
            }
            Kind::Message { is_wide: true, .. } => (1, if is_first { FIRST_WIDE_BYTES } else { WIDE_BYTES }),
            Kind::Message { is_wide: false, .. } => (1, NARROW_BYTES),
        }
    }
}

fn find<'a>(name: &str, files: &'a [FileDescriptorProto]) -> Option<&'a DescriptorProto> {
    let (parent, last) = name.rsplit_once('.')?;
    let in_package = files.iter().filter(|file| parent.strip_prefix('.') == Some(file.package()));
    let mut messages = in_package.flat_map(|file| &file.message_type);
    let is_named = |message: &&DescriptorProto| message.name() == last;
    messages.find(is_named).or_else(|| find(parent, files)?.nested_type.iter().find(is_named))
}

#[cold]
pub(in crate::server) fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::InvalidField, format!("the request is not a valid message for this method: {cause}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use prost::Message;

    use super::*;
    use crate::server::methods::Method;
    use crate::wire::pb;

    #[test]
    fn the_estimates_cover_the_generated_types() {
        let wide = [size_of::<pb::Question>(), size_of::<pb::CreateTensorRequest>(), size_of::<pb::Port>()];
        assert!(wide.iter().chain([&size_of::<(String, pb::TensorRef)>()]).all(|size| *size <= WIDE_BYTES), "{wide:?}");
        assert!(size_of::<pb::SymbolRange>().max(size_of::<pb::Input>()) <= NARROW_BYTES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_decodes_is_let_through(bytes in prop::collection::vec(
            prop::sample::select(&[0u8, 1, 2, 4, 8, 10, 18, 26, 50, 58, 66, 123, 124, 255][..]), 0..10,
        )) {
            let weighed = Method::at("/tensormeta.v1.TensorService/Query").request.weigh(&bytes);
            if let Ok(query) = pb::QueryRequest::decode(&*bytes) {
                prop_assert!(weighed.unwrap() >= size_of_val(&*query.questions));
            }
        }
    }
}
