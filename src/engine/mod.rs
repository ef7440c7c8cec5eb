//! The rules. No I/O, clock, async or protobuf.

pub mod limits;
