//! A tensor under its name, with its bytes.

use crate::engine::{Budget, Context, Descriptor, Error, Quantity};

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
