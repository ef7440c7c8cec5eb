//! Checks a client's certificate. rustls alone refuses what `openssl req -x509` makes, even if it is the one trusted.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};

use super::advice::webpki_error;
use super::provider::provider;

#[derive(Debug)]
pub(crate) struct ClientVerifier {
    standard: Arc<dyn ClientCertVerifier>,
    /// The roots, any of which may be a client's own certificate.
    named: Vec<CertificateDer<'static>>,
}

impl ClientVerifier {
    pub(crate) fn trusting(named: Vec<CertificateDer<'static>>) -> Result<Self, Box<dyn std::error::Error>> {
        let mut roots = RootCertStore::empty();
        named.iter().try_for_each(|root| roots.add(root.clone()))?;
        Ok(Self { standard: WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?, named })
    }
}

impl ClientCertVerifier for ClientVerifier {
    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let is_named = self.named.iter().any(|root| root == certificate);
        match self.standard.verify_client_cert(certificate, intermediates, now) {
            // webpki refuses a self-signed certificate as an authority, but only after it has checked the dates.
            Err(error) if is_named && webpki_error(&error) == Some(&webpki::Error::CaUsedAsEndEntity) => {
                Ok(ClientCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.standard.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
