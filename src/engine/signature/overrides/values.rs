//! Overrides of the elements that a model's inputs may have.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::sizes::no_such_input;
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::signature::definition::{Port, Signature, ValueRange};
use crate::engine::signature::unchecked::{Unchecked, ValueLimit};
use crate::engine::tensor::Dtype;

#[rustfmt::skip]
const INTEGERS: [Dtype; 8] = [
    Dtype::Uint8, Dtype::Uint16, Dtype::Uint32, Dtype::Uint64, Dtype::Int8, Dtype::Int16, Dtype::Int32, Dtype::Int64,
];

impl Signature {
    /// The same with each of these inputs narrowed to a least and a greatest element. It refuses any other element.
    pub fn with_values(&self, ranges: &BTreeMap<String, RangeInclusive<i64>>) -> Result<Self> {
        let mut spec = self.to_spec();
        for (name, range) in ranges {
            let (min, max) = range.clone().into_inner();
            let place = place_of_integers(self, name)?;
            let port = &self.inputs[place];
            let required = required_range(self, port, min, max);
            let narrowed = required.within(min, max);
            if narrowed.min > narrowed.max {
                let own = described(required);
                let message = format!("`{name}` takes values {own}, and none of them is from {min} to {max}");
                return Err(Error::field(name, message));
            }
            spec.inputs[place].values = narrowed;
            spec.inputs[place].is_range_assumed = false;
            // The port no longer says which values the model is known to run on, so an entry must.
            let was_assumed = port.is_range_assumed && port.values.within(min, max) != narrowed;
            if was_assumed && limits_on(self, port).next().is_none() {
                let min = port.values.min.unwrap_or(min).into();
                let max = port.values.max.unwrap_or(max).into();
                let values = Some(ValueLimit { input: name.clone(), min, max, is_required: false });
                spec.unchecked.push(Unchecked { values, ..Unchecked::new("", "", "an input's range is only assumed") });
            }
        }
        spec.build(&Budget::default())
    }
}

fn limits_on<'a>(signature: &'a Signature, port: &'a Port) -> impl Iterator<Item = (&'a Unchecked, &'a ValueLimit)> {
    let limits = signature.unchecked.iter().filter_map(|entry| Some((entry, entry.values.as_ref()?)));
    limits.filter(|(_, limit)| limit.input == port.name.as_str())
}

/// A range outside which the model fails on every value that the user allows. One that is only assumed is none.
fn required_range(signature: &Signature, port: &Port, least: i64, greatest: i64) -> ValueRange {
    if !port.is_range_assumed {
        return port.values;
    }
    // An entry claims nothing of a value past 32 bits.
    let is_claimed = i32::try_from(least).is_ok() && i32::try_from(greatest).is_ok();
    limits_on(signature, port)
        .filter(|(entry, limit)| is_claimed && limit.is_required && entry.unless == false.into())
        .filter_map(|(_, limit)| limit.min.as_int().zip(limit.max.as_int()))
        .fold(ValueRange::default(), |range, (min, max)| range.within(min, max))
}

fn place_of_integers(signature: &Signature, name: &str) -> Result<usize> {
    let names = || signature.inputs.iter().map(|port| port.name.as_str());
    let Some(place) = names().position(|known| known == name) else {
        return Err(no_such_input(name, names()));
    };
    match signature.inputs[place].dtype.filter(|dtype| !INTEGERS.contains(dtype)) {
        Some(dtype) => {
            Err(Error::field(name, format!("`{name}` is {dtype}, and only integers have a range of values")))
        }
        None => Ok(place),
    }
}

fn described(ValueRange { min, max }: ValueRange) -> String {
    let ends = [min.map(|min| format!("from {min}")), max.map(|max| format!("up to {max}"))];
    ends.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
