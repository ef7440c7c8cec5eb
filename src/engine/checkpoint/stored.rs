//! Checks the weights that a config gives against the tensors of its checkpoint.
//!
//! Checkpoints of one family differ in their names, and in which matrices they fuse or split. So a layer is compared by
//! the elements of all its matrices, and a table by its shape.

use std::collections::{BTreeMap, HashSet};

use super::architecture::{Architecture, Keys, Layer, Unknown};
use super::blocks::Tally;
use crate::engine::{Descriptor, Dtype, quoted};

/// What the list of a model's layers is called.
const LISTS: &[&str] = &["albert_layer_groups", "block", "blocks", "h", "layer", "layers"];
/// Parts of the names of other layers than those that text passes.
const TOWERS: &[&str] = &["audio", "connector", "mtp", "projector", "vision", "visual"];
/// Parts of the names of tensors that have rows and columns, but are no matrices of the model.
const NOT_MATRICES: &[&str] = &["bias", "embed_positions", "mask", "norm", "scale", "zero"];
/// The widths of a quantized weight.
const PACKED_BITS: [i128; 7] = [1, 2, 3, 4, 5, 6, 8];

/// The matrices of one stored layer.
#[derive(Clone, Copy, Default)]
struct Matrices {
    floats: i128,
    /// The bits of those that hold integers.
    packed_bits: i128,
    /// The part of `floats` in the projections to keys and values.
    keys_and_values: i128,
}

type Stack = BTreeMap<usize, Matrices>;

#[derive(Default)]
pub(super) struct Stored<'a> {
    /// By what their names have before the layer's number.
    stacks: BTreeMap<&'a str, Stack>,
    /// Of the tensors outside any layer.
    shapes: HashSet<Vec<i64>>,
    /// Whether a layer has a matrix of integers.
    pub is_packed: bool,
}

/// The name's part before its first number, and that number, if it is that of a layer.
fn layer_of(name: &str) -> Option<(&str, usize)> {
    let mut start = 0;
    let mut previous = "";
    for part in name.split(['.', '/']) {
        if let Ok(index) = part.parse()
            && LISTS.contains(&previous)
        {
            return Some((&name[..start], index));
        }
        start += part.len() + 1;
        previous = part;
    }
    None
}

fn without_ones(sizes: &[i64]) -> Vec<i64> {
    sizes.iter().copied().filter(|&size| size != 1).collect()
}

impl<'a> Stored<'a> {
    pub fn of(tensors: &'a BTreeMap<String, Descriptor>) -> Self {
        let mut stored = Self::default();
        for (name, tensor) in tensors {
            let sizes = tensor.sizes().unwrap_or_default();
            let Some((prefix, index)) = layer_of(name) else {
                stored.shapes.insert(without_ones(&sizes));
                continue;
            };
            if TOWERS.iter().any(|tower| prefix.contains(tower)) {
                continue;
            }
            let layer = stored.stacks.entry(prefix).or_default().entry(index).or_default();
            let own_name = &name[prefix.len()..];
            if sizes.len() < 2 || NOT_MATRICES.iter().any(|part| own_name.contains(part)) {
                continue;
            }
            let elements = i128::from(sizes.iter().fold(1_i64, |product, &size| product.saturating_mul(size)));
            let dtype = tensor.dtype();
            if matches!(dtype, Dtype::Uint8 | Dtype::Int8 | Dtype::Int16 | Dtype::Int32 | Dtype::Uint32) {
                layer.packed_bits += elements * i128::from(dtype.bits().unwrap_or(0));
                stored.is_packed = true;
            } else {
                layer.floats += elements;
                if own_name.contains(".k_proj.") || own_name.contains(".v_proj.") {
                    layer.keys_and_values += elements;
                }
            }
        }
        stored
    }

    pub fn has_layers(&self) -> bool {
        !self.stacks.is_empty()
    }

    /// The error is the first difference. Layers past the config's are none unless `forbids_more_layers`, since
    /// transformers leaves them out: some checkpoints have one for drafting tokens.
    pub fn compare(&self, model: &Architecture, tally: &Tally, forbids_more_layers: bool) -> Result<(), Unknown> {
        for (side, layers, counts) in
            [("encoder", &model.encoder, &tally.encoder), ("decoder", &model.decoder, &tally.decoder)]
        {
            if layers.is_empty() {
                continue;
            }
            let is_on_side = |prefix: &str| prefix.contains(side) || (side == "decoder" && model.encoder.is_empty());
            // The largest, of those on this side if there are any.
            let rank = |(prefix, stack): &(&&str, &Stack)| {
                (is_on_side(prefix), stack.values().map(|layer| layer.floats + layer.packed_bits).sum::<i128>())
            };
            let Some((prefix, stack)) = self.stacks.iter().max_by_key(rank) else { continue };
            if forbids_more_layers && stack.len() > counts.len() {
                return Err(format!(
                    "the checkpoint has {} layers, and config.json gives {}",
                    stack.len(),
                    counts.len()
                ));
            }
            for (index, (layer, count)) in layers.iter().zip(counts).enumerate() {
                compare_layer(stack.get(&index), layer, count.matrix_elements)
                    .map_err(|difference| format!("{} {difference}", quoted(&format!("{prefix}{index}"))))?;
            }
        }
        match tally.tables.iter().find(|(_, shape)| !self.shapes.contains(&without_ones(shape))) {
            Some((what, shape)) => {
                Err(format!("config.json gives {what} the shape {shape:?}, and the checkpoint has no such tensor"))
            }
            None => Ok(()),
        }
    }
}

fn compare_layer(stored: Option<&Matrices>, layer: &Layer, expected: i128) -> Result<(), Unknown> {
    let Some(&Matrices { floats, packed_bits, keys_and_values }) = stored else {
        return Err("is not in the checkpoint, which may be only one of its shards".into());
    };
    // A layer that reuses keys may still store the projections that it has no use for.
    let reuses_keys = layer.attention.is_some_and(|attention| attention.keys == Keys::Reused);
    let found = if reuses_keys { floats - keys_and_values } else { floats };
    if PACKED_BITS.iter().any(|bits| expected.saturating_sub(found).saturating_mul(*bits) == packed_bits) {
        Ok(())
    } else if packed_bits > 0 {
        Err(format!("has packed matrices that do not add up to the {expected} elements that config.json gives"))
    } else {
        Err(format!("has {found} elements in its matrices, and config.json gives {expected}"))
    }
}
