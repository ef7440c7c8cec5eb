//! A proxy before a mock server, and calls to it.

use std::path::PathBuf;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tonic::Status;

use super::peers::{MockServer, Reader, header_map, soon};
use super::protocol::{InferRequest, UNARY, framed, signature};
use crate::serving::watching::{WITH_METRICS, eventually, in_use, metric};
use crate::support::{Server, command};

pub type Headers<'a> = &'a [(&'static str, &'a str)];

pub struct Rig {
    pub proxy: Server,
    pub server: MockServer,
    pub folder: TempDir,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Reader,
}

/// A call that is under way. Aborting it is the caller's leaving.
pub struct Pending(pub JoinHandle<Answer>);

impl Pending {
    pub async fn answer(self) -> Answer {
        soon(self.0).await.unwrap()
    }
}

impl Answer {
    /// The message of an error in the protocol's form.
    pub async fn error(mut self, status: u16) -> String {
        let body = self.body.rest().await;
        assert_eq!(self.status, status, "{body:?}");
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_slice::<Value>(&body).unwrap()["error"].as_str().unwrap().into()
    }

    /// Reads a gRPC call to its end.
    pub async fn grpc_status(mut self) -> Status {
        self.body.rest().await;
        Status::from_header_map(&self.headers).or(Status::from_header_map(&self.body.trailers)).unwrap()
    }
}

/// In a folder of its own, so that flags can name files there.
pub fn start_proxy(folder: &TempDir, flags: &[&str]) -> Result<Server, String> {
    let mut proxy = command();
    proxy.current_dir(folder).arg("proxy").env("TENSORMETA_PROXY_LISTEN", "127.0.0.1:0");
    Server::spawn(proxy.args(WITH_METRICS).args(flags))
}

pub fn folder_with(signature: &Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("m.json"), signature.to_string()).unwrap();
    folder
}

impl Rig {
    /// With the usual model, which takes up to 8 tokens, as `m`.
    pub async fn start(flags: &[&str]) -> Self {
        Self::of_signature(&signature(8), flags).await
    }

    pub async fn of_signature(signature: &Value, flags: &[&str]) -> Self {
        Self::in_folder(folder_with(signature), &[&["--model", "m=m.json"], flags].concat()).await
    }

    pub async fn in_folder(folder: TempDir, flags: &[&str]) -> Self {
        let server = MockServer::start().await;
        let address = server.address.to_string();
        let proxy = start_proxy(&folder, &[&["--upstream", &address, "--grpc-upstream", &address], flags].concat());
        Self { proxy: proxy.unwrap(), server, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn post(&self, path: &str, headers: Headers, body: impl Into<Body>) -> Pending {
        call(&self.proxy, Method::POST, false, path, headers, body.into())
    }

    pub fn grpc(&self, path: &str, headers: Headers, body: impl Into<Body>) -> Pending {
        grpc_call(&self.proxy, path, headers, body.into())
    }

    pub fn infer(&self, request: &InferRequest) -> Pending {
        self.grpc(UNARY, &[], framed(request))
    }

    /// Expects these very bytes at the server, and their echo at the caller.
    pub async fn passes(&mut self, call: Pending, sent: impl AsRef<[u8]>) {
        let Pending(mut call) = call;
        let arrival = tokio::select! {
            arrival = self.server.next() => arrival,
            answer = &mut call => {
                let mut answer = answer.unwrap();
                panic!("the proxy answered {} {:?} {:?}", answer.status, answer.headers, answer.body.rest().await)
            }
        };
        assert!(arrival.echo().await == sent.as_ref(), "the server got other bytes");
        assert!(Pending(call).answer().await.body.rest().await == sent.as_ref(), "the caller got other bytes");
    }

    pub async fn passes_post(&mut self, path: &str, headers: Headers<'_>, body: impl Into<Bytes>) {
        let body = body.into();
        self.passes(self.post(path, headers, body.clone()), body).await;
    }

    /// Whether a body gets to the server, for tests that wait for that to change.
    pub async fn lets_through(&mut self, path: &str, body: String) -> bool {
        let Pending(mut call) = self.post(path, &[], body);
        tokio::select! {
            arrival = self.server.next() => drop(arrival.echo().await),
            answer = &mut call => {
                answer.unwrap().error(400).await;
                return false;
            }
        }
        assert_eq!(Pending(call).answer().await.status, 200);
        true
    }

    pub fn verdicts(&self, model: &str, verdict: &str, reason: &str) -> f64 {
        metric(
            &self.proxy,
            &format!(r#"proxy_verdicts_total{{model="{model}",verdict="{verdict}",reason="{reason}"}}"#),
        )
    }

    pub async fn wait_until_in_use(&self, resource: &str, amount: usize) {
        eventually(&format!("{resource} is {amount}"), || in_use(&self.proxy, resource) == amount as f64).await;
    }

    /// Each small request counts as 16 KiB there.
    pub async fn wait_until_queued(&self, requests: usize) {
        self.wait_until_in_use("queued_bytes", requests << 14).await;
    }
}

pub fn grpc_call(proxy: &Server, path: &str, headers: Headers, body: Body) -> Pending {
    let headers = [&[("content-type", "application/grpc"), ("te", "trailers")], headers].concat();
    call(proxy, Method::POST, true, path, &headers, body)
}

/// On a connection of its own.
pub fn call(proxy: &Server, method: Method, is_http2: bool, path: &str, headers: Headers, body: Body) -> Pending {
    let mut request = Request::builder().method(method).uri(proxy.url() + path).body(body).unwrap();
    *request.headers_mut() = header_map(headers);
    let client = Client::builder(TokioExecutor::new()).http2_only(is_http2).build_http();
    Pending(tokio::spawn(async move {
        let (head, body) = client.request(request).await.unwrap().into_parts();
        Answer { status: head.status, headers: head.headers, body: Reader::new(body) }
    }))
}
