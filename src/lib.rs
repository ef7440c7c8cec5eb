//! Everything about a tensor except its data.

mod engine;

#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "server")]
mod formats;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod wire;

#[cfg(feature = "server")]
pub use cli::run;
