//! Seeded fuzzing of the config's reader.

use proptest::prelude::*;
use proptest::sample::select;

use super::config::parse;
use crate::engine::triton::VersionPolicy;
use crate::formats::fuzz::{config, damaged};

const TOKENS: &[&str] = &[
    "max_batch_size",
    ":",
    "8",
    "input",
    "[",
    "{",
    "name",
    ":",
    "\"a\\x41\\101\\u00e9\"",
    "'b'",
    "data_type",
    ":",
    "TYPE_FP32",
    "dims",
    ":",
    "[",
    "-",
    "1",
    ",",
    "0x10",
    "]",
    "reshape",
    "<",
    "shape",
    ":",
    "[",
    "]",
    ">",
    ";",
    "}",
    "]",
    "version_policy",
    "{",
    "specific",
    "{",
    "versions",
    ":",
    "[",
    "1",
    "]",
    "}",
    "}",
    "optimization",
    "{",
    "rate",
    ":",
    "1e-3",
    "}",
];

fn spaced() -> impl Strategy<Value = String> {
    let gaps = prop::collection::vec(select(&[" ", "\t", "\r\n", "\r", " # {\"é\n", "\u{a0}"][..]), TOKENS.len());
    gaps.prop_map(|gaps| TOKENS.iter().zip(gaps).flat_map(|(token, gap)| [token, gap]).collect())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn spaces_and_comments_change_nothing(text in spaced()) {
        let config = parse(&text)?;
        prop_assert_eq!((&*config.inputs[0].name, &*config.inputs[0].dims), ("aAAéb", &[-1, 16][..]));
        prop_assert_eq!((config.max_batch_size, config.version_policy), (8, VersionPolicy::Specific(vec![1])));
    }

    #[test]
    fn a_damaged_config_gives_its_ports_or_its_line(file in damaged(spaced().prop_map(String::into_bytes))) {
        match parse(&String::from_utf8_lossy(&file)) {
            Ok(config) => prop_assert!(config.signature(None).ok().is_none_or(|made| made.inputs.len() == config.inputs.len())),
            Err(problem) => prop_assert!(problem.to_string().starts_with("line "), "{problem}"),
        }
    }
}
