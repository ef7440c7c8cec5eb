//! One connection, from its handshakes to its close.

use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use super::socket::{Progress, Socket};
use super::tls;
use crate::server::limits::{KEEPALIVE, MAX_CALLS_PER_CONNECTION, MAX_HANDSHAKE, MAX_HEADER_BYTES};
use crate::server::resources::ConnectionState;
use crate::server::stack::Stack;

/// What a stream buffers for a slow reader before it stops answering.
const SEND_BUFFER_BYTES: usize = 32 * 1024;
/// What a call may send ahead of the server's reading. A stream whose caller has stopped reading keeps its window
/// full, so the connection's must be larger, or the other calls on it could send nothing.
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
const CONNECTION_WINDOW_BYTES: u32 = 16 * STREAM_WINDOW_BYTES;
/// More cancelled calls than `Socket` reads in one turn.
const MAX_UNSEEN_RESETS: usize = 4096;
const READER_CHECK: Duration = Duration::from_secs(5);
/// A client that holds calls back refills its connection in bursts, which we may answer as fast as we read them.
/// So it is known by this many calls, open or new, between two checks.
const CROWD: usize = MAX_CALLS_PER_CONNECTION as usize / 2;
const CROWD_CHECK: Duration = Duration::from_millis(250);
/// A shorter lull may be a client that is too busy to send what it holds.
const SHORTEST_LULL: Duration = Duration::from_secs(5);
/// How long a connection with no calls has, in a drain, to say that it sent none meanwhile.
const IDLE_DRAIN: Duration = Duration::from_secs(1);

/// How connections are served.
pub(crate) struct Connections {
    pub(crate) stack: Stack,
    pub(crate) tls: Option<TlsAcceptor>,
    /// Zero for none.
    pub(crate) max_age: Duration,
    pub(crate) draining: CancellationToken,
}

impl Connections {
    pub(crate) async fn serve(&self, socket: std::net::TcpStream) -> Result<(), BoxError> {
        let handshake_end = Instant::now() + MAX_HANDSHAKE;
        // Without this, the last part of a response waits 40 ms for an acknowledgement.
        socket.set_nodelay(true)?;
        // HTTP/1 has no ping by which to notice that the reader of a quiet stream has vanished.
        SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
        let socket = TcpStream::from_std(socket)?;
        let Some(acceptor) = &self.tls else { return self.speak_http(socket, handshake_end).await };
        match self.draining.run_until_cancelled(timeout_at(handshake_end, tls::accept(acceptor, socket))).await {
            Some(stream) => self.speak_http(stream??, handshake_end).await,
            None => Ok(()),
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        handshake_end: Instant,
    ) -> Result<(), BoxError> {
        let (state, progress) = (Arc::<ConnectionState>::default(), Arc::<Progress>::default());
        let (http, socket) = (http_settings(), TokioIo::new(Socket::new(stream, progress.clone(), state.clone())));
        let mut connection = pin!(http.serve_connection(socket, self.stack.service(state.clone())));
        let mut neglect = pin!(async {
            sleep_until(handshake_end).await;
            if !progress.is_http2() && state.calls_begun() == 0 {
                return "the client did not begin HTTP in time";
            }
            while !state.has_stopped_reading() {
                sleep(READER_CHECK).await;
            }
            "the client stopped reading its responses"
        });
        tokio::select! {
            biased;
            ended = in_turns(connection.as_mut(), &progress) => return ended,
            cause = &mut neglect => return Err(cause.into()),
            () = self.draining.cancelled() => {}
            () = old_age(self.max_age, &state), if !self.max_age.is_zero() => {}
        }
        // The client takes new calls elsewhere. Those that are open go on.
        connection.as_mut().graceful_shutdown();
        let idle_in_drain = async {
            self.draining.cancelled().await;
            loop {
                let was_idle = state.is_idle();
                sleep(IDLE_DRAIN).await;
                if was_idle && state.is_idle() {
                    break;
                }
            }
        };
        tokio::select! {
            ended = in_turns(connection, &progress) => ended,
            cause = neglect => Err(cause.into()),
            () = idle_in_drain => Ok(()),
        }
    }
}

fn http_settings() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        // This runs from the end of the last response, so it also closes a connection that is idle.
        .header_read_timeout(2 * KEEPALIVE)
        .max_buf_size(MAX_HEADER_BYTES as usize)
        // Otherwise a response may be copied, and then no longer counts against the buffers.
        .writev(true);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE)
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        // Calls that time out must not cost their connection its life. `Socket` bounds the memory that these two
        // limits would: it reads little at a time, and nothing from a client that does not read.
        .max_pending_accept_reset_streams(MAX_UNSEEN_RESETS)
        .max_local_error_reset_streams(None)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        .auto_date_header(false);
    builder
}

async fn in_turns<F: Future>(mut connection: Pin<&mut F>, progress: &Progress) -> F::Output {
    poll_fn(|cx| {
        progress.start_turn();
        connection.as_mut().poll(cx)
    })
    .await
}

/// Returns when the client should be asked to reconnect.
async fn old_age(max_age: Duration, state: &ConnectionState) {
    // Within a tenth either way, so that clients that connected together do not reconnect together.
    let age = max_age * (900 + (RandomState::new().hash_one(()) % 200) as u32) / 1000;
    let start = Instant::now();
    let mut last_crowd = start;
    while state.may_lose_queued_calls() && last_crowd.elapsed() < age.max(SHORTEST_LULL) {
        let ended = state.calls_ended();
        sleep(CROWD_CHECK).await;
        if state.calls_begun() - ended >= CROWD {
            last_crowd = Instant::now();
        }
    }
    sleep_until(start + age).await;
}
