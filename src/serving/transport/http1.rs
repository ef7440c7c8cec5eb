//! What only HTTP/1 connections need.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Response};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use hyper_util::server::conn::auto;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use crate::serving::limits::KEEPALIVE;

const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nthis port uses TLS; write https://\n";
/// How long a closing connection discards an upload that was refused.
const LINGER: Duration = Duration::from_secs(2);

pub(super) fn configure(builder: &mut auto::Builder<TokioExecutor>, buffer_bytes: usize) {
    builder
        .http1()
        .timer(TokioTimer::new())
        // This runs from the end of the last response, so it also closes a connection that is idle.
        .header_read_timeout(2 * KEEPALIVE)
        .max_buf_size(buffer_bytes)
        // Otherwise a response may be copied, and then no longer counts against the buffers.
        .writev(true);
}

/// HTTP/1 has no ping by which to notice that the reader of a quiet stream has vanished.
pub(super) fn keep_alive(socket: &TcpStream) -> io::Result<()> {
    SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))
}

/// Tells the client not to use the connection again. hyper then closes it after this response.
pub(super) fn close_after<B>(response: &mut Response<B>) {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
}

/// Answers a plain HTTP/1 request on a TLS port with a plain 400. curl would report a TLS alert as "HTTP/0.9".
pub(super) async fn refuse_plain_text(socket: &mut TcpStream) -> io::Result<()> {
    let mut start = [0; 3];
    socket.peek(&mut start).await?;
    // HTTP/1 begins with a method, such as GET. So does plain HTTP/2, with PRI, but it could not read our answer.
    let is_http1 = start.iter().all(u8::is_ascii_uppercase) && start != *b"PRI";
    if !is_http1 {
        return Ok(());
    }
    socket.write_all(USE_HTTPS).await?;
    socket.shutdown().await?;
    // Closing on unread bytes would reset the connection, and lose the answer.
    tokio::io::copy(socket, &mut tokio::io::sink()).await?;
    Err(io::Error::other("the client did not use TLS"))
}

/// Discards input after the last response. Closing on unread bytes would reset the connection, and lose a refusal.
pub(super) struct Linger(Pin<Box<Sleep>>);

impl Linger {
    pub(super) fn begin() -> Self {
        Self(Box::pin(sleep(LINGER)))
    }

    /// Ready once the client has closed its side, or the time is up.
    pub(super) fn poll(&mut self, socket: &mut (impl AsyncRead + Unpin), cx: &mut Context) -> Poll<()> {
        let mut discarded = [0; 4096];
        while self.0.as_mut().poll(cx).is_pending() {
            let mut buffer = ReadBuf::new(&mut discarded);
            if ready!(Pin::new(&mut *socket).poll_read(cx, &mut buffer)).is_err() || buffer.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(())
    }
}
