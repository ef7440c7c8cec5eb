//! Where a server with no tokens starts, and under which names it answers.

use http::Method;
use tokio::net::TcpStream;
use tonic::Code;
use tonic::transport::Endpoint;

use super::http1::*;
use super::raw::{HEALTH_CHECK, frame, refusal};
use super::watching::WITH_METRICS;
use crate::support::pb::tensor_service_client::TensorServiceClient;
use crate::support::{Certificates, Server, command, pb};

const EVERYWHERE: &str = "--listen=0.0.0.0:0";

fn token_flag(folder: &tempfile::TempDir) -> String {
    let path = folder.path().join("tokens");
    std::fs::write(&path, "admin secret").unwrap();
    format!("--token-file={}", path.display())
}

#[test]
fn beyond_loopback_it_starts_only_if_callers_are_identified_or_it_is_told_to() {
    let folder = tempfile::tempdir().unwrap();
    let certificates = Certificates::generate();
    let [cert, key, authority] = [("cert", "server.pem"), ("key", "server.key"), ("client-ca", "ca.pem")]
        .map(|(flag, file)| format!("--tls-{flag}={}", certificates.path(file)));
    let store = folder.path().join("store.db");
    for flags in [
        &[EVERYWHERE, &format!("--store=sqlite:{}", store.display())][..],
        &["--listen=[::]:0"],
        &[EVERYWHERE, &cert, &key],
        &[EVERYWHERE, "--allow-host=meta.test"],
    ] {
        let log = Server::try_with(flags).err().unwrap();
        assert!(["--token-file", "--no-auth", "TENSORMETA_NO_AUTH"].iter().all(|way| log.contains(way)), "{log}");
    }
    assert!(!store.exists());

    assert!(Server::with(&[EVERYWHERE, "--no-auth"]).log().contains("every caller is admin"));
    assert!(Server::with(&[EVERYWHERE, &token_flag(&folder)]).log().contains("in the clear"));
    assert!(!Server::with(&[EVERYWHERE, &cert, &key, &authority]).log().contains("WARN"));
    assert!(!Server::with(&["--listen=localhost:0"]).log().contains("WARN"));
    assert!(Server::try_with(&["--no-auth", &token_flag(&folder)]).err().unwrap().contains("contradict"));
}

#[test]
fn only_a_variable_that_says_yes_turns_auth_off() {
    let start = |value, flag: &str| Server::spawn(command().args(["serve", flag]).env("TENSORMETA_NO_AUTH", value));
    for yes in ["true", "1", "True", "yes"] {
        start(yes, EVERYWHERE).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    for no in ["false", "0", ""] {
        assert!(start(no, EVERYWHERE).err().unwrap().contains("every caller would be admin"));
        start(no, &token_flag(&folder)).unwrap();
    }
    assert!(start("flase", EVERYWHERE).err().unwrap().contains("write true or false"));
}

async fn metrics_under(server: &Server, host: &str) -> Reply {
    let socket = TcpStream::connect(server.metrics_address()).await.unwrap();
    Reply::read(send_on(socket, Method::GET, "/metrics", &[("host", host)], "").await).await
}

/// Whether calls and pages are served under this name. Every protocol must agree, and each refusal say what to do.
async fn answers_to(server: &Server, name: &str) -> bool {
    let endpoint = Endpoint::from_shared(server.url()).unwrap().origin(format!("http://{name}").parse().unwrap());
    let grpc = TensorServiceClient::new(endpoint.connect_lazy()).list_tensors(pb::ListTensorsRequest::default()).await;
    let host = ("host", name);
    let grpc_web = post(server, HEALTH_CHECK, &[GRPC_WEB, host], frame(0, b"")).await;
    let plain = [
        post(server, HEALTH_CHECK, &[JSON, host], "").await,
        post(server, HEALTH_CHECK, &[PROTO, host], "").await,
        bodiless(server, Method::GET, "/", &[host]).await,
        bodiless(server, Method::GET, "/healthz", &[host]).await,
        bodiless(server, Method::GET, &format!("http://{name}/healthz"), &[]).await,
    ];
    let metrics = metrics_under(server, name).await;
    let Err(grpc) = grpc else {
        assert!(grpc_web.body.ends_with(b"grpc-status:0\r\n"), "{name}: {grpc_web:?}");
        assert!(plain.iter().chain([&metrics]).all(|reply| reply.status == 200), "{name}: {plain:?}");
        return true;
    };
    for status in [grpc, tonic::Status::from_header_map(&grpc_web.headers).unwrap()] {
        assert!(status.message().contains("--allow-host"), "{status:?}");
        assert_eq!(refusal::<()>(Err(status)), (Code::PermissionDenied, pb::Reason::PermissionDenied));
    }
    for reply in plain {
        assert!(reply.refused(403, "permission_denied", "PERMISSION_DENIED").contains("--allow-host"));
    }
    assert!(metrics.status == 403 && String::from_utf8_lossy(&metrics.body).contains("--allow-host"), "{metrics:?}");
    false
}

#[tokio::test]
async fn with_no_tokens_only_loopback_names_are_served() {
    let server = Server::with(&WITH_METRICS);
    for name in
        ["localhost", "LocalHost:1", "localhost.:80", "a.b.localhost", "127.0.0.1", "127.9.8.7:5", "[::1]:50051"]
    {
        assert!(answers_to(&server, name).await, "{name}");
    }
    for name in ["site.test", "localhost.test", "notlocalhost", "127.0.0.1.test:80", "0.0.0.0", "192.0.2.1", "[::2]"] {
        assert!(!answers_to(&server, name).await, "{name}");
    }
    for hosts in [&["localhost", "site.test"][..], &["localhost@site.test"], &["localhost, site.test"], &[""]] {
        let headers: Vec<_> = hosts.iter().map(|host| ("host", *host)).collect();
        // A page, and what would otherwise be 404, 405 and 415.
        for (method, path) in
            [(Method::GET, "/"), (Method::GET, "/x"), (Method::GET, GET_SHAPE), (Method::POST, GET_SHAPE)]
        {
            assert_eq!(bodiless(&server, method, path, &headers).await.status, 403, "{hosts:?} {path}");
        }
    }
}

#[tokio::test]
async fn other_names_are_served_if_they_are_allowed_however_they_were_typed() {
    let names = "Meta.test., https://proxy.test:8443/,port.test:1, 2001:db8::1,";
    let server = Server::spawn(command().arg("serve").args(WITH_METRICS).env("TENSORMETA_ALLOW_HOST", names)).unwrap();
    for name in ["meta.test:50051", "PROXY.test", "port.test:2", "[2001:db8::1]:3", "localhost"] {
        assert!(answers_to(&server, name).await, "{name}");
    }
    assert!(!answers_to(&server, "sub.meta.test").await);
    assert!(!server.log().contains("WARN"));

    let open = Server::with(&["--no-auth", "--allow-host=meta.test", WITH_METRICS[0], WITH_METRICS[1]]);
    assert!(answers_to(&open, "site.test").await);
    // The page still goes by its names.
    assert!(!open.log().contains("--allow-host has no effect"));

    let folder = tempfile::tempdir().unwrap();
    let guarded = Server::with(&[&token_flag(&folder), "--allow-host=meta.test"]);
    assert!(guarded.log().contains("--allow-host has no effect"));
}

#[tokio::test]
async fn tokens_take_the_place_of_names_but_not_for_metrics() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::with(&[&token_flag(&folder), WITH_METRICS[0], WITH_METRICS[1]]);
    let headers = [JSON, ("host", "site.test"), ("authorization", "Bearer secret")];
    assert_eq!(post(&server, GET_SHAPE, &headers, r#"{"tensor": {"text": "f32[]"}}"#).await.status, 200);
    assert_eq!(metrics_under(&server, "site.test").await.status, 403);
}
