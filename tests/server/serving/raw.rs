//! A gRPC client with no manners: it sends any bytes, and reads only when told to.

use std::convert::Infallible;
use std::io::Write;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tonic::{Code, Status};

use crate::support::{Server, detail, pb};

pub const QUERY: &str = "/tensormeta.v1.TensorService/Query";
pub const STREAM_QUERY: &str = "/tensormeta.v1.TensorService/StreamQuery";
pub const BATCH: &str = "/tensormeta.v1.TensorService/BatchCreateTensors";
pub const HEALTH_CHECK: &str = "/grpc.health.v1.Health/Check";
pub const GZIP: &[(&str, &str)] = &[("grpc-encoding", "gzip")];

type RequestBody = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;
pub type Response = http::Response<Incoming>;

pub struct Connection {
    sender: SendRequest<RequestBody>,
    /// Ends when the server closes the connection.
    pub task: JoinHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn to(server: &Server) -> Self {
        let socket = TcpStream::connect(server.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut builder = Builder::new(TokioExecutor::new());
        // An unread response stops after its first bytes, and does not hold up the others.
        builder.initial_stream_window_size(1 << 16).initial_connection_window_size(1 << 28);
        let (sender, connection) = builder.handshake(TokioIo::new(socket)).await.unwrap();
        Self { sender, task: tokio::spawn(connection) }
    }

    /// Gives the response once its headers are in.
    pub async fn open(
        &self,
        path: &str,
        headers: &[(&'static str, &str)],
        chunks: impl Stream<Item = Bytes> + Send + 'static,
    ) -> hyper::Result<Response> {
        let body = StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk))).boxed());
        let mut request = http::Request::post(format!("http://localhost{path}")).body(body).unwrap();
        for (name, value) in [("content-type", "application/grpc"), ("te", "trailers")].iter().chain(headers) {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        self.sender.clone().send_request(request).await
    }

    pub async fn send(&self, path: &str, headers: &[(&'static str, &str)], body: Bytes) -> Response {
        self.open(path, headers, stream::iter([body])).await.unwrap()
    }

    pub async fn call(&self, path: &str, headers: &[(&'static str, &str)], body: Bytes) -> Result<Bytes, Status> {
        finish(self.send(path, headers, body).await).await
    }
}

/// Reads a response to its end, and gives its frames.
pub async fn finish(response: Response) -> Result<Bytes, Status> {
    if let Some(status) = Status::from_header_map(response.headers()) {
        return Err(status);
    }
    let body = response.into_body().collect().await.unwrap();
    let status = Status::from_header_map(body.trailers().unwrap()).unwrap();
    if status.code() == Code::Ok { Ok(body.to_bytes()) } else { Err(status) }
}

/// The code and the reason of a call that must have failed.
#[track_caller]
pub fn refusal<T>(outcome: Result<T, Status>) -> (Code, pb::Reason) {
    let Err(status) = outcome else { panic!("the call succeeded") };
    (status.code(), detail(&status).reason())
}

/// These bytes, and then silence.
pub fn then_stall(start: Bytes) -> impl Stream<Item = Bytes> {
    stream::iter([start]).chain(stream::pending())
}

pub fn framed(message: &impl prost::Message) -> Bytes {
    frame(0, &message.encode_to_vec())
}

pub fn frame(flag: u8, message: &[u8]) -> Bytes {
    [&[flag][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

pub fn gzipped(message: &[u8]) -> Bytes {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(message).unwrap();
    frame(1, &encoder.finish().unwrap())
}

/// `content` as a length-delimited field, inside a field for each earlier number of `path`.
pub fn nested(path: &[u32], content: &[u8]) -> Vec<u8> {
    path.iter().rfold(content.to_vec(), |inner, number| {
        let mut outer = Vec::new();
        prost::encoding::bytes::encode(*number, &inner, &mut outer);
        outer
    })
}

/// So many empty messages or strings as field `number`.
pub fn empties(number: u32, count: usize) -> Vec<u8> {
    nested(&[number], b"").repeat(count)
}
