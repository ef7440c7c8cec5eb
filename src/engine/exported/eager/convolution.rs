//! The space of a convolution. oneDNN runs most, on copies whose channels are in blocks. PyTorch's own kernels run the
//! rest, as a product with *columns*: the window at each position, written out.

use super::kernel::{Kernel, Temporary, Tensor};
use crate::engine::{Dtype, Size};

/// The channels that oneDNN keeps side by side on a CPU with AVX-512. Other CPUs keep fewer.
const CHANNEL_BLOCK: i64 = 16;
/// `use_mkldnn` leaves a single image to PyTorch's own kernel if it has no more elements than this.
const MOST_NATIVE_ELEMENTS: i64 = 20_480;

pub(super) fn scratch(kernel: &Kernel) -> Option<Vec<Temporary>> {
    let (input, weights, result) = (kernel.operand("input")?, kernel.operand("weight")?, kernel.results.first()?);
    let node = kernel.call.node;
    let is_transposed = kernel.call.op.starts_with("conv_transpose") || node.flag("transposed") == Some(true);
    let axes = weights.shape.len().checked_sub(2)?;
    let channel_axis = input.shape.len().checked_sub(axes + 1)?;

    let blocked_result = blocked(result, &[channel_axis])?;
    let mut space = vec![blocked(input, &[channel_axis])?, blocked(weights, &[0, 1])?, blocked_result.clone()];
    space.extend([input, weights].into_iter().filter_map(Tensor::contiguous_copy));
    if is_transposed {
        space.push(blocked_result);
    }
    // Padding that differs between the two sides is added in a copy.
    if node.text("padding") == Some("same") {
        let padded = input.shape[..=channel_axis].iter().chain(result.shape.get(channel_axis + 1..)?);
        space.extend(vec![Temporary::of(input.dtype, padded); 2]);
    }

    let window = &weights.shape[1..];
    let positions = if is_transposed { &input.shape } else { &result.shape }.get(channel_axis + 1..)?;
    let groups = node.number("groups").unwrap_or(1);
    let columns = |images: &[Size]| Temporary::of(input.dtype, images.iter().chain(window).chain(positions));
    space.push(if input.dtype != Dtype::Float32 {
        // oneDNN has no doubles, and 16-bit floats only on some CPUs.
        columns(&input.shape[..channel_axis])
    } else if axes == 3 || (groups > 1 && window[0] != Size::ONE) {
        // A volume counts as small whatever its last size is, and oneDNN itself needs columns for most groups.
        columns(&[2.into()])
    } else {
        // Padding may add positions.
        let most = 2 * MOST_NATIVE_ELEMENTS / input.shape[channel_axis].as_int()?.max(1);
        let cx = kernel.call.reading;
        let positions = cx.min(&cx.product(positions).ok()?, &most.into()).ok()?;
        Temporary::of(input.dtype, window.iter().chain([&positions]))
    });
    Some(space)
}

/// A copy with these dimensions rounded up to whole blocks.
fn blocked(tensor: &Tensor, axes: &[usize]) -> Option<Temporary> {
    let mut copy = tensor.copy();
    for &axis in axes {
        let size = copy.shape.get_mut(axis)?;
        let padding = Size::from(CHANNEL_BLOCK - 1);
        *size = match size.as_int() {
            Some(channels) => (channels.checked_add(CHANNEL_BLOCK - 1)? / CHANNEL_BLOCK * CHANNEL_BLOCK).into(),
            None => size.add(&padding).ok()?,
        };
    }
    Some(copy)
}
