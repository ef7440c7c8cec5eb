//! Reaching a server: addresses, TLS and tokens.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, SanType};

use super::files::{Folder, safetensors};
use super::run::{finish, local, remote, silent_port, tensormeta};
use crate::support::{Certificates, Server};

const TOKEN: &str = "correct-horse-battery-staple";

#[test]
fn health_takes_the_server_from_a_flag_or_a_variable() {
    let server = Server::start();
    let serving = format!("serving: {}\n", server.url());
    assert_eq!(remote(&server, &["health"]).ok(), serving);
    assert_eq!(finish(tensormeta(&["health"]).env("TENSORMETA_SERVER", server.address.to_string())).ok(), serving);
    assert_eq!(remote(&server, &["health", "--json"]).json()["status"], "SERVING");
}

#[test]
fn an_unreachable_server_is_named_by_every_command() {
    // Bound and not listening, so it refuses connections and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let folder = Folder::new();
    let file = folder.write("m.safetensors", safetensors(&[]));
    #[rustfmt::skip]
    let commands: [&[&str]; 11] = [
        &["health"], &["describe", "f32[]"], &["expand", "f32[]", "1"], &["eval", "1"], &["import", &file, "--name", "m"],
        &["check", "m"], &["create", "a", "f32[]"], &["list"], &["summary"], &["delete", "a"], &["profile"],
    ];
    for args in commands {
        finish(tensormeta(args).args(["--server", &url])).fails(1, &format!("cannot reach the server at {url}"));
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let (_listener, url) = silent_port();
    local(&["health", "--server", &url, "--timeout", "0.1"]).fails(1, &format!("{url} did not answer within 100ms"));
}

#[test]
fn a_doubtful_address_is_wrong_usage() {
    let (_listener, url) = silent_port();
    local(&["health", "--server", &url.replace("http", "ftp")]).fails(2, "write http://HOST:PORT");
    local(&["health", "--server", &url, "--tls-ca", "ca.pem"]).fails(2, "write --server https://");
    let with_password = url.replace("//", &format!("//me:{TOKEN}@"));
    assert!(!local(&["health", "--server", &with_password]).fails(2, "no user or password").contains(TOKEN));
}

#[test]
fn the_token_comes_from_a_variable_or_a_file_and_is_never_shown() {
    let folder = Folder::new();
    let tokens = folder.write("tokens", format!("read {TOKEN}\n"));
    let server = Server::with(&["--token-file", &tokens]);
    let with_variable = |args: &[&str], token: &str| {
        finish(tensormeta(args).args(["--server", &server.url()]).env("TENSORMETA_TOKEN", token))
    };
    remote(&server, &["health"]).ok();
    remote(&server, &["list"]).fails(1, "give a token in TENSORMETA_TOKEN");
    with_variable(&["list"], TOKEN).ok();
    with_variable(&["list", "--token-file", &folder.write("token", format!("\u{feff}{TOKEN}\r\n"))], "other").ok();
    for printed in [
        with_variable(&["list", "--help"], TOKEN).ok(),
        with_variable(&["list"], &format!("{TOKEN}-not")).fails(1, "error[UNAUTHENTICATED]"),
        with_variable(&["list"], &format!("{TOKEN}\n{TOKEN}")).fails(2, "one ASCII token"),
        with_variable(&["create", "a", "f32[]"], TOKEN).fails(1, "error[PERMISSION_DENIED]"),
        remote(&server, &["list", "--token-file", &tokens]).fails(2, "no scope"),
        remote(&server, &["list", "--token-file", TOKEN]).fails(1, "cannot read"),
        remote(&server, &["list", &format!("--token={TOKEN}")]).fails(2, "--token-file"),
    ] {
        assert!(!printed.contains(TOKEN), "{printed}");
    }
}

#[test]
fn tls_and_client_certificates() {
    let pem = Certificates::generate();
    let ca = pem.path("ca.pem");
    let cert = pem.path("client.pem");
    let key = pem.path("client.key");
    let server = Server::with(&[
        "--tls-cert",
        &pem.path("server.pem"),
        "--tls-key",
        &pem.path("server.key"),
        "--tls-client-ca",
        &ca,
    ]);
    let url = format!("https://{}", server.address);
    let list = |flags: &[&str]| finish(tensormeta(&["list", "--server", &url]).args(flags));
    let trusted = ["--tls-ca", &ca, "--tls-cert", &cert, "--tls-key", &key];
    list(&trusted).ok();
    list(&[&trusted[..], &["--tls-server-name", "localhost"]].concat()).ok();
    list(&[&trusted[..], &["--tls-server-name", "other.test"]].concat()).fails(1, "--tls-server-name");
    list(&["--tls-ca", &ca]).fails(1, "--tls-cert");
    list(&["--tls-ca", &Certificates::generate().path("client.pem")]).fails(1, "--tls-ca");
    list(&["--tls-ca", &Folder::new().write("ca.der", "0")]).fails(1, "not a PEM file");
    list(&["--tls-cert", &cert]).fails(2, "--tls-key");
    remote(&server, &["list"]).fails(1, "https://");
    let plain = Server::start();
    local(&["list", "--server", &format!("https://{}", plain.address), "--tls-ca", &ca]).fails(1, "write http://");

    for file in ["ca.pem", "client.pem", "client.key"] {
        std::fs::write(pem.path(file), format!("\u{feff}{}", pem.read(file))).unwrap();
    }
    list(&trusted).ok();
}

/// A server whose certificate is as `openssl req -x509` makes it: its own authority, with `localhost` as common name.
fn self_signed(folder: &Folder, adjust: impl FnOnce(&mut CertificateParams)) -> (Server, String) {
    let mut params = CertificateParams::default();
    let key = KeyPair::generate().unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "localhost");
    adjust(&mut params);
    let certificate = folder.write("self.pem", params.self_signed(&key).unwrap().pem());
    (
        Server::with(&["--tls-cert", &certificate, "--tls-key", &folder.write("self.key", key.serialize_pem())]),
        certificate,
    )
}

#[test]
fn a_self_signed_certificate_is_trusted_once_it_is_named_and_only_for_its_name_and_dates() {
    let health = |(server, certificate): &(Server, String), name: &str| {
        local(&["health", "--server", &server.address.to_string(), "--tls-ca", certificate, "--tls-server-name", name])
    };
    let folder = Folder::new();
    let other_folder = Folder::new();
    let plain = self_signed(&folder, |_| {});
    health(&plain, "localhost").ok();
    health(&plain, "other.test").fails(1, "has no subjectAltName");
    let untrusted = (plain.0, self_signed(&other_folder, |_| {}).1);
    assert!(!health(&untrusted, "localhost").fails(1, "name that very certificate with --tls-ca").contains("CaUsed"));

    let with_name =
        self_signed(&folder, |params| params.subject_alt_names.push(SanType::DnsName("a.test".try_into().unwrap())));
    health(&with_name, "a.test").ok();
    health(&with_name, "localhost").fails(1, "not valid for name");
    let expired = self_signed(&folder, |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    health(&expired, "localhost").fails(1, "expired");
}

#[test]
fn a_server_that_has_gone_away_is_not_taken_for_one_that_uses_tls() {
    let (listener, url) = silent_port();
    std::thread::spawn(move || listener.incoming().take(2).for_each(drop));
    assert!(!local(&["list", "--server", &url]).fails(1, "may have stopped").contains("https"));

    let server = Server::start();
    let mut recording = tensormeta(&["profile", "--seconds", "0", "--server", &server.url()]);
    let mut recording = recording.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(recording.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("recording"));
    drop(server);
    let printed: String = lines.collect();
    assert!(printed.contains("lost the connection") && !printed.contains("https"), "{printed}");
    assert_eq!(recording.wait().unwrap().code(), Some(1));
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let server = Server::start();
    let names = ["TOKEN_FILE", "TLS_CA", "TLS_CERT", "TLS_KEY", "TLS_SERVER_NAME", "TIMEOUT"];
    let variables = names.map(|name| (format!("TENSORMETA_CLIENT_{name}"), ""));
    finish(tensormeta(&["list", "--server", &server.url()]).envs(variables).env("TENSORMETA_TOKEN", "")).ok();
}
