//! The rules. No I/O, clock, async or protobuf.

mod budget;
#[cfg(feature = "models")]
pub(crate) mod checkpoint;
mod context;
mod descriptor;
mod diagnostic;
mod error;
#[cfg(feature = "models")]
pub(crate) mod exported;
mod graph;
pub(crate) mod limits;
#[cfg(feature = "models")]
pub(crate) mod memory;
mod meter;
pub(crate) mod onnx;
mod python;
mod shape;
mod signature;
mod size;
mod symbolic;
mod syntax;
mod tensor;
#[cfg(test)]
mod tests;
mod torch;
mod totals;
#[cfg(feature = "models")]
pub(crate) mod triton;
mod wording;

pub use descriptor::Descriptor;
pub use diagnostic::Diagnostic;
pub use error::{Error, ErrorDetails, Reason};
pub use signature::{Change, ChangeKind, Effect, Example, ExampleInput};
pub use size::{Bounds, Size};
pub use tensor::{Dtype, Quantity};

pub(crate) use budget::Budget;
pub(crate) use context::{Context, Finding, Site, assignments};
pub(crate) use diagnostic::DiagnosticCode;
pub(crate) use python::{
    Evaluation, RunOptions, TensorInput, evaluate, parse_condition, parse_dimension, parse_size, parse_stated_size,
    size_argument,
};
pub(crate) use signature::{
    AnalyzeCase, Capacity, Checked, Footprint, GivenInput, GraphDigest, InputCheck, Leeway, Limit, Overrides, Plan,
    Port, PortForm, PortShape, PortSpec, Side, Signature, SignatureSpec, Unchecked, ValueLimit, ValueRange,
    compare_signatures, folded, mismatch,
};
pub(crate) use symbolic::{
    Condition, Declaration, Declarations, Name, Prover, Range, Scope, Truth, check_declared, name_after,
};
pub(crate) use syntax::tensor_text;
pub(crate) use tensor::{Dims, MemoryFormat, Tensor, TensorSpec, check_rank, no_byte_size};
pub(crate) use torch::{Observer, Value, expand_into, op_computes, op_signatures, run_observed};
pub(crate) use totals::Totals;
pub(crate) use wording::{counted, hint, listed, meant, quoted};
