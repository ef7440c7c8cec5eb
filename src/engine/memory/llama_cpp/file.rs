//! The keys and the tensors of a GGUF file, read as llama.cpp reads them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::engine::Descriptor;

/// Why some figure is not known, in words for the user.
pub(super) type Unknown = String;

/// Far more than any width, head count or vocabulary. The product of two such counts is far from overflowing.
const MAX_COUNT: i64 = 1 << 24;

#[derive(Clone, Copy)]
pub(super) struct File<'a> {
    pub architecture: &'a str,
    pub tensors: &'a BTreeMap<String, Descriptor>,
    keys: &'a BTreeMap<String, Value>,
}

/// A tensor's two innermost sizes. Any others count experts or heads, each of which has such a matrix.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub outputs: i64,
    pub inputs: i64,
}

pub(super) fn checked_count(subject: &str, count: i64) -> Result<i64, Unknown> {
    match count {
        0..=MAX_COUNT => Ok(count),
        _ => Err(format!("its {subject} is {count}, which is not between 0 and {MAX_COUNT}")),
    }
}

impl<'a> File<'a> {
    pub fn new(keys: &'a BTreeMap<String, Value>, tensors: &'a BTreeMap<String, Descriptor>) -> Result<Self, Unknown> {
        match keys.get("general.architecture").and_then(Value::as_str) {
            Some(architecture) => Ok(Self { architecture, tensors, keys }),
            None => Err("the file has no general.architecture".into()),
        }
    }

    /// A key of the architecture, such as `block_count`.
    pub fn key(&self, key: &str) -> Option<&'a Value> {
        self.keys.get(&format!("{}.{key}", self.architecture))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.key(key)?.as_bool()
    }

    /// Whether a factor is stated and is not 0, which llama.cpp takes for none.
    pub fn has_factor(&self, key: &str) -> bool {
        self.key(key).is_some_and(|factor| factor.as_f64() != Some(0.0))
    }

    pub fn count(&self, key: &str) -> Result<Option<i64>, Unknown> {
        self.key(key).map(|value| as_count(key, value)).transpose()
    }

    pub fn required(&self, key: &str) -> Result<i64, Unknown> {
        self.count(key)?.ok_or_else(|| self.lacks(key))
    }

    /// A count that the file states for all layers at once, or for each.
    pub fn layer_count(&self, key: &str, layer: usize) -> Result<Option<i64>, Unknown> {
        match self.key(key) {
            Some(each @ Value::Array(_)) => as_count(key, &each[layer]).map(Some),
            _ => self.count(key),
        }
    }

    pub fn lacks(&self, key: &str) -> Unknown {
        format!("the file has no {}.{key}", self.architecture)
    }

    /// Whether there is a tensor `NAME.weight`.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(&format!("{name}.weight"))
    }

    /// The sizes of `NAME.weight`.
    pub fn matrix(&self, name: &str) -> Result<Matrix, Unknown> {
        let name = format!("{name}.weight");
        let tensor = self.tensors.get(&name).ok_or_else(|| format!("the file has no tensor `{name}`"))?;
        // As in ggml, a size that a tensor does not have is 1.
        let mut sizes = tensor.shape().iter().rev().filter_map(|size| size.as_int());
        let mut next = || checked_count("longest side of a tensor", sizes.next().unwrap_or(1));
        let inputs = next()?;
        Ok(Matrix { inputs, outputs: next()? })
    }
}

fn as_count(key: &str, value: &Value) -> Result<i64, Unknown> {
    checked_count(key, value.as_i64().ok_or_else(|| format!("its {key} is not a count"))?)
}
