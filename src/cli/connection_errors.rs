//! Says why a server could not be reached, and what to try.

use std::error;
use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use tonic::{Code, ConnectError, Status};

use super::error::Error;
use crate::tls;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// For a server that has answered before.
pub(super) fn lost(url: &str, status: &Status) -> Error {
    Error::unanswered(Code::Unavailable, format!("lost the connection to the server at {url}: {}", root_cause(status)))
        .hint("it may have stopped or restarted; try again")
}

pub(super) fn unreachable(url: &str, status: &Status) -> Error {
    let tls_error = tls::find_error(status);
    let certificate_fault = tls_error.and_then(|error| tls::certificate_fault(error, "--tls-ca", "--tls-server-name"));
    let (cause, hint) = certificate_fault.unwrap_or_else(|| {
        let hint = match (tls_error, url.starts_with("https://")) {
            (Some(rustls::Error::InvalidMessage(_)), _) => "the server does not use TLS; write http://",
            (None, _) if is_caused_by::<ConnectError>(status) => {
                "start one with `tensormeta serve`, or name another with --server"
            }
            (_, true) => {
                "it may have stopped, or it may want a certificate from its authority in --tls-cert and --tls-key"
            }
            (_, false) if first_byte_of_answer(url) == Some(TLS_ALERT) => "the server uses TLS; write https://",
            (_, false) => "it closed the connection, so it may have stopped or have too many; try again",
        };
        (root_cause(status), hint.into())
    });
    Error::unanswered(Code::Unavailable, format!("cannot reach the server at {url}: {cause}")).hint(hint)
}

pub(super) fn root_cause(error: &dyn error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn is_caused_by<E: error::Error + 'static>(error: &(dyn error::Error + 'static)) -> bool {
    error.is::<E>() || error.source().is_some_and(is_caused_by::<E>)
}

/// How a server that uses TLS answers plain text. To HTTP/2 it looks the same as one that has gone away.
const TLS_ALERT: u8 = 21;

fn first_byte_of_answer(url: &str) -> Option<u8> {
    let uri: http::Uri = url.parse().ok()?;
    let mut addresses = format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(80)).to_socket_addrs().ok()?;
    let mut socket = addresses.find_map(|address| TcpStream::connect_timeout(&address, PROBE_TIMEOUT).ok())?;
    socket.set_read_timeout(Some(PROBE_TIMEOUT)).ok()?;
    socket.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").ok()?;
    let mut first = [0];
    socket.read_exact(&mut first).ok().map(|()| first[0])
}
