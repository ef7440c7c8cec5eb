//! TLS and client certificates.

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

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
        let saved_on_windows = certificates.read(file).replace('\n', "\r\n");
        std::fs::write(certificates.path(file), saved_on_windows).unwrap();
    }
    let server = start(&certificates, &["server.pem", "server.key"]).unwrap();
    assert!(is_served(&server, &certificates, None).await);
    assert!(HealthClient::new(server.channel()).check(HealthCheckRequest::default()).await.is_err());
}

#[tokio::test]
async fn a_client_authority_admits_only_its_own() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let server = start(&ours, &["server.pem", "server.key", "ca.pem"]).unwrap();
    assert!(!is_served(&server, &ours, None).await);
    assert!(!is_served(&server, &ours, Some(&theirs)).await);
    assert!(is_served(&server, &ours, Some(&ours)).await);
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
