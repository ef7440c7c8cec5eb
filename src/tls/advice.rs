//! Says in plain words why a server's certificate was refused.

use std::{error, io};

use rustls::{CertificateError, Error};

const MAKE_NEW: &str = "make one with `openssl req -x509 -addext subjectAltName=DNS:HOST`, adding -CA and -CAkey \
                        if an authority signs it";

/// The error of TLS among the causes of `error`.
pub(crate) fn find_error<'a>(error: &'a (dyn error::Error + 'static)) -> Option<&'a Error> {
    if let Some(tls_error) = error.downcast_ref() {
        return Some(tls_error);
    }
    // An `io::Error` leaves what it wraps out of its chain of causes.
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => find_error(wrapped),
        None => find_error(error.source()?),
    }
}

/// What is wrong and what to do about it, given the options that name the trusted roots and the expected name.
pub(crate) fn certificate_fault(error: &Error, roots_option: &str, name_option: &str) -> Option<(String, String)> {
    let Error::InvalidCertificate(cause) = error else { return None };
    let (fault, advice) = match (cause, webpki_error(error)) {
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, _) => (
            "the server's certificate is not from a trusted authority".into(),
            format!("name its authority with {roots_option}"),
        ),
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => (
            "the server's certificate is marked as an authority, as self-signed ones are, and is not trusted".into(),
            format!("name that very certificate with {roots_option}"),
        ),
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            ("the server's certificate is older than X.509 version 3".into(), MAKE_NEW.into())
        }
        (CertificateError::NotValidForNameContext { presented, .. }, _) if !presented.is_empty() => {
            (cause.to_string(), format!("give a name that it has with {name_option}"))
        }
        (CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }, _) => (
            "the server's certificate has no subjectAltName".into(),
            format!("if it is self-signed, give its common name with {name_option}; or {MAKE_NEW}"),
        ),
        (CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. }, _) => {
            (cause.to_string(), "renew the server's certificate, or set this machine's clock".into())
        }
        _ => (
            format!("the server's certificate cannot be used ({cause})"),
            format!("it needs SHA-256 or better, and RSA of 2048 bits or more, P-256, P-384 or Ed25519; {MAKE_NEW}"),
        ),
    };
    Some((fault, advice))
}

/// The cause, if it is one that rustls has no name of its own for.
pub(super) fn webpki_error(error: &Error) -> Option<&webpki::Error> {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
    other.0.downcast_ref()
}
