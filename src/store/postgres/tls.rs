//! TLS to PostgreSQL, with psql's rules on which files count and what is checked.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::{ClientConfig, version};

use crate::tls::{Verifier, pem, provider};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Checks {
    None,
    AuthorityIfKnown,
    Authority,
    AuthorityAndName,
}

/// A file is given by its path, or as PEM itself.
#[derive(Clone)]
pub(super) struct TlsSettings {
    pub(super) checks: Checks,
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
    pub(super) sends_certificate: bool,
    pub(super) needs_tls13: bool,
}

impl TlsSettings {
    /// For connections that never use TLS, and so read no file.
    pub(super) const UNUSED: Self = Self {
        checks: Checks::None,
        roots: None,
        certificate: None,
        key: None,
        sends_certificate: false,
        needs_tls13: false,
    };

    pub(super) fn client_config(&self) -> Result<ClientConfig, String> {
        let versions = if self.needs_tls13 { &[&version::TLS13][..] } else { &[&version::TLS13, &version::TLS12] };
        let builder = ClientConfig::builder_with_provider(provider()).with_protocol_versions(versions);
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(self.verifier()?));
        let certificate = self.certificate.clone().or_else(|| default_file("postgresql.crt"));
        let Some(certificate) = certificate.filter(|_| self.sends_certificate) else {
            return Ok(builder.with_no_client_auth());
        };
        let key = self.key.clone().or_else(|| default_file("postgresql.key")).ok_or("sslcert needs sslkey too")?;
        let chain = load("sslcert", &certificate, pem::certificates)?;
        let key = load("sslkey", &key, pem::private_key)?;
        builder.with_client_auth_cert(chain, key).map_err(|error| {
            format!(
                "cannot use sslcert with sslkey ({error}); they must be a pair, with a certificate of X.509 version 3"
            )
        })
    }

    fn verifier(&self) -> Result<Verifier, String> {
        let roots = self.roots.clone().or_else(|| default_file("root.crt"));
        let verifier = match (self.checks, roots.as_deref()) {
            (Checks::None, _) | (Checks::AuthorityIfKnown, None) => return Ok(Verifier::accepting_any()),
            (Checks::AuthorityAndName, None | Some("system")) => return Ok(Verifier::trusting_the_system()),
            (Checks::Authority, None) => {
                return Err("sslmode=verify-ca needs sslrootcert; for the system's roots, write verify-full".into());
            }
            (_, Some(roots)) => Verifier::trusting(load("sslrootcert", roots, pem::certificates)?),
        };
        if let Some(list) = default_file("root.crl") {
            return Err(format!("psql would check the revocation list {list}, and we cannot; move it away"));
        }
        let verifier = verifier.map_err(|error| format!("cannot use sslrootcert: {error}"))?;
        Ok(if self.checks == Checks::AuthorityAndName { verifier } else { verifier.for_any_name() })
    }
}

fn default_file(name: &str) -> Option<String> {
    let path = std::env::home_dir()?.join(".postgresql").join(name);
    path.exists().then(|| path.to_string_lossy().into())
}

fn load<T>(parameter: &str, file: &str, parse: fn(&str) -> io::Result<T>) -> Result<T, String> {
    if file.contains("-----BEGIN ") {
        return parse(file).map_err(|error| format!("cannot use {parameter}: {error}"));
    }
    let parsed = pem::read(Path::new(file)).and_then(|text| parse(&text));
    parsed.map_err(|error| format!("cannot use {parameter} {file:?}: {error}"))
}
