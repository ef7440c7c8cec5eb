//! Arguments that several commands take.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::error::{Error, Result};
use crate::engine::Declaration;
pub(super) use crate::notation::typed::{byte_count, integer, tensor_ref};
use crate::wire::{self, pb};

/// Splits `NAME=VALUE`.
pub(super) fn named(argument: &str) -> Result<(String, String), &'static str> {
    // In `f32[n<=4]` the name is missing, though there is an equals sign.
    match argument.split_once('=').filter(|(name, _)| !name.ends_with(['<', '>'])) {
        Some((name, value)) if !name.trim().is_empty() && !value.trim().is_empty() => {
            Ok((name.trim().into(), value.trim().into()))
        }
        _ => Err("write a name, `=` and a value, in quotes if there are spaces: 'x=f32[2, 3]' or batch=8"),
    }
}

/// Splits `NAME=TENSOR`. A model may put any character in a name, so the name ends at the last `=` before the shape.
pub(super) fn named_tensor(argument: &str) -> Result<(String, String), &'static str> {
    let before_shape = argument.rfind('[').map_or("", |start| &argument[..start]);
    match before_shape.rsplit_once('=') {
        Some((name, _)) if !name.trim().is_empty() => {
            Ok((name.trim().into(), argument[name.len() + 1..].trim().into()))
        }
        _ => Err("write a name, `=` and a tensor, in quotes: 'x=f32[batch, 3]'"),
    }
}

/// Splits `NAME=MIN..MAX`.
pub(super) fn value_range(argument: &str) -> Result<(String, (i64, i64)), &'static str> {
    const ADVICE: &str = "write an input's name, and its least and greatest element: input_ids=0..30521";
    let (name, range) = argument.rsplit_once('=').ok_or(ADVICE)?;
    if name.contains("..") && name.contains('=') {
        return Err("it takes one input; repeat the flag for another: --values ids=0..30521 --values mask=0..1");
    }
    let (min, max) = range.split_once("..").ok_or(ADVICE)?;
    Ok((name.trim().into(), (integer(min)?, integer(max)?)))
}

/// What the flags `--values` give, where they narrow a model's inputs.
pub(super) fn value_ranges(given: &[(String, (i64, i64))]) -> Result<BTreeMap<String, RangeInclusive<i64>>> {
    let mut ranges = BTreeMap::new();
    for (name, (min, max)) in distinct("--values", given.iter().cloned())? {
        if min > max {
            let message = format!("--values gives `{name}` {min}..{max}; write the least element first");
            return Err(Error::Usage(message));
        }
        ranges.insert(name, min..=max);
    }
    Ok(ranges)
}

/// The number in `10%` or `2.5 %`. With no sign, 0.1 might mean a tenth as well as a thousandth.
pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let text = text.trim();
    let number = text.strip_suffix(['%', '％']).or((text == "0").then_some(text));
    let percent = number.and_then(|number| number.trim().parse::<f64>().ok());
    let is_valid = |percent: &f64| percent.is_finite() && *percent >= 0.0;
    percent.filter(is_valid).ok_or("write a percentage of 0 or more, with its sign, such as 10% or 2.5%")
}

/// The pairs as a map, since a request cannot say that a name was given twice.
pub(super) fn distinct<T>(flag: &str, pairs: impl IntoIterator<Item = (String, T)>) -> Result<BTreeMap<String, T>> {
    let mut map = BTreeMap::new();
    for (name, value) in pairs {
        if map.insert(name.clone(), value).is_some() {
            return Err(Error::Usage(format!("{flag} gives `{name}` twice; keep one")));
        }
    }
    Ok(map)
}

#[derive(clap::Args)]
pub(super) struct Bindings {
    /// Give a symbol a value, such as batch=8. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = binding)]
    bind: Vec<(String, i64)>,
}

fn binding(argument: &str) -> Result<(String, i64), &'static str> {
    let (name, value) = named(argument)?;
    if value.contains('=') {
        return Err("it takes one symbol; repeat the flag for another: --bind batch=8 --bind seq=128");
    }
    Ok((name, integer(&value)?))
}

impl Bindings {
    pub(super) fn to_map(&self) -> Result<BTreeMap<String, i64>> {
        distinct("--bind", self.bind.iter().cloned())
    }

    pub(super) fn apply_to(self, tensor: &str) -> Result<Option<pb::TensorRef>> {
        Ok(Some(pb::TensorRef { bindings: self.to_map()?, ..tensor_ref(tensor) }))
    }
}

#[derive(Clone, Default, clap::Args)]
pub(super) struct Symbols {
    /// State a symbol's range, such as 'seq<=512' or '0<=past<=4096'. Repeatable
    #[arg(long, value_name = "RANGE", value_parser = declaration)]
    symbol: Vec<Declaration>,
}

fn declaration(text: &str) -> Result<Declaration, String> {
    text.parse().map_err(|error| format!("{error}. Each --symbol takes one range, such as 'seq<=512' or '8<=batch<=8'"))
}

impl Symbols {
    pub(super) fn encode(&self) -> Vec<pb::SymbolRange> {
        self.symbol.iter().map(wire::encode_declaration).collect()
    }

    pub(super) fn declarations(&self) -> Vec<Declaration> {
        self.symbol.clone()
    }
}
