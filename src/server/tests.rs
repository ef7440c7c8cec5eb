//! What cannot be brought about, or seen, from outside the process.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use super::hosts::AllowedHosts;
use super::resources::Shutdown;
use super::stack::Stack;
use super::telemetry::Metrics;
use super::web;
use crate::serving::transport::{Buffering, Connections};
use crate::wire::pb::tensor_service_client::TensorServiceClient;
use crate::wire::{Failure, pb};

type Handler = dyn Fn(http::Request<Body>) -> BoxFuture<'static, Body> + Send + Sync;

/// Takes the place of TensorService, below the whole stack.
#[derive(Clone)]
struct StandIn(Arc<Handler>);

impl tonic::server::NamedService for StandIn {
    const NAME: &str = pb::tensor_service_server::SERVICE_NAME;
}

impl tower::Service<http::Request<Body>> for StandIn {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let body = self.0(request);
        Box::pin(async { Ok(http::Response::new(body.await)) })
    }
}

/// The only connection to a server with this handler, and the server's end of it.
async fn connect(
    handler: impl Fn(http::Request<Body>) -> BoxFuture<'static, Body> + Send + Sync + 'static,
) -> (TensorServiceClient<Channel>, std::net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr().unwrap())).unwrap();
    let accept = async {
        let socket = listener.accept().await.unwrap().0.into_std().unwrap();
        let routes = Routes::new(StandIn(Arc::new(handler)));
        let metrics = Arc::new(Metrics::new(false));
        let stack = Stack::new(None, AllowedHosts::Any, metrics, Shutdown::default());
        let site = web::Site { hosts: AllowedHosts::Any, has_tls: false, needs_token: false, needs_certificate: false };
        let router = web::router(stack, routes, web::AllowedOrigins::default(), site);
        let draining = stack.shutdown.draining.clone();
        let connections = Connections {
            service: router,
            buffering: Buffering::MESSAGES,
            draining,
            tls: None,
            max_age: Duration::ZERO,
        };
        let served = socket.try_clone().unwrap();
        tokio::spawn(async move { connections.serve(served).await });
        socket
    };
    let (channel, socket) = tokio::join!(endpoint.connect(), accept);
    (TensorServiceClient::new(channel.unwrap()), socket)
}

/// Reads a message, which takes the call to the thread that it belongs on, and panics there.
fn faulty(mut request: http::Request<Body>) -> BoxFuture<'static, Body> {
    let is_stream = request.uri().path().ends_with("StreamQuery");
    let fault = async move {
        request.body_mut().frame().await;
        panic!("on purpose")
    };
    Box::pin(async move {
        let frames = stream::once(fault).map(|()| Err::<Frame<bytes::Bytes>, _>(Status::ok("")));
        let mut body = Body::new(StreamBody::new(frames));
        if !is_stream {
            body.frame().await;
        }
        body
    })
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
    let (mut client, _) = connect(faulty).await;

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
    let (mut client, socket) = connect(faulty).await;
    // An answer shows that the connection is being served.
    assert_internal(client.query(pb::QueryRequest::default()).await.unwrap_err());
    assert!(socket.nodelay().unwrap());
}

#[tokio::test]
async fn a_handler_can_tell_a_stream_that_broke_off_from_one_that_ended() {
    let (sender, mut seen) = mpsc::unbounded_channel();
    let (mut client, socket) = connect(move |request| {
        let sender = sender.clone();
        let decoder = tonic_prost::ProstDecoder::new(Default::default());
        let mut requests =
            tonic::Streaming::<pb::StreamQueryRequest>::new_request(decoder, request.into_body(), None, None);
        // On a task of its own, since hyper drops the call's.
        tokio::spawn(async move {
            for _ in 0..2 {
                sender.send(requests.message().await).unwrap();
            }
        });
        Box::pin(async { Body::new(StreamBody::new(stream::pending::<Result<Frame<bytes::Bytes>, Status>>())) })
    })
    .await;
    let requests = stream::iter([pb::StreamQueryRequest::default()]).chain(stream::pending());
    let _responses = client.stream_query(requests).await.unwrap();
    assert!(seen.recv().await.unwrap().unwrap().is_some());
    socket.shutdown(std::net::Shutdown::Both).unwrap();
    assert_eq!(seen.recv().await.unwrap().unwrap_err().code(), Code::Aborted);
}
