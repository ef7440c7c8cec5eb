//! The weights that a network's settings describe: as they are stored, as transformers loads them, and in groups.

use std::collections::BTreeMap;

use super::architecture::Unknown;
use super::blocks::Count;
use super::network::Network;
use super::quantization::Loading;
use super::style::Routing;
use crate::engine::{Dtype, Error, Totals, quoted};

const OUTSIDE_THE_LAYERS: &str = "outside the layers";
/// For each element of a matrix that is being unpacked, whose steps take up to four tensors of 32 bits.
const UNPACKING_NBYTES: i128 = 16;
/// The same for a layer's experts, in floats of the model's type. They are unpacked together, and then rearranged.
const UNPACKING_FLOATS: i128 = 5;

/// Settings do not say how weights are split into tensors, so each group's `count` is 0.
#[derive(Default)]
pub(crate) struct WeightGroups {
    pub by_dtype: BTreeMap<&'static str, Totals>,
    pub by_layer: BTreeMap<String, Totals>,
}

fn width(dtype: Dtype) -> i128 {
    (dtype.bits().unwrap_or(0) / 8).into()
}

fn narrowed(number: i128) -> Result<i64, Error> {
    i64::try_from(number).map_err(|_| Error::overflow("the bytes of the weights"))
}

impl Network {
    /// The bytes of the parameters that its settings describe, with floats of this type. For packed ones it is a bound.
    pub fn weight_nbytes(&self, dtype: Dtype) -> Result<i64, Error> {
        let (model, tally) = (&self.architecture, self.tally(dtype)?);
        // In other models, transformers spares projections that no setting names.
        let is_plain = model.encoder.is_empty()
            && model.layer_inputs.is_none()
            && model.decoder.iter().all(|layer| layer.recurrence.is_none());
        let quantization = self.quantization.as_ref().filter(|_| is_plain);
        let saved = quantization.map_or(0, |quantization| quantization.saved_nbytes(&tally, width(dtype)));
        narrowed(tally.nbytes().saturating_sub(saved))
    }

    /// Why `weight_nbytes` is not what the model's weights take.
    pub fn undescribed_weights(&self) -> Option<Unknown> {
        let lack = match (&self.architecture.towers, &self.quantization) {
            (Err(reason), _) => format!("those of the parts for images or sound, since {reason}"),
            (_, Some(quantization)) if quantization.loading == Loading::Unknown => "their packed size".into(),
            _ => return None,
        };
        Some(format!("config.json does not give {lack}; name the checkpoint's folder"))
    }

    pub fn quantization_method(&self) -> Option<&str> {
        self.quantization.as_ref().map(|quantization| quantization.method.as_str())
    }

    /// Whether transformers may hold quantized weights as floats.
    pub fn may_unpack(&self) -> bool {
        self.quantization.as_ref().is_some_and(|quantization| match quantization.loading {
            Loading::Packed => self.architecture.has_experts(),
            Loading::MayUnpack => true,
            Loading::Unknown => false,
        })
    }

    /// Why it is not known what transformers makes of the weights. `is_packed` says that some are integers.
    pub(super) fn unknown_loading(&self, is_packed: bool) -> Option<Unknown> {
        let Some(quantization) = &self.quantization else {
            return is_packed.then(|| "the checkpoint has packed weights, and no quantization_config".into());
        };
        let model = &self.architecture;
        // Llama 4's experts are replaced by other code.
        let is_known = quantization.loading != Loading::Unknown
            && !(model.has_experts() && model.style.routing == Routing::ToAll)
            && !(self.may_unpack() && model.towers.is_err());
        let method = quoted(&quantization.method);
        (!is_known).then(|| format!("this release does not know how transformers loads these weights of {method}"))
    }

    /// The most that the parameters take in transformers, if the settings say more of that than a checkpoint does.
    pub fn loaded_nbytes(&self, dtype: Dtype) -> Result<Option<i64>, Error> {
        if self.undescribed_weights().is_some() || (self.quantization.is_some() && !self.may_unpack()) {
            return Ok(None);
        }
        let tally = self.tally(dtype)?;
        let scales = self.quantization.as_ref().map_or(0, |method| method.scale_nbytes(&tally, width(dtype)));
        narrowed(tally.nbytes().saturating_add(scales)).map(Some)
    }

    /// The most that transformers holds beside the weights while it loads them.
    pub fn loading_scratch_nbytes(&self, dtype: Dtype) -> Result<i64, Error> {
        let tally = self.tally(dtype)?;
        let of_layer = |layer: &Count| {
            let experts = layer.experts.elements.saturating_mul(width(dtype));
            if !self.may_unpack() {
                // Experts that are stored one by one are stacked, and their gates are joined to their up projections.
                return experts;
            }
            // Those two are the largest tensor, with two thirds of the elements.
            let joined = (experts / 3).saturating_mul(2 * UNPACKING_FLOATS);
            joined.max(layer.projections.largest.saturating_mul(UNPACKING_NBYTES))
        };
        narrowed(tally.encoder.iter().chain(&tally.decoder).map(of_layer).max().unwrap_or(0))
    }

    /// The parts of `weight_nbytes`, in the network's own dtype. A quantized model's are not known.
    pub fn weight_groups(&self) -> Result<WeightGroups, Error> {
        if self.quantization.is_some() {
            return Ok(WeightGroups::default());
        }
        let tally = self.tally(self.dtype)?;
        let mut layers = vec![(OUTSIDE_THE_LAYERS.to_owned(), tally.outside())];
        for (side, counts) in [("encoder.", &tally.encoder), ("decoder.", &tally.decoder)] {
            let prefix = if self.architecture.is_encoder_decoder() { side } else { "" };
            layers.extend(counts.iter().enumerate().map(|(index, count)| (format!("{prefix}layers.{index}"), *count)));
        }
        let sum = |part: fn(&Count) -> i128| layers.iter().map(|(_, count)| part(count)).fold(0, i128::saturating_add);
        let (elements, nbytes) = (sum(|count| count.elements), sum(|count| count.nbytes));
        // Some weights stay in float32, whatever the others are in.
        let in_float32 = sum(|count| count.float32_elements);
        let float32_nbytes = in_float32.saturating_mul(4);

        let mut groups = WeightGroups::default();
        for (dtype, elements, nbytes) in
            [(Dtype::Float32, in_float32, float32_nbytes), (self.dtype, elements - in_float32, nbytes - float32_nbytes)]
        {
            if elements > 0 {
                groups.by_dtype.insert(dtype.name(), totals(elements, nbytes)?);
            }
        }
        for (name, count) in layers {
            groups.by_layer.insert(name, totals(count.elements, count.nbytes)?);
        }
        Ok(groups)
    }
}

fn totals(elements: i128, nbytes: i128) -> Result<Totals, Error> {
    Ok(Totals::counted(0, narrowed(elements)?, narrowed(nbytes)?.into()))
}
