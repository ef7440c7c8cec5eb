//! The rules. No I/O, clock, async or protobuf.

mod budget;
mod bytes;
mod context;
mod descriptor;
mod draft;
mod dtype;
mod error;
mod layout;
pub(crate) mod limits;
pub(crate) mod ops;
mod order;
mod signature;
mod source;
mod symbolic;
mod tensor;
#[cfg(test)]
mod tests;
mod text;
mod totals;
mod wording;

pub use descriptor::Descriptor;
pub use dtype::Dtype;
pub use error::{Error, ErrorDetails, Reason};
pub use symbolic::{Bounds, Size};

pub(crate) use budget::Budget;
pub(crate) use bytes::no_byte_size;
pub(crate) use context::{Context, Observer};
pub(crate) use draft::TensorDraft;
pub(crate) use layout::{Dims, MemoryFormat, check_rank};
pub(crate) use ops::{Value, op_signatures};
pub(crate) use signature::{GivenInput, InputCheck, Port, PortDraft, PortForm, Signature, SignatureDraft};
pub(crate) use source::Source;
pub(crate) use symbolic::{Condition, Declaration, Declarations, Name, Prover, Scope, Truth, is_symbol_name};
pub(crate) use tensor::Tensor;
pub(crate) use text::{Evaluation, evaluate, parse_dimension, parse_size, size_argument, tensor_text};
pub(crate) use totals::{Quantity, Totals};
pub(crate) use wording::quoted;
