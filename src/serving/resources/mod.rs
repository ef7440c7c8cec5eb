//! What calls share and compete for: bounded amounts, their connection, and the time until the process stops.

mod connection;
mod guard;
mod quota;
mod shutdown;

pub(crate) use connection::ConnectionState;
pub(crate) use guard::guarded;
pub(crate) use quota::{Permit, Quota};
pub(crate) use shutdown::Shutdown;
