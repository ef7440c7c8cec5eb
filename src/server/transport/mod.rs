//! Sockets: accepting them, TLS, and the life of a connection.

mod age;
mod connection;
mod http1;
mod listener;
mod metrics_port;
mod socket;
mod tls;

pub(super) use connection::Connections;
pub(super) use listener::{bind, feed, start_threads};
pub(super) use metrics_port::serve as serve_metrics;
pub(super) use tls::acceptor as tls_acceptor;
