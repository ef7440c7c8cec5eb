//! The parameters, buffers and constants of an exported program.

use std::collections::HashSet;
use std::io::{Read, Seek};

use super::archive::Archive;
use super::tables::TableReader;
use crate::engine::exported::Tables;
use crate::engine::exported::schema::{GraphModule, Payload, Payloads, TensorMeta, numbers};
use crate::formats::error::{Problem, invalid};
use crate::formats::weights::Weights;

pub(super) fn read(
    archive: &mut Archive<impl Read + Seek>,
    module: &GraphModule,
) -> Result<(Weights, Tables), Problem> {
    let mut weights = Weights::default();
    let mut tables = Tables::default();
    for weight in module.signature.input_specs.iter().filter_map(|spec| spec.parameter.as_ref()) {
        let name = &weight.parameter_name;
        let tensor = module.graph.tensor_values.get(&weight.arg.name);
        let shape = tensor.and_then(|tensor| numbers(&tensor.sizes));
        let Some((dtype, shape)) = tensor.and_then(TensorMeta::dtype).zip(shape) else {
            return invalid(format!("the weight `{name}` has no dtype that this release knows, or no fixed shape"));
        };
        // One constant may be lifted into several inputs.
        if !weights.tensors.contains_key(name) {
            weights.add(name.clone(), dtype, &shape)?;
        }
    }
    let mut table_reader = TableReader::default();
    let mut places = HashSet::new();
    for kind in ["weights", "constants"] {
        for (name, payload) in archive.payloads::<Payloads>(kind)?.into_iter().flat_map(|payloads| payloads.config) {
            let path = format!("data/{kind}/{}", payload.path_name);
            let place = check_payload(archive, &name, &path, &payload)?;
            if let Some((tensor, (_, end))) = payload.tensor_meta.as_ref().zip(place) {
                tables.add(&name, &path, tensor, table_reader.elements(archive, &path, tensor, end).as_deref());
            }
            if place.is_some_and(|place| !places.insert((path, place))) {
                weights.tied.insert(name);
            }
        }
    }
    Ok((weights, tables))
}

/// Checks that the archive has the bytes that the tensor reaches, and gives the first and the last of them.
fn check_payload(
    archive: &mut Archive<impl Read + Seek>,
    name: &str,
    path: &str,
    payload: &Payload,
) -> Result<Option<(i128, i128)>, Problem> {
    let Some(found) = archive.length_of(path)? else {
        return invalid(format!("the archive lacks {path}, which holds `{name}`"));
    };
    // A program that was exported on the meta device has an empty file for each weight.
    let reach = payload.tensor_meta.as_ref().filter(|_| !payload.use_pickle && found > 0).and_then(reach);
    match reach {
        Some((_, needed)) if needed > found.into() => {
            invalid(format!("{path} is cut short: it has {found} bytes, and `{name}` needs {needed}"))
        }
        reach => Ok(reach),
    }
}

/// Where in its storage a tensor starts and ends, in bytes.
fn reach(tensor: &TensorMeta) -> Option<(i128, i128)> {
    let sizes = numbers(&tensor.sizes).filter(|sizes| !sizes.contains(&0))?;
    let width = tensor.dtype()?.bits()? / 8;
    let steps = sizes.into_iter().zip(numbers(&tensor.strides)?);
    let start = i128::from(tensor.storage_offset.number()?);
    let end =
        steps.fold(start + 1, |end, (size, stride)| end.saturating_add((i128::from(size) - 1) * i128::from(stride)));
    Some((start * i128::from(width), end.saturating_mul(width.into())))
}
