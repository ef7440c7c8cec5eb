//! Signatures: checking one, and checking inputs against one.

use std::sync::Arc;

use smallvec::smallvec;

use super::{Ask, Session, parsed};
use crate::engine::{Context, Dtype, Error, GivenInput, InputCheck, Scope, Signature, Size, Value};
use crate::store::{Table, Wanted};
use crate::wire::pb::{self, check_inputs_request::Source, input::ElementType};
use crate::wire::{self, Failure, decode_signature, encode_quantity};

impl Ask for pb::Signature {
    /// The signature as it is stored and returned.
    type Answer = Self;

    fn wanted<'a>(&'a self, _: &mut Wanted<'a>) {}

    fn answer(&self, session: &mut Session) -> Result<Self, Failure> {
        let signature = decode_signature(self, &session.budget)?.build(&session.budget)?;
        for port in signature.inputs.iter().chain(&signature.outputs) {
            session.reserve_parts(port.tensor.as_ref().map_or(0, |tensor| tensor.parts()))?;
        }
        Ok(wire::encode_signature(&signature))
    }
}

impl Ask for pb::CheckInputsRequest {
    type Answer = pb::CheckInputsResponse;

    fn wanted<'a>(&'a self, wanted: &mut Wanted<'a>) {
        if let Some(Source::Name(name)) = &self.source {
            wanted.signatures.push(name);
        }
    }

    fn answer(&self, session: &mut Session) -> Result<pb::CheckInputsResponse, Failure> {
        let budget = &session.budget;
        let signature = match &self.source {
            Some(Source::Signature(signature)) => Arc::new(decode_signature(signature, budget)?.build(budget)?),
            Some(Source::Name(name)) => {
                let row = session.row(Table::Signatures, name)?;
                parsed::signature(row, budget, || {
                    Ok(decode_signature(&session.decoded(Table::Signatures, name, row)?, budget)?.resolve(budget)?)
                })?
            }
            None => return Err(Error::field("source", "give the name of a stored signature, or a signature").into()),
        };
        let inputs = self.inputs.iter().map(|input| given(input).map_err(|error| error.within("input", &input.name)));
        let check = InputCheck {
            inputs: inputs.collect::<Result<_, _>>()?,
            bindings: &self.bindings,
            outputs: &self.outputs,
            max_output_nbytes: self.max_output_nbytes,
        };
        let mut cx = Context::over(Scope::new(), budget);
        cx.observer = session.observer();
        let shapes = || smallvec![Value::flat(check.inputs.iter().map(|input| observed(&signature, input)))];
        Ok(cx.observed("check_inputs", shapes, |_| checked(&signature, &check, session))?)
    }
}

fn given(input: &pb::Input) -> Result<GivenInput<'_>, Error> {
    let dtype = match &input.element_type {
        Some(ElementType::Dtype(number)) => wire::decode_dtype(*number)?,
        Some(ElementType::DtypeName(name)) => Some(name.parse::<Dtype>()?),
        None => None,
    };
    Ok(GivenInput { name: &input.name, dtype, shape: &input.shape })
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
    let bindings = checked.scope.iter().filter_map(|(name, range)| Some((name.to_string(), range.value()?))).collect();
    let cx = Context::over(checked.scope, &session.budget);
    let outputs = checked.outputs.into_iter().map(|(name, tensor)| {
        session.reserve(name.len() as u64)?;
        let nbytes = tensor.nbytes(&cx)?.map(|nbytes| wire::encode_count(cx.prover(), nbytes)).transpose()?;
        Ok(pb::NamedTensor { name: name.to_owned(), spec: Some(session.spec(&tensor, &cx.scope)?), nbytes })
    });
    let names = cx.scope.keys().map(|name| 64 + name.len());
    session.reserve(names.chain(checked.unchecked.iter().map(String::len)).sum::<usize>() as u64)?;
    Ok(pb::CheckInputsResponse {
        bindings,
        outputs: outputs.collect::<Result<_, Error>>()?,
        input_nbytes: Some(encode_quantity(&checked.input_nbytes)),
        output_nbytes: Some(encode_quantity(&checked.output_nbytes)),
        unchecked: checked.unchecked,
    })
}
