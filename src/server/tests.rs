//! What cannot be brought about, or seen, from outside the process.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use super::transport::{Settings, serve_connection};
use super::{Metrics, Routes, Shared};
use crate::wire::pb::tensor_service_client::TensorServiceClient;
use crate::wire::{Failure, pb};

/// A TensorService whose every handler panics.
#[derive(Clone)]
struct Faulty;

impl tonic::server::NamedService for Faulty {
    const NAME: &str = pb::tensor_service_server::SERVICE_NAME;
}

impl<R> tower::Service<R> for Faulty {
    type Response = http::Response<tonic::body::Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: R) -> Self::Future {
        Box::pin(async { panic!("on purpose") })
    }
}

/// The only connection to a faulty server, and the server's end of it.
async fn connect() -> (TensorServiceClient<Channel>, std::net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr().unwrap())).unwrap();
    let accept = async {
        let socket = listener.accept().await.unwrap().0.into_std().unwrap();
        let server = Shared::new(Routes::default().with(Faulty), None, 1, Arc::new(Metrics::new(false)));
        let settings = Settings { tls: None, max_age: Duration::ZERO };
        tokio::spawn(serve_connection(socket.try_clone().unwrap(), settings, server));
        socket
    };
    let (channel, socket) = tokio::join!(endpoint.connect(), accept);
    (TensorServiceClient::new(channel.unwrap()), socket)
}

#[track_caller]
fn assert_internal(status: Status) {
    assert_eq!((status.code(), Failure::from_status(&status).reason()), (Code::Internal, pb::Reason::Internal));
}

#[tokio::test]
async fn a_panic_is_internal_and_logged_in_a_handler_on_a_worker_and_in_a_stream() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let _subscriber =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish());
    let (mut client, _) = connect().await;

    assert_internal(client.describe(pb::DescribeRequest::default()).await.unwrap_err());
    assert_internal(client.create_tensor(pb::CreateTensorRequest::default()).await.unwrap_err());
    let mut stream = client.stream_query(tokio_stream::once(pb::StreamQueryRequest::default())).await.unwrap();
    assert_internal(stream.get_mut().message().await.unwrap_err());

    let log = std::fs::read_to_string(log.path()).unwrap();
    for method in ["Describe", "CreateTensor", "StreamQuery"] {
        assert!(log.lines().any(|line| line.contains("ERROR") && line.contains(method)), "{log}");
    }
}

#[tokio::test]
async fn accepted_sockets_send_without_delay() {
    let (mut client, socket) = connect().await;
    // A refusal shows that the connection is being served.
    let questions = vec![pb::Question::default(); super::questions::MAX_QUESTIONS + 1];
    assert_eq!(client.query(pb::QueryRequest { questions }).await.unwrap_err().code(), Code::InvalidArgument);
    assert!(socket.nodelay().unwrap());
}
