//! Ranges of a tensor's elements, which show whether an index fits its table and whether a divisor may be 0.
//!
//! The arithmetic is here. A front end only says which operation each of its ops is.

mod arithmetic;
mod floats;
mod span;
#[cfg(test)]
mod tests;

pub(crate) use arithmetic::{greater, lesser};
pub(crate) use floats::FloatRange;
pub(crate) use span::{Span, axis_bit, even_step, integer_range};
