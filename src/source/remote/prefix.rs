//! The links that a server may read.

use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone)]
pub(crate) enum AllowedLinks {
    Any,
    Under(Arc<[LinkPrefix]>),
}

impl AllowedLinks {
    pub(super) fn contain(&self, url: &Url) -> bool {
        match self {
            Self::Any => true,
            Self::Under(prefixes) => prefixes.iter().any(|prefix| prefix.contains(url)),
        }
    }
}

/// A scheme, a host, a port and whole parts of a path.
#[derive(Clone, Debug)]
pub(crate) struct LinkPrefix(Url);

impl FromStr for LinkPrefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let advice =
            "write a link's start, such as https://bucket.example.com/models/, with no user, query or wildcard";
        let url = Url::parse(text.trim()).map_err(|_| advice)?;
        let is_plain = url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
        if is_plain && matches!(url.scheme(), "http" | "https") && !text.contains('*') {
            Ok(Self(url))
        } else {
            Err(advice)
        }
    }
}

impl LinkPrefix {
    fn contains(&self, url: &Url) -> bool {
        let Some(rest) = url.path().strip_prefix(self.0.path().trim_end_matches('/')) else { return false };
        url.origin() == self.0.origin() && (rest.is_empty() || rest.starts_with('/')) && !may_climb(rest)
    }
}

/// Parsing has resolved each plain `..`. But some hosts decode a path first, even twice, or end a part at `\` or `;`.
fn may_climb(path: &str) -> bool {
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    twice.split(['/', '\\', ';', '?', '#', '\0']).any(|part| part.trim() == "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_compared_part_by_part() {
        for prefix in ["https://a.test/m", "https://A.test:443/m/"] {
            let allows = |link| prefix.parse::<LinkPrefix>().unwrap().contains(&Url::parse(link).unwrap());
            for link in ["https://a.test/m", "https://a.test/m/x/y..z.onnx?s=../", "https://a.test/x/../m/y"] {
                assert!(allows(link), "{link}");
            }
            for link in [
                "http://a.test/m/x",
                "https://a.test:8443/m/x",
                "https://a.test.b.test/m/x",
                "https://a.test@b.test/m/x",
                "https://b.test/https://a.test/m/x",
                "https://a.test/mx",
                "https://a.test/m/../x",
                "https://a.test/m/%2e%2e/x",
                "https://a.test/m/..%2fx",
                "https://a.test/m/%252e%252e%252fx",
                "https://a.test/m/..;/x",
                "https://a.test/m/..%5cx",
                "https://a.test/m\\..\\x",
            ] {
                assert!(!allows(link), "{link}");
            }
        }
    }
}
