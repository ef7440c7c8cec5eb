//! Starts servers and connects to them.
