//! The keys of one config, over the defaults that transformers gives its family.
//!
//! A family reads only the keys that it declares. So a stray key changes nothing, and a key's being declared says that
//! the family has the block that it is about.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::engine::checkpoint::architecture::{MAX_COUNT, MAX_TOKENS, Unknown, checked_count};

/// One line for each family, multimodal model and tower, which `conformance/memory/config_defaults.py` writes.
const DEFAULTS: &str = include_str!("defaults.jsonl");

pub(super) const LAYERS: &str = "num_hidden_layers";
pub(super) const HIDDEN: &str = "hidden_size";
pub(super) const HEADS: &str = "num_attention_heads";
pub(super) const CONTEXT: &str = "max_position_embeddings";
pub(super) const EXPERTS: &str = "num_local_experts";
pub(super) const CHOSEN_EXPERTS: &str = "num_experts_per_tok";

/// Names that transformers takes for one another. The first overrides a family's own.
const ALIASES: &[&[&str]] = &[
    &[LAYERS, "n_layer", "n_layers", "num_layers", "encoder_layers", "depth"],
    &[HIDDEN, "n_embd", "d_model", "dim", "n_embed"],
    &[HEADS, "n_head", "n_heads", "num_heads", "attention_heads", "encoder_attention_heads"],
    &[CONTEXT, "n_positions"],
    &[EXPERTS, "num_experts", "n_routed_experts", "moe_num_experts"],
    &[CHOSEN_EXPERTS, "moe_k", "moe_topk", "top_k_experts"],
    &["layer_types", "layers_block_type"],
];

pub(super) struct Config<'a> {
    stated: &'a Map<String, Value>,
    defaults: Map<String, Value>,
    /// The counts that were read, and that the config leaves to their defaults.
    defaulted: RefCell<BTreeSet<&'static str>>,
}

fn spellings(key: &'static str) -> impl Iterator<Item = &'static str> {
    let aliases = ALIASES.iter().find(|aliases| aliases[0] == key);
    std::iter::once(key).chain(aliases.into_iter().flat_map(|aliases| aliases[1..].iter().copied()))
}

impl<'a> Config<'a> {
    pub fn new(stated: &'a Map<String, Value>, model_type: &str) -> Option<Self> {
        let start = format!(r#"{{"model_type":"{model_type}","#);
        let defaults = serde_json::from_str(DEFAULTS.lines().find(|line| line.starts_with(&start))?).ok()?;
        Some(Self { stated, defaults, defaulted: RefCell::default() })
    }

    pub fn into_defaulted(self) -> BTreeSet<&'static str> {
        self.defaulted.into_inner()
    }

    /// The family's own name for a key.
    fn own_name(&self, key: &'static str) -> Option<&'static str> {
        spellings(key).find(|name| self.defaults.contains_key(*name))
    }

    pub fn declares(&self, key: &'static str) -> bool {
        self.own_name(key).is_some()
    }

    /// Whether the key has no default but null, if the family has it at all.
    pub fn defaults_to_null(&self, key: &str) -> bool {
        self.defaults.get(key).is_none_or(Value::is_null)
    }

    /// The first of these keys that the family declares, or else the first.
    pub fn one_of(&self, keys: &[&'static str]) -> &'static str {
        keys.iter().find(|key| self.declares(key)).unwrap_or(&keys[0])
    }

    fn stated_entry(&self, key: &'static str) -> Option<(&'static str, &'a Value)> {
        let mut names = std::iter::once(key).chain(self.own_name(key)).chain(spellings(key));
        names.find_map(|name| Some((name, self.stated.get(name)?)))
    }

    /// A key that transformers reads whether or not the family declares it. Null counts as absent.
    pub fn stated(&self, key: &'static str) -> Option<&'a Value> {
        self.stated_entry(key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// A declared key's value. A stated null stays null: it never gives way to the default.
    pub fn get(&self, key: &'static str) -> Option<&Value> {
        let default = self.defaults.get(self.own_name(key)?);
        self.stated_entry(key).map(|(_, value)| value).or(default)
    }

    pub fn text(&self, key: &'static str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn list(&self, key: &'static str) -> Option<&[Value]> {
        self.get(key)?.as_array().map(Vec::as_slice)
    }

    pub fn is_on(&self, key: &'static str) -> bool {
        self.get(key).is_some_and(|value| value == true || value == 1)
    }

    /// Whether the family has this switch, and it is off.
    pub fn is_off(&self, key: &'static str) -> bool {
        self.declares(key) && !self.is_on(key)
    }

    /// One layer's value of a key that may be a list, declared or not. Absent if it is null or `auto`.
    fn number(&self, key: &'static str, layer: usize, most: i64) -> Result<Option<i64>, Unknown> {
        let default = self.own_name(key).and_then(|name| Some((name, self.defaults.get(name)?)));
        let stated = self.stated_entry(key);
        let Some((name, value)) = stated.or(default) else { return Ok(None) };
        if value.is_null() || value == "auto" {
            return Ok(None);
        }
        if stated.is_none() {
            self.defaulted.borrow_mut().insert(name);
        }
        checked_count(name, if value.is_array() { &value[layer] } else { value }, most).map(Some)
    }

    /// A count that transformers reads whether or not the family declares it.
    pub fn any_count(&self, key: &'static str) -> Result<Option<i64>, Unknown> {
        self.number(key, 0, MAX_COUNT)
    }

    /// Likewise for a length in tokens.
    pub fn tokens(&self, key: &'static str) -> Result<Option<i64>, Unknown> {
        self.number(key, 0, MAX_TOKENS)
    }

    /// A declared count that may be null or 0.
    pub fn optional(&self, key: &'static str) -> Result<Option<i64>, Unknown> {
        if self.declares(key) { self.any_count(key) } else { Ok(None) }
    }

    /// A count without which there is no model.
    pub fn count(&self, key: &'static str) -> Result<i64, Unknown> {
        self.count_at(key, 0)
    }

    pub fn count_at(&self, key: &'static str, layer: usize) -> Result<i64, Unknown> {
        let name = self.own_name(key).unwrap_or(key);
        match self.number(key, layer, MAX_COUNT)? {
            Some(0) => Err(format!("its {name} is 0")),
            Some(count) => Ok(count),
            None => Err(format!("its {name} has no value; state it in config.json")),
        }
    }
}

/// The product of two counts, where that is itself a width.
pub(super) fn times(key: &str, a: i64, b: i64) -> Result<i64, Unknown> {
    checked_count(key, &a.saturating_mul(b).into(), MAX_COUNT)
}
