//! The Hugging Face hub, or a mirror of it: where it is, its token, and its API.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::HeaderValue;
use url::Url;

use super::client::{Client, Connections, Reply};
use super::hub_path::HubPath;
use super::prefix::AllowedLinks;
use super::snapshot::{Listed, RecentSnapshots};
use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::{Denied, Malformed, NotAllowed, NotFound, Unavailable};
use crate::source::reading::Reading;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

pub(crate) struct Hub {
    endpoint: Url,
    authorization: Option<HeaderValue>,
    /// Where a token goes, for messages.
    token_setting: &'static str,
    pub(super) recent: RecentSnapshots,
}

#[derive(Deserialize)]
struct Revision {
    sha: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
}

impl Hub {
    /// An empty endpoint is the public hub.
    pub(crate) fn new(endpoint: &str, token: Option<&str>, token_setting: &'static str) -> Result<Self, SourceError> {
        let endpoint = Url::parse(if endpoint.trim().is_empty() { DEFAULT_ENDPOINT } else { endpoint.trim() }).ok();
        let Some(endpoint) = endpoint.filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none())
        else {
            return Err(Malformed.error(format!("the hub's address, HF_ENDPOINT, must be one like {DEFAULT_ENDPOINT}")));
        };
        let authorization = match token.map(bearer) {
            Some(None) => return Err(Malformed.error(format!("{token_setting} must hold one token and nothing else"))),
            header => header.flatten(),
        };
        Ok(Self { endpoint, authorization, token_setting, recent: RecentSnapshots::default() })
    }

    /// The hub and the token that the hub's own client would use.
    pub(in crate::source) fn of_user() -> Result<Self, SourceError> {
        Self::check_online()?;
        let token = if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") { None } else { token_of_user() };
        Self::new(&variable("HF_ENDPOINT").unwrap_or_default(), token.as_deref(), "HF_TOKEN or `hf auth login`")
    }

    pub(crate) fn check_online() -> Result<(), SourceError> {
        if is_on("HF_HUB_OFFLINE") {
            Err(NotAllowed.error("the hub is off, since HF_HUB_OFFLINE is set"))
        } else {
            Ok(())
        }
    }

    pub(in crate::source) fn endpoint(&self) -> &Url {
        &self.endpoint
    }

    /// The hub keeps large files on other hosts, so its redirects may lead anywhere. The token stays behind.
    pub(super) fn client(&self, connections: &Connections, reading: Arc<Reading>) -> Client {
        let credential = self.authorization.clone().map(|header| (self.endpoint.origin(), header));
        Client::new(connections, AllowedLinks::Any, credential, reading)
    }

    /// `{start}/{repository}/{view}/{revision}/{path}`
    fn url(&self, start: &[&str], view: &str, at: &HubPath) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(start).extend(at.repository.split('/')).extend([view, &at.revision]);
            segments.extend(at.path.split_terminator('/'));
        }
        url
    }

    pub(super) fn file_url(&self, file: &HubPath) -> Url {
        self.url(&[], "resolve", file)
    }

    pub(super) fn commit(&self, client: &Client, named: &HubPath) -> Result<String, SourceError> {
        if is_commit(&named.revision) {
            return Ok(named.revision.to_ascii_lowercase());
        }
        let url = self.url(&["api", "models"], "revision", &HubPath { path: String::new(), ..named.clone() });
        let reply = client.get(&url, None)?;
        let Revision { sha } = self.json(&reply, named)?;
        if is_commit(&sha) { Ok(sha) } else { Err(not_a_hub(&reply)) }
    }

    /// The paths in a folder, from the repository's top. Empty if there is no such folder, unless it `must_exist`.
    pub(super) fn tree(
        &self,
        client: &Client,
        folder: &HubPath,
        is_recursive: bool,
        must_exist: bool,
    ) -> Result<Vec<(String, Listed)>, SourceError> {
        let mut url = self.url(&["api", "models"], "tree", folder);
        url.set_query(if is_recursive { Some("recursive=true") } else { None });
        let mut entries = Vec::new();
        for page in 0.. {
            let reply = client.get(&url, None)?;
            let is_absent = reply.status == 404 && matches!(reply.header("x-error-code"), Some("EntryNotFound") | None);
            if is_absent && page == 0 && !must_exist {
                break;
            }
            for TreeEntry { kind, path, size } in self.json::<Vec<_>>(&reply, folder)? {
                entries.push((path, if kind == "directory" { Listed::Folder } else { Listed::File { length: size } }));
            }
            let Some(next) = reply.header("link").and_then(next_page) else { break };
            // A mirror may pass on the hub's own link. Only its query says which page is next.
            let next = reply.url.join(next).map_err(|_| not_a_hub(&reply))?;
            if next.origin() == self.endpoint.origin() {
                url = next;
            } else {
                url.set_query(next.query());
            }
        }
        Ok(entries)
    }

    fn json<T: DeserializeOwned>(&self, reply: &Reply, about: &HubPath) -> Result<T, SourceError> {
        if !reply.status.is_success() {
            return Err(self.explain(reply, about));
        }
        reply.body.as_ref().and_then(|body| serde_json::from_slice(body).ok()).ok_or_else(|| not_a_hub(reply))
    }

    /// The hub's own words are left out, since a mirror's may quote the request.
    pub(super) fn explain(&self, reply: &Reply, about: &HubPath) -> SourceError {
        let HubPath { repository, revision, path } = about;
        let (host, status, setting) = (reply.host(), reply.status, self.token_setting);
        if reply.url.origin() != self.endpoint.origin() {
            let kind = if matches!(status.as_u16(), 401 | 403) { Denied } else { Unavailable };
            return kind.error(format!("the hub redirects to {host}, which answers {status}"));
        }
        let token_advice = match self.authorization {
            Some(_) => format!("check that the token from {setting} is valid, and may read it"),
            None => format!("give a token that may read it, with {setting}"),
        };
        match (reply.header("x-error-code"), status.as_u16()) {
            (Some("GatedRepo"), _) => Denied.error(format!(
                "{repository} is gated; ask for access on its page on the hub, and {token_advice}"
            )),
            (Some("RevisionNotFound"), _) => NotFound.error(format!("{repository} has no revision `{revision}`")),
            (Some("EntryNotFound"), _) => NotFound.error(format!("the file {path} is not found in {repository}")),
            // To a caller with no token, the hub does not tell a private model from none.
            (Some("RepoNotFound"), _) | (_, 404) => NotFound.error(format!(
                "{repository} is not found on the hub; check the name, or if it is private, {token_advice}"
            )),
            (_, 401 | 403) => Denied.error(format!(
                "{host} refuses access to {repository} ({status}), which may be gated, private or missing; {token_advice}"
            )),
            _ => Unavailable.error(format!("{host} answers {status}")),
        }
    }
}

fn not_a_hub(reply: &Reply) -> SourceError {
    Unavailable.error(format!("{} does not answer as the hub's API does; check HF_ENDPOINT", reply.host()))
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The target in a header such as `<https://...>; rel="next"`.
fn next_page(links: &str) -> Option<&str> {
    let mut targets = links.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = targets.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))?;
    Some(target)
}

fn bearer(token: &str) -> Option<HeaderValue> {
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return None;
    }
    let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
    header.set_sensitive(true);
    Some(header)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.trim().to_ascii_lowercase()))
}

fn token_of_user() -> Option<String> {
    if let Some(token) = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")) {
        return Some(token);
    }
    let path = |name| {
        let text = variable(name)?;
        match text.strip_prefix("~/") {
            Some(rest) => Some(env::home_dir()?.join(rest)),
            None => Some(PathBuf::from(text)),
        }
    };
    let cache = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = || path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
    let file = path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
    std::fs::read_to_string(file).ok().filter(|token| !token.trim().is_empty())
}
