//! The fields of a protobuf message that is in memory. Unlike prost, it borrows every name and constant.

#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Integer(i64),
    /// A string, a message or a packed list.
    Bytes(&'a [u8]),
    Float(f32),
    Double(f64),
}

#[inline]
pub(super) fn varint(rest: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (index, &byte) in rest.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *rest = &rest[index + 1..];
            return Some(value);
        }
    }
    None
}

/// Takes the next field and its number from the start of `rest`. `None` if it is damaged or cut short.
#[inline]
pub(super) fn field<'a>(rest: &mut &'a [u8]) -> Option<(u64, Field<'a>)> {
    let key = varint(rest).filter(|key| key >> 3 > 0)?;
    let field = match key & 7 {
        0 => Field::Integer(varint(rest)?.cast_signed()),
        1 => Field::Double(f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        2 => {
            let length = varint(rest)?.try_into().ok()?;
            Field::Bytes(rest.split_off(..length)?)
        }
        5 => Field::Float(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
        _ => return None,
    };
    Some((key >> 3, field))
}
