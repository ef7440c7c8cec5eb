//! The engine as a library, through what the crate exports.

mod allocation;
mod dtypes;
mod text;
