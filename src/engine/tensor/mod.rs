//! One tensor: its dtype, layout and storage.

mod blocks;
mod density;
mod dims;
mod dtype;
mod layout;
mod memory_format;
mod order;
mod promotion;
mod quantity;
mod spec;
mod standalone;
mod storage;
mod strided;
mod strides;

pub(crate) use blocks::whole_block_rules;
pub(crate) use dims::{Dims, Order, all_static, check_rank, indices, is_empty, resolve_dim, resolve_distinct_dims};
pub use dtype::Dtype;
pub(crate) use layout::Layout;
pub(crate) use memory_format::MemoryFormat;
pub(crate) use promotion::promoted;
pub use quantity::Quantity;
pub(crate) use spec::TensorSpec;
pub(crate) use storage::{bytes_of, no_byte_size};
pub(crate) use strided::{Tensor, check_fits};
pub(crate) use strides::{dense_strides, format_strides};
