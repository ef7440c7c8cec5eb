//! What the user allows as the elements of a model's inputs.

use super::limits::edited;
use super::{Problem, invalid};
use crate::engine::{Dtype, Port, Signature, Unchecked, ValueLimit, ValueRange, hint};

#[rustfmt::skip]
const INTEGERS: [Dtype; 8] = [
    Dtype::Uint8, Dtype::Uint16, Dtype::Uint32, Dtype::Uint64, Dtype::Int8, Dtype::Int16, Dtype::Int32, Dtype::Int64,
];

/// The signature with each of these inputs narrowed to a least and a greatest element. It refuses any other.
pub(crate) fn with_values<'a>(
    signature: &Signature,
    ranges: impl IntoIterator<Item = (&'a String, &'a (i64, i64))>,
) -> Result<Signature, String> {
    let narrowed = edited(signature, |spec| {
        for (name, &(min, max)) in ranges {
            let place = place_of_integers(signature, name)?;
            let port = &signature.inputs[place];
            let required = required_range(signature, port, (min, max));
            let narrowed = required.within(min, max);
            if narrowed.min > narrowed.max {
                let own = described(required);
                return invalid(format!("`{name}` takes values {own}, and none of them is from {min} to {max}"));
            }
            (spec.inputs[place].values, spec.inputs[place].is_range_assumed) = (narrowed, false);
            // The port no longer says which values the model is known to run on, so an entry must.
            let was_assumed = port.is_range_assumed && port.values.within(min, max) != narrowed;
            if was_assumed && limits_on(signature, port).next().is_none() {
                let min = port.values.min.unwrap_or(min).into();
                let max = port.values.max.unwrap_or(max).into();
                let values = Some(ValueLimit { input: name.clone(), min, max, is_required: false });
                spec.unchecked.push(Unchecked { values, ..Unchecked::new("", "", "an input's range is only assumed") });
            }
        }
        Ok(())
    });
    narrowed.map_err(|problem| problem.to_string())
}

fn limits_on<'a>(signature: &'a Signature, port: &'a Port) -> impl Iterator<Item = (&'a Unchecked, &'a ValueLimit)> {
    let limits = signature.unchecked.iter().filter_map(|entry| Some((entry, entry.values.as_ref()?)));
    limits.filter(|(_, limit)| limit.input == port.name.as_str())
}

/// A range outside which the model fails on every value that the user allows. One that is only assumed is none.
fn required_range(signature: &Signature, port: &Port, (least, greatest): (i64, i64)) -> ValueRange {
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

fn place_of_integers(signature: &Signature, name: &str) -> Result<usize, Problem> {
    let names = || signature.inputs.iter().map(|port| port.name.as_str());
    let Some(place) = names().position(|known| known == name) else {
        return invalid(format!("the model has no input `{name}`{}", hint(name, names())));
    };
    match signature.inputs[place].dtype.filter(|dtype| !INTEGERS.contains(dtype)) {
        Some(dtype) => invalid(format!("`{name}` is {dtype}, and only integers have a range of values")),
        None => Ok(place),
    }
}

fn described(ValueRange { min, max }: ValueRange) -> String {
    let ends = [min.map(|min| format!("from {min}")), max.map(|max| format!("up to {max}"))];
    ends.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
