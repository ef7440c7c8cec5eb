//! One connection, from its handshakes to its close.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tower::Service;

use super::Peer;
use crate::server::limits::{KEEPALIVE, MAX_CALLS_PER_CONNECTION, MAX_HANDSHAKE, MAX_HEADER_BYTES};
use crate::server::{Shared, stack};

/// What an HTTP/2 client sends first. hyper's keepalive starts only after it.
const PREFACE_BYTES: usize = 24;
/// What a stream buffers for a slow reader before it stops answering.
const SEND_BUFFER_BYTES: usize = 32 * 1024;
/// What a call may send ahead of the server's reading. A stream whose caller has stopped reading keeps its window
/// full, so the connection's must be larger, or the other calls on it could send nothing.
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
const CONNECTION_WINDOW_BYTES: u32 = 16 * STREAM_WINDOW_BYTES;
const READER_CHECK: Duration = Duration::from_secs(5);
/// How long a connection with no calls has, in a drain, to say that it sent none meanwhile.
const IDLE_DRAIN: Duration = Duration::from_secs(1);

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(in crate::server) struct Settings {
    pub(in crate::server) tls: Option<TlsAcceptor>,
    /// Zero for none.
    pub(in crate::server) max_age: Duration,
}

pub(in crate::server) async fn serve(
    socket: std::net::TcpStream,
    settings: Settings,
    server: Arc<Shared>,
) -> Result<(), Error> {
    let handshake_end = Instant::now() + MAX_HANDSHAKE;
    // Without this, the last part of a response waits 40 ms for an acknowledgement.
    socket.set_nodelay(true)?;
    let socket = TcpStream::from_std(socket)?;
    match settings.tls {
        None => speak_http2(socket, handshake_end, settings.max_age, Peer::new(server)).await,
        Some(tls) => {
            let handshake = server.draining.run_until_cancelled(timeout_at(handshake_end, tls.accept(socket)));
            let Some(stream) = handshake.await else { return Ok(()) };
            speak_http2(stream??, handshake_end, settings.max_age, Peer::new(server)).await
        }
    }
}

async fn speak_http2(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handshake_end: Instant,
    max_age: Duration,
    peer: Arc<Peer>,
) -> Result<(), Error> {
    let received = AtomicUsize::new(0);
    let stream = InspectReader::new(stream, |bytes| {
        received.store(received.load(Relaxed).saturating_add(bytes.len()), Relaxed);
    });
    let service = stack::build(peer.clone());
    let mut connection = pin!(
        http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE)
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
            // A client may cancel every call that it has open, as when their deadlines pass together.
            .max_pending_accept_reset_streams(MAX_CALLS_PER_CONNECTION as usize)
            .max_header_list_size(MAX_HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_send_buf_size(SEND_BUFFER_BYTES)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), hyper::service::service_fn(|call| service.clone().call(call)))
    );
    let mut neglect = pin!(async {
        sleep_until(handshake_end).await;
        if received.load(Relaxed) < PREFACE_BYTES {
            return "the client did not begin HTTP/2 in time";
        }
        while !peer.has_stopped_reading() {
            sleep(READER_CHECK).await;
        }
        "the client stopped reading its responses"
    });

    let draining = &peer.server.draining;
    tokio::select! {
        biased;
        ended = &mut connection => return Ok(ended?),
        cause = &mut neglect => return Err(cause.into()),
        () = draining.cancelled() => {}
        () = sleep(jittered(max_age)), if !max_age.is_zero() => {}
    }
    // The client takes new calls elsewhere. Those that are open go on.
    connection.as_mut().graceful_shutdown();
    let idle_in_drain = async {
        draining.cancelled().await;
        loop {
            let was_idle = peer.is_idle();
            sleep(IDLE_DRAIN).await;
            if was_idle && peer.is_idle() {
                break;
            }
        }
    };
    tokio::select! {
        ended = connection => Ok(ended?),
        cause = neglect => Err(cause.into()),
        () = idle_in_drain => Ok(()),
    }
}

/// Within a tenth either way, so that clients that connected together do not reconnect together.
fn jittered(age: Duration) -> Duration {
    age * (900 + (RandomState::new().hash_one(()) % 200) as u32) / 1000
}
