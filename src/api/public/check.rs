//! Checking a request against a signature.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::signature::Signature;
use crate::api::check::{CheckReport, CheckRequest, InputText};
use crate::engine::{Budget, Descriptor, Dtype, Error, GivenInput, InputCheck, Quantity, ValueRange};

/// One tensor of a request.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    name: &'a str,
    dtype: Dtype,
    shape: &'a [i64],
    values: Option<RangeInclusive<i64>>,
}

impl<'a> Input<'a> {
    /// An input whose elements are not checked.
    pub fn new(name: &'a str, dtype: Dtype, shape: &'a [i64]) -> Self {
        Self { name, dtype, shape, values: None }
    }

    /// States its least and greatest element, which catches a token that is not in the vocabulary.
    #[must_use]
    pub fn with_values(self, values: RangeInclusive<i64>) -> Self {
        Self { values: Some(values), ..self }
    }

    fn given(&self) -> GivenInput<'a> {
        let (min, max) = self.values.clone().map(RangeInclusive::into_inner).unzip();
        GivenInput { name: self.name, dtype: Some(self.dtype), shape: self.shape, values: ValueRange { min, max } }
    }
}

/// An accepted request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The values that the inputs give the symbols.
    pub bindings: BTreeMap<String, i64>,
    /// The outputs whose rank is known, by name. One whose size depends on data stays dynamic.
    pub outputs: BTreeMap<String, Descriptor>,
    /// The bytes of all outputs.
    pub output_nbytes: Quantity,
    /// The most bytes of activations that are live at once. It has no upper bound if it is not known.
    pub peak_nbytes: Quantity,
    /// What the request adds to the loaded model in its runtime. It has no upper bound if it is not known.
    pub working_nbytes: Quantity,
    /// What could not be checked, each with its cause and its node. The request is proved to run only if this is empty.
    pub unchecked: Vec<String>,
    /// The inputs whose values matter to the model, and that came without [`Input::with_values`].
    pub unchecked_values: Vec<String>,
}

impl Signature {
    /// Checks a request by the rules of the server's `CheckInputs`.
    ///
    /// A refusal is a [`SignatureMismatch`](crate::Reason::SignatureMismatch) that has every cause in
    /// [`violations`](crate::ErrorDetails::violations).
    pub fn check(&self, inputs: &[Input]) -> Result<Checked, Error> {
        let request = InputCheck {
            inputs: inputs.iter().map(Input::given).collect(),
            bindings: &BTreeMap::new(),
            outputs: &[],
            max_output_nbytes: None,
            max_peak_nbytes: None,
            max_working_nbytes: None,
        };
        Ok(Checked::of(self.0.check(&request, &Budget::default())?.into()))
    }

    /// Checks every request in a range. Each input is a name and text such as `i64[b<=32, s<=512]`, and they share
    /// their symbols.
    ///
    /// A refusal has the symbols' values in a request that fails, in [`fails_at`](crate::ErrorDetails::fails_at).
    pub fn check_range(&self, inputs: &[(&str, &str)]) -> Result<Checked, Error> {
        let texts = inputs.iter().map(|(name, text)| InputText::parse(name, text)).collect::<Result<Vec<_>, _>>()?;
        let request =
            CheckRequest { inputs: texts.iter().map(|text| text.input.clone()).collect(), ..Default::default() };
        let sizes: Vec<_> = texts.iter().map(|text| text.sizes.as_str()).collect();
        request.check_range(&self.0, &sizes).map(Checked::of).map_err(|refusal| refusal.error)
    }
}

impl Checked {
    fn of(checked: CheckReport) -> Self {
        Self {
            bindings: checked.bindings,
            outputs: checked.outputs.into_iter().map(|output| (output.name, output.tensor)).collect(),
            output_nbytes: checked.output_nbytes,
            peak_nbytes: checked.peak_nbytes.unwrap_or(Quantity::UNKNOWN),
            working_nbytes: checked.working_nbytes.unwrap_or(Quantity::UNKNOWN),
            unchecked: checked.unchecked,
            unchecked_values: checked.unchecked_values,
        }
    }
}
