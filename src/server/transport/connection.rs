//! One connection, from its handshakes to its close.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use http_body_util::BodyExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tonic::body::Body;
use tonic::service::Routes;
use tower::BoxError;

use super::socket::Socket;
use super::{age, http1};
use crate::server::limits::{KEEPALIVE, MAX_CALLS_PER_CONNECTION, MAX_HANDSHAKE, MAX_HEADER_BYTES};
use crate::server::resources::ConnectionState;
use crate::server::stack::Stack;
use crate::server::web;

/// What a stream buffers for a slow reader before it stops answering.
const SEND_BUFFER_BYTES: usize = 32 * 1024;
/// What a call may send ahead of the server's reading. A stream whose caller has stopped reading keeps its window
/// full, so the connection's must be larger, or the other calls on it could send nothing.
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
const CONNECTION_WINDOW_BYTES: u32 = 16 * STREAM_WINDOW_BYTES;
/// More cancelled calls than `Socket` reads in one turn.
const MAX_UNSEEN_RESETS: usize = 4096;
/// How long a connection with no calls has, in a drain, to say that it sent none meanwhile.
const IDLE_DRAIN: Duration = Duration::from_secs(1);

/// How connections are served.
pub(crate) struct Connections {
    pub(crate) stack: &'static Stack,
    pub(crate) routes: Routes,
    pub(crate) origins: web::AllowedOrigins,
    pub(crate) tls: Option<tokio_rustls::TlsAcceptor>,
    /// Zero for none.
    pub(crate) max_age: Duration,
}

impl Connections {
    pub(crate) async fn serve(&self, socket: std::net::TcpStream) -> Result<(), BoxError> {
        let mut socket = tokio::net::TcpStream::from_std(socket)?;
        let handshake_end = Instant::now() + MAX_HANDSHAKE;
        // Without this, the last part of a response waits 40 ms for an acknowledgement.
        socket.set_nodelay(true)?;
        http1::keep_alive(&socket)?;
        let Some(acceptor) = &self.tls else { return self.speak_http(socket, handshake_end).await };
        let handshake = async {
            http1::refuse_plain_text(&mut socket).await?;
            acceptor.accept(socket).await
        };
        match self.stack.shutdown.draining.run_until_cancelled(timeout_at(handshake_end, handshake)).await {
            Some(stream) => self.speak_http(stream??, handshake_end).await,
            None => Ok(()),
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        handshake_end: Instant,
    ) -> Result<(), BoxError> {
        let state = Arc::<ConnectionState>::default();
        let draining = self.stack.shutdown.draining.child_token();
        let http = http_settings();
        let traffic = age::Traffic::default();
        let stack = web::in_front_of(self.stack.service(self.routes.clone()), self.stack, self.origins.clone());
        let service = service_fn(|mut request| {
            state.has_begun.store(true, Relaxed);
            let is_last = traffic.note_call(&request);
            request.extensions_mut().insert(state.clone());
            let open = state.open_calls.token();
            let responding = stack.run(request.map(Body::new));
            // The call is open until its response's body is dropped, so the body's closure owns the token.
            let keep_open = |body: Body| body.inspect_frame(move |_| _ = &open);
            responding.map_ok(move |response| http1::close_if(is_last, response).map(keep_open))
        });
        let mut connection = pin!(http.serve_connection(TokioIo::new(Socket::new(stream, state.clone())), service));
        let mut retirement =
            pin!(draining.run_until_cancelled(traffic.old_age(self.max_age, &state.open_calls)).fuse());
        let serving = poll_fn(|cx| {
            state.read_this_turn.store(0, Relaxed);
            // First, since HTTP/1 would shut down on a request that has come and is unread.
            let progress = connection.poll_unpin(cx);
            if progress.is_pending() && retirement.poll_unpin(cx).is_ready() {
                // The client takes new calls elsewhere. Those that are open go on.
                connection.as_mut().graceful_shutdown();
                return connection.poll_unpin(cx);
            }
            progress
        });
        let began_in_time = sleep_until(handshake_end).map(|()| state.has_begun.load(Relaxed));
        tokio::select! {
            biased;
            ended = serving => ended,
            false = began_in_time => Err("the client did not begin HTTP in time".into()),
            () = state.stopped_reading.notified() => Err("the client stopped reading its responses".into()),
            () = draining.cancelled().then(|()| stays_idle(&state)) => Ok(()),
        }
    }
}

async fn stays_idle(state: &ConnectionState) {
    let is_idle = || state.open_calls.is_empty() && state.unread_responses.is_empty();
    loop {
        let was_idle = is_idle();
        sleep(IDLE_DRAIN).await;
        if was_idle && is_idle() {
            return;
        }
    }
}

fn http_settings() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    http1::configure(&mut builder);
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
