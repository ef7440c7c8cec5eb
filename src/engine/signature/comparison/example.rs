//! One concrete request, and what the ordinary check says of it.

use std::collections::BTreeMap;
use std::fmt;

use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::signature::check::InputCheck;
use crate::engine::signature::definition::{Port, Signature, ValueRange};
use crate::engine::signature::inputs::GivenInput;
use crate::engine::symbolic::{Point, Size};
use crate::engine::tensor::{Dtype, Quantity};
use crate::engine::wording::listed;

/// A request. It displays as the arguments that `tensormeta check MODEL` takes for it, quoted for a POSIX shell.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Example {
    /// Its inputs, in the old model's order.
    pub inputs: Vec<ExampleInput>,
    /// An output that it asks for by name.
    pub output: Option<String>,
}

/// One tensor of an [`Example`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ExampleInput {
    /// The name of its port.
    pub name: String,
    /// Its dtype.
    pub dtype: Dtype,
    /// Its sizes.
    pub shape: Vec<i64>,
    /// What each of its elements is. Absent if neither model has a limit on them.
    pub value: Option<i64>,
}

pub(super) enum Verdict {
    Accepted(Acceptance),
    /// With every violation.
    Refused(Vec<Error>),
    /// The check ended in an error, as it does for sizes that overflow.
    Unknown,
}

pub(super) struct Acceptance {
    pub is_proved: bool,
    /// The shapes of those that are ranked.
    pub outputs: BTreeMap<String, Vec<Size>>,
    pub most_working_nbytes: Option<i64>,
    pub most_peak_nbytes: Option<i64>,
}

impl ExampleInput {
    /// What `old` takes at these values of its symbols. Where it takes any dtype or rank, this has one that `new` does
    /// not. `None` if a size is no number there.
    pub(super) fn at(old: &Port, new: Option<&Port>, point: &Point) -> Option<Self> {
        let shape = match &old.tensor {
            Some(tensor) => {
                let number = |size: &Size| size.evaluate(&|name| point.get(name).copied())?.try_into().ok();
                tensor.shape().iter().map(number).collect::<Option<_>>()?
            }
            None if new.and_then(|port| port.tensor.as_ref()).is_some_and(|tensor| tensor.rank() == 1) => vec![1, 1],
            None => vec![1],
        };
        let other_dtype = match new.and_then(|port| port.dtype) {
            Some(Dtype::Int64) => Dtype::Int32,
            _ => Dtype::Int64,
        };
        Some(Self { name: old.name.to_string(), dtype: old.dtype.unwrap_or(other_dtype), shape, value: None })
    }

    fn given(&self) -> GivenInput<'_> {
        let values = ValueRange { min: self.value, max: self.value };
        GivenInput { name: &self.name, dtype: Some(self.dtype), shape: &self.shape, values }
    }
}

impl Example {
    pub(super) fn verdict(&self, signature: &Signature, budget: &Budget) -> Result<Verdict> {
        let request = InputCheck {
            inputs: self.inputs.iter().map(ExampleInput::given).collect(),
            bindings: &BTreeMap::new(),
            outputs: &[],
            max_output_nbytes: None,
            max_peak_nbytes: None,
            max_working_nbytes: None,
        };
        budget.start_question();
        let most = |nbytes: Option<Quantity>| nbytes?.bounds.upper;
        match signature.check(&request, budget) {
            Ok(checked) => Ok(Verdict::Accepted(Acceptance {
                is_proved: checked.unchecked.is_empty(),
                outputs: checked.outputs.iter().map(|one| (one.name.into(), one.tensor.shape().to_vec())).collect(),
                most_working_nbytes: most(checked.working_nbytes),
                most_peak_nbytes: most(checked.peak_nbytes),
            })),
            Err(error) if error.reason() == Reason::SignatureMismatch => Ok(Verdict::Refused(error.0.violations)),
            Err(error) if budget.is_spent_for_good() => Err(error),
            Err(_) => Ok(Verdict::Unknown),
        }
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tensors = Vec::new();
        let mut flags = Vec::new();
        for ExampleInput { name, dtype, shape, value } in &self.inputs {
            tensors.push(shell_word(&format!("{name}={}{}", dtype.short_name(), listed(shape))));
            flags.extend(value.map(|value| flag("--values", &format!("{name}={value}..{value}"))));
        }
        flags.extend(self.output.as_ref().map(|name| flag("--output", name)));
        let words = if self.inputs.iter().any(|input| input.name.starts_with('-')) {
            [flags, vec!["--".into()], tensors].concat()
        } else {
            [tensors, flags].concat()
        };
        f.write_str(&words.join(" "))
    }
}

fn flag(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("{name}{separator}{}", shell_word(value))
}

/// A model may put any character in a name, and a shell must take none of them for its own.
fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-./=".contains(letter);
    if text.chars().all(is_plain) && !text.starts_with('=') {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
