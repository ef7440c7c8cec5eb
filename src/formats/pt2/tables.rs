//! The ranges of small integer weights, such as `position_ids`, which a program may index with.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek};

use super::archive::Archive;
use super::schema::{TensorMeta, numbers};
use super::span::{Span, axes_of};
use crate::engine::{Dtype, Size};

/// Of one table, and of all together.
const MOST_BYTES: u64 = 8 << 20;
const MOST_BYTES_IN_ALL: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct Tables {
    /// For each weight's name, its file and its range. Weights in one file share their storage.
    by_name: HashMap<String, (String, Option<Span>)>,
    bytes_read: u64,
}

impl Tables {
    /// `end` is how far into the file the tensor reaches.
    pub(super) fn read(
        &mut self,
        archive: &mut Archive<impl Read + Seek>,
        name: &str,
        path: &str,
        tensor: &TensorMeta,
        end: i128,
    ) {
        let span = self.elements(archive, path, tensor, end).and_then(|elements| span_of(&elements, tensor));
        self.by_name.insert(name.into(), (path.into(), span));
    }

    pub(super) fn span(&self, name: &str) -> Option<&Span> {
        self.by_name.get(name)?.1.as_ref()
    }

    /// Forgets the weights that the program changes, and those that share their storage. True if any was known.
    pub(super) fn forget<'n>(&mut self, changed: impl Iterator<Item = &'n str>) -> bool {
        let paths: HashSet<_> = changed.filter_map(|name| Some(self.by_name.get(name)?.0.clone())).collect();
        let sharing = self.by_name.values_mut().filter(|(path, _)| paths.contains(path));
        sharing.filter_map(|(_, span)| span.take()).count() > 0
    }

    /// In row-major order.
    fn elements(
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

fn span_of(elements: &[i64], tensor: &TensorMeta) -> Option<Span> {
    let least = *elements.iter().min()?;
    let greatest = *elements.iter().max()?;
    if least == greatest {
        return Some(Span::uniform(least.into()));
    }
    let axes = axes_of(&numbers(&tensor.sizes)?.into_iter().map(Size::from).collect::<Vec<_>>());
    let gap = |pair: &[i64]| pair[1].checked_sub(pair[0]);
    let step =
        gap(elements).filter(|&step| axes.count_ones() == 1 && elements.windows(2).all(|p| gap(p) == Some(step)));
    Some(Span { least: least.into(), greatest: greatest.into(), has_least: true, has_greatest: true, axes, step })
}
