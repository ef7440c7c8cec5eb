//! A plain HTTP/1.1 client.

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::raw::Response;
use crate::support::Server;

pub const JSON: (&str, &str) = ("content-type", "application/json");
pub const PROTO: (&str, &str) = ("content-type", "application/proto");
pub const GRPC_WEB: (&str, &str) = ("content-type", "application/grpc-web+proto");
pub const GRPC_WEB_TEXT: [(&str, &str); 2] =
    [("content-type", "application/grpc-web-text"), ("accept", "application/grpc-web-text")];
pub const GET_SHAPE: &str = "/tensormeta.v1.TensorService/GetShape";

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub async fn read(response: Response) -> Self {
        let (head, body) = response.into_parts();
        Self { status: head.status.as_u16(), headers: head.headers, body: body.collect().await.unwrap().to_bytes() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json", "{self:?}");
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Expects an error with this status, code and reason, and gives its message.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str, reason: &str) -> String {
        let error = self.json();
        let found = (self.status, error["code"].as_str(), error["details"][0]["debug"]["reason"].as_str());
        assert_eq!(found, (status, Some(code), Some(reason)), "{error}");
        error["message"].as_str().unwrap().into()
    }
}

/// Gives the response once its headers are in.
pub async fn send_on(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    method: Method,
    path: &str,
    headers: &[(&str, &str)],
    body: impl Into<Bytes>,
) -> Response {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    let request = Request::builder().method(method).uri(path);
    let host = [("host", "localhost")].iter().filter(|_| headers.iter().all(|(name, _)| *name != "host"));
    let request = host.chain(headers).fold(request, |request, (name, value)| request.header(*name, *value));
    sender.send_request(request.body(Full::new(body.into())).unwrap()).await.unwrap()
}

pub async fn send(
    server: &Server,
    method: Method,
    path: &str,
    headers: &[(&str, &str)],
    body: impl Into<Bytes>,
) -> Response {
    send_on(TcpStream::connect(server.address).await.unwrap(), method, path, headers, body).await
}

pub async fn post(server: &Server, path: &str, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Reply {
    Reply::read(send(server, Method::POST, path, headers, body).await).await
}

pub async fn bodiless(server: &Server, method: Method, path: &str, headers: &[(&str, &str)]) -> Reply {
    Reply::read(send(server, method, path, headers, "").await).await
}
