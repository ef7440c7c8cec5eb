//! TLS from PEM files.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::server::{Config, StartError};

/// `None` if the settings ask for no TLS.
pub(in crate::server) fn acceptor(config: &Config) -> Result<Option<TlsAcceptor>, StartError> {
    let (Some(cert_path), Some(key_path)) = (&config.tls_cert, &config.tls_key) else { return Ok(None) };
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that our clients use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chain = certificates("--tls-cert", cert_path)?;
    let key = PrivateKeyDer::from_pem_file(key_path)
        .map_err(|error| unreadable("--tls-key", key_path, "unencrypted private key", error))?;

    let verifier = match &config.tls_client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            for authority in certificates("--tls-client-ca", path)? {
                roots.add(authority).map_err(|error| StartError::file("--tls-client-ca", path, error))?;
            }
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            verifier.map_err(|error| StartError::file("--tls-client-ca", path, error))?
        }
    };
    let mut tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(verifier).with_single_cert(chain, key))
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                StartError::file("--tls-key", key_path, "it does not suit the first certificate of --tls-cert")
            }
            rustls::Error::InvalidCertificate(cause) => {
                let advice = "it must be X.509 version 3, with a subjectAltName";
                StartError::file("--tls-cert", cert_path, format!("{cause}; {advice}"))
            }
            _ => {
                let advice = "use RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519";
                StartError::file("--tls-key", key_path, format!("{error}; {advice}"))
            }
        })?;
    tls.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Some(Arc::new(tls).into()))
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, StartError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .and_then(|found: Vec<_>| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) })
        .map_err(|error| unreadable(flag, path, "certificate", error))
}

fn unreadable(flag: &str, path: &Path, wanted: &str, error: pem::Error) -> StartError {
    match error {
        pem::Error::Io(error) => StartError::file(flag, path, error),
        // The parser's own messages quote the file, which may hold a key.
        _ => StartError::file(flag, path, format!("it holds no {wanted} in well-formed PEM")),
    }
}
