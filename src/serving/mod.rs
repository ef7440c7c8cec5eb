//! What `serve` and `proxy` share: ports, TLS, connections, quotas, telemetry, and starting and stopping. None of it
//! knows what is being served.

mod error;
pub(crate) mod grpc;
mod lifecycle;
pub(crate) mod limits;
mod probes;
mod resources;
pub(crate) mod settings;
mod signals;
pub(crate) mod telemetry;
pub(crate) mod transport;

pub(crate) use error::ServeError;
pub(crate) use lifecycle::{Port, run, with_threads};
pub(crate) use probes::health;
pub(crate) use resources::{ConnectionState, Permit, Quota, Shutdown, guarded};
pub(crate) use signals::cancel_when_input_closes;
