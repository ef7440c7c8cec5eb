//! `CheckInputs`.

use super::answers::encode_named_tensor;
use super::failure::Failure;
use super::question::Question;
use crate::api::{CheckReport, CheckRequest, Session, SignatureRef};
use crate::encoding::pb::{self, check_inputs_request::Source, input::ElementType};
use crate::encoding::spec::decode_dtype;
use crate::encoding::values::encode_quantity;
use crate::engine::{Error, GivenInput, InputCheck, ValueRange};
use crate::store::StoredNames;

impl Question for pb::CheckInputsRequest {
    type Answer = pb::CheckInputsResponse;

    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
        if let Some(Source::Name(name)) = &self.source {
            names.signatures.push(name);
        }
    }

    fn answer(&self, session: &Session) -> Result<pb::CheckInputsResponse, Failure> {
        let signature = session.signature(match &self.source {
            Some(Source::Signature(signature)) => SignatureRef::Fields(signature),
            Some(Source::Name(name)) => SignatureRef::Stored(name),
            None => return Err(Error::field("source", "give the name of a stored signature, or a signature").into()),
        })?;
        let mut inputs = Vec::with_capacity(self.inputs.len());
        for input in &self.inputs {
            inputs.push(decode_input(input).map_err(|error| error.within("input", &input.name))?);
        }
        let request = InputCheck {
            inputs,
            bindings: &self.bindings,
            outputs: &self.outputs,
            max_output_nbytes: self.max_output_nbytes,
            max_peak_nbytes: self.max_peak_nbytes,
            max_working_nbytes: self.max_working_nbytes,
        };
        Ok(encode_check_report(session.check_inputs(&signature, &request)?))
    }
}

fn decode_input(input: &pb::Input) -> Result<GivenInput<'_>, Error> {
    let dtype = match &input.element_type {
        Some(ElementType::Dtype(number)) => decode_dtype(*number)?,
        Some(ElementType::DtypeName(name)) => Some(name.parse()?),
        None => None,
    };
    let values = ValueRange { min: input.min_value, max: input.max_value };
    Ok(GivenInput { name: &input.name, dtype, shape: &input.shape, values })
}

/// The same request, for a server that stores the signature under this name.
pub(crate) fn encode_check_request(signature_name: &str, request: CheckRequest) -> pb::CheckInputsRequest {
    let inputs = request.inputs.into_iter().map(|input| pb::Input {
        name: input.name,
        element_type: input.dtype_name.map(ElementType::DtypeName),
        shape: input.shape,
        min_value: input.values.min,
        max_value: input.values.max,
    });
    pb::CheckInputsRequest {
        source: Some(Source::Name(signature_name.into())),
        inputs: inputs.collect(),
        bindings: request.bindings,
        outputs: request.outputs,
        max_output_nbytes: request.max_output_nbytes,
        max_peak_nbytes: request.max_peak_nbytes,
        max_working_nbytes: request.max_working_nbytes,
    }
}

pub(crate) fn encode_check_report(report: CheckReport) -> pb::CheckInputsResponse {
    pb::CheckInputsResponse {
        bindings: report.bindings,
        outputs: report.outputs.into_iter().map(encode_named_tensor).collect(),
        input_nbytes: Some(encode_quantity(&report.input_nbytes)),
        output_nbytes: Some(encode_quantity(&report.output_nbytes)),
        peak_nbytes: report.peak_nbytes.as_ref().map(encode_quantity),
        working_nbytes: report.working_nbytes.as_ref().map(encode_quantity),
        unchecked: report.unchecked,
        unchecked_values: report.unchecked_values,
        diagnostics: Vec::new(),
    }
}
