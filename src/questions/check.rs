//! Signatures: checking one, and checking inputs against one.

use std::sync::Arc;

use smallvec::smallvec;

use super::question::Question;
use super::session::Session;
use crate::engine::{
    Context, Dtype, Error, GivenInput, InputCheck, Scope, Signature, Size, Value, ValueRange, run_observed,
};
use crate::store::StoredNames;
use crate::wire::pb::{self, check_inputs_request::Source, input::ElementType};
use crate::wire::{self, Failure, decode_signature, encode_quantity};

impl Question for pb::Signature {
    /// The signature as it is stored and returned.
    type Answer = Self;

    fn stored_names<'a>(&'a self, _: &mut StoredNames<'a>) {}

    fn answer(&self, session: &mut Session) -> Result<Self, Failure> {
        let signature = decode_signature(self, &session.budget)?.build(&session.budget)?;
        Ok(session.signature(&signature)?)
    }
}

impl Question for pb::CheckInputsRequest {
    type Answer = pb::CheckInputsResponse;

    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
        if let Some(Source::Name(name)) = &self.source {
            names.signatures.push(name);
        }
    }

    fn answer(&self, session: &mut Session) -> Result<pb::CheckInputsResponse, Failure> {
        let budget = &session.budget;
        let signature = match &self.source {
            Some(Source::Signature(signature)) => Arc::new(decode_signature(signature, budget)?.build(budget)?),
            Some(Source::Name(name)) => session.stored_signature(name)?,
            None => return Err(Error::field("source", "give the name of a stored signature, or a signature").into()),
        };
        let check = input_check(self)?;
        let mut cx = Context::over(Scope::new(), budget);
        let shapes = || smallvec![Value::flat(check.inputs.iter().map(|input| observed(&signature, input)))];
        Ok(run_observed(&mut cx, session.observer(), "check_inputs", shapes, |_| checked(&signature, &check, session))?)
    }
}

/// All of the request but its signature.
pub(crate) fn input_check(request: &pb::CheckInputsRequest) -> Result<InputCheck<'_>, Error> {
    let mut inputs = Vec::with_capacity(request.inputs.len());
    for input in &request.inputs {
        inputs.push(given(input).map_err(|error| error.within("input", &input.name))?);
    }
    Ok(InputCheck {
        inputs,
        bindings: &request.bindings,
        outputs: &request.outputs,
        max_output_nbytes: request.max_output_nbytes,
        max_peak_nbytes: request.max_peak_nbytes,
    })
}

fn given(input: &pb::Input) -> Result<GivenInput<'_>, Error> {
    let dtype = match &input.element_type {
        Some(ElementType::Dtype(number)) => wire::decode_dtype(*number)?,
        Some(ElementType::DtypeName(name)) => Some(name.parse::<Dtype>()?),
        None => None,
    };
    Ok(GivenInput {
        name: &input.name,
        dtype,
        shape: &input.shape,
        values: ValueRange { min: input.min_value, max: input.max_value },
    })
}

/// An input for the profiler: a tensor if it makes one, else its sizes.
fn observed(signature: &Signature, input: &GivenInput) -> Value {
    let stated = || signature.inputs.iter().take(256).find(|port| port.name == input.name)?.dtype;
    match input.dtype.or_else(stated).and_then(|dtype| crate::Descriptor::new(dtype, input.shape).ok()) {
        Some(descriptor) => descriptor.tensor.into(),
        None => Value::flat(input.shape.iter().take(crate::engine::limits::MAX_RANK).map(|&size| Size::from(size))),
    }
}

fn checked(signature: &Signature, check: &InputCheck, session: &Session) -> Result<pb::CheckInputsResponse, Error> {
    let checked = signature.check(check, &session.budget)?;
    let bindings = checked.bindings();
    let mut outputs = Vec::with_capacity(checked.outputs.len());
    for output in &checked.outputs {
        session.reserve(output.name.len() as u64)?;
        let spec = session.spec(&output.tensor, &output.scope)?;
        let nbytes = output.nbytes.as_ref().map(encode_quantity);
        outputs.push(pb::NamedTensor { name: output.name.to_owned(), spec: Some(spec), nbytes });
    }
    let names = checked.scope.keys().map(|name| 64 + name.len());
    session.reserve(
        names.chain(checked.unchecked.iter().chain(&checked.unchecked_values).map(String::len)).sum::<usize>() as u64,
    )?;
    Ok(pb::CheckInputsResponse {
        bindings,
        outputs,
        input_nbytes: Some(encode_quantity(&checked.input_nbytes)),
        output_nbytes: Some(encode_quantity(&checked.output_nbytes)),
        peak_nbytes: checked.peak_nbytes.as_ref().map(encode_quantity),
        unchecked: checked.unchecked,
        unchecked_values: checked.unchecked_values,
        diagnostics: Vec::new(),
    })
}
