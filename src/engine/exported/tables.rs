//! The ranges of small integer weights, such as `position_ids`, which a program may index with.

use std::collections::{HashMap, HashSet};

use super::schema::{TensorMeta, numbers};
use crate::engine::Size;
use crate::engine::graph::ranges::{Span, even_step};

#[derive(Default)]
pub(crate) struct Tables {
    /// Each weight's file and span, by its name. Weights in one file share their storage.
    by_name: HashMap<String, (String, Option<Span>)>,
}

impl Tables {
    /// Adds a weight that is stored in `file`. Its `elements` are in row-major order, if they were read.
    pub(crate) fn add(&mut self, name: &str, file: &str, tensor: &TensorMeta, elements: Option<&[i64]>) {
        let span = elements.and_then(|elements| span_of(elements, tensor));
        self.by_name.insert(name.into(), (file.into(), span));
    }

    pub(super) fn span(&self, name: &str) -> Option<&Span> {
        self.by_name.get(name)?.1.as_ref()
    }

    /// Forgets the spans of the weights that the program changes, and of those that share their storage. Returns
    /// whether any span was known.
    pub(super) fn forget<'n>(&mut self, changed: impl Iterator<Item = &'n str>) -> bool {
        let paths: HashSet<_> = changed.filter_map(|name| Some(self.by_name.get(name)?.0.clone())).collect();
        let sharing = self.by_name.values_mut().filter(|(path, _)| paths.contains(path));
        sharing.filter_map(|(_, span)| span.take()).count() > 0
    }
}

fn span_of(elements: &[i64], tensor: &TensorMeta) -> Option<Span> {
    let least = *elements.iter().min()?;
    let greatest = *elements.iter().max()?;
    let shape: Vec<_> = numbers(&tensor.sizes)?.into_iter().map(Size::from).collect();
    Some(Span::of_table(least.into(), greatest.into(), even_step(elements), &shape))
}
