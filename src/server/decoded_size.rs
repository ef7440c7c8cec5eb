//! Estimates what a request takes once decoded, before it is: two bytes on the wire can be hundreds in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{FieldDescriptor, MessageDescriptor};
use smallvec::{SmallVec, smallvec};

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

/// The types that a request can hold, its own first.
#[derive(Default)]
pub(crate) struct Estimator(Vec<MessageType>);

struct MessageType {
    name: String,
    by_number: Vec<Option<Field>>,
    lists: usize,
}

struct Field {
    name: String,
    kind: Kind,
    /// For a list or a map, its place among those of its message.
    list: Option<usize>,
    max_items: usize,
}

enum Kind {
    Varint,
    Fixed {
        width: usize,
    },
    Text,
    /// A recursive one holds its own type, so prost boxes it.
    Message {
        index: usize,
        is_wide: bool,
        is_recursive: bool,
    },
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
        self.0.push(MessageType { name: message.full_name().into(), by_number: Vec::new(), lists: 0 });
        let (mut by_number, mut lists) = (Vec::new(), 0);
        for field in message.fields() {
            let list = (field.is_list() || field.is_map()).then_some(lists);
            lists += usize::from(list.is_some());
            let max_items = if field.name() == "questions" { MAX_QUESTIONS } else { MAX_LIST_ITEMS };
            let number = field.number() as usize;
            by_number.resize_with(by_number.len().max(number + 1), || None);
            by_number[number] = Some(Field { name: field.name().into(), kind: self.kind_of(&field), list, max_items });
        }
        (self.0[index].by_number, self.0[index].lists) = (by_number, lists);
        index
    }

    fn kind_of(&mut self, field: &FieldDescriptor) -> Kind {
        match (field.kind(), field.kind().wire_type()) {
            (prost_reflect::Kind::Message(message), _) => {
                let index = self.add_type(&message);
                let is_wide = message.fields().any(|field| field.kind().as_message().is_some());
                // A type that is still being added has no fields yet.
                Kind::Message { index, is_wide, is_recursive: is_wide && self.0[index].by_number.is_empty() }
            }
            (_, WireType::LengthDelimited) => Kind::Text,
            (_, WireType::ThirtyTwoBit) => Kind::Fixed { width: 4 },
            (_, WireType::SixtyFourBit) => Kind::Fixed { width: 8 },
            _ => Kind::Varint,
        }
    }

    fn count(&self, type_index: usize, mut rest: &[u8], depth: usize, total: &mut usize) -> Result<(), Failure> {
        if depth > MAX_DEPTH {
            return Err(malformed(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        let message = &self.0[type_index];
        let mut lengths: SmallVec<[usize; 8]> = smallvec![0; message.lists];
        while !rest.is_empty() {
            let (number, payload) = next_field(&mut rest)?;
            let Some(Some(field)) = message.by_number.get(number as usize) else { continue };
            let mut unlisted = 0;
            let length = field.list.map_or(&mut unlisted, |list| &mut lengths[list]);
            let (items, bytes) = field.cost(payload, *length == 0);
            *length += items;
            *total += bytes;
            if *length > field.max_items || *total > MAX_DECODED_BYTES {
                return Err(field.refusal(*length));
            }
            if let (Kind::Message { index, .. }, Some(payload)) = (&field.kind, payload) {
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

    /// The items and the bytes that one occurrence adds, apart from the messages inside it.
    fn cost(&self, payload: Option<&[u8]>, is_first: bool) -> (usize, usize) {
        let numbers = |items: Option<usize>| (items.unwrap_or(1), items.unwrap_or(1) * NUMBER_BYTES);
        match self.kind {
            Kind::Text => (1, STRING_BYTES + payload.map_or(0, <[u8]>::len)),
            Kind::Message { is_recursive: true, .. } if self.list.is_none() => (1, WIDE_BYTES),
            _ if self.list.is_none() => (1, 0),
            // In a packed list, each varint ends with a byte whose top bit is clear.
            Kind::Varint => numbers(payload.map(|packed| packed.iter().filter(|byte| **byte < 0x80).count())),
            Kind::Fixed { width } => numbers(payload.map(|packed| packed.len() / width)),
            Kind::Message { is_wide: true, .. } => (1, if is_first { FIRST_WIDE_BYTES } else { WIDE_BYTES }),
            Kind::Message { is_wide: false, .. } => (1, NARROW_BYTES),
        }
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
            let estimate = estimator("QueryRequest").estimate(&bytes);
            if let Ok(query) = pb::QueryRequest::decode(&*bytes) {
                prop_assert!(estimate.unwrap() >= size_of_val(&*query.questions));
            }
        }
    }
}
