//! What a user typed for a model: a path, something on the hub, or a link.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::error::SourceError;
use super::error::SourceErrorKind::Malformed;
use super::remote::HubPath;

/// Where the hub's pages are, whichever endpoint serves its files.
const HUB_HOSTS: [&str; 3] = ["huggingface.co", "www.huggingface.co", "hf.co"];
/// In a link, one of these follows a repository's name, and a revision follows it.
const VIEWS: [&str; 6] = ["blob", "resolve", "tree", "raw", "blame", "commit"];
const FILE_ENDINGS: [&str; 8] = [".onnx", ".safetensors", ".gguf", ".pt2", ".json", ".pbtxt", ".bin", ".pt"];

#[derive(Debug, PartialEq)]
pub(super) enum Address {
    Path(PathBuf),
    Hub(HubPath),
    Link(Url),
}

/// Whether this is meant as something else than a path, even if it is malformed.
pub(crate) fn is_remote(typed: &Path) -> bool {
    match as_uri(typed) {
        Some((scheme, _)) => scheme != "file",
        None => is_link_without_scheme(typed),
    }
}

/// The text without a link's user, password and query, for a message. It need not be well formed.
pub(crate) fn without_secrets(typed: &Path) -> String {
    let Some((scheme, rest)) = as_uri(typed) else {
        let text = typed.display().to_string();
        return if is_link_without_scheme(typed) { without_user(without_query(&text)).into() } else { text };
    };
    let rest = without_query(rest);
    // On the hub an `@` comes before a revision. A password may hold any character, a slash included.
    let has_user = scheme != "hf" && Url::parse(&format!("{scheme}://{rest}")).map_or(true, |url| has_user(&url));
    format!("{scheme}://{}", if has_user { without_user(rest) } else { rest })
}

fn without_query(link: &str) -> &str {
    link.split(['?', '#']).next().unwrap_or_default()
}

fn without_user(link: &str) -> &str {
    link.rsplit('@').next().unwrap_or_default()
}

/// Whether text with no `://` is still meant as a link: it has a host, and also a query or a password. If it were taken
/// for a path, an error would print those secrets.
fn is_link_without_scheme(typed: &Path) -> bool {
    let text = typed.to_string_lossy();
    let (start, query) = text.split_once('?').unwrap_or((&text, ""));
    let has_password = start.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    let has_host = without_user(start).rsplit_once('/').is_some_and(|(folder, _)| folder.contains(['.', ':']));
    has_host && (query.contains('=') || has_password) && !typed.exists()
}

fn has_user(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// The scheme in lower case, and what follows its slashes.
fn as_uri(typed: &Path) -> Option<(String, &str)> {
    let text = typed.to_str()?.trim().trim_matches(['"', '\'', '<', '>']);
    // A browser's address bar hides the scheme.
    let is_bare_hub_link = text.split_once('/').is_some_and(|(host, _)| HUB_HOSTS.contains(&host));
    if is_bare_hub_link && !typed.exists() {
        return Some(("https".into(), text));
    }
    let (scheme, rest) = text.split_once(':')?;
    let scheme = scheme.to_ascii_lowercase();
    // Python's `pathlib` makes one slash of two.
    if ["hf", "http", "https"].contains(&&*scheme) && !typed.exists() {
        return Some((scheme, rest.trim_start_matches('/')));
    }
    // One letter is a drive of Windows.
    let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
    if is_scheme { Some((scheme, rest.strip_prefix("//")?)) } else { None }
}

impl Address {
    /// `endpoint` is the hub's, whose own links count as the hub's too.
    pub(super) fn parse(typed: &Path, endpoint: Option<&Url>) -> Result<Self, SourceError> {
        let Some((scheme, rest)) = as_uri(typed) else {
            if is_link_without_scheme(typed) {
                return Err(Malformed.error("this looks like a link, so start it with https://"));
            }
            return Ok(Self::Path(typed.into()));
        };
        let url = || {
            let parsed = Url::parse(&format!("{scheme}://{rest}"));
            parsed.map_err(|error| Malformed.error(format!("this is not a valid link: {error}")))
        };
        match scheme.as_str() {
            "hf" => hub_path(rest).map(Self::Hub),
            "http" | "https" => Self::of_link(url()?, endpoint),
            "file" => match url()?.to_file_path() {
                Ok(path) => Ok(Self::Path(path)),
                Err(()) => Err(Malformed.error("a file:// link names an absolute path, after a third slash")),
            },
            _ => Err(Malformed.error(format!(
                "{scheme}:// is not read; give hf://, a path, or an https:// link such as a signed one into the bucket"
            ))),
        }
    }

    fn of_link(mut url: Url, endpoint: Option<&Url>) -> Result<Self, SourceError> {
        let parts = decoded_parts(&url);
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        if url.host_str().is_some_and(|host| HUB_HOSTS.contains(&host)) {
            return hub_page(&parts).map(Self::Hub);
        }
        if let Some(endpoint) = endpoint.filter(|endpoint| endpoint.origin() == url.origin())
            && let Some(on_hub) = parts.get(decoded_parts(endpoint).len()..)
            && on_hub.get(2).is_some_and(|view| VIEWS.contains(view))
        {
            return hub_page(on_hub).map(Self::Hub);
        }
        if url.path().ends_with('/') && url.query().is_none() {
            return Err(Malformed.error("a link names one file, since a folder behind it cannot be listed"));
        }
        url.set_fragment(None);
        Ok(Self::Link(url))
    }
}

/// Whether the text is meant as a path even if nothing is there, as against a model's name.
pub(crate) fn looks_like_path(typed: &Path) -> bool {
    let text = typed.to_string_lossy().to_ascii_lowercase();
    typed.is_absolute() || text.starts_with(['.', '~']) || FILE_ENDINGS.iter().any(|ending| text.ends_with(ending))
}

/// The end of a message about text that names nothing here, if it has the look of something on the hub.
pub(crate) fn hub_advice(typed: &Path) -> Option<String> {
    let text = typed.to_str()?.trim();
    let repository = text.split('/').take(2).collect::<Vec<_>>().join("/");
    if !text.trim_end_matches('/').contains('/') || looks_like_path(repository.as_ref()) {
        return None;
    }
    Some(format!("; for the model on the hub, write {}", hub_path(text).ok()?))
}

fn decoded_parts(url: &Url) -> Vec<Cow<'_, str>> {
    url.path().split('/').filter(|part| !part.is_empty()).map(decoded).collect()
}

fn decoded(part: &str) -> Cow<'_, str> {
    percent_decode_str(part).decode_utf8_lossy()
}

/// `org/name@revision/path`. The hub's oldest models also answer to a name alone.
fn hub_path(text: &str) -> Result<HubPath, SourceError> {
    let text = text.split('?').next().unwrap_or_default();
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    let parts = match &parts[..] {
        ["models", rest @ ..] if rest.len() >= 2 => rest,
        all => all,
    };
    let name_length = if parts.first().is_some_and(|first| first.contains('@')) { 1 } else { parts.len().min(2) };
    let (name, rest) = parts.split_at(name_length);
    let name = name.join("/");
    let Some((repository, revision)) = name.split_once('@') else {
        // Only the start of a pasted link was replaced.
        if matches!(rest, ["blob" | "resolve" | "tree", _, ..]) {
            return hub_page(parts);
        }
        return HubPath::new(&name, "main", rest);
    };
    with_revision(repository, &decoded(revision), rest)
}

/// The parts of a link to a page or a file of the hub.
fn hub_page(parts: &[&str]) -> Result<HubPath, SourceError> {
    match parts {
        [org, name, view, revision, rest @ ..] if VIEWS.contains(view) => {
            with_revision(&format!("{org}/{name}"), revision, rest)
        }
        [name, view, revision, rest @ ..] if VIEWS.contains(view) => with_revision(name, revision, rest),
        [_] | [_, _] => HubPath::new(&parts.join("/"), "main", &[]),
        _ => Err(Malformed.error("this is not the page of a model, or of one of its files; write hf://ORG/NAME")),
    }
}

/// A pull request's revision, `refs/pr/1`, is often written with its slashes.
fn with_revision(repository: &str, revision: &str, rest: &[&str]) -> Result<HubPath, SourceError> {
    match (revision, rest) {
        ("refs", [kind @ ("pr" | "convert"), name, path @ ..]) => {
            HubPath::new(repository, &format!("refs/{kind}/{name}"), path)
        }
        _ => HubPath::new(repository, revision, rest),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parsed(text: &str) -> String {
        match Address::parse(Path::new(text), Some(&Url::parse("http://mirror.test/hub").unwrap())) {
            Ok(Address::Hub(path)) => path.to_string(),
            Ok(Address::Link(url)) => format!("link {url}"),
            Ok(Address::Path(path)) => format!("path {}", path.display()),
            Err(error) => format!("error {error}"),
        }
    }

    #[test]
    fn what_people_paste_names_one_thing() {
        for (meant, spellings) in [
            ("hf://a/b", &["hf://a/b", " HF://a/b/\n", "hf:/a/b", "hf:a/b", "'hf://a/b'", "hf://models/a/b"][..]),
            ("hf://a/b", &["https://huggingface.co/a/b?library=x#use", "hf.co/a/b", "https://hf.co/a/b/tree/main"]),
            ("hf://gpt2", &["hf://gpt2", "https://huggingface.co/gpt2", "https://huggingface.co/gpt2/tree/main"]),
            ("hf://a/b/c/d e.onnx", &["hf://a/b/c/d e.onnx", "hf://a/b@main//c/./d e.onnx"]),
            ("hf://a/b/c/d e.onnx", &["https://huggingface.co/a/b/blob/main/c/d%20e.onnx"]),
            ("hf://a/b/d.onnx", &["https://huggingface.co/a/b/resolve/main/d.onnx?download=true"]),
            ("hf://a/b/d.onnx", &["http://mirror.test/hub/a/b/blob/main/d.onnx", "hf://a/b/blob/main/d.onnx"]),
            ("hf://a/b@refs%2Fpr%2F3/c", &["hf://a/b@refs/pr/3/c", "hf://a/b@refs%2Fpr%2F3/c"]),
            ("hf://a/b@refs%2Fpr%2F3/c", &["https://huggingface.co/a/b/tree/refs%2Fpr%2F3/c"]),
            ("link https://x.test/m.onnx?s=1", &["https://x.test/m.onnx?s=1#top", "HTTPS://X.test:443/m.onnx?s=1"]),
            ("link https://hf.co.x.test/a/b", &["https://hf.co.x.test/a/b"]),
            ("link http://mirror.test/a/b", &["http://mirror.test/a/b"]),
            ("path /m/a b.onnx", &["/m/a b.onnx", "file:///m/a%20b.onnx"]),
            ("path a:b.onnx", &["a:b.onnx"]),
            ("path v1.2/which?.onnx", &["v1.2/which?.onnx"]),
            ("path bert:v1@prod/m.onnx", &["bert:v1@prod/m.onnx"]),
        ] {
            for spelling in spellings {
                assert_eq!(parsed(spelling), meant, "{spelling}");
            }
        }
    }

    #[test]
    fn a_wrong_address_gets_its_cause() {
        for (text, words) in [
            ("hf://", "hf://ORG/NAME"),
            ("hf://a/b@", "revision"),
            ("hf://a/b@../c", "revision"),
            ("hf://a/b/../c", "`..`"),
            ("hf://../b", "hf://ORG/NAME"),
            ("hf://a/b:Q4_K_M", "hf://ORG/NAME"),
            ("hf://datasets/a/b", "only models"),
            ("https://huggingface.co/a/b/discussions/3", "not the page of a model"),
            ("https://x.test/models/", "one file"),
            ("s3://bucket/m.onnx", "signed"),
            ("bucket.test/m.onnx?signature=1", "start it with https://"),
        ] {
            assert!(parsed(text).starts_with("error") && parsed(text).contains(words), "{text}: {}", parsed(text));
        }
    }

    #[test]
    fn a_link_with_a_mistyped_start_keeps_its_secrets() {
        for (text, shown) in [
            ("bucket.test/m.onnx?signature=SECRET", "bucket.test/m.onnx"),
            ("//bucket.test/m.onnx?signature=SECRET", "//bucket.test/m.onnx"),
            ("https//bucket.test/m.onnx?signature=SECRET", "https//bucket.test/m.onnx"),
            ("htps:/bucket.test/m.onnx?signature=SECRET", "htps:/bucket.test/m.onnx"),
            ("localhost:9000/m.onnx?signature=SECRET", "localhost:9000/m.onnx"),
            ("user:SECRET@bucket.test/m.onnx", "bucket.test/m.onnx"),
        ] {
            assert_eq!(without_secrets(Path::new(text)), shown);
            assert!(is_remote(Path::new(text)), "{text} would be sent to a server as a name");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_message_has_a_password_or_a_query(password in "[a/:@ %é]{0,4}", rest in "[a/:. %é]{0,6}") {
            let text = format!("https://user:SECRET{password}@x.test{rest}?SECRET");
            prop_assert!(!without_secrets(Path::new(&text)).contains("SECRET"));
            prop_assert!(!parsed(&text).starts_with("error") || !parsed(&text).contains("SECRET"));
        }

        #[test]
        fn what_is_shown_of_the_hub_reads_back_the_same(rest in "[ab/@.%é]{0,12}") {
            let shown = parsed(&format!("hf://a/b{rest}"));
            prop_assert!(shown.starts_with("error") || parsed(&shown) == shown, "{shown}");
        }
    }
}
