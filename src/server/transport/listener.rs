//! One acceptor, feeding a single-threaded runtime on each core. A call then never crosses threads.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::connection::Connections;
use crate::server::error::ServeError;
use crate::server::limits::STACK_BYTES;
use crate::server::resources::Quota;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Tasks between two looks at the sockets. A task can take a millisecond, and a new call waits for the next look.
const EVENT_INTERVAL: u32 = 16;

pub(crate) async fn bind(flag: &str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), ServeError> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        bound.map_err(|error| ServeError(format!("cannot listen on {address}: {error}; choose another {flag}")))?;
    Ok((listener, address))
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

/// They run until `stop`. tokio's other scheduler, even with one worker, sends fewer responses in each write.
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
pub(crate) async fn feed(threads: &[Handle], listener: TcpListener, quota: &Quota, connections: Arc<Connections>) {
    loop {
        let (socket, client) = accept(&listener).await;
        // Past the limit the socket closes at once, which clients report as UNAVAILABLE.
        let (Ok(permit), Ok(socket)) = (quota.take(1), socket.into_std()) else { continue };
        let Some(thread) = threads.iter().min_by_key(|thread| thread.metrics().num_alive_tasks()) else { return };
        let connections = connections.clone();
        thread.spawn(async move {
            let _permit = permit;
            if let Err(error) = connections.serve(socket).await {
                tracing::debug!(%client, %error, "a connection ended early");
            }
        });
    }
}
