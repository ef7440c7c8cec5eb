//! What the server, the command line and the PostgreSQL store need of TLS.

mod advice;
mod client_verifier;
pub(crate) mod pem;
mod verifier;

pub(crate) use advice::{certificate_fault, find_error};
pub(crate) use client_verifier::ClientVerifier;
pub(crate) use verifier::{Verifier, provider};
