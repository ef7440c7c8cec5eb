//! The weights that a network's settings describe, in groups.

use std::collections::BTreeMap;

use super::blocks::Count;
use super::network::Network;
use crate::engine::{Dtype, Error, Totals};

const OUTSIDE_THE_LAYERS: &str = "outside the layers";

/// Settings do not say how weights are split into tensors, so each group's `count` is 0.
#[derive(Default)]
pub(crate) struct WeightGroups {
    pub by_dtype: BTreeMap<&'static str, Totals>,
    pub by_layer: BTreeMap<String, Totals>,
}

impl Network {
    /// The parts of `weight_nbytes`, in the network's own dtype.
    pub fn weight_groups(&self) -> Result<WeightGroups, Error> {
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
    let narrowed = |number: i128| i64::try_from(number).map_err(|_| Error::overflow("the bytes of the weights"));
    Ok(Totals::counted(0, narrowed(elements)?, narrowed(nbytes)?.into()))
}
