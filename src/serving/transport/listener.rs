//! Accepts connections, and gives each to one of the threads that serve them.
//!
//! There is one such thread for each core, with a single-threaded runtime. A connection and its light calls stay on one
//! thread, so hyper can send many responses in one write. On tokio's multi-threaded scheduler a unary call costs nearly
//! twice as much.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::connection::{Connections, HttpService};
use crate::serving::error::ServeError;
use crate::serving::limits::STACK_BYTES;
use crate::serving::resources::Quota;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How many tasks a thread runs before it polls its sockets again. A task can take a millisecond, and new calls wait.
const EVENT_INTERVAL: u32 = 16;

pub(crate) async fn bind(flag: &str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), ServeError> {
    let cannot_listen = |error| ServeError(format!("cannot listen on {address}: {error}; choose another {flag}"));
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let bound_address = listener.local_addr().map_err(cannot_listen)?;
    Ok((listener, bound_address))
}

/// The next socket. After an error, such as a lack of file descriptors, it pauses rather than spin.
pub(super) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!(%error, ?pause, "cannot accept a connection"),
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Starts the threads that serve connections. They run until `stop` is cancelled.
pub(crate) fn start_threads<'a>(scope: &'a Scope<'a, '_>, stop: &CancellationToken) -> io::Result<Vec<Handle>> {
    let start = |_| {
        let runtime = Builder::new_current_thread().enable_all().event_interval(EVENT_INTERVAL).build()?;
        let handle = runtime.handle().clone();
        let stopped = stop.clone().cancelled_owned();
        thread::Builder::new().name("connections".into()).stack_size(STACK_BYTES).spawn_scoped(scope, || {
            runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        Ok(handle)
    };
    (0..thread::available_parallelism().map_or(1, usize::from)).map(start).collect()
}

/// Hands each connection to the least busy thread. Dropping the future closes the listener.
pub(crate) async fn feed<S: HttpService>(
    threads: &[(&Handle, Arc<Connections<S>>)],
    listener: TcpListener,
    quota: &Quota,
) {
    loop {
        let (socket, client) = accept(&listener).await;
        // Past the limit the socket closes at once, which clients report as UNAVAILABLE.
        let Ok(permit) = quota.take(1) else { continue };
        // The socket leaves this runtime, to be registered with the thread's own.
        let Ok(socket) = socket.into_std() else { continue };
        let least_busy = threads.iter().min_by_key(|(thread, _)| thread.metrics().num_alive_tasks());
        let Some((thread, connections)) = least_busy else { return };
        let connections = connections.clone();
        thread.spawn(async move {
            let _permit = permit;
            if let Err(error) = connections.serve(socket).await {
                tracing::debug!(%client, %error, "a connection ended early");
            }
        });
    }
}
