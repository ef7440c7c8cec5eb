//! Bearer tokens and their scopes.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::middleware::{HttpRequest, HttpResult, Next};
use crate::server::error::ServeError;
use crate::server::hosts::AllowedHosts;
use crate::server::methods::Method;
use crate::server::methods::Permission::{self, Admin, Public, Read, Write};
use crate::wire::Failure;
use crate::wire::pb::Reason;

/// Refuses a call to a host that is not allowed, or whose token does not allow its method. If the server has no tokens,
/// every caller is admin.
pub(crate) async fn authorize(
    tokens: Option<&Tokens>,
    hosts: &AllowedHosts,
    request: HttpRequest,
    next: Next,
) -> HttpResult {
    hosts.check(&request)?;
    let Some(tokens) = tokens else { return next.run(request).await };
    let method = Method::of(&request);
    let held = match request.extensions().get::<PageKey>() {
        _ if method.permission == Public => Public,
        Some(key) => tokens.scope_of_key(key)?,
        None => tokens.scope_of(request.headers())?,
    };
    if held < method.permission {
        let needed = scope_name(method.permission);
        let held = scope_name(held);
        let message = format!("{} needs a token with the {needed} scope, and this one has {held}", method.name);
        return Err(Failure::new(Reason::PermissionDenied, message).into());
    }
    next.run(request).await
}

/// What a browser keeps in place of a token. A cookie goes to every port of its host, so it must not be the token itself.
/// The key is a request extension, which only the page's own calls can have, and it never allows more than reading.
#[derive(Clone)]
pub(crate) struct PageKey(pub(crate) String);

impl PageKey {
    pub(crate) fn of(token: &str) -> Self {
        Self(URL_SAFE_NO_PAD.encode(Sha256::new().chain_update("tensormeta page key ").chain_update(token).finalize()))
    }
}

/// Not `Debug`, and no message quotes a line of the file: any word of it may be a token.
pub(crate) struct Tokens(Vec<(Permission, String)>);

impl Tokens {
    pub(crate) fn read(path: &Path) -> Result<Self, ServeError> {
        let text = std::fs::read_to_string(path).map_err(|error| ServeError::file("--token-file", path, error))?;
        Self::parse(&text).map_err(|cause| ServeError::file("--token-file", path, cause))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut tokens: Vec<(Permission, String)> = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
            let (scope, token) = match words[..] {
                [] => continue,
                [scope, token] => (scope, token),
                _ => return Err(format!("line {number} is not two words; write SCOPE TOKEN, such as \"read 6f1c9a\"")),
            };
            let mut scopes = [Read, Write, Admin].into_iter();
            let Some(scope) = scopes.find(|known| scope_name(*known).eq_ignore_ascii_case(scope)) else {
                return Err(format!("line {number} does not begin with a scope; write read, write or admin first"));
            };
            if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("the token on line {number} cannot be sent in a header; use printable ASCII"));
            }
            if token.starts_with(['"', '\'']) {
                return Err(format!("the token on line {number} begins with a quote; write it without quotes"));
            }
            if tokens.iter().any(|(other, known)| known == token && *other != scope) {
                return Err(format!("the token on line {number} already has another scope; keep one of the lines"));
            }
            tokens.push((scope, token.into()));
        }
        if tokens.is_empty() {
            return Err("it holds no token; write one SCOPE TOKEN a line, where SCOPE is read, write or admin".into());
        }
        Ok(Self(tokens))
    }

    fn scope_of(&self, headers: &HeaderMap) -> Result<Permission, Failure> {
        let Some(offered) = bearer_token(headers) else {
            let message = "this server needs a token; send the header \"authorization: Bearer TOKEN\"";
            return Err(Failure::new(Reason::Unauthenticated, message));
        };
        // `max` looks at every token, so the time taken does not say which one matched.
        let matches = self.0.iter().filter(|(_, token)| token.as_bytes().ct_eq(offered.as_bytes()).into());
        matches.map(|(scope, _)| *scope).max().ok_or_else(unknown_token)
    }

    fn scope_of_key(&self, key: &PageKey) -> Result<Permission, Failure> {
        let matches = self.0.iter().filter(|(_, token)| PageKey::of(token).0.as_bytes().ct_eq(key.0.as_bytes()).into());
        matches.map(|_| Read).max().ok_or_else(unknown_token)
    }
}

fn unknown_token() -> Failure {
    Failure::new(Reason::Unauthenticated, "the token is not one that this server knows")
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let header = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = header.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}

fn scope_name(permission: Permission) -> &'static str {
    match permission {
        Public => "public",
        Read => "read",
        Write => "write",
        Admin => "admin",
    }
}
