//! JSON files: which kind one is, and the words that Python adds to the format.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::error::{Problem, invalid};
use crate::engine::hint;

pub(super) enum Kind {
    /// The `config.json` of transformers.
    Config,
    Signature,
    /// An index of shards, which anything else is read as.
    Index,
}

pub(super) fn kind(text: &str) -> Result<Kind, Problem> {
    let keys: BTreeMap<String, IgnoredAny> = match serde_json::from_str(&without_infinities(text, "null")) {
        Ok(keys) => keys,
        Err(error) if error.is_eof() => return invalid("the file is cut short; download or copy it again"),
        Err(error) => return invalid(format!("this is not a signature or an index of safetensors shards: {error}")),
    };
    let has = |key| keys.contains_key(key);
    if has("model_type") {
        return Ok(Kind::Config);
    }
    // A key with a slip in it counts too, so that the signature's reader can name the right one.
    let is_of_signature = |key: &String| !hint(key, ["signature", "inputs", "outputs"]).is_empty();
    Ok(if !has("weight_map") && keys.keys().any(is_of_signature) { Kind::Signature } else { Kind::Index })
}

/// Python writes `NaN` and `Infinity` for floats, though JSON has no such words. This puts `stand_in` in their place.
pub(super) fn without_infinities<'a>(text: &'a str, stand_in: &str) -> Cow<'a, str> {
    replacing_words(text, |_, rest| Some((infinity_at(rest)?, stand_in)))
}

/// The word for an infinity or a NaN that the text starts with.
pub(super) fn infinity_at(text: &str) -> Option<&'static str> {
    ["-Infinity", "Infinity", "-Inf", "Inf", "-NaN", "NaN"].into_iter().find(|word| text.starts_with(word))
}

/// At each `-`, `I` and `N` outside a string, `find` gets the text before it and from it on. It may give a word that
/// starts there, and a stand-in for that.
pub(super) fn replacing_words<'a, 's>(
    text: &'a str,
    find: impl Fn(&str, &str) -> Option<(&'s str, &'s str)>,
) -> Cow<'a, str> {
    let mut replaced = String::new();
    let mut copied = 0;
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate() {
        if is_quoted || byte == b'"' {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        } else if index >= copied
            && matches!(byte, b'-' | b'I' | b'N')
            && let Some((word, stand_in)) = find(&text[..index], &text[index..])
        {
            replaced.extend([&text[copied..index], stand_in]);
            copied = index + word.len();
        }
    }
    if copied == 0 { text.into() } else { (replaced + &text[copied..]).into() }
}
