//! Sockets: accepting them, TLS, and the life of a connection.

mod age;
mod buffering;
mod connection;
mod http1;
mod listener;
mod metrics_port;
mod socket;
mod tls;

pub(crate) use buffering::Buffering;
pub(crate) use connection::{Connections, HttpService};
pub(super) use listener::{bind, feed, start_threads};
pub(super) use metrics_port::serve as serve_metrics;
pub(crate) use tls::acceptor as tls_acceptor;
