//! Sockets: accepting them, TLS, and the life of a connection.

mod connection;
mod listener;
mod peer;
mod tls;

pub(super) use connection::Settings;
#[cfg(test)]
pub(super) use connection::serve as serve_connection;
pub(super) use listener::{Threads, accept, bind};
pub(super) use peer::Peer;
pub(super) use tls::acceptor as tls_acceptor;
