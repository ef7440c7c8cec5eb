//! One acceptor, feeding a single-threaded runtime on each core. A call then never crosses threads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use super::{Settings, connection};
use crate::server::{STACK_BYTES, Shared, StartError};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Tasks between two looks at the sockets. A task can take a millisecond, and a new call waits for the next look.
const EVENT_INTERVAL: u32 = 16;

pub(in crate::server) async fn bind(flag: &str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), StartError> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        bound.map_err(|error| StartError(format!("cannot listen on {address}: {error}; choose another {flag}")))?;
    Ok((listener, address))
}

/// The next socket. After an error, such as a lack of file descriptors, it pauses rather than spin.
pub(in crate::server) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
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
pub(in crate::server) struct Threads {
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
    pub(in crate::server) fn start() -> std::io::Result<Self> {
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
    pub(in crate::server) async fn feed(&self, listener: TcpListener, settings: Settings, server: Arc<Shared>) {
        loop {
            let (socket, client) = accept(&listener).await;
            // Past the limit the socket closes at once, which clients report as UNAVAILABLE.
            let (Ok(share), Ok(socket)) = (server.connections.take(1), socket.into_std()) else { continue };
            let serving = connection::serve(socket, settings.clone(), server.clone());
            if let Some(runtime) = self.runtimes.iter().min_by_key(|runtime| runtime.metrics().num_alive_tasks()) {
                runtime.spawn(async move {
                    let _share = share;
                    if let Err(error) = serving.await {
                        tracing::debug!(%client, %error, "a connection ended early");
                    }
                });
            }
        }
    }
}
