//! A model's weights in sums, and what can run it.

use std::collections::BTreeMap;

use super::fit::Runtime;
use super::inspect::NamedTensor;
use super::model::Model;
use crate::engine::{Budget, Dtype, Error, Totals};

/// An ONNX exporter may give every weight a name of its own kind, so their number must be bounded.
const MAX_LAYERS: usize = 1000;

#[derive(Default)]
pub(crate) struct Overview {
    /// Absent if the files state only a signature.
    pub(crate) total: Option<Totals>,
    pub(crate) unnamed: Option<Totals>,
    pub(crate) by_dtype: BTreeMap<&'static str, Totals>,
    pub(crate) by_layer: BTreeMap<String, Totals>,
    /// Once they are loaded.
    pub(crate) weight_nbytes: Option<i64>,
    /// The default is first.
    pub(crate) runtimes: Vec<Runtime>,
    pub(crate) context_length: Option<i64>,
}

impl Overview {
    pub(crate) fn of(model: &Model) -> Result<Self, Error> {
        if model.weights.is_none() && !model.is_checkpoint() {
            return Ok(Self::default());
        }
        let mut overview = Self {
            weight_nbytes: model.weight_nbytes()?,
            runtimes: Runtime::ALL.iter().copied().filter(|runtime| runtime.loads(model)).collect(),
            context_length: model.network.as_ref().and_then(|network| network.as_ref().ok()?.context_length()),
            ..Self::default()
        };
        let Some(weights) = &model.weights else {
            if let (Some(Ok(network)), Some(_)) = (&model.network, overview.weight_nbytes) {
                let groups = network.weight_groups()?;
                (overview.by_dtype, overview.by_layer) = (groups.by_dtype, groups.by_layer);
            }
            return Ok(overview);
        };
        (overview.total, overview.unnamed) = (Some(weights.totals()?), Some(weights.unnamed.clone()));
        for (name, tensor) in &weights.tensors {
            overview.by_dtype.entry(tensor.dtype().name()).or_default().add(tensor)?;
            let layer = layer_of(name);
            let has_room = overview.by_layer.len() < MAX_LAYERS || overview.by_layer.contains_key(layer);
            let layer = if has_room { layer } else { "" };
            overview.by_layer.entry(layer.to_owned()).or_default().add(tensor)?;
        }
        Ok(overview)
    }
}

/// The named weights in order, one at a time.
pub(crate) fn named_tensors(model: &Model) -> impl Iterator<Item = Result<NamedTensor, Error>> {
    let tensors = model.weights.iter().flat_map(|weights| &weights.tensors);
    tensors.map(|(name, tensor)| NamedTensor::measure(name.clone(), tensor.clone(), &Budget::default()))
}

/// A request to start from, as each input's name and tensor text. Empty if none is found.
pub(crate) fn example_inputs(model: &Model) -> Result<Vec<(String, String)>, Error> {
    let Some(signature) = &model.signature else { return Ok(Vec::new()) };
    let budget = Budget::default();
    let inputs = budget.unless_too_hard(signature.usual_request(&budget))?.flatten().unwrap_or_default();
    let text = |dtype: Option<Dtype>, shape: &[i64]| format!("{}{shape:?}", dtype.map_or("", Dtype::short_name));
    Ok(inputs.iter().map(|(port, shape)| (port.name.to_string(), text(port.dtype, shape))).collect())
}

/// `h.0` for `h.0.attn.weight`, and `wte` for `wte.weight`.
fn layer_of(name: &str) -> &str {
    let mut part_start = 0;
    for (end, _) in name.match_indices(['.', '/']) {
        if name[part_start..end].parse::<u32>().is_ok() {
            return &name[..end];
        }
        part_start = end + 1;
    }
    name.rsplit_once(['.', '/']).map_or(name, |(layer, _)| layer)
}
