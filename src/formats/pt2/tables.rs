//! Reads small integer weights, such as `position_ids`, which a program may index with.

use std::io::{Read, Seek};

use super::archive::Archive;
use crate::engine::Dtype;
use crate::engine::exported::schema::{TensorMeta, numbers};

/// Of one table, and of all together.
const MOST_BYTES: u64 = 8 << 20;
const MOST_BYTES_IN_ALL: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct TableReader {
    bytes_read: u64,
}

impl TableReader {
    /// The elements of a small integer tensor, in row-major order. `end` is how far into its file the tensor reaches.
    pub(super) fn elements(
        &mut self,
        archive: &mut Archive<impl Read + Seek>,
        path: &str,
        tensor: &TensorMeta,
        end: i128,
    ) -> Option<Vec<i64>> {
        let width = match tensor.dtype()? {
            Dtype::Int64 => 8,
            Dtype::Int32 => 4,
            _ => return None,
        };
        let sizes = numbers(&tensor.sizes)?;
        let strides = numbers(&tensor.strides)?;
        let repeated = sizes.iter().try_fold(width as u64, |bytes, &size| bytes.checked_mul(size.try_into().ok()?))?;
        let end = u64::try_from(end).ok()?;
        let cost = Some(end.max(repeated)).filter(|&cost| cost <= MOST_BYTES && sizes.len() == strides.len())?;
        self.bytes_read = Some(self.bytes_read + cost).filter(|&total| total <= MOST_BYTES_IN_ALL)?;
        if archive.head("byteorder", 3).is_some_and(|order| order == b"big") {
            return None;
        }
        let bytes = archive.head(path, end)?;
        let mut places = vec![tensor.storage_offset.number()?];
        for (size, stride) in sizes.into_iter().zip(strides).filter(|(size, _)| *size != 1) {
            let along = |start: i64| (0..size).map(move |index| start.checked_add(index.checked_mul(stride)?));
            places = places.into_iter().flat_map(along).collect::<Option<_>>()?;
        }
        let element = |place: i64| {
            let bytes = bytes.get(usize::try_from(place).ok()?.checked_mul(width)?..)?;
            match width {
                8 => bytes.first_chunk().copied().map(i64::from_le_bytes),
                _ => bytes.first_chunk().copied().map(i32::from_le_bytes).map(i64::from),
            }
        };
        places.into_iter().map(element).collect()
    }
}
