//! `Signature` to the engine and back.

use super::pb::{self, port};
use super::spec::{decode_declarations, decode_dtype, decode_input, encode_declaration, encode_dtype, encode_tensor};
use super::values::encode_finding;
use crate::engine::{
    Budget, Error, Finding, Leeway, Port, PortForm, PortSpec, Signature, SignatureSpec, TensorInput, Unchecked,
    ValueLimit, ValueRange, parse_condition, parse_size,
};

pub(crate) fn decode_signature<'a>(signature: &'a pb::Signature, budget: &Budget) -> Result<SignatureSpec<'a>, Error> {
    let ports = |side, ports: &'a [pb::Port]| -> Result<_, Error> {
        ports.iter().map(|port| decode_port(port, budget).map_err(|error| error.within(side, &port.name))).collect()
    };
    let findings =
        |all: &[pb::Finding]| all.iter().map(|finding| decode_finding(finding, budget)).collect::<Result<_, _>>();
    let formulas = |field, texts: &[String]| -> Result<_, Error> {
        texts.iter().map(|text| parse_size(text, budget).map_err(|error| error.within(field, text))).collect()
    };
    Ok(SignatureSpec {
        inputs: ports("input", &signature.inputs)?,
        outputs: ports("output", &signature.outputs)?,
        symbols: decode_declarations(&signature.symbols)?,
        constraints: signature.constraints.clone(),
        findings: findings(&signature.findings)?,
        findings_by_node: findings(&signature.findings_by_node)?,
        unchecked: signature.unchecked.iter().map(|entry| decode_unchecked(entry, budget)).collect::<Result<_, _>>()?,
        peak_nbytes: formulas("peak_nbytes", &signature.peak_nbytes)?,
        working_nbytes: formulas("working_nbytes", &signature.working_nbytes)?,
        graph_digest: signature.graph_digest.clone(),
        argument_rules: signature.argument_rules.clone(),
        takes_other_inputs: signature.takes_other_inputs,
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

pub(crate) fn decode_unchecked(entry: &pb::Unchecked, budget: &Budget) -> Result<Unchecked, Error> {
    budget.charge(32)?;
    let size = |text: &String| parse_size(text, budget).map_err(|error| error.within("unchecked", text));
    let limit = |pb::ValueLimit { input, min, max, is_required }: &pb::ValueLimit| -> Result<_, Error> {
        Ok(ValueLimit { input: input.clone(), min: size(min)?, max: size(max)?, is_required: *is_required })
    };
    Ok(Unchecked {
        unless: match entry.unless.as_str() {
            "" => false.into(),
            text => parse_condition(text, budget).map_err(|error| error.within("unchecked", text))?,
        },
        values: entry.values.as_ref().map(limit).transpose()?,
        more_nodes: entry.more_nodes.cast_unsigned(),
        ..Unchecked::new(&entry.op, &entry.node, &entry.cause)
    })
}

fn encode_unchecked(Unchecked { op, node, cause, unless, values, more_nodes }: &Unchecked) -> pb::Unchecked {
    let limit = |ValueLimit { input, min, max, is_required }: &ValueLimit| pb::ValueLimit {
        input: input.clone(),
        min: min.to_string(),
        max: max.to_string(),
        is_required: *is_required,
    };
    pb::Unchecked {
        op: op.clone(),
        node: node.clone(),
        cause: cause.clone(),
        unless: if *unless == false.into() { String::new() } else { unless.to_string() },
        values: values.as_ref().map(limit),
        more_nodes: more_nodes.cast_signed(),
    }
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
    Ok(PortSpec {
        name: port.name.clone(),
        is_optional: port.is_optional,
        form,
        values,
        is_range_assumed: port.is_range_assumed,
        is_inferred: port.is_inferred,
        leeway: port.leeway.as_ref().map(|leeway| decode_leeway(leeway, budget)).transpose()?,
    })
}

fn decode_leeway(leeway: &pb::Leeway, budget: &Budget) -> Result<Box<Leeway>, Error> {
    budget.charge((16 + leeway.other_dtypes.len() + 4 * leeway.stand_ins.len()) as u64)?;
    let mut other_dtypes = Vec::new();
    for &number in &leeway.other_dtypes {
        let dtype = decode_dtype(number)?.filter(|dtype| !other_dtypes.contains(dtype));
        other_dtypes.extend(dtype);
    }
    Ok(Box::new(Leeway {
        other_dtypes,
        is_dtype_assumed: leeway.is_dtype_assumed,
        is_shape_assumed: leeway.is_shape_assumed,
        may_broadcast: leeway.may_broadcast,
        stand_ins: leeway.stand_ins.clone(),
        waives_findings: leeway.waives_findings,
    }))
}

fn encode_leeway(leeway: &Leeway) -> pb::Leeway {
    pb::Leeway {
        other_dtypes: leeway.other_dtypes.iter().copied().map(encode_dtype).collect(),
        is_dtype_assumed: leeway.is_dtype_assumed,
        is_shape_assumed: leeway.is_shape_assumed,
        may_broadcast: leeway.may_broadcast,
        stand_ins: leeway.stand_ins.clone(),
        waives_findings: leeway.waives_findings,
    }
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
            is_range_assumed: port.is_range_assumed,
            leeway: port.leeway.as_deref().map(encode_leeway),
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
        findings_by_node: signature.findings_by_node.iter().map(encode_finding).collect(),
        unchecked: signature.unchecked.iter().map(encode_unchecked).collect(),
        peak_nbytes: signature.peak_nbytes.iter().map(ToString::to_string).collect(),
        working_nbytes: signature.working_nbytes.iter().map(ToString::to_string).collect(),
        graph_digest: signature.graph_digest.clone(),
        argument_rules: signature.argument_rules.clone(),
        takes_other_inputs: signature.takes_other_inputs,
    }
}
