//! The same request with another batch: the largest that fits in some memory, and the fullest that a server may form.

use super::Screen;
use crate::engine::{Budget, Name, Size};
use crate::formats::Request;

/// A model may take only some batches, such as multiples of 8. This many in a row are tried before giving up.
const LONGEST_GAP: usize = 64;

pub(crate) struct LargestBatch {
    /// What the signature calls the batch.
    pub(crate) symbol: String,
    /// Absent if none fits.
    pub(crate) size: Option<i64>,
}

/// Where a request has its batch.
struct Batch<'a> {
    symbol: &'a Name,
    size: i64,
    /// Each is the index of an input, and a dimension.
    places: Vec<(usize, usize)>,
}

impl Screen {
    /// The largest batch below the request's own that needs at most `memory`. `None` if the request has no batch.
    pub(crate) fn largest_batch(&self, request: &Request, memory: u64, budget: &Budget) -> Option<LargestBatch> {
        let batch = self.batch_of(request)?;
        let (mut low, mut high) = (1, batch.size - 1);
        let mut largest = None;
        while low <= high && !budget.is_spent() {
            let middle = low + (high - low) / 2;
            let measured = |size| Some((size, self.working_nbytes_at(request, &batch, size, budget)?));
            match (middle..=high).take(LONGEST_GAP).find_map(measured) {
                Some((size, nbytes)) if nbytes <= memory => (largest, low) = (Some(size), size + 1),
                _ => high = middle - 1,
            }
        }
        (!budget.is_spent()).then(|| LargestBatch { symbol: batch.symbol.to_string(), size: largest })
    }

    /// The request's rows' part of what the dynamic batcher's largest batch needs. It is more than the request needs
    /// alone only if memory grows faster than the batch.
    pub(super) fn share_of_full_batch(&self, request: &Request, budget: &Budget) -> Option<u64> {
        let full = self.scheduling?.joined_batch?;
        let batch = self.batch_of(request)?;
        let nbytes = self.working_nbytes_at(request, &batch, full, budget)?;
        let share = u128::from(nbytes) * u128::from(batch.size.unsigned_abs());
        share.div_ceil(full.unsigned_abs().into()).try_into().ok()
    }

    /// The batch is the symbol that is named so, or else the first that is an input's first size.
    fn batch_of(&self, request: &Request) -> Option<Batch<'_>> {
        let mut symbols = Vec::new();
        for (index, input) in request.inputs.iter().enumerate() {
            let Some(tensor) = &self.signature.input(&input.name)?.tensor else { continue };
            let dims = tensor.shape().iter().map(Size::as_symbol).enumerate();
            symbols.extend(dims.filter_map(|(dim, symbol)| Some((symbol?, (index, dim)))));
        }
        let named = symbols.iter().find(|(symbol, _)| symbol.to_ascii_lowercase().contains("batch"));
        let &(symbol, _) = named.or_else(|| symbols.iter().find(|(_, (_, dim))| *dim == 0))?;
        let places: Vec<_> = symbols.iter().filter(|(other, _)| *other == symbol).map(|(_, place)| *place).collect();
        // They differ if a size of 1 is broadcast.
        let size = *places.iter().filter_map(|&(index, dim)| request.inputs[index].shape.get(dim)).max()?;
        Some(Batch { symbol, size, places })
    }

    /// `None` if that batch is refused, or has no bound.
    fn working_nbytes_at(&self, request: &Request, batch: &Batch, size: i64, budget: &Budget) -> Option<u64> {
        let mut request = request.clone();
        for &(input, dim) in &batch.places {
            *request.inputs[input].shape.get_mut(dim)? = size;
        }
        self.check_alone(&request, budget).ok()?.working_nbytes
    }
}
