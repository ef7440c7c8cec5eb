//! What a model's files hold: its tensors, their totals and its signature.

use std::collections::BTreeMap;

use super::model::Model;
use crate::engine::{Budget, Context, Descriptor, Error, Quantity, Signature, Totals};

pub(crate) struct NamedTensor {
    pub(crate) name: String,
    pub(crate) tensor: Descriptor,
    /// Strings have none.
    pub(crate) nbytes: Option<Quantity>,
}

impl NamedTensor {
    pub(super) fn measure(name: String, tensor: Descriptor, budget: &Budget) -> Result<Self, Error> {
        let nbytes = tensor.tensor.nbytes_quantity(&Context::over(tensor.scope.clone(), budget))?;
        Ok(Self { name, tensor, nbytes })
    }
}

pub(crate) struct Inspection {
    tensors: BTreeMap<String, Descriptor>,
    /// Absent if the files state only a signature.
    pub(crate) total: Option<Totals>,
    /// The part of the total that has no names.
    pub(crate) unnamed: Totals,
    pub(crate) signature: Option<Signature>,
}

impl Inspection {
    pub(crate) fn of(model: Model) -> Result<Self, Error> {
        let total = model.weights.as_ref().map(|weights| weights.totals()).transpose()?;
        let weights = model.weights.unwrap_or_default();
        Ok(Self { tensors: weights.tensors, total, unnamed: weights.unnamed, signature: model.signature })
    }

    /// The named tensors in order. They come one at a time, since a model may have millions.
    pub(crate) fn into_tensors(self) -> impl Iterator<Item = Result<NamedTensor, Error>> {
        self.tensors.into_iter().map(|(name, tensor)| NamedTensor::measure(name, tensor, &Budget::default()))
    }
}
