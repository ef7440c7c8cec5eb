//! JSON files: which kind one is, and the words that Python adds to the format.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::error::{Problem, invalid};

/// False leaves the text to be read as an index.
pub(super) fn is_signature(text: &str) -> Result<bool, Problem> {
    let keys: BTreeMap<String, IgnoredAny> = match serde_json::from_str(&without_infinities(text, "null")) {
        Ok(keys) => keys,
        Err(error) if error.is_eof() => return invalid("the file is cut short; download or copy it again"),
        Err(error) => return invalid(format!("this is not a signature or an index of safetensors shards: {error}")),
    };
    let has = |key| keys.contains_key(key);
    if has("model_type") {
        return invalid("this is the config of a checkpoint; name the folder that holds both");
    }
    Ok(!has("weight_map") && (has("signature") || has("inputs") || has("outputs")))
}

/// Python writes `NaN` and `Infinity` for floats, though JSON has no such words. This puts `stand_in` in their place.
pub(super) fn without_infinities<'a>(text: &'a str, stand_in: &str) -> Cow<'a, str> {
    const WORDS: [&str; 3] = ["-Infinity", "Infinity", "NaN"];
    let (mut mended, mut copied, mut is_quoted, mut is_escaped) = (String::new(), 0, false, false);
    for (index, byte) in text.bytes().enumerate() {
        if is_quoted || byte == b'"' {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        } else if index >= copied
            && matches!(byte, b'-' | b'I' | b'N')
            && let Some(word) = WORDS.iter().find(|word| text[index..].starts_with(**word))
        {
            mended.extend([&text[copied..index], stand_in]);
            copied = index + word.len();
        }
    }
    if copied == 0 { text.into() } else { (mended + &text[copied..]).into() }
}
