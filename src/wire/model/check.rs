//! `CheckModel`.

use prost::Message;

use super::source::encode_origin;
use crate::api::{CheckRequest, InputText, LoadedModel, RangeRefusal, Session};
use crate::encoding::pb::{self, Reason};
use crate::encoding::values::encode_diagnostic;
use crate::engine::{Error, ValueRange};
use crate::wire::check::encode_check_report;
use crate::wire::failure::Failure;

pub(crate) fn answer_check(
    session: &Session,
    LoadedModel { model, origin, .. }: &LoadedModel,
    request: &pb::CheckModelRequest,
) -> Result<pb::CheckModelResponse, Failure> {
    let Some(signature) = &model.signature else {
        return Err(Failure::new(Reason::NoAnswer, "this checkpoint has no signature to check against"));
    };
    let texts = request.inputs.iter().map(decode_input).collect::<Result<Vec<_>, _>>()?;
    let check = CheckRequest {
        inputs: texts.iter().map(|text| text.input.clone()).collect(),
        bindings: request.bindings.clone(),
        outputs: request.outputs.clone(),
        max_output_nbytes: request.max_output_nbytes,
        max_peak_nbytes: request.max_peak_nbytes,
        max_working_nbytes: request.max_working_nbytes,
    };
    let report = if texts.iter().any(|text| text.is_range) {
        let sizes: Vec<_> = texts.iter().map(|text| text.sizes.as_str()).collect();
        check.check_range(signature, &sizes)?
    } else {
        check.check(signature)?
    };
    let diagnostics = model.diagnostics.iter().cloned().map(encode_diagnostic).collect();
    let check = pb::CheckInputsResponse { diagnostics, ..encode_check_report(report) };
    session.reserve(check.encoded_len() as u64)?;
    Ok(pb::CheckModelResponse { check: Some(check), origin: Some(encode_origin(origin)) })
}

/// `sizes` stand in for the inputs' shapes, as for `CheckRequest::check_range`. They may be empty.
pub(crate) fn encode_model_check(
    model: pb::ModelSource,
    request: CheckRequest,
    sizes: &[&str],
) -> pb::CheckModelRequest {
    let inputs = request.inputs.into_iter().enumerate().map(|(index, input)| {
        let shape = sizes.get(index).map_or_else(|| format!("{:?}", input.shape), |sizes| format!("[{sizes}]"));
        let text = input.dtype_name.unwrap_or_default() + &shape;
        pb::InputText { name: input.name, text, min_value: input.values.min, max_value: input.values.max }
    });
    pb::CheckModelRequest {
        model: Some(model),
        inputs: inputs.collect(),
        bindings: request.bindings,
        outputs: request.outputs,
        max_output_nbytes: request.max_output_nbytes,
        max_peak_nbytes: request.max_peak_nbytes,
        max_working_nbytes: request.max_working_nbytes,
    }
}

fn decode_input(input: &pb::InputText) -> Result<InputText, Error> {
    let mut text = InputText::parse(&input.name, &input.text)?;
    text.input.values = ValueRange { min: input.min_value, max: input.max_value };
    Ok(text)
}

impl From<RangeRefusal> for Failure {
    fn from(RangeRefusal { error, example }: RangeRefusal) -> Self {
        let mut failure = Self::from(error);
        failure.0.example = example;
        failure
    }
}
