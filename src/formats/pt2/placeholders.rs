//! Tied weights of a program that was exported with no data, as on the meta device.
//!
//! Its archive does not say which weights share a storage. But the export gives every use of a tied weight to one of
//! its names, so the layer of another name is seen to read a weight that is not its own.

use std::collections::{HashMap, HashSet};

use crate::engine::Descriptor;
use crate::engine::exported::schema::{Argument, GraphModule};
use crate::formats::weights::Weights;

/// The weights that nothing reads, because their layer reads a like weight of another layer in their place.
///
/// A weight that is merely unused is not among them, since loading it takes memory all the same.
pub(super) fn tied_copies(module: &GraphModule, weights: &Weights) -> Vec<String> {
    let lifted = module.signature.input_specs.iter().filter_map(|spec| spec.parameter.as_ref());
    let names: HashMap<&str, &str> = lifted.map(|weight| (&*weight.arg.name, &*weight.parameter_name)).collect();
    let name_of = |value: &str| names.get(value).copied();
    let tensor_of = |name: &str| -> Option<&Descriptor> { weights.tensors.get(name) };

    let mut read: HashSet<&str> = module.graph.outputs.iter().flat_map(Argument::tensors).filter_map(name_of).collect();
    let mut copies = Vec::new();
    for node in &module.graph.nodes {
        for original in node.tensors_read().filter_map(name_of) {
            read.insert(original);
            let Some(layer) = node.layer() else { continue };
            let attribute = original.rsplit('.').next().unwrap_or(original);
            let own = if layer.is_empty() { attribute.into() } else { format!("{layer}.{attribute}") };
            if own != original && tensor_of(&own) == tensor_of(original) {
                copies.push(own);
            }
        }
    }
    copies.retain(|name| !read.contains(&**name));
    copies
}
