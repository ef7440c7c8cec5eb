//! Bounds what a client can make hyper take in before any of it is a call that the layers could count.
//!
//! h2 reads all that it can before it hands over a call, and queues a reply to many kinds of frame. So `Socket` gives
//! it a little input in each turn on the thread, and stops giving it any while the client does not read.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::http1::Linger;
use crate::serving::limits::MAX_TRANSFER;
use crate::serving::resources::ConnectionState;

/// What an HTTP/2 client sends first.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// What is read in one turn on the thread. It bounds the calls that pile up inside h2, cancelled ones included.
const TURN_BYTES: usize = 16 * 1024;

pub(super) struct Socket<T> {
    inner: T,
    state: Arc<ConnectionState>,
    /// As many bytes as `PREFACE` has, by which HTTP/2 is recognised.
    first_bytes: Vec<u8>,
    /// Set while a write is waiting for the client to read.
    blocked: Option<BlockedWrite>,
    linger: Option<Linger>,
}

struct BlockedWrite {
    give_up: Pin<Box<Sleep>>,
    bytes_read_meanwhile: usize,
}

impl<T> Socket<T> {
    pub(super) fn new(inner: T, state: Arc<ConnectionState>) -> Self {
        Self { inner, state, first_bytes: Vec::new(), blocked: None, linger: None }
    }

    fn is_http2(&self) -> bool {
        self.first_bytes == PREFACE
    }

    /// Passes on the outcome of a write, or an error if writes have been blocked for too long.
    fn after_write<R>(&mut self, cx: &mut Context, outcome: Poll<io::Result<R>>) -> Poll<io::Result<R>> {
        if outcome.is_ready() {
            // Reading may have stopped for the blocked write, and can go on now.
            if self.blocked.take().is_some() {
                cx.waker().wake_by_ref();
            }
            return outcome;
        }
        let blocked = self
            .blocked
            .get_or_insert_with(|| BlockedWrite { give_up: Box::pin(sleep(MAX_TRANSFER)), bytes_read_meanwhile: 0 });
        ready!(blocked.give_up.as_mut().poll(cx));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Socket<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        // What a client sends may need a reply, which would pile up. The next write that succeeds wakes the task.
        if self.blocked.as_ref().is_some_and(|blocked| blocked.bytes_read_meanwhile >= TURN_BYTES) {
            return Poll::Pending;
        }
        // The turn is over. The task asks for another, which comes after the thread's other tasks.
        if self.state.read_this_turn.load(Relaxed) >= TURN_BYTES {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buffer))?;
        let bytes = &buffer.filled()[before..];
        let missing = PREFACE.len() - self.first_bytes.len();
        self.first_bytes.extend(bytes.iter().take(missing));
        if self.is_http2() {
            self.state.has_begun.store(true, Relaxed);
        }
        self.state.read_this_turn.fetch_add(bytes.len(), Relaxed);
        if let Some(blocked) = &mut self.blocked {
            blocked.bytes_read_meanwhile += bytes.len();
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.inner).poll_write_vectored(cx, slices);
        self.after_write(cx, outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.inner).poll_flush(cx);
        self.after_write(cx, outcome)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        if self.linger.is_none() {
            let outcome = Pin::new(&mut self.inner).poll_shutdown(cx);
            ready!(self.after_write(cx, outcome))?;
        }
        if !self.is_http2() {
            let Self { inner, linger, .. } = &mut *self;
            ready!(linger.get_or_insert_with(Linger::begin).poll(inner, cx));
        }
        Poll::Ready(Ok(()))
    }
}
