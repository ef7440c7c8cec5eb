//! One acceptor, feeding a single-threaded runtime on each core. A call then never crosses threads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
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

/// The connections' threads, which end on drop.
pub(crate) struct Threads {
    runtimes: Vec<Handle>,
    running: Vec<JoinHandle<()>>,
    stop: CancellationToken,
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop.cancel();
        self.running.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Threads {
    pub(crate) fn start() -> std::io::Result<Self> {
        let mut threads = Self { runtimes: Vec::new(), running: Vec::new(), stop: CancellationToken::new() };
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let runtime = Builder::new_current_thread().enable_all().event_interval(EVENT_INTERVAL).build()?;
            threads.runtimes.push(runtime.handle().clone());
            let stopped = threads.stop.clone().cancelled_owned();
            let thread = std::thread::Builder::new().name("connections".into()).stack_size(STACK_BYTES);
            threads.running.push(thread.spawn(move || {
                runtime.block_on(stopped);
                runtime.shutdown_background();
            })?);
        }
        Ok(threads)
    }

    /// Hands each connection to the least busy thread. Dropping the future closes the listener.
    pub(crate) async fn feed(&self, listener: TcpListener, quota: &Quota, connections: Arc<Connections>) {
        loop {
            let (socket, client) = accept(&listener).await;
            // Past the limit the socket closes at once, which clients report as UNAVAILABLE.
            let (Ok(permit), Ok(socket)) = (quota.take(1), socket.into_std()) else { continue };
            let connections = connections.clone();
            if let Some(runtime) = self.runtimes.iter().min_by_key(|runtime| runtime.metrics().num_alive_tasks()) {
                runtime.spawn(async move {
                    let _permit = permit;
                    if let Err(error) = connections.serve(socket).await {
                        tracing::debug!(%client, %error, "a connection ended early");
                    }
                });
            }
        }
    }
}
