//! Bounds what a client can make hyper take in, below the level at which it is a call.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

use super::http1::Linger;
use crate::server::limits::MAX_TRANSFER;
use crate::server::resources::ConnectionState;

/// What an HTTP/2 client sends first.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// What is read in one turn on the thread. h2 reads all it can before it hands over any call, so this bounds the
/// calls that pile up inside it, cancelled ones included.
const TURN_BYTES: usize = 16 * 1024;

pub(super) struct Socket<T> {
    inner: T,
    state: Arc<ConnectionState>,
    first_bytes: Vec<u8>,
    /// While the client takes nothing: when to give up, and what has been read from it meanwhile.
    blocked: Option<(Pin<Box<Sleep>>, usize)>,
    linger: Option<Linger>,
}

impl<T> Socket<T> {
    pub(super) fn new(inner: T, state: Arc<ConnectionState>) -> Self {
        Self { inner, state, first_bytes: Vec::new(), blocked: None, linger: None }
    }

    fn after_write<R>(&mut self, cx: &mut Context, outcome: Poll<io::Result<R>>) -> Poll<io::Result<R>> {
        if outcome.is_ready() {
            if self.blocked.take().is_some() {
                cx.waker().wake_by_ref();
            }
            return outcome;
        }
        let (timer, _) = self.blocked.get_or_insert_with(|| (Box::pin(sleep(MAX_TRANSFER)), 0));
        timer.as_mut().poll(cx).map(|()| Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Socket<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        // What a client sends may need a reply, which would pile up. The next write that succeeds wakes the task.
        if self.blocked.as_ref().is_some_and(|(_, read)| *read >= TURN_BYTES) {
            return Poll::Pending;
        }
        if self.state.read_this_turn.load(Relaxed) >= TURN_BYTES {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buffer))?;
        let bytes = &buffer.filled()[before..];
        let missing = PREFACE.len() - self.first_bytes.len();
        self.first_bytes.extend(bytes.iter().take(missing));
        self.state.has_begun.fetch_or(self.first_bytes == PREFACE, Relaxed);
        self.state.read_this_turn.fetch_add(bytes.len(), Relaxed);
        if let Some((_, read)) = &mut self.blocked {
            *read += bytes.len();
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
        let Self { inner, first_bytes, linger, .. } = &mut *self;
        if first_bytes != PREFACE {
            ready!(linger.get_or_insert_with(Linger::begin).poll(inner, cx));
        }
        Poll::Ready(Ok(()))
    }
}
