//! A model's signature, and checks of requests against it.

mod check;
mod comparison;
mod conditions;
mod definition;
mod demands;
mod digest;
mod example;
mod footprint;
mod inputs;
mod leeway;
mod limit;
mod loosening;
mod outputs;
mod overrides;
mod ranges;
mod settling;
mod solve;
mod unchecked;

pub(crate) use check::{Checked, InputCheck, mismatch};
pub(crate) use comparison::{AnalyzeCase, Side, compare_signatures};
pub use comparison::{Change, ChangeKind, Effect, Example, ExampleInput};
pub(crate) use definition::{Leeway, Port, PortForm, PortSpec, Signature, SignatureSpec, ValueRange};
pub(crate) use digest::GraphDigest;
pub(crate) use footprint::{Capacity, Footprint, Plan};
pub(crate) use inputs::GivenInput;
pub(crate) use limit::{Limit, proved_limits};
pub(crate) use overrides::{Overrides, PortShape};
pub(crate) use unchecked::{Unchecked, ValueLimit, folded};
