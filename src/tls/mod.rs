//! What the server, the command line, remote sources and the PostgreSQL store need of TLS.

#[cfg(feature = "server")]
mod advice;
#[cfg(feature = "server")]
mod client_verifier;
#[cfg(feature = "server")]
pub(crate) mod pem;
mod provider;
#[cfg(feature = "server")]
mod verifier;

pub(crate) use provider::provider;
#[cfg(feature = "server")]
pub(crate) use {
    advice::{certificate_fault, find_error},
    client_verifier::ClientVerifier,
    verifier::Verifier,
};
