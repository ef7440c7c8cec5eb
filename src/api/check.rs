//! Checks one request, or a whole range of requests, against a signature.

use std::collections::BTreeMap;

use super::inspect::NamedTensor;
use crate::engine::limits::{MAX_STEPS, MAX_TUPLE_ITEMS};
use crate::engine::{
    Budget, Checked, Descriptor, Error, GivenInput, InputCheck, Quantity, Reason, Signature, Size, ValueRange,
};

/// What errors and the profiler call a check.
pub(super) const CHECK_OP: &str = "check_inputs";

/// A request to a model, as a user or a saved body states it.
#[derive(Default)]
pub(crate) struct CheckRequest {
    pub(crate) inputs: Vec<RequestedInput>,
    /// Values for symbols that the inputs do not determine.
    pub(crate) bindings: BTreeMap<String, i64>,
    /// The outputs wanted. Empty means all.
    pub(crate) outputs: Vec<String>,
    pub(crate) max_output_nbytes: Option<i64>,
    pub(crate) max_peak_nbytes: Option<i64>,
    pub(crate) max_working_nbytes: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct RequestedInput {
    pub(crate) name: String,
    /// In any spelling that tensor text accepts. Not checked if absent.
    pub(crate) dtype_name: Option<String>,
    pub(crate) shape: Vec<i64>,
    pub(crate) values: ValueRange,
}

/// An input as people write it: `i64[2, 7]`, or `i64[b<=32, 7]` for all shapes in a range.
#[derive(Clone)]
pub(crate) struct InputText {
    /// Its shape is empty if any size is not a number.
    pub(crate) input: RequestedInput,
    /// What stands between the brackets.
    pub(crate) sizes: String,
    pub(crate) is_range: bool,
}

impl InputText {
    /// The dtype and the sizes go unjudged, so that the check reports a bad one among the other violations.
    pub(crate) fn parse(name: &str, tensor: &str) -> Result<Self, Error> {
        let Some((dtype, sizes)) = tensor.trim().strip_suffix(']').and_then(|rest| rest.split_once('[')) else {
            let advice = r#"write a dtype and sizes or their ranges, such as "i64[2, 7]" or "i64[b<=32, 7]""#;
            return Err(Error::field("text", advice).within("input", name));
        };
        let number = |size: &str| size.parse::<Size>().ok()?.as_int();
        // A longer list is refused as the text of a range, and at once.
        let shape: Option<Vec<_>> = sizes.trim().split_terminator(',').take(MAX_TUPLE_ITEMS).map(number).collect();
        let shape = shape.filter(|shape| shape.len() < MAX_TUPLE_ITEMS);
        let dtype_name = Some(dtype.trim()).filter(|dtype| !dtype.is_empty()).map(String::from);
        let is_range = shape.is_none();
        let values = ValueRange::default();
        let input = RequestedInput { name: name.into(), dtype_name, shape: shape.unwrap_or_default(), values };
        Ok(Self { input, sizes: sizes.into(), is_range })
    }
}

/// What is known of a request, or of every request in a range, that broke no condition.
pub(crate) struct CheckReport {
    /// The values that the inputs give the symbols. A range gives none.
    pub(crate) bindings: BTreeMap<String, i64>,
    pub(crate) outputs: Vec<NamedTensor>,
    pub(crate) input_nbytes: Quantity,
    pub(crate) output_nbytes: Quantity,
    /// Absent if the signature does not say.
    pub(crate) peak_nbytes: Option<Quantity>,
    pub(crate) working_nbytes: Option<Quantity>,
    /// The request is proved to run only if this is empty.
    pub(crate) unchecked: Vec<String>,
    /// The inputs whose values matter and were not given.
    pub(crate) unchecked_values: Vec<String>,
}

pub(crate) struct RangeRefusal {
    pub(crate) error: Error,
    /// A request of the range that fails, as each input's `ids=i64[33, 7]`. Empty if no one request is at fault.
    pub(crate) example: Vec<String>,
}

impl CheckRequest {
    pub(crate) fn check(&self, signature: &Signature) -> Result<CheckReport, Error> {
        let budget = Budget::default();
        let request = self.parsed()?;
        let checked = signature.check(&request, &budget);
        Ok(checked.map_err(|error| error.op(CHECK_OP))?.into())
    }

    /// Checks every request in a range. `sizes` stands in for the inputs' shapes, with text such as `b<=32, 7` for each.
    pub(crate) fn check_range(&self, signature: &Signature, sizes: &[&str]) -> Result<CheckReport, RangeRefusal> {
        let without_example = |error| RangeRefusal { error, example: Vec::new() };
        // The dtypes are checked apart, so any will do to read the sizes.
        let texts = self.inputs.iter().zip(sizes).map(|(input, sizes)| (input.name.clone(), format!("u8[{sizes}]")));
        let requests = Signature::of_inputs(&texts.collect::<Vec<_>>()).map_err(without_example)?;
        let template = self.parsed().map_err(without_example)?;
        let budget = Budget::new(MAX_STEPS);
        match signature.check_range(&requests, &template, &budget) {
            Ok(checked) => Ok(CheckReport { bindings: BTreeMap::new(), ..checked.into() }),
            Err(error) if error.reason() == Reason::SignatureMismatch => {
                let shapes = shapes_at(&requests, &error.details().fails_at);
                let example = self.inputs.iter().zip(shapes).map(|(input, shape)| {
                    format!("{}={}{shape:?}", input.name, input.dtype_name.as_deref().unwrap_or_default())
                });
                Err(RangeRefusal { error, example: example.collect() })
            }
            Err(error) => Err(without_example(error)),
        }
    }

    fn parsed(&self) -> Result<InputCheck<'_>, Error> {
        let mut inputs = Vec::with_capacity(self.inputs.len());
        for RequestedInput { name, dtype_name, shape, values } in &self.inputs {
            let dtype = dtype_name.as_deref().map(str::parse).transpose();
            let dtype = dtype.map_err(|error: Error| error.within("input", name))?;
            inputs.push(GivenInput { name, dtype, shape, values: *values });
        }
        Ok(InputCheck {
            inputs,
            bindings: &self.bindings,
            outputs: &self.outputs,
            max_output_nbytes: self.max_output_nbytes,
            max_peak_nbytes: self.max_peak_nbytes,
            max_working_nbytes: self.max_working_nbytes,
        })
    }
}

fn shapes_at(requests: &Signature, point: &BTreeMap<String, i64>) -> Vec<Vec<i128>> {
    let value = |size: &Size| size.evaluate(&|name| point.get(name).copied()).unwrap_or_default();
    let shapes = requests.inputs.iter().map(|port| port.tensor.iter().flat_map(|tensor| tensor.shape()));
    shapes.map(|sizes| sizes.map(value).collect()).collect()
}

impl From<Checked<'_>> for CheckReport {
    fn from(checked: Checked) -> Self {
        let bindings = checked.bindings();
        let outputs = checked.outputs.into_iter().map(|output| NamedTensor {
            name: output.name.into(),
            tensor: Descriptor::of(output.tensor, &output.scope),
            nbytes: output.nbytes,
        });
        Self {
            bindings,
            outputs: outputs.collect(),
            input_nbytes: checked.input_nbytes,
            output_nbytes: checked.output_nbytes,
            peak_nbytes: checked.peak_nbytes,
            working_nbytes: checked.working_nbytes,
            unchecked: checked.unchecked,
            unchecked_values: checked.unchecked_values,
        }
    }
}
