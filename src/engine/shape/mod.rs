//! Rules on sizes alone, which PyTorch's ops and ONNX's share. They know nothing of strides.

mod broadcast;
mod concat;
mod expand;
mod fraction;
mod index;
mod matmul;
mod reduce;
mod reshape;
mod scale;
mod slice;
mod window;

pub(crate) use broadcast::{broadcast, broadcast_many, require_sizes};
pub(crate) use concat::{can_join, cannot_join};
pub(crate) use expand::{expanded_size, require_new_size};
pub(crate) use fraction::{Fraction, round_to, simplest_ratio};
pub(crate) use index::{indexed, is_in_bounds};
pub(crate) use matmul::matmul;
pub(crate) use reduce::reduced;
pub(crate) use reshape::infer_shape;
pub(crate) use scale::floor_scaled;
pub(crate) use slice::{from_start, slice_range};
pub(crate) use window::Window;
