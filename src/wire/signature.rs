//! `Signature` to the engine and back.

use super::pb::{self, port};
use super::{decode_declarations, decode_dtype, decode_source, encode_declaration, encode_dtype, encode_tensor};
use crate::engine::{Budget, Error, Port, PortDraft, PortForm, Signature, SignatureDraft, Source};

pub(crate) fn decode_signature<'a>(signature: &'a pb::Signature, budget: &Budget) -> Result<SignatureDraft<'a>, Error> {
    let ports = |side, ports: &'a [pb::Port]| -> Result<_, Error> {
        ports.iter().map(|port| decode_port(port, budget).map_err(|error| error.within(side, &port.name))).collect()
    };
    Ok(SignatureDraft {
        inputs: ports("input", &signature.inputs)?,
        outputs: ports("output", &signature.outputs)?,
        symbols: decode_declarations(&signature.symbols)?,
        constraints: signature.constraints.clone(),
    })
}

fn decode_port<'a>(port: &'a pb::Port, budget: &Budget) -> Result<PortDraft<'a>, Error> {
    // For the memory that a port holds, more than for its time.
    budget.charge(64)?;
    let form = match &port.source {
        Some(port::Source::Spec(spec)) => PortForm::Ranked(decode_source(spec, budget)?),
        Some(port::Source::Text(text)) => PortForm::Ranked(Source::text(text, budget)?),
        Some(port::Source::Unranked(dtype)) => PortForm::Unranked(decode_dtype(*dtype)?),
        None => return Err(Error::field("source", "give its spec, its text such as \"i64[batch, seq]\", or unranked")),
    };
    Ok(PortDraft { name: port.name.clone(), is_optional: port.is_optional, form })
}

pub(crate) fn encode_signature(signature: &Signature) -> pb::Signature {
    let encode_port = |port: &Port| {
        let source = match &port.tensor {
            Some(tensor) => port::Source::Spec(encode_tensor(tensor, &signature.scope)),
            None => port::Source::Unranked(port.dtype.map_or(0, encode_dtype)),
        };
        pb::Port { name: port.name.clone(), is_optional: port.is_optional, source: Some(source) }
    };
    pb::Signature {
        inputs: signature.inputs.iter().map(encode_port).collect(),
        outputs: signature.outputs.iter().map(encode_port).collect(),
        symbols: signature
            .scope
            .iter()
            .map(|(name, range)| encode_declaration(&range.declaration(name.clone())))
            .collect(),
        constraints: signature.constraints.iter().map(|constraint| constraint.text.clone()).collect(),
    }
}
