//! A failure as a gRPC status, and back.
