//! A model's signature, and checks of requests against it.

mod check;
mod conditions;
mod definition;
mod demands;
mod footprint;
mod inputs;
mod loosening;
mod outputs;
mod ranges;
mod solve;

pub(crate) use check::InputCheck;
pub(crate) use definition::{Port, PortForm, PortSpec, Signature, SignatureSpec, ValueRange};
pub(crate) use footprint::{Capacity, Footprint};
pub(crate) use inputs::GivenInput;
pub(crate) use ranges::RangeChecked;
