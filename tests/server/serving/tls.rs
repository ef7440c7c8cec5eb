//! TLS and client certificates.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use tokio_rustls::TlsConnector;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::http1::{GET_SHAPE, JSON, Reply, post, send_on};
use crate::support::{Certificates, Server};

/// With `--tls-cert`, `--tls-key` and `--tls-client-ca`, as far as there are files.
pub fn start(certificates: &Certificates, files: &[&str]) -> Result<Server, String> {
    let flags = ["--tls-cert", "--tls-key", "--tls-client-ca"].iter().zip(files);
    let flags: Vec<_> = flags.map(|(flag, file)| format!("{flag}={}", certificates.path(file))).collect();
    Server::try_with(&flags.iter().map(String::as_str).collect::<Vec<_>>())
}

async fn is_served(server: &Server, trusted: &Certificates, identity: Option<&Certificates>) -> bool {
    let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(trusted.read("ca.pem")));
    if let Some(own) = identity {
        tls = tls.identity(Identity::from_pem(own.read("client.pem"), own.read("client.key")));
    }
    let endpoint = Endpoint::from_shared(format!("https://{}", server.address)).unwrap().tls_config(tls).unwrap();
    HealthClient::new(endpoint.connect_lazy()).check(HealthCheckRequest::default()).await.is_ok()
}

#[tokio::test]
async fn tls_replaces_plain_text() {
    let certificates = Certificates::generate();
    for file in ["server.pem", "server.key"] {
        let saved_on_windows = format!("\u{feff}{}", certificates.read(file).replace('\n', "\r\n"));
        std::fs::write(certificates.path(file), saved_on_windows).unwrap();
    }
    let server = start(&certificates, &["server.pem", "server.key"]).unwrap();
    assert!(is_served(&server, &certificates, None).await);
    assert!(HealthClient::new(server.channel()).check(HealthCheckRequest::default()).await.is_err());
    let plain = post(&server, GET_SHAPE, &[JSON], " ".repeat(10_000)).await;
    assert_eq!((plain.status, &*plain.body), (400, &b"this port uses TLS; write https://\n"[..]));
}

#[tokio::test]
async fn a_client_authority_admits_only_its_own() {
    let ours = Certificates::generate();
    let theirs = Certificates::generate();
    let server = start(&ours, &["server.pem", "server.key", "ca.pem"]).unwrap();
    assert!(!is_served(&server, &ours, None).await);
    assert!(!is_served(&server, &ours, Some(&theirs)).await);
    assert!(is_served(&server, &ours, Some(&ours)).await);
}

#[tokio::test]
async fn a_self_signed_client_is_admitted_only_if_it_is_the_one_named() {
    let ours = Certificates::generate();
    let theirs = Certificates::generate();
    for own in [&ours, &theirs] {
        for (from, to) in [("ca.pem", "client.pem"), ("ca.key", "client.key")] {
            std::fs::copy(own.path(from), own.path(to)).unwrap();
        }
    }
    let server = start(&ours, &["server.pem", "server.key", "client.pem"]).unwrap();
    assert!(is_served(&server, &ours, Some(&ours)).await);
    assert!(!is_served(&server, &ours, Some(&theirs)).await);
}

#[tokio::test]
async fn every_authority_of_a_file_counts_however_it_was_put_together() {
    let first = Certificates::generate();
    let second = Certificates::generate();
    let one = first.read("ca.pem");
    let other = second.read("ca.pem");
    for text in [
        format!("\u{feff}{one}\u{feff}{other}"),
        format!("{}{other}", one.trim_end()),
        format!("  {}\n{other}", one.replace('\n', " \n  ")),
    ] {
        std::fs::write(first.path("both.pem"), &text).unwrap();
        let server = start(&first, &["server.pem", "server.key", "both.pem"]).unwrap();
        assert!(is_served(&server, &first, Some(&first)).await, "{text}");
        assert!(is_served(&server, &first, Some(&second)).await, "{text}");
    }
}

#[tokio::test]
async fn tls_offers_both_versions_of_http() {
    let certificates = Certificates::generate();
    let server = start(&certificates, &["server.pem", "server.key"]).unwrap();
    let connect = async |offered: &[&str]| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(PemObject::from_pem_file(certificates.path("ca.pem")).unwrap()).unwrap();
        #[expect(deprecated, reason = "it picks ring, the provider that the server uses")]
        let mut config = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = offered.iter().map(|protocol| protocol.as_bytes().into()).collect();
        let socket = tokio::net::TcpStream::connect(server.address).await.unwrap();
        TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), socket).await.unwrap()
    };
    assert_eq!(connect(&["http/1.1", "h2"]).await.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    for offered in [&["http/1.1"][..], &[]] {
        let response = send_on(connect(offered).await, http::Method::GET, "/healthz", &[], "").await;
        assert_eq!(Reply::read(response).await.body, "SERVING\n");
    }
}

#[test]
fn a_wrong_file_stops_the_start_and_its_flag_is_named() {
    let certificates = Certificates::generate();
    for (file, label) in [("odd.pem", "CERTIFICATE"), ("odd.key", "PRIVATE KEY")] {
        let pem = format!("-----BEGIN {label}-----\nMAA=\n-----END {label}-----\n");
        std::fs::write(certificates.path(file), pem).unwrap();
    }
    for (files, causes) in [
        (&["odd.pem", "server.key"][..], ["cannot use --tls-cert", "X.509 version 3"]),
        (&["server.pem", "odd.key"], ["cannot use --tls-key", "P-256"]),
        (&["server.pem"], ["--tls-key", "required"]),
        (&["missing.pem", "server.key"], ["--tls-cert", "missing.pem"]),
        (&["server.key", "server.pem"], ["--tls-cert", "no certificate"]),
        (&["server.pem", "server.pem"], ["--tls-key", "no unencrypted private key"]),
        (&["server.pem", "client.key"], ["--tls-key", "does not suit"]),
        (&["server.pem", "server.key", "client.key"], ["--tls-client-ca", "no certificate"]),
    ] {
        let log = start(&certificates, files).err().unwrap();
        assert!(causes.iter().all(|cause| log.contains(cause)), "{log}");
    }
}
