//! `Signature` to the engine and back.

use super::pb::{self, port};
use super::{
    decode_declarations, decode_dtype, decode_input, encode_declaration, encode_dtype, encode_finding, encode_tensor,
};
use crate::engine::{
    Budget, Error, Finding, Port, PortForm, PortSpec, Signature, SignatureSpec, TensorInput, ValueRange,
    parse_condition, parse_size,
};

pub(crate) fn decode_signature<'a>(signature: &'a pb::Signature, budget: &Budget) -> Result<SignatureSpec<'a>, Error> {
    let ports = |side, ports: &'a [pb::Port]| -> Result<_, Error> {
        ports.iter().map(|port| decode_port(port, budget).map_err(|error| error.within(side, &port.name))).collect()
    };
    let peak = |text: &String| parse_size(text, budget).map_err(|error| error.within("peak_nbytes", text));
    Ok(SignatureSpec {
        inputs: ports("input", &signature.inputs)?,
        outputs: ports("output", &signature.outputs)?,
        symbols: decode_declarations(&signature.symbols)?,
        constraints: signature.constraints.clone(),
        findings: signature.findings.iter().map(|finding| decode_finding(finding, budget)).collect::<Result<_, _>>()?,
        peak_nbytes: signature.peak_nbytes.iter().map(peak).collect::<Result<_, _>>()?,
    })
}

fn decode_finding(finding: &pb::Finding, budget: &Budget) -> Result<Finding, Error> {
    budget.charge(16 + 4 * finding.fails_at.len() as u64)?;
    Ok(Finding {
        condition: parse_condition(&finding.condition, budget)
            .map_err(|error| error.within("finding", &finding.condition))?,
        is_required: finding.is_required,
        op: finding.op.clone(),
        node: finding.node.clone(),
        line: finding.line.cast_unsigned(),
        fails_at: finding.fails_at.clone(),
    })
}

fn decode_port<'a>(port: &'a pb::Port, budget: &Budget) -> Result<PortSpec<'a>, Error> {
    // For the memory that a port holds, more than for its time.
    budget.charge(64)?;
    let form = match &port.source {
        Some(port::Source::Spec(spec)) => PortForm::Ranked(decode_input(spec, budget)?),
        Some(port::Source::Text(text)) => PortForm::Ranked(TensorInput::text(text, budget)?),
        Some(port::Source::Unranked(dtype)) => PortForm::Unranked(decode_dtype(*dtype)?),
        None => return Err(Error::field("source", "give its spec, its text such as \"i64[batch, seq]\", or unranked")),
    };
    let values = ValueRange { min: port.min_value, max: port.max_value };
    Ok(PortSpec { name: port.name.clone(), is_optional: port.is_optional, form, values, is_inferred: port.is_inferred })
}

pub(crate) fn encode_signature(signature: &Signature) -> pb::Signature {
    let encode_port = |port: &Port| {
        let source = match &port.tensor {
            Some(tensor) => port::Source::Spec(encode_tensor(tensor, &signature.scope)),
            None => port::Source::Unranked(port.dtype.map_or(0, encode_dtype)),
        };
        pb::Port {
            name: port.name.to_string(),
            is_optional: port.is_optional,
            source: Some(source),
            min_value: port.values.min,
            max_value: port.values.max,
            is_inferred: port.is_inferred,
        }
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
        findings: signature.findings.iter().map(encode_finding).collect(),
        peak_nbytes: signature.peak_nbytes.iter().map(ToString::to_string).collect(),
    }
}
