//! Checks a server's certificate as curl and psql do. rustls alone refuses what `openssl req -x509` makes.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519, rfc5280};

use super::advice::webpki_error;
use super::provider::provider;

#[derive(Debug)]
pub(crate) struct Verifier {
    /// `None` accepts any certificate.
    roots: Option<RootCertStore>,
    /// The roots that the user named, any of which may be the server's own certificate.
    named: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts these and no others.
    pub(crate) fn trusting(named: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        named.iter().try_for_each(|root| roots.add(root.clone()))?;
        Ok(Self { roots: Some(roots), named, checks_name: true, ..Self::accepting_any() })
    }

    pub(crate) fn trusting_the_system() -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self { roots: Some(roots), checks_name: true, ..Self::accepting_any() }
    }

    /// The connection is encrypted, but the server may be anyone.
    pub(crate) fn accepting_any() -> Self {
        let algorithms = provider().signature_verification_algorithms;
        Self { roots: None, named: Vec::new(), checks_name: false, algorithms }
    }

    pub(crate) fn for_any_name(self) -> Self {
        Self { checks_name: false, ..self }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let is_named = self.named.iter().any(|root| root == certificate);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
            // webpki refuses a self-signed certificate as an authority, but only after it has checked the dates.
            Err(error) if is_named && webpki_error(&error) == Some(&webpki::Error::CaUsedAsEndEntity) => {}
            outcome => outcome?,
        }
        // An authority's limits on names do not cover a common name, so only a certificate that is itself trusted
        // may rely on one.
        if self.checks_name && !(is_named && has_only_common_name(certificate, name)) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the certificate has no subjectAltName, and `name` as its common name.
fn has_only_common_name(certificate: &CertificateDer, name: &ServerName) -> bool {
    let Ok(Certificate { tbs_certificate: fields, .. }) = Certificate::from_der(certificate) else { return false };
    let mut extensions = fields.extensions.iter().flatten();
    let common_name = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == rfc4519::CN);
    !extensions.any(|extension| extension.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME)
        && common_name.is_some_and(|common| common.value.value().eq_ignore_ascii_case(name.to_str().as_bytes()))
}
