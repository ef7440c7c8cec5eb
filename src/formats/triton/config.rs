//! Reads the fields of a `config.pbtxt` that concern a model's inputs, outputs and memory.

use std::collections::BTreeSet;

use super::text_format::{self, Field};
use crate::engine::limits::MAX_RANK;
use crate::engine::triton::{
    BatchInput, BatchInputKind, Config, InstanceGroup, PortConfig, Step, VARIABLE, VersionPolicy,
};
use crate::engine::{Dtype, hint};
use crate::formats::error::{Problem, invalid};

/// The fields of one kind of message. Any other name is a slip, which Triton refuses too.
struct Schema {
    single: &'static [&'static str],
    repeated: &'static [&'static str],
}

#[rustfmt::skip]
const MODEL: Schema = Schema {
    single: &[
        "name", "platform", "backend", "runtime", "version_policy", "max_batch_size", "optimization", "dynamic_batching",
        "sequence_batching", "ensemble_scheduling", "default_model_filename", "model_operations",
        "model_transaction_policy", "model_repository_agents", "response_cache", "model_metrics",
    ],
    repeated: &[
        "input", "output", "batch_input", "batch_output", "instance_group", "cc_model_filenames", "metric_tags",
        "parameters", "model_warmup",
    ],
};
#[rustfmt::skip]
const INPUT: Schema = Schema {
    single: &[
        "name", "data_type", "format", "reshape", "is_shape_tensor", "allow_ragged_batch", "optional",
        "is_non_linear_format_io",
    ],
    repeated: &["dims"],
};
const OUTPUT: Schema = Schema {
    single: &["name", "data_type", "reshape", "label_filename", "is_shape_tensor", "is_non_linear_format_io"],
    repeated: &["dims"],
};

/// Triton's `DataType`, from 1.
#[rustfmt::skip]
const DATA_TYPES: [&str; 14] = [
    "TYPE_BOOL", "TYPE_UINT8", "TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64", "TYPE_INT8", "TYPE_INT16", "TYPE_INT32",
    "TYPE_INT64", "TYPE_FP16", "TYPE_FP32", "TYPE_FP64", "TYPE_STRING", "TYPE_BF16",
];

/// In the order of their numbers, from 0.
const BATCH_INPUT_KINDS: [(&str, BatchInputKind); 6] = [
    ("BATCH_ELEMENT_COUNT", BatchInputKind::Count),
    ("BATCH_ACCUMULATED_ELEMENT_COUNT", BatchInputKind::Count),
    ("BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO", BatchInputKind::CountAfterZero),
    ("BATCH_MAX_ELEMENT_COUNT_AS_SHAPE", BatchInputKind::CountAsShape),
    ("BATCH_ITEM_SHAPE", BatchInputKind::ItemShapes),
    ("BATCH_ITEM_SHAPE_FLATTEN", BatchInputKind::FlatItemShapes),
];

pub(super) fn parse(text: &str) -> Result<Config, Problem> {
    let fields = text_format::parse(text)?;
    MODEL.check(&fields)?;
    let mut config = Config::default();
    for field in &fields {
        add_field(&mut config, field)?;
    }
    Ok(config)
}

fn add_field(config: &mut Config, field: &Field) -> Result<(), Problem> {
    match field.name {
        "max_batch_size" => match field.integer()? {
            size @ 0..=0x7fff_ffff => config.max_batch_size = size,
            _ => return field.wrong("takes a number from 0 to 2147483647"),
        },
        "input" => config.inputs.push(port_config(field, &INPUT)?),
        "output" => config.outputs.push(port_config(field, &OUTPUT)?),
        "platform" | "backend" => config.backends.extend(Some(field.text()?).filter(|name| !name.is_empty())),
        "default_model_filename" => config.model_filename = Some(field.text()?).filter(|name| !name.is_empty()),
        "version_policy" => config.version_policy = version_policy(field)?,
        "batch_input" => {
            let input = batch_input(field)?;
            config.supplied_inputs.extend(input.targets.iter().cloned());
            config.batch_inputs.push(input);
        }
        "batch_output" => {
            let targets = below(field, &["target_name"], Field::text)?;
            let source = text_in(field, "source_input")?;
            config.scattered_outputs.extend(targets.into_iter().map(|target| (target, source.clone())));
        }
        "ensemble_scheduling" => config.steps = below(field, &["step"], step)?,
        "instance_group" => config.instance_groups.push(instance_group(field)?),
        "parameters" => config.frees_memory |= frees_memory(field).unwrap_or(false),
        "dynamic_batching" => config.has_dynamic_batching = true,
        "sequence_batching" => {
            config.has_sequence_batching = true;
            config.supplied_inputs.extend(below(field, &["control_input", "name"], Field::text)?);
            config.supplied_inputs.extend(below(field, &["state", "input_name"], Field::text)?);
        }
        _ => {}
    }
    Ok(())
}

/// The values at the end of a path of fields.
fn below<'a, T>(
    field: &Field<'a>,
    path: &[&str],
    read: fn(&Field<'a>) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    let Some((first, rest)) = path.split_first() else { return Ok(vec![read(field)?]) };
    let mut values = Vec::new();
    for inner in field.message()?.iter().filter(|inner| inner.name == *first) {
        values.extend(below(inner, rest, read)?);
    }
    Ok(values)
}

fn instance_group(group: &Field) -> Result<InstanceGroup, Problem> {
    const KIND_GPU: i64 = 1;
    let count = |field: &Field| match field.integer()? {
        count @ ..=0x7fff_ffff => Ok(count),
        _ => field.wrong("takes a number up to 2147483647"),
    };
    let is_gpu =
        |kind: &Field| Ok(kind.word() == Some("KIND_GPU") || kind.integer().is_ok_and(|code| code == KIND_GPU));
    Ok(InstanceGroup {
        count: below(group, &["count"], count)?.pop().unwrap_or(0),
        needs_gpu: below(group, &["kind"], is_gpu)?.contains(&true),
    })
}

/// Whether this parameter of the ONNX Runtime backend keeps its arena from holding on to memory.
fn frees_memory(parameter: &Field) -> Result<bool, Problem> {
    let value = below(parameter, &["value", "string_value"], Field::text)?.pop().unwrap_or_default();
    Ok(match text_in(parameter, "key")?.as_str() {
        "enable_mem_arena" => matches!(value.to_ascii_lowercase().as_str(), "0" | "false" | "off"),
        "memory.enable_memory_arena_shrinkage" => !value.is_empty(),
        _ => false,
    })
}

fn version_policy(policy: &Field) -> Result<VersionPolicy, Problem> {
    let has = |name| below(policy, &[name], |_| Ok(())).map(|found| !found.is_empty());
    Ok(if has("specific")? {
        VersionPolicy::Specific(below(policy, &["specific", "versions"], Field::integer)?)
    } else if has("latest")? {
        let count = below(policy, &["latest", "num_versions"], Field::integer)?.pop();
        VersionPolicy::Latest(count.and_then(|count| count.try_into().ok()).unwrap_or(0))
    } else {
        VersionPolicy::All
    })
}

fn text_in(message: &Field, name: &str) -> Result<String, Problem> {
    below(message, &[name], Field::text)?
        .into_iter()
        .next()
        .map_or_else(|| message.wrong(&format!("has no {name}")), Ok)
}

fn batch_input(input: &Field) -> Result<BatchInput, Problem> {
    let kind = |field: &Field| {
        let by_number = || BATCH_INPUT_KINDS.get(usize::try_from(field.integer().ok()?).ok()?);
        let kind = BATCH_INPUT_KINDS.iter().find(|(name, _)| field.word() == Some(name)).or_else(by_number);
        kind.map_or_else(|| field.wrong("is not a kind of batch_input that Triton has"), |(_, kind)| Ok(*kind))
    };
    Ok(BatchInput {
        kind: below(input, &["kind"], kind)?.pop().unwrap_or(BatchInputKind::Count),
        targets: below(input, &["target_name"], Field::text)?,
        source: text_in(input, "source_input")?,
    })
}

fn step(step: &Field) -> Result<Step, Problem> {
    let map = |name| below(step, &[name], |pair| Ok((text_in(pair, "key")?, text_in(pair, "value")?)));
    Ok(Step {
        model: text_in(step, "model_name")?,
        version: below(step, &["model_version"], Field::integer)?.pop().filter(|version| *version >= 0),
        inputs: map("input_map")?.into_iter().collect(),
        outputs: map("output_map")?.into_iter().collect(),
    })
}

impl Schema {
    fn check(&self, fields: &[Field]) -> Result<(), Problem> {
        let mut seen = BTreeSet::new();
        for field in fields.iter().filter(|field| !self.repeated.contains(&field.name)) {
            if !self.single.contains(&field.name) {
                let hint = hint(field.name, self.single.iter().chain(self.repeated).copied());
                return field.wrong(&format!("is not a field that Triton has here{hint}"));
            }
            if !seen.insert(field.name) {
                return field.wrong("is given twice");
            }
        }
        Ok(())
    }
}

fn port_config(port: &Field, schema: &Schema) -> Result<PortConfig, Problem> {
    let fields = port.message()?;
    schema.check(fields)?;
    let find = |name| fields.iter().find(|field| field.name == name);
    let flag = |name| find(name).map_or(Ok(false), Field::flag);
    let name = find("name").map_or_else(|| port.wrong("has no name"), Field::text)?;
    let parsed = PortConfig {
        dtype: find("data_type").map_or_else(|| port.wrong(&format!("`{name}` has no data_type")), data_type)?,
        dims: below(port, &["dims"], dimension)?,
        reshape: find("reshape").map(|reshape| below(reshape, &["shape"], dimension)).transpose()?,
        is_optional: flag("optional")?,
        is_shape_tensor: flag("is_shape_tensor")?,
        is_ragged: flag("allow_ragged_batch")?,
        is_implied: false,
        name,
    };
    if parsed.dims.len().max(parsed.model_dims().len()) >= MAX_RANK {
        return port.wrong(&format!("`{}` has {MAX_RANK} dimensions or more", parsed.name));
    }
    Ok(parsed)
}

fn data_type(field: &Field) -> Result<Dtype, Problem> {
    let by_number = || DATA_TYPES.get(usize::try_from(field.integer().ok()?).ok()?.checked_sub(1)?).copied();
    match field.word().filter(|word| DATA_TYPES.contains(word)).or_else(by_number) {
        Some(name) => Ok(name.parse()?),
        None => {
            invalid(format!("line {}: data_type takes one of {}, with no quotes", field.line, DATA_TYPES.join(", ")))
        }
    }
}

fn dimension(field: &Field) -> Result<i64, Problem> {
    match field.integer()? {
        size @ VARIABLE.. => Ok(size),
        _ => field.wrong("takes sizes, or -1 for one that varies"),
    }
}
