//! The parameters, buffers and constants of an exported program.

use std::collections::HashSet;
use std::io::{Read, Seek};

use super::archive::Archive;
use super::placeholders::tied_copies;
use super::tables::TableReader;
use crate::engine::exported::Tables;
use crate::engine::exported::schema::{GraphModule, Payloads, TensorMeta, numbers};
use crate::formats::error::{Problem, invalid};
use crate::formats::weights::Weights;

pub(super) struct Stored {
    pub weights: Weights,
    pub tables: Tables,
    pub has_tensor_subclass: bool,
}

pub(super) fn read(archive: &mut Archive<impl Read + Seek>, module: &GraphModule) -> Result<Stored, Problem> {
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
    let mut counted_files = HashSet::new();
    let mut has_tensor_subclass = false;
    let mut without_data = HashSet::new();
    for kind in ["weights", "constants"] {
        for (name, payload) in archive.payloads::<Payloads>(kind)?.into_iter().flat_map(|payloads| payloads.config) {
            let path = format!("data/{kind}/{}", payload.path_name);
            let Some(length) = archive.length_of(&path)? else {
                return invalid(format!("the archive lacks {path}, which holds `{name}`"));
            };
            has_tensor_subclass |= payload.use_pickle && weights.tensors.contains_key(&name);
            // Such a weight counts by its shape, as it would on a real device.
            if length == 0 || payload.tensor_meta.as_ref().is_some_and(|tensor| tensor.device.is_meta()) {
                without_data.insert(name);
                continue;
            }
            // A tensor subclass is pickled, and its shape and dtype say nothing of the tensors that it holds.
            if let Some(tensor) = payload.tensor_meta.as_ref().filter(|_| !payload.use_pickle)
                && let Some(end) = end_of(tensor)
            {
                if end > length.into() {
                    return invalid(format!("{path} is cut short: it has {length} bytes, and `{name}` needs {end}"));
                }
                tables.add(&name, &path, tensor, table_reader.elements(archive, &path, tensor, end).as_deref());
            }
            // PyTorch loads each file whole and once, however many weights are views of it.
            if counted_files.insert(path) {
                weights.add_payload(length)?;
            }
            weights.without_own_bytes.insert(name);
        }
    }
    if !without_data.is_empty() {
        let copies = tied_copies(module, &weights);
        weights.without_own_bytes.extend(copies.into_iter().filter(|name| without_data.contains(name)));
    }
    Ok(Stored { weights, tables, has_tensor_subclass })
}

/// Where in its storage a tensor ends, in bytes.
fn end_of(tensor: &TensorMeta) -> Option<i128> {
    let sizes = numbers(&tensor.sizes).filter(|sizes| !sizes.contains(&0))?;
    let width = tensor.dtype()?.bits()? / 8;
    let steps = sizes.into_iter().zip(numbers(&tensor.strides)?);
    let start = i128::from(tensor.storage_offset.number()?);
    let end =
        steps.fold(start + 1, |end, (size, stride)| end.saturating_add((i128::from(size) - 1) * i128::from(stride)));
    Some(end.saturating_mul(width.into()))
}
