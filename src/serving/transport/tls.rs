//! TLS from PEM files.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use tokio_rustls::TlsAcceptor;

use crate::serving::error::ServeError;
use crate::serving::settings::Settings;
use crate::tls::{ClientVerifier, pem, provider};

/// `None` if the settings ask for no TLS.
pub(crate) fn acceptor(settings: &Settings) -> Result<Option<TlsAcceptor>, ServeError> {
    let (Some(cert_path), Some(key_path)) = (&settings.tls_cert, &settings.tls_key) else { return Ok(None) };
    let chain = load("--tls-cert", cert_path, pem::certificates)?;
    let key = load("--tls-key", key_path, pem::private_key)?;

    let verifier = match &settings.tls_client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let verifier = ClientVerifier::trusting(load("--tls-client-ca", path, pem::certificates)?);
            Arc::new(verifier.map_err(|error| ServeError::file("--tls-client-ca", path, error))?)
        }
    };
    let mut tls = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(verifier).with_single_cert(chain, key))
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                ServeError::file("--tls-key", key_path, "it does not suit the first certificate of --tls-cert")
            }
            rustls::Error::InvalidCertificate(cause) => {
                let advice = "it must be X.509 version 3, with a subjectAltName";
                ServeError::file("--tls-cert", cert_path, format!("{cause}; {advice}"))
            }
            _ => {
                let advice = "use RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519";
                ServeError::file("--tls-key", key_path, format!("{error}; {advice}"))
            }
        })?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(tls).into()))
}

fn load<T>(flag: &str, path: &Path, parse: fn(&str) -> io::Result<T>) -> Result<T, ServeError> {
    pem::read(path).and_then(|text| parse(&text)).map_err(|error| ServeError::file(flag, path, error))
}
