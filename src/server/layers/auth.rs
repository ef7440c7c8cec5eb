//! Bearer tokens and their scopes.

use std::path::Path;

use http::HeaderMap;
use http::header::AUTHORIZATION;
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
    let held = if method.permission == Public { Public } else { tokens.scope_of(request.headers())? };
    if held < method.permission {
        let needed = scope_name(method.permission);
        let held = scope_name(held);
        let message = format!("{} needs a token with the {needed} scope, and this one has {held}", method.name);
        return Err(Failure::new(Reason::PermissionDenied, message).into());
    }
    next.run(request).await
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
        let refuse = |message| Failure::new(Reason::Unauthenticated, message);
        let Some(offered) = bearer_token(headers) else {
            return Err(refuse("this server needs a token; send the header \"authorization: Bearer TOKEN\""));
        };
        // `max` looks at every token, so the time taken does not say which one matched.
        let matches = self.0.iter().filter(|(_, token)| token.as_bytes().ct_eq(offered.as_bytes()).into());
        matches.map(|(scope, _)| *scope).max().ok_or_else(|| refuse("the token is not one that this server knows"))
    }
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
