//! A runtime's name, as people type it.

use std::str::FromStr;

use super::runtime::Runtime;
use crate::engine::{hint, quoted};

/// Other names, each with the one that it stands for.
const ALIASES: &[(&str, &str)] = &[
    ("eager", "pytorch"),
    ("hf", "transformers"),
    ("huggingface", "transformers"),
    ("onnx", "onnxruntime"),
    ("ort", "onnxruntime"),
    ("torch", "pytorch"),
];

/// Without its case, spaces and punctuation, so that `Llama-CPP` is `llama.cpp`.
fn plain(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl FromStr for Runtime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let typed = plain(text);
        let meant = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(typed.clone(), |(_, name)| plain(name));
        if let Some(&runtime) = Self::ALL.iter().find(|runtime| plain(runtime.name()) == meant) {
            return Ok(runtime);
        }
        let names: Vec<_> = Self::ALL.iter().map(|runtime| runtime.name()).collect();
        let hint = hint(&typed, names.iter().copied());
        Err(format!("{} is none of the runtimes {}{hint}", quoted(text), names.join(", ")))
    }
}
