//! Reductions.

use crate::engine::symbolic::Size;
use crate::engine::tensor::Dims;

/// The shape with the reduced dimensions dropped, or set to 1 if they are kept.
pub(crate) fn reduced(shape: &[Size], is_reduced: impl Fn(usize) -> bool, keeps_dims: bool) -> Dims {
    let size = |(dim, size): (usize, &Size)| match is_reduced(dim) {
        true => keeps_dims.then_some(Size::ONE),
        false => Some(size.clone()),
    };
    shape.iter().enumerate().filter_map(size).collect()
}
