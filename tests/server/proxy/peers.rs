//! The two ends of a call: a server that hands each request to the test, and bodies that a test writes and reads by hand.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;

/// Fails the test if it takes far too long.
pub async fn soon<T>(what: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(40), what).await.expect("it never happened")
}

/// Fails the test if it happens in the time that the proxy would need.
pub async fn not_yet(what: impl Future) {
    assert!(timeout(Duration::from_millis(300), what).await.is_err(), "it happened too early");
}

/// Dropping it ends the body.
pub struct Writer(mpsc::UnboundedSender<Frame<Bytes>>);

impl Writer {
    pub fn new() -> (Self, Body) {
        let (sender, frames) = mpsc::unbounded_channel();
        (Self(sender), Body::new(StreamBody::new(UnboundedReceiverStream::new(frames).map(Ok::<_, Infallible>))))
    }

    pub fn send(&self, bytes: impl Into<Bytes>) {
        self.0.send(Frame::data(bytes.into())).unwrap();
    }

    pub fn finish(self, trailers: &[(&'static str, &str)]) {
        self.0.send(Frame::trailers(header_map(trailers))).unwrap();
    }
}

pub fn header_map(headers: &[(&'static str, &str)]) -> HeaderMap {
    headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

pub struct Reader {
    body: Incoming,
    unread: BytesMut,
    pub trailers: HeaderMap,
}

impl Reader {
    pub fn new(body: Incoming) -> Self {
        Self { body, unread: BytesMut::new(), trailers: HeaderMap::new() }
    }

    /// Returns false at the body's end.
    async fn read_more(&mut self) -> bool {
        let Some(frame) = soon(self.body.frame()).await else { return false };
        match frame.unwrap().into_data() {
            Ok(data) => self.unread.extend_from_slice(&data),
            Err(frame) => self.trailers = frame.into_trailers().unwrap(),
        }
        true
    }

    pub async fn bytes(&mut self, count: usize) -> Bytes {
        while self.unread.len() < count {
            assert!(self.read_more().await, "the body ended early, with {:?}", self.trailers);
        }
        self.unread.split_to(count).freeze()
    }

    /// The next gRPC frame, with its header.
    pub async fn frame(&mut self) -> Bytes {
        let header = self.bytes(5).await;
        let length = u32::from_be_bytes(header[1..].try_into().unwrap());
        [header, self.bytes(length as usize).await].concat().into()
    }

    pub async fn rest(&mut self) -> Bytes {
        while self.read_more().await {}
        self.unread.split().freeze()
    }
}

/// A request that has reached the server. Dropping it closes the connection with no answer.
pub struct Arrival {
    pub head: Parts,
    pub body: Reader,
    /// The proxy's end of the connection.
    pub peer: SocketAddr,
    response: Option<oneshot::Sender<Response<Body>>>,
}

impl Arrival {
    pub fn respond(&mut self, response: Response<Body>) {
        self.response.take().unwrap().send(response).unwrap();
    }

    /// Sends the response's headers.
    pub fn begin(&mut self, headers: &[(&'static str, &str)]) -> Writer {
        let (writer, body) = Writer::new();
        let mut response = Response::new(body);
        *response.headers_mut() = header_map(headers);
        self.respond(response);
        writer
    }

    pub fn begin_grpc(&mut self) -> Writer {
        self.begin(&[("content-type", "application/grpc")])
    }

    /// Answers with the request's own bytes, and returns them.
    pub async fn echo(mut self) -> Bytes {
        let bytes = self.body.rest().await;
        if self.head.headers.get("content-type").is_some_and(|kind| kind == "application/grpc") {
            let writer = self.begin_grpc();
            writer.send(bytes.clone());
            writer.finish(&[("grpc-status", "0")]);
        } else {
            self.respond(Response::new(bytes.clone().into()));
        }
        bytes
    }

    /// Returns once the proxy has cancelled the call.
    pub async fn cancelled(&mut self) {
        self.response.as_mut().unwrap().closed().await;
    }
}

/// It speaks HTTP/1 and HTTP/2 on one port.
pub struct MockServer {
    pub address: SocketAddr,
    arrivals: mpsc::UnboundedReceiver<Arrival>,
}

impl MockServer {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, arrivals) = mpsc::unbounded_channel();
        let arrive = move |request: Request<Incoming>, peer| {
            let (head, body) = request.into_parts();
            let (response, answer) = oneshot::channel();
            drop(sender.send(Arrival { head, body: Reader::new(body), peer, response: Some(response) }));
            answer
        };
        tokio::spawn(async move {
            while let Ok((socket, peer)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let arrive = arrive.clone();
                let service = service_fn(move |request| arrive(request, peer));
                let builder = auto::Builder::new(TokioExecutor::new());
                tokio::spawn(builder.serve_connection(TokioIo::new(socket), service).into_owned());
            }
        });
        Self { address, arrivals }
    }

    pub async fn next(&mut self) -> Arrival {
        soon(self.arrivals.recv()).await.unwrap()
    }

    pub async fn gets_nothing(&mut self) {
        not_yet(self.arrivals.recv()).await;
    }
}
