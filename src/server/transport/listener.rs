//! One acceptor, feeding a single-threaded runtime on each core. A call then never crosses threads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};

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

/// A runtime of one thread for each core.
pub(crate) fn start_threads() -> std::io::Result<Vec<Runtime>> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("connections").thread_stack_size(STACK_BYTES);
    builder.enable_all().event_interval(EVENT_INTERVAL);
    (0..std::thread::available_parallelism().map_or(1, usize::from)).map(|_| builder.build()).collect()
}

/// Hands each connection to the least busy thread. Dropping the future closes the listener.
pub(crate) async fn feed(threads: &[Runtime], listener: TcpListener, quota: &Quota, connections: Arc<Connections>) {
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
