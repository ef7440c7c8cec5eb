//! The gRPC server.

mod catalog;
mod config;
pub(crate) mod questions;

pub(crate) use config::Config;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::server::{Server, TcpIncoming};

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StartError(String);

/// Serves until SIGTERM or Ctrl-C.
pub(crate) fn serve(config: Config) -> Result<(), StartError> {
    let runtime = tokio::runtime::Runtime::new().map_err(|error| StartError(error.to_string()))?;
    runtime.block_on(listen(config)).map_err(|error| StartError(error.to_string()))
}

async fn listen(config: Config) -> Result<(), Box<dyn std::error::Error>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let incoming = TcpIncoming::bind(config.listen)?;
    let reflection = || {
        tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(crate::wire::DESCRIPTORS)
    };
    eprintln!("listening on {}", incoming.local_addr()?);
    let serving = Server::builder()
        .add_service(tonic_health::server::health_reporter().1)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming(incoming);
    tokio::select! {
        served = serving => Ok(served?),
        _ = terminate.recv() => Ok(()),
        _ = tokio::signal::ctrl_c() => Ok(()),
    }
}
