//! PEM files as people save them. No error quotes a file, which may hold a key.

use std::io;
use std::path::Path;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// The file's text, with each `-----BEGIN` moved to the start of a line, since the parser silently skips any other.
/// Editors put a byte order mark or an indent before one. `cat` joins one to the previous file's `-----END` line.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).replace('\u{feff}', "");
    let text: String =
        text.replace("------BEGIN ", "-\n-----BEGIN ").lines().flat_map(|line| [line.trim(), "\n"]).collect();
    if !text.contains("-----BEGIN ") {
        return Err(io::Error::other("it is not a PEM file: it has no -----BEGIN line in ASCII or UTF-8"));
    }
    Ok(text)
}

/// Fails unless there is at least one certificate, and all are well-formed.
pub(crate) fn certificates(text: &str) -> io::Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(io::Error::other("it holds no certificate in well-formed PEM")),
    }
}

pub(crate) fn private_key(text: &str) -> io::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| {
        io::Error::other(
            "it holds no unencrypted private key in well-formed PEM; `openssl pkey` takes a passphrase off",
        )
    })
}
