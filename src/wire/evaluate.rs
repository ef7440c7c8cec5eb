//! `Evaluate`.

use prost::Message;

use super::failure::Failure;
use super::question::Question;
use super::stated::tensor_ref;
use crate::api::{ProgramRequest, ProgramStep, ProgramValue, Session};
use crate::encoding::pb::{self, value::Kind};
use crate::encoding::spec::{decode_declarations, encode_dtype, encode_spec};
use crate::encoding::values::{encode_finding, encode_quantity, encode_truth};
use crate::store::StoredNames;

impl Question for pb::EvaluateRequest {
    type Answer = pb::EvaluateResponse;

    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
        for tensor in self.inputs.values() {
            tensor_ref(Some(tensor)).add_stored_name(names);
        }
    }

    fn answer(&self, session: &Session) -> Result<pb::EvaluateResponse, Failure> {
        let result = session.evaluate(&ProgramRequest {
            program: &self.program,
            inputs: self.inputs.iter().map(|(name, tensor)| (name.as_str(), tensor_ref(Some(tensor)))).collect(),
            symbols: decode_declarations(&self.symbols)?,
            bindings: &self.bindings,
            constants: &self.constants,
            constraints: &self.constraints,
            finds_conditions: self.find_conditions,
            traces: self.trace,
            returns_partial: self.return_partial,
        })?;
        let error = result.error.map(|error| *Failure::from(error).0);
        if let Some(detail) = &error {
            session.reserve(detail.encoded_len() as u64)?;
        }
        Ok(pb::EvaluateResponse {
            values: encode_values(result.values),
            steps: result.steps.into_iter().map(encode_step).collect(),
            error,
            findings: result.findings.iter().map(encode_finding).collect(),
            is_tuple: result.is_tuple,
            peak_nbytes: result.peak_nbytes.as_ref().map(encode_quantity),
        })
    }
}

fn encode_step(step: ProgramStep) -> pb::Step {
    pb::Step {
        op: step.op.into(),
        line: step.line.cast_signed(),
        column: step.column.cast_signed(),
        inputs: encode_values(step.inputs),
        outputs: encode_values(step.outputs),
        copies: encode_truth(step.copies),
    }
}

fn encode_values(values: Vec<ProgramValue>) -> Vec<pb::Value> {
    values.into_iter().map(encode_value).collect()
}

fn encode_value(value: ProgramValue) -> pb::Value {
    let kind = match value {
        ProgramValue::Tensor { tensor, aliases_input } => {
            let kind = Some(Kind::Tensor(encode_spec(&tensor)));
            return pb::Value { kind, aliases_input: encode_truth(aliases_input) };
        }
        ProgramValue::Integer(integer) => Some(Kind::Integer(encode_quantity(&integer))),
        ProgramValue::Truth(truth) => Some(Kind::Truth(encode_truth(truth))),
        ProgramValue::Real(real) => Some(Kind::Real(real)),
        ProgramValue::Dtype(dtype) => Some(Kind::Dtype(encode_dtype(dtype))),
        ProgramValue::Other => None,
    };
    pb::Value { kind, ..Default::default() }
}
