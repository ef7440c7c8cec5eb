//! Names for the tensors of a graph, whose exporter may have made them of anything.

use crate::api::printable::printable;
use crate::store::MAX_NAME_BYTES;

/// A name that a store takes, if this one is too long or has control characters. The checksum keeps such names apart.
pub(super) fn storable(name: &str) -> Option<String> {
    if name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control) {
        return None;
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(name.as_bytes());
    let start = printable(name);
    let end = format!("~{:08x}", checksum.sum());
    Some([&start[..start.floor_char_boundary(MAX_NAME_BYTES - end.len())], &end].concat())
}
