//! Estimates what a request takes once decoded, before it is: two bytes on the wire can be hundreds in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::error::malformed;
use super::limits::{MAX_DECODED_BYTES, MAX_LIST_ITEMS};
use crate::api::MAX_QUESTIONS;
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// What one item takes in memory: a message that holds messages, any other, a string and a number.
const WIDE_BYTES: usize = 384;
const NARROW_BYTES: usize = 112;
const STRING_BYTES: usize = 32;
const NUMBER_BYTES: usize = 8;
/// A `CheckInputsRequest` holds a `Signature` inline, so a question with one takes this much more than `WIDE_BYTES`.
const CHECK_BYTES: usize = 136;
/// A list or map makes room for several items when it gets its first.
const FIRST_WIDE_BYTES: usize = 8 * WIDE_BYTES;
/// prost decodes no deeper.
const MAX_DEPTH: usize = 100;
/// The most lists and maps that one type of message has.
const MAX_LISTS: usize = 11;

/// A table for each type of message that a request can hold. The request's own type is first.
pub(crate) struct Estimator(Vec<FieldsByNumber>);

/// `None` where no field has the number.
type FieldsByNumber = Vec<Option<Field>>;

struct Field {
    name: String,
    wire_type: WireType,
    /// For a message, the index of its type in the `Estimator`.
    message_type: Option<usize>,
    /// Which counter of its message counts its items. Each list or map has its own, and the other fields share 0.
    counter: usize,
    max_items: usize,
    /// What each item adds, apart from the text and the messages inside.
    item_bytes: usize,
}

impl Estimator {
    pub(super) fn new(request: Option<MessageDescriptor>) -> Self {
        let mut types = Vec::from_iter(request);
        let mut tables = Vec::new();
        // `types` grows as `Field::new` meets new ones, until each has its table.
        while let Some(message) = types.get(tables.len()).cloned() {
            let last_number = message.fields().map(|field| field.number()).max().unwrap_or(0);
            let fields = (0..=last_number).map(|number| Some(Field::new(&message.get_field(number)?, &mut types)));
            tables.push(fields.collect());
        }
        Self(tables)
    }

    /// About how many bytes the message takes once decoded.
    pub(super) fn estimate(&self, message: &[u8]) -> Result<usize, Failure> {
        self.add(0, message, 0, 0)
    }

    /// Returns `total` plus the estimate for `rest`, which is a message of the given type.
    fn add(&self, type_index: usize, mut rest: &[u8], depth: usize, mut total: usize) -> Result<usize, Failure> {
        if depth > MAX_DEPTH {
            return Err(malformed(format_args!("it is nested more than {MAX_DEPTH} deep")));
        }
        let fields = &self.0[type_index][..];
        let mut counters = [0_u32; MAX_LISTS + 1];
        while !rest.is_empty() {
            let (number, payload) = next_field(&mut rest)?;
            // prost skips an unknown field, so it takes no memory.
            let Some(Some(field)) = fields.get(number as usize) else { continue };
            let (items, text_bytes) = match (field.wire_type, payload) {
                (WireType::LengthDelimited, Some(text)) if field.message_type.is_none() => (1, text.len()),
                // In a packed list, each varint ends with a byte whose top bit is clear.
                (WireType::Varint, Some(packed)) => (packed.iter().filter(|byte| **byte < 0x80).count(), 0),
                (WireType::ThirtyTwoBit, Some(packed)) => (packed.len() / 4, 0),
                (WireType::SixtyFourBit, Some(packed)) => (packed.len() / 8, 0),
                _ => (1, 0),
            };
            let count = &mut counters[field.counter];
            let is_first_wide = *count == 0 && field.item_bytes == WIDE_BYTES;
            let items_bytes = if is_first_wide { FIRST_WIDE_BYTES } else { items * field.item_bytes };
            total += text_bytes + items_bytes;
            // This cannot overflow, since each item takes at least one byte of the request.
            *count += items as u32;
            if *count as usize > field.max_items || total > MAX_DECODED_BYTES {
                return Err(field.refusal(*count as usize));
            }
            if let (Some(inner_type), Some(payload)) = (field.message_type, payload) {
                total = self.add(inner_type, payload, depth + 1, total)?;
            }
        }
        Ok(total)
    }
}

/// Takes one field: its number, and its bytes if it has a length.
#[inline]
fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Option<&'a [u8]>), Failure> {
    let (number, wire_type) = decode_key(rest).map_err(malformed)?;
    match wire_type {
        WireType::Varint => decode_varint(rest).map(|_| (number, None)).map_err(malformed),
        WireType::LengthDelimited => {
            let length = decode_varint(rest).map_err(malformed)?.try_into().unwrap_or(usize::MAX);
            let payload =
                rest.split_off(..length).ok_or_else(|| malformed("a field runs past the end of its message"))?;
            Ok((number, Some(payload)))
        }
        _ => skip_field(wire_type, number, rest, DecodeContext::default()).map(|()| (number, None)).map_err(malformed),
    }
}

impl Field {
    /// Adds the field's type to `types`, if it is a message that is not there yet.
    fn new(field: &FieldDescriptor, types: &mut Vec<MessageDescriptor>) -> Self {
        let kind = field.kind();
        if let Some(message) = kind.as_message()
            && !types.contains(message)
        {
            types.push(message.clone());
        }
        let message_type = types.iter().position(|known| Some(known) == kind.as_message());

        let counter = match field.parent_message().fields().filter(is_list).position(|list| list == *field) {
            Some(place_among_lists) => place_among_lists + 1,
            None => 0,
        };
        assert!(counter <= MAX_LISTS, "MAX_LISTS covers the contract");
        let max_items = if !is_list(field) {
            usize::MAX
        } else if field.name() == "questions" {
            MAX_QUESTIONS
        } else {
            MAX_LIST_ITEMS
        };
        let name = field.name().into();
        Self { name, wire_type: kind.wire_type(), message_type, counter, max_items, item_bytes: item_bytes(field) }
    }

    #[cold]
    fn refusal(&self, count: usize) -> Failure {
        let name = &self.name;
        let limit = self.max_items;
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

fn is_list(field: &FieldDescriptor) -> bool {
    field.is_list() || field.is_map()
}

fn item_bytes(field: &FieldDescriptor) -> usize {
    match field.kind() {
        Kind::String | Kind::Bytes => STRING_BYTES,
        Kind::Message(item) if is_list(field) => {
            let holds_messages = item.fields().any(|inner| inner.kind().as_message().is_some());
            if holds_messages { WIDE_BYTES } else { NARROW_BYTES }
        }
        _ if is_list(field) => NUMBER_BYTES,
        Kind::Message(item) if item.name() == "CheckInputsRequest" => CHECK_BYTES,
        // A single number or message lies inside its parent, which has been counted.
        _ => 0,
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

    static CONTRACT: LazyLock<DescriptorPool> = LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).unwrap());

    fn estimator(message: &str) -> Estimator {
        Estimator::new(Some(CONTRACT.get_message_by_name(&format!("tensormeta.v1.{message}")).unwrap()))
    }

    /// prost would put such a type in boxes, which the estimate leaves out.
    #[test]
    fn no_type_holds_itself_except_in_a_list() {
        fn check(message: &MessageDescriptor, outer: &[MessageDescriptor]) {
            assert!(!outer.contains(message), "{}", message.full_name());
            for field in message.fields().filter(|field| !field.is_list() && !field.is_map()) {
                if let Kind::Message(inner) = field.kind() {
                    check(&inner, &[outer, std::slice::from_ref(message)].concat());
                }
            }
        }
        CONTRACT.all_messages().for_each(|message| check(&message, &[]));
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
            size_of::<pb::Question>() + size_of::<pb::CheckInputsRequest>() - CHECK_BYTES,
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
