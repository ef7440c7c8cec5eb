//! What a `config.pbtxt` says about a model's inputs and outputs.

use std::collections::BTreeSet;

use super::text_format::{self, Field};
use crate::engine::limits::MAX_RANK;
use crate::engine::{Dtype, hint};
use crate::formats::error::{Problem, invalid};

/// The size of a dimension that varies.
pub(super) const VARIABLE: i64 = -1;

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

#[derive(Debug, Default)]
pub(super) struct Config {
    pub(super) max_batch_size: i64,
    pub(super) inputs: Vec<PortConfig>,
    pub(super) outputs: Vec<PortConfig>,
    /// The model's inputs that Triton fills in by itself: controls, states and facts about the batch.
    pub(super) supplied_inputs: BTreeSet<String>,
    /// The platform and the backend, if they are stated.
    pub(super) backends: Vec<String>,
    pub(super) model_filename: Option<String>,
    /// The versions that are served, if the config lists them.
    pub(super) versions: Vec<i64>,
}

#[derive(Debug)]
pub(super) struct PortConfig {
    pub(super) name: String,
    pub(super) dtype: Dtype,
    /// What a request has, after the batch.
    pub(super) dims: Vec<i64>,
    /// What the model has instead.
    pub(super) reshape: Option<Vec<i64>>,
    pub(super) is_optional: bool,
    pub(super) is_shape_tensor: bool,
    pub(super) is_ragged: bool,
    /// Whether the config leaves it to the model's file.
    pub(super) is_implied: bool,
}

impl Config {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let fields = text_format::parse(text)?;
        MODEL.check(&fields)?;
        let mut config = Self::default();
        fields.iter().try_for_each(|field| config.add(field)).map(|()| config)
    }

    fn add(&mut self, field: &Field) -> Result<(), Problem> {
        match field.name {
            "max_batch_size" => match field.integer()? {
                size @ 0..=0x7fff_ffff => self.max_batch_size = size,
                _ => return field.wrong("takes a number from 0 to 2147483647"),
            },
            "input" => self.inputs.push(PortConfig::parse(field, &INPUT)?),
            "output" => self.outputs.push(PortConfig::parse(field, &OUTPUT)?),
            "platform" | "backend" => self.backends.extend(Some(field.text()?).filter(|name| !name.is_empty())),
            "default_model_filename" => self.model_filename = Some(field.text()?).filter(|name| !name.is_empty()),
            "version_policy" => self.versions = below(field, &["specific", "versions"], Field::integer)?,
            "batch_input" => self.supplied_inputs.extend(below(field, &["target_name"], Field::text)?),
            "sequence_batching" => {
                self.supplied_inputs.extend(below(field, &["control_input", "name"], Field::text)?);
                self.supplied_inputs.extend(below(field, &["state", "input_name"], Field::text)?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the port has a first dimension for the batch, before its `dims`.
    pub(super) fn batches(&self, port: &PortConfig) -> bool {
        self.max_batch_size > 0 && !port.is_shape_tensor
    }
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

impl PortConfig {
    fn parse(port: &Field, schema: &Schema) -> Result<Self, Problem> {
        let fields = port.message()?;
        schema.check(fields)?;
        let find = |name| fields.iter().find(|field| field.name == name);
        let flag = |name| find(name).map_or(Ok(false), Field::flag);
        let name = find("name").map_or_else(|| port.wrong("has no name"), Field::text)?;
        let parsed = Self {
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

    /// What the model itself has, after the batch.
    pub(super) fn model_dims(&self) -> &[i64] {
        self.reshape.as_ref().unwrap_or(&self.dims)
    }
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
