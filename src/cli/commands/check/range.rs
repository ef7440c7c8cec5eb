//! Checks a range of requests. That takes proofs and no store, so it runs here, on the signature itself.

use super::inputs::InputArgument;
use crate::cli::error::{Error, Result};
use crate::cli::output::tensors::list;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{self, Budget, RangeChecked, Reason, Signature, Size};
use crate::questions::input_check;
use crate::wire::pb::{self, input::ElementType};
use crate::wire::{Failure, decode_signature, encode_quantity, encode_tensor};

/// `request` has the inputs of `arguments`, in their order.
pub(super) fn check(
    signature: &pb::Signature,
    request: &pb::CheckInputsRequest,
    arguments: &[InputArgument],
) -> Result<pb::CheckInputsResponse> {
    // The dtypes are checked apart, so any will do to read the sizes.
    let texts: Vec<_> =
        arguments.iter().map(|given| (given.input.name.clone(), format!("u8[{}]", given.sizes))).collect();
    let requests = Signature::of_inputs(&texts)?;
    let budget = Budget::new(MAX_STEPS);
    let outcome = || {
        let signature = decode_signature(signature, &budget)?.resolve(&budget)?;
        let template = input_check(request)?;
        signature.check_range(&requests, &template, &budget).map(|checked| encode(&checked))
    };
    outcome().map_err(|error| explain(error, &requests, request))
}

fn encode(checked: &RangeChecked) -> pb::CheckInputsResponse {
    let outputs = checked.outputs.iter().map(|(name, tensor, nbytes)| pb::NamedTensor {
        name: (*name).into(),
        spec: Some(encode_tensor(tensor, &checked.scope)),
        nbytes: nbytes.as_ref().map(encode_quantity),
    });
    pb::CheckInputsResponse {
        bindings: Default::default(),
        outputs: outputs.collect(),
        input_nbytes: Some(encode_quantity(&checked.input_nbytes)),
        output_nbytes: Some(encode_quantity(&checked.output_nbytes)),
        peak_nbytes: checked.peak_nbytes.as_ref().map(encode_quantity),
        unchecked: checked.unchecked.clone(),
        unchecked_values: checked.unchecked_values.clone(),
        diagnostics: Vec::new(),
    }
}

/// Spells out the request that failed, in the form that `check` takes.
fn explain(error: engine::Error, requests: &Signature, request: &pb::CheckInputsRequest) -> Error {
    let is_refusal = error.reason() == Reason::SignatureMismatch;
    let failure = Failure::from(error);
    if !is_refusal {
        return failure.into();
    }
    let value = |size: &Size| size.evaluate(&|name| failure.0.fails_at.get(name).copied()).unwrap_or_default();
    let example = request.inputs.iter().zip(&requests.inputs).map(|(input, port)| {
        let dtype = if let Some(ElementType::DtypeName(name)) = &input.element_type { name } else { "" };
        format!("'{}={dtype}{}'", input.name, list(port.tensor.iter().flat_map(|tensor| tensor.shape()).map(value)))
    });
    let example = example.collect::<Vec<_>>().join(" ");
    Error::from(failure).hint(format!("that is for the example {example}"))
}
