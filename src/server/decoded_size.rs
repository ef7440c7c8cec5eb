//! Estimates what a request takes once decoded, before it is: two bytes on the wire can be hundreds in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{FieldDescriptor, MessageDescriptor};

use super::error::malformed;
use super::limits::{MAX_DECODED_BYTES, MAX_LIST_ITEMS};
use crate::questions::MAX_QUESTIONS;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// What one item takes in memory: a message that holds messages, any other, a string and a number.
const WIDE_BYTES: usize = 384;
const NARROW_BYTES: usize = 112;
const STRING_BYTES: usize = 32;
const NUMBER_BYTES: usize = 8;
/// A list or map makes room for several items when it gets its first.
const FIRST_WIDE_BYTES: usize = 8 * WIDE_BYTES;
/// prost decodes no deeper.
const MAX_DEPTH: usize = 100;
/// Lists and maps in one type of message.
const MAX_LISTS: usize = 11;

/// The types that a request can hold, its own first.
#[derive(Default)]
pub(crate) struct Estimator(Vec<MessageType>);

struct MessageType {
    name: String,
    by_number: Vec<Option<Field>>,
}

struct Field {
    name: String,
    kind: Kind,
    /// For a list or a map, its place among those of its message, from 1. The other fields share 0.
    list: usize,
    max_items: usize,
    /// What its first item adds, and each later one, apart from the text and the messages inside.
    first_bytes: usize,
    item_bytes: usize,
}

enum Kind {
    Varint,
    Fixed { width: usize },
    Text,
    Message { index: usize },
}

impl Estimator {
    pub(super) fn new(request: &MessageDescriptor) -> Self {
        let mut estimator = Self::default();
        estimator.add_type(request);
        estimator
    }

    /// About how many bytes the message takes once decoded.
    pub(super) fn estimate(&self, message: &[u8]) -> Result<usize, Failure> {
        let mut total = 0;
        self.count(0, message, 0, &mut total)?;
        Ok(total)
    }

    fn add_type(&mut self, message: &MessageDescriptor) -> usize {
        if let Some(index) = self.0.iter().position(|known| known.name == message.full_name()) {
            return index;
        }
        let index = self.0.len();
        self.0.push(MessageType { name: message.full_name().into(), by_number: Vec::new() });
        let (mut by_number, mut lists) = (Vec::new(), 1..=MAX_LISTS);
        for field in message.fields() {
            let is_list = field.is_list() || field.is_map();
            let list = if is_list { lists.next().expect("MAX_LISTS covers the contract") } else { 0 };
            let number = field.number() as usize;
            by_number.resize_with(by_number.len().max(number + 1), || None);
            by_number[number] = Some(self.field(&field, list));
        }
        self.0[index].by_number = by_number;
        index
    }

    fn field(&mut self, field: &FieldDescriptor, list: usize) -> Field {
        let number_bytes = if list == 0 { 0 } else { NUMBER_BYTES };
        let (kind, item_bytes) = match (field.kind(), field.kind().wire_type()) {
            (prost_reflect::Kind::Message(message), _) => {
                let index = self.add_type(&message);
                let is_wide = message.fields().any(|field| field.kind().as_message().is_some());
                // prost boxes a type that holds itself. That one is still being added, so it has no fields yet.
                let is_recursive = is_wide && self.0[index].by_number.is_empty();
                let bytes = if is_wide { WIDE_BYTES } else { NARROW_BYTES };
                (Kind::Message { index }, if list == 0 && !is_recursive { 0 } else { bytes })
            }
            (_, WireType::LengthDelimited) => (Kind::Text, STRING_BYTES),
            (_, WireType::ThirtyTwoBit) => (Kind::Fixed { width: 4 }, number_bytes),
            (_, WireType::SixtyFourBit) => (Kind::Fixed { width: 8 }, number_bytes),
            _ => (Kind::Varint, number_bytes),
        };
        let max_items = match field.name() {
            _ if list == 0 => usize::MAX,
            "questions" => MAX_QUESTIONS,
            _ => MAX_LIST_ITEMS,
        };
        let first_bytes = if list != 0 && item_bytes == WIDE_BYTES { FIRST_WIDE_BYTES } else { item_bytes };
        Field { name: field.name().into(), kind, list, max_items, first_bytes, item_bytes }
    }

    fn count(&self, type_index: usize, mut rest: &[u8], depth: usize, total: &mut usize) -> Result<(), Failure> {
        if depth > MAX_DEPTH {
            return Err(malformed(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        let (fields, mut lengths) = (&self.0[type_index].by_number[..], [0_u32; MAX_LISTS + 1]);
        while !rest.is_empty() {
            let (number, payload) = next_field(&mut rest)?;
            let Some(Some(field)) = fields.get(number as usize) else { continue };
            let (items, text_bytes) = match (&field.kind, payload) {
                // In a packed list, each varint ends with a byte whose top bit is clear.
                (Kind::Varint, Some(packed)) => (packed.iter().filter(|byte| **byte < 0x80).count(), 0),
                (Kind::Fixed { width }, Some(packed)) => (packed.len() / width, 0),
                (Kind::Text, Some(text)) => (1, text.len()),
                _ => (1, 0),
            };
            let length = &mut lengths[field.list];
            *total += text_bytes + items * if *length == 0 { field.first_bytes } else { field.item_bytes };
            // Each item takes a byte of the request at least.
            *length += items as u32;
            if *length as usize > field.max_items || *total > MAX_DECODED_BYTES {
                return Err(field.refusal(*length as usize));
            }
            if let (Kind::Message { index }, Some(payload)) = (&field.kind, payload) {
                self.count(*index, payload, depth + 1, total)?;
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
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use prost::Message;
    use prost_reflect::DescriptorPool;

    use super::*;
    use crate::wire::{DESCRIPTORS, pb};

    fn estimator(message: &str) -> Estimator {
        static CONTRACT: LazyLock<DescriptorPool> = LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).unwrap());
        Estimator::new(&CONTRACT.get_message_by_name(&format!("tensormeta.v1.{message}")).unwrap())
    }

    #[test]
    fn a_type_may_hold_itself_in_a_field_of_any_number() {
        let nested = |depth| {
            let wrap = |inner, _| pb::ErrorDetail { violations: vec![inner], ..Default::default() };
            (0..depth).fold(pb::ErrorDetail::default(), wrap).encode_to_vec()
        };
        let estimator = estimator("ErrorDetail");
        assert_eq!(estimator.estimate(&nested(MAX_DEPTH)), Ok(MAX_DEPTH * FIRST_WIDE_BYTES));
        assert_eq!(estimator.estimate(&nested(MAX_DEPTH + 1)).unwrap_err().reason(), Reason::InvalidField);
    }

    #[test]
    fn the_estimates_cover_the_generated_types() {
        // Each with what it may hold in a box.
        let spec = size_of::<pb::TensorSpec>();
        let wide = [
            size_of::<pb::Question>() + spec,
            size_of::<pb::Question>() + size_of::<pb::EvaluateRequest>(),
            size_of::<pb::Question>() + size_of::<pb::CheckInputsRequest>(),
            size_of::<pb::CreateTensorRequest>() + spec,
            size_of::<(String, pb::TensorRef)>() + spec,
            size_of::<pb::Port>(),
        ];
        assert!(wide.iter().all(|size| *size <= WIDE_BYTES), "{wide:?}");
        assert!(size_of::<pb::SymbolRange>().max(size_of::<pb::Input>()) <= NARROW_BYTES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_decodes_is_let_through(bytes in prop::collection::vec(
            prop::sample::select(&[0u8, 1, 2, 4, 8, 10, 18, 26, 50, 58, 66, 123, 124, 255][..]), 0..10,
        )) {
            let estimate = estimator("QueryRequest").estimate(&bytes);
            if let Ok(query) = pb::QueryRequest::decode(&*bytes) {
                prop_assert!(estimate.unwrap() >= size_of_val(&*query.questions));
            }
        }
    }
}
