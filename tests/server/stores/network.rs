//! PostgreSQL behind a proxy on loopback, which can fail or speak TLS.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::calls::{Calls, assert_says, reason};
use super::postgres::Database;
use super::refusal;
use crate::support::pb::Reason;
use crate::support::{Certificates, Server, named, text};

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    /// Connections are closed, as when the database stops.
    Closed,
    /// Connections stay open and never carry anything again, as when its machine vanishes.
    Silent,
}

async fn start_proxy(database: &Database, host: &str, tls: Option<TlsAcceptor>) -> (String, watch::Sender<Link>) {
    let listener = TcpListener::bind((host, 0)).await.unwrap();
    let url = database.url_at(&listener.local_addr().unwrap().to_string());
    let target = database.address();
    let (switch, link) = watch::channel(Link::Up);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let target = target.clone();
            let tls = tls.clone();
            let mut link = link.clone();
            tokio::spawn(async move {
                let failure = tokio::select! {
                    biased;
                    Ok(failure) = link.wait_for(|link| *link != Link::Up) => *failure,
                    _ = forward(&mut client, &target, tls) => return,
                };
                if failure == Link::Silent {
                    std::future::pending::<()>().await;
                }
            });
        }
    });
    (url, switch)
}

async fn forward(client: &mut TcpStream, target: &str, tls: Option<TlsAcceptor>) -> std::io::Result<(u64, u64)> {
    let mut database = TcpStream::connect(target).await?;
    let Some(tls) = tls else { return copy_bidirectional(client, &mut database).await };
    // PostgreSQL's request for TLS, and its consent.
    client.read_u64().await?;
    client.write_all(b"S").await?;
    copy_bidirectional(&mut tls.accept(client).await?, &mut database).await
}

async fn survive(outage: Link) {
    let database = Database::create();
    let (url, link) = start_proxy(&database, "127.0.0.1", None).await;
    let server = Server::with(&["--store", &format!("{url}?sslmode=disable")]);
    let calls = Calls::to(&server);
    join_all((0..8).map(async |_| calls.fill(&["a"]).await)).await;

    link.send(outage).unwrap();
    // Far more callers than connections: none may wait for the timeouts of those ahead.
    let failures = join_all((0..60).map(async |index| match index % 4 {
        0 => reason(calls.shape("a").await),
        1 => reason(calls.create("b", "f32[2]").await),
        2 => reason(calls.page("", 0, "").await),
        _ => reason(calls.summary("", 0).await),
    }));
    let mixed = calls.shapes(vec![text("f32[3]"), named("a")]);
    let outcomes = tokio::time::timeout(Duration::from_secs(15), async { tokio::join!(failures, mixed) }).await;
    let (failures, mixed) = outcomes.expect("calls should fail and not hang");
    assert_eq!(failures, [Reason::StoreUnavailable; 60]);
    assert_eq!(mixed, [Ok(vec![3]), Err(Reason::StoreUnavailable)]);
    calls.describe(text("f32[3]")).await.unwrap();

    link.send(Link::Up).unwrap();
    assert_eq!(calls.shape("a").await.unwrap(), [2]);
    calls.fill(&["c"]).await;
    assert_eq!(calls.names("").await, ["a", "c"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL: set TENSORMETA_TEST_POSTGRES"]
async fn the_server_outlives_a_database_that_stops() {
    survive(Link::Closed).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL: set TENSORMETA_TEST_POSTGRES"]
async fn the_server_outlives_a_database_that_falls_silent() {
    survive(Link::Silent).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL: set TENSORMETA_TEST_POSTGRES"]
async fn verify_full_checks_the_authority_and_the_host() {
    let database = Database::create();
    let ours = Certificates::generate();
    let theirs = Certificates::generate();
    let certificate = CertificateDer::from_pem_file(ours.path("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(ours.path("server.key")).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the server uses")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key);
    let tls = Some(TlsAcceptor::from(Arc::new(config.unwrap())));
    let trusting = |url: &str, authority: &Certificates| {
        format!("{url}?sslmode=verify-full&sslrootcert={}", authority.path("ca.pem"))
    };

    let (url, _link) = start_proxy(&database, "127.0.0.1", tls.clone()).await;
    Calls::to(&Server::with(&["--store", &trusting(&url, &ours)])).fill(&["a"]).await;
    assert_says(&refusal(&trusting(&url, &theirs)), &["invalid peer certificate"]);
    assert_says(&refusal(&format!("{url}?sslrootcert=system")), &["invalid peer certificate"]);
    let (url, _link) = start_proxy(&database, "127.0.0.2", tls).await;
    assert_says(&refusal(&trusting(&url, &ours)), &["not valid for name"]);
}
