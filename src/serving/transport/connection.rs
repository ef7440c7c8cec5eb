//! One connection, from its handshakes to its close.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::response::Response;
use futures_util::{FutureExt, TryFutureExt};
use http::{Request, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use tower::{BoxError, Service, ServiceExt};

use super::age::Retirement;
use super::buffering::Buffering;
use super::http1;
use super::socket::Socket;
use crate::serving::limits::{KEEPALIVE, MAX_CALLS_PER_CONNECTION, MAX_HANDSHAKE, MAX_HEADER_BYTES};
use crate::serving::resources::ConnectionState;

/// h2 closes a connection that has this many cancelled calls that the server has not seen yet. It is more than fit in
/// what `Socket` reads in one turn, so that never happens.
const MAX_UNSEEN_RESETS: usize = 4096;
/// In a drain, a connection with no calls is closed after this long, even if its client has not acknowledged GOAWAY.
const IDLE_DRAIN: Duration = Duration::from_secs(1);

/// What answers the requests of a connection, such as axum's router.
pub(crate) trait HttpService:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + Sync + 'static
{
}

impl<S> HttpService for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// How connections are served.
pub(crate) struct Connections<S> {
    pub(crate) service: S,
    pub(crate) buffering: Buffering,
    pub(crate) draining: CancellationToken,
    pub(crate) tls: Option<tokio_rustls::TlsAcceptor>,
    /// Zero for none.
    pub(crate) max_age: Duration,
}

impl<S: HttpService> Connections<S> {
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
        let Some(in_time) = self.draining.run_until_cancelled(timeout_at(handshake_end, handshake)).await else {
            return Ok(());
        };
        let stream = in_time??;
        self.speak_http(stream, handshake_end).await
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
        handshake_end: Instant,
    ) -> Result<(), BoxError> {
        let state = Arc::<ConnectionState>::default();
        let retirement = Retirement::after(self.max_age);
        let is_http1 = AtomicBool::new(false);
        let service = service_fn(|mut request: Request<Incoming>| {
            state.has_begun.store(true, Relaxed);
            is_http1.store(request.version() != Version::HTTP_2, Relaxed);
            let is_last_response = is_http1.load(Relaxed) && retirement.is_due();
            request.extensions_mut().insert(state.clone());
            let open_call = state.open_calls.token();
            self.service.clone().oneshot(request).map_ok(move |mut response| {
                if is_last_response {
                    http1::close_after(&mut response);
                }
                // The call is open until its response's body is dropped, so the body owns the token.
                response.map(|body| {
                    body.inspect_frame(move |_| {
                        let _owned = &open_call;
                    })
                })
            })
        });
        let http = http_settings(self.buffering);
        let mut connection = pin!(http.serve_connection(TokioIo::new(Socket::new(stream, state.clone())), service));

        // A token of its own, since polling one takes a lock that all connections would otherwise share.
        let draining = self.draining.child_token();
        let too_old = async {
            retirement.wait().await;
            // HTTP/1 has no GOAWAY, and closing between two calls would lose a request that is on its way. So its next
            // response closes it instead.
            if is_http1.load(Relaxed) {
                std::future::pending().await
            }
        };
        let mut should_wind_down = pin!(draining.run_until_cancelled(too_old).fuse());
        let serving = poll_fn(|cx| {
            state.read_this_turn.store(0, Relaxed);
            // The connection is polled first, or HTTP/1 could shut down with a request that has arrived still unread.
            let progress = connection.poll_unpin(cx);
            if progress.is_pending() && should_wind_down.poll_unpin(cx).is_ready() {
                // The client takes new calls elsewhere. Open calls go on.
                connection.as_mut().graceful_shutdown();
                return connection.poll_unpin(cx);
            }
            progress
        });
        let began_in_time = sleep_until(handshake_end).map(|()| state.has_begun.load(Relaxed));
        let idle_in_drain = async {
            draining.cancelled().await;
            stays_idle(&state).await;
        };
        tokio::select! {
            biased;
            ended = serving => ended,
            false = began_in_time => Err("the client did not begin HTTP in time".into()),
            () = state.stopped_reading.notified() => Err("the client stopped reading its responses".into()),
            () = idle_in_drain => Ok(()),
        }
    }
}

/// Returns once the connection has been idle at two checks in a row.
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

fn http_settings(buffering: Buffering) -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    http1::configure(&mut builder, buffering.http1_bytes);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE)
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        // h2's defaults for these two close a connection on which many calls time out, which fails its other calls.
        // They exist to bound memory, and `Socket` does that instead.
        .max_pending_accept_reset_streams(MAX_UNSEEN_RESETS)
        .max_local_error_reset_streams(None)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_stream_window_size(buffering.stream_window_bytes)
        .initial_connection_window_size(buffering.connection_window_bytes())
        .max_send_buf_size(buffering.send_bytes)
        .auto_date_header(false);
    builder
}
