//! The gRPC server.

mod catalog;
pub(crate) mod questions;
